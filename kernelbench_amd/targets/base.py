"""What every target provides."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Literal, Protocol

from ..build.toolchain.device_code import DeviceCode
from ..build.toolchain.resource_report import KernelResources
from ..failures import Cause, Failure
from ..files.cache import Progress
from ..standalone.hip_flags import NO_HALF_MACROS
from ..submissions.cpp_text import bare_cpp

Headers = Literal["lean", "full"]

_NOT_RESIDENT = 720  # hipErrorCooperativeLaunchTooLarge
_MAX_WORKGROUP_SIZE = 1024
_INVALID_VALUE, _LAUNCH_FAILURE = 1, 719
_CURES = {
    "rocm": "If that is part of ROCm, install its development package (with pip, rocm[devel])",
    "cpu": "The rocm target can judge it",
    "cuda": "The cpu or the rocm target can judge it",
}


@dataclass(frozen=True)
class Unit:
    """One source file of an extension."""

    path: str
    text: str
    """With the text of the local headers that it may include, and with no comments."""
    flags: tuple[str, ...]

    @property
    def uses_torch(self) -> bool:
        return bool(
            re.search(r"(?m)^[ \t]*#\s*include\s*[<\"](torch|ATen|c10|pybind11)/", self.text)
        )

    @property
    def has_device_code(self) -> bool:
        return bool(
            re.search(r"__(global|device|constant)__|<<<|__attribute__|##", bare_cpp(self.text))
        )

    @property
    def no_half_defines(self) -> list[str]:
        """As on ROCm, only in .hip and .cu files. Without a half in sight they change nothing."""
        if not self.path.endswith((".hip", ".cu")) or "half" not in self.text.lower():
            return []
        return [f"-D{name}=1" for name in NO_HALF_MACROS if f"-U{name}" not in self.flags]


class WaveUse(IntEnum):
    """How far compiled code leans on the wavefront. Only a target with other ones asks."""

    NONE = 0
    EXCHANGES_VALUES = 1
    """Its lanes pass values to each other with no barrier."""
    EXCHANGES_AFTER_POLLING = 2
    """They do so after a loop in which only some of them may have had to wait."""
    NEEDS_64_LANES = 3


@dataclass(frozen=True)
class Compiled:
    objects: list[Path]
    kernels: list[KernelResources] = field(default_factory=list)
    wave_use: WaveUse = WaveUse.NONE
    device_code: list[DeviceCode] = field(default_factory=list)


def merged(parts: Sequence[Compiled]) -> Compiled:
    return Compiled(
        [path for part in parts for path in part.objects],
        [kernel for part in parts for kernel in part.kernels],
        max(part.wave_use for part in parts),
        [code for part in parts for code in part.device_code],
    )


@dataclass(frozen=True)
class Refusal:
    """A launch that the runtime turned down."""

    code: int
    grid: tuple[int, ...]
    block: tuple[int, ...]
    lds_bytes: int
    kernel_limit: str = ""
    """The kernel's own limit that it passed, in the emulator's words. A card does not say."""

    def __str__(self) -> str:
        return (
            f"the runtime refused a launch{self._cause} (error {self.code}: grid {self.grid}, "
            f"workgroup {self.block}, {self.lds_bytes} bytes of dynamic LDS)"
        )

    @property
    def _cause(self) -> str:
        threads = math.prod(self.block)
        longest = max(g * b for g, b in zip(self.grid, self.block, strict=True))
        if 0 in self.grid or not threads:
            return f", as its {'grid' if threads else 'workgroup'} is empty"
        if threads > _MAX_WORKGROUP_SIZE:
            return f", as a workgroup may have {_MAX_WORKGROUP_SIZE:,} threads and not {threads:,}"
        if longest >= 2**32:
            return f", as an axis of the grid must have under 2^32 threads and not {longest:,}"
        if self.kernel_limit and self.code in (_INVALID_VALUE, _LAUNCH_FAILURE, _NOT_RESIDENT):
            return f", as {self.kernel_limit}"
        if self.code == _LAUNCH_FAILURE:
            return f", perhaps as {threads} threads are more than its __launch_bounds__ allow"
        if self.code == _INVALID_VALUE and self.lds_bytes:
            return ", perhaps as it needs more LDS than a workgroup may have"
        return ""


@dataclass(frozen=True)
class DeviceState:
    """What the runtime of the card, or the emulator, showed during one request."""

    refusal: Refusal | None = None
    error_code: int = 0
    refused_bytes: int = 0
    """The size of an allocation that failed."""
    is_card_full: bool = False
    has_wave_sized_rows: bool = False
    """Whether some launch so far had workgroups, or rows of one, of one AMD wavefront."""
    has_host_access: bool = False
    """Whether host code has crashed on an address in the card's memory."""


