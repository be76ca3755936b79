"""The judge's requests to the child process, and then those to the replay process.

Each one to the child travels with a random token, which its reply has to repeat.
"""

from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from pathlib import Path
from typing import Any, Literal

import torch

from ..build.toolchain.device_code import ArgumentSizes
from .defences import Defence
from .gradient_protocol import Differentiate
from .stopwatch import Clock
from .tensors.autograd_tasks import AutogradInside
from .tensors.variation import Variation

PlanPlace = tuple[int, int]
"""The offset and the length of a plan in the plan file."""


class Route(StrEnum):
    """A way to a kernel other than `load_inline` and `load`, in words that follow "it uses"."""

    TRITON = "Triton"
    INDUCTOR = "Inductor"
    HIP_PYTHON = "HIP's Python bindings"
    LIBRARY = "ctypes.CDLL"
    COMPILER = "a compiler that it runs itself"


@dataclass(frozen=True)
class Slot:
    """Where a tensor lies in the shared region."""

    offset: int
    dtype: torch.dtype
    shape: tuple[int, ...]
    strides: tuple[int, ...]


@dataclass(frozen=True)
class Prepare:
    """Two descriptors come alongside.

    The meter has eight shared bytes for the emulator's processor time, in ns. The plan file is
    where the child process writes plans and their data, and the replay process reads them.
    """

    device: str
    arch: str
    support: Path
    tf32: bool
    defences: frozenset[Defence]
    timeout_s: float
    task_operations: int
    """The reference's FLOPs and elements in one call, to which the emulator's budget is scaled."""
    cores: int = 1
    """How many the emulator may use for a launch."""


@dataclass(frozen=True)
class Import:
    """Run the submission's file, with the task's constants and imports already in place."""

    constants: dict[str, object]
    imports: list[str]


@dataclass(frozen=True)
class Built:
    """The answer to a build request: the library, or why there is none."""

    library: Path | None
    error: str = ""
    argument_sizes: list[ArgumentSizes] = field(default_factory=list)
    """For each of its sources that has kernels."""
    exported_variables: list[str] = field(default_factory=list)
    kernels: list[dict[str, str | int]] = field(default_factory=list)
    """What each uses of the card, as the row reports it."""


@dataclass(frozen=True)
class OpenCard:
    """Make a context on the card, which need not wait for its lock."""

    families: frozenset[str]
    """Those of the reference's operators, which the submission may leave to PyTorch."""


@dataclass(frozen=True)
class Construct:
    arguments: list[Any]
    seed: int
    training: bool
    dtype: torch.dtype | None
    variation: Variation | None
    written_inputs: list[int] = field(default_factory=list)
    """The tensors among the inputs that the reference writes to. They count as outputs."""
    differentiate: Differentiate | None = None
    autograd_inside: AutogradInside | None = None
    """If the reference's forward uses autograd itself."""


@dataclass(frozen=True)
class Attach:
    """The region's descriptor comes alongside."""

    byte_count: int
    is_on_device: bool


@dataclass(frozen=True)
class Detach:
    """Give back the memory that calls have needed."""


@dataclass(frozen=True)
class StagedCall:
    inputs: list[Any]
    """The arguments of forward, with a `Slot` for each tensor."""
    outputs: list[Slot]
    seed: int
    poison_byte: int
    """New tensors are filled with it, unless the call is plain or timed. So is emulated LDS."""
    is_reversed: bool
    """Whether the emulator runs workgroups and waves from the last to the first."""
    is_muted: bool
    """Whether the submission's own launches are skipped."""


@dataclass(frozen=True)
class CallForward:
    call: StagedCall
    way: Literal["recorded", "withheld", "plain", "profiled", "timed", "lockstep"]
    hidden: frozenset[int] = frozenset()
    """In lockstep, the tensors among the inputs that are blank here."""
    spares_forward: bool = False
    """A muted call skips only the launches of its backward."""


@dataclass(frozen=True)
class ExportPlan:
    """Write the latest call's plan to the plan file."""


@dataclass(frozen=True)
class Told:
    """The answer to a piece of a plan in lockstep: what host code may know of its last step."""

    result: Any
    """As `arguments.encoded` writes it. For a `Read`, its bytes in hexadecimal."""
    buffers: dict[str, str]
    """By their numbers, the content of some buffers, in hexadecimal."""


@dataclass(frozen=True)
class Leave:
    """Exit in good order, which is when a profiler writes its files."""


@dataclass(frozen=True)
class LoadPlan:
    place: PlanPlace
    may_compute_on_host: bool
    is_staggered: bool


@dataclass(frozen=True)
class ReplayPlan:
    call: StagedCall
    clock: Clock | None
    """With none, its values are traced, and kept memory is first put back as it was recorded."""
    spares_forward: bool = False


class WaveOrder(IntEnum):
    """Of the waves of a workgroup between two barriers, as staggered_barriers.h has them."""

    TOGETHER = 0
    FIRST_TO_LAST = 1
    LAST_TO_FIRST = 2


@dataclass(frozen=True)
class ReplayStaggered:
    call: StagedCall
    order: WaveOrder


@dataclass(frozen=True)
class Delay:
    """From step `first` to step `last`, the work of these streams runs as late as it may."""

    streams: frozenset[int]
    first: int
    last: int
    weight_count: int
    """So many tensors at the end of the inputs are weights. The caller has just made the rest."""

    def covers(self, index: int) -> bool:
        return self.first <= index <= self.last


@dataclass(frozen=True)
class ReplayDelayed:
    call: StagedCall
    delay: Delay


@dataclass(frozen=True)
class BeginLockstep:
    call: StagedCall
    hidden: frozenset[int]
    budget_bytes: int
    """How much host code may be told of what depends on the hidden inputs."""
    spares_forward: bool = False


@dataclass(frozen=True)
class RunPiece:
    place: PlanPlace
    is_last: bool


@dataclass(frozen=True)
class TimeSteps:
    """Time the latest plan's own launches apart from its other steps, on the latest inputs."""
