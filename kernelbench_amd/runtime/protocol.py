"""The judge's requests to the child process, in the order in which they are sent.

Each travels with a random token, which its reply has to repeat.
"""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

import torch

from ..submissions.submission import Submission
from .defences import Defence
from .stopwatch import Clock
from .tensors.variation import Variation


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
    """The meter comes alongside: eight shared bytes for the emulator's processor time, in ns."""

    submission: Submission
    device: str
    arch: str
    support: Path
    tf32: bool
    defences: frozenset[Defence]
    timeout_s: float
    task_operations: int
    """The reference's FLOPs and elements in one call, to which the emulator's budget is scaled."""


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


@dataclass(frozen=True)
class OpenCard:
    """Make a context on the card, which need not wait for its lock."""


@dataclass(frozen=True)
class Construct:
    arguments: list[Any]
    seed: int
    training: bool
    dtype: torch.dtype | None
    variation: Variation | None


@dataclass(frozen=True)
class Attach:
    """With no `device_handle`, the region is host memory and its descriptor comes alongside."""

    byte_count: int
    device_handle: bytes | None


@dataclass(frozen=True)
class CallForward:
    inputs: list[Any]
    """The arguments of forward, with a `Slot` for each tensor."""
    outputs: list[Slot]
    seed: int
    is_traced: bool
    is_muted: bool
    poison_byte: int
    """On a traced call, new tensors are filled with it. The emulator fills LDS with it."""
    is_reversed: bool
    """Whether the emulator runs workgroups and waves from the last to the first."""
    clock: Clock | None
    is_profiled: bool


@dataclass(frozen=True)
class DryRunForward:
    """Build the model and call it once, on blank tensors in place of these meta ones."""

    arguments: list[Any]
    inputs: list[Any]
    training: bool
    dtype: torch.dtype | None


@dataclass(frozen=True)
class Leave:
    """Exit in good order, which is when a profiler writes its files."""