class Compiler(Protocol):
    """`prepare` runs in the judge; `compile` and `link` run confined, on a pickled copy."""

    @property
    def identity(self) -> str:
        """Changes with anything but the source and its flags that could change a build."""

    @property
    def root(self) -> Path:
        """Where ROCm or CUDA is."""

    @property
    def readable(self) -> Sequence[Path]: ...

    @property
    def support(self) -> Path:
        """The folder of the prebuilt libraries."""

    @property
    def hipifies(self) -> bool: ...

    def prepare(self, units: Sequence[Unit], headers: Headers, progress: Progress) -> None: ...

    def compile(self, unit: Unit, headers: Headers, stem: Path) -> Compiled:
        """Writes files named `stem.*`. Raises `CompileFailure` or `Unsupported`."""

    def link(self, objects: Sequence[Path], flags: Sequence[str], library: Path) -> None: ...

    def lacks(self, name: str) -> bool:
        """Whether a header or symbol that was not found is one that ROCm would have had."""


@dataclass(frozen=True)
class Target:
    name: str
    device_name: str
    arch: str
    compiler: Compiler
    memory_bytes: int
    uuid: str | None = None
    device_files: tuple[Path, ...] = ()
    arbiter: Compiler | None = None
    """A compiler for AMD cards that has the last word on source that `compiler` refuses."""
    compute_units: int = 0
    index: int = 0
    """Among the cards that this process sees."""
    mask: dict[str, str] = field(default_factory=dict)
    """The variables that show a child this card alone."""
    check: Callable[[], str | None] | None = None
    """Says what is wrong with the card, if anything."""
    pci_address: str | None = None
    """Of an AMD card, without the function."""
    take_turn: Callable[..., AbstractContextManager[None]] | None = None
    """Stands in for `card_lock.take_turn`, in a process that is confined."""

    @property
    def physical_card(self) -> str:
        """The same for all partitions of a card, which share its memory's bandwidth and its power.

        They may or may not share a UUID, and cards whose driver gives them none all do.
        """
        return self.pci_address or str(self.uuid)

    @property
    def is_gpu(self) -> bool:
        return self.name != "cpu"

    @property
    def where(self) -> dict[str, str]:
        return {"target": self.name, "device": self.device_name, "arch": self.arch}

    @property
    def torch_device(self) -> str:
        return "cuda" if self.is_gpu else "cpu"

    @property
    def has_rocms_headers(self) -> bool:
        """The other targets have stand-ins, which declare less."""
        return self.name == "rocm"

    @property
    def counter_tool(self) -> Path | None:
        """The program that reads the card's hardware counters."""
        return self.compiler.root / "bin/rocprofv3" if self.name == "rocm" else None

    @property
    def largest_allocation_bytes(self) -> int:
        """To ask for more is the submission's fault, however much is free."""
        return self.memory_bytes

    def refusing(self, why: str, log: str = "") -> Failure:
        """For a submission that may be sound, and that this target cannot judge."""
        return Failure(Cause.MISSING_FEATURE, f"{why}. {_CURES[self.name]}.", log)

    def lacking(self, what: str, is_part_of_rocm: bool = True) -> Failure:
        why = f"it needs {what}, which the {self.name} target lacks"
        if self.name == "rocm" and not is_part_of_rocm:
            return Failure(Cause.MISSING_FEATURE, f"{why}. Write the submission without it.")
        return self.refusing(why)

    def limit_behind(self, cause: Cause, state: DeviceState, wave_use: WaveUse) -> Failure | None:
        """The limit of this target's that was met on the way to a failure, if one was."""
        is_short = state.is_card_full or 0 < state.refused_bytes <= self.largest_allocation_bytes
        if self.is_gpu and is_short and cause in Cause.ERROR | Cause.IMPORT_FAILED:
            reason = "it needs more memory than this card has free. Try --kb-size=small."
            return Failure(Cause.OUT_OF_MEMORY, reason)
        return None
