"""What one call comes down to: an ordered list of steps over numbered buffers.

The inputs are the first buffers. A plan comes from the submission's process, so it is only a claim
until it has been run.
"""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter

_Count = Annotated[int, Field(ge=0, lt=2**62)]
_Extent = Annotated[int, Field(ge=0, lt=2**32)]
Extents = tuple[_Extent, _Extent, _Extent]
OrderAction = Literal["signal", "wait", "reach", "finish", "join"]
"""A stream signals an event, or waits for one. In the others it is the host that waits: for an
event to be reached, for a stream to finish, or for all streams.
"""


@dataclass(frozen=True)
class View:
    """A tensor in a buffer. The offset and the strides count elements."""

    buffer: _Count
    dtype: str
    offset: _Count
    shape: list[_Count]
    strides: list[_Count]
    is_conjugate: bool = False


@dataclass(frozen=True)
class Pointer:
    """Eight bytes, at `position` in some data, that hold an address in or near a buffer."""

    position: _Count
    buffer: _Count
    offset_bytes: int


@dataclass(frozen=True)
class Keep:
    """Memory that no step makes: a weight, a workspace, or what host code has written."""

    buffer: _Count
    byte_count: _Count
    data: _Count | None
    """Its number among the plan's data. None for a variable that is still as it was loaded."""
    pointers: list[Pointer]
    dtype: str | None
    is_on_host: bool
    is_renewed: bool
    """Whether host code writes it in every call."""
    variable: tuple[str, str] | None
    """For a `__device__` or `__constant__` variable: its module and its name."""
    kind: Literal["keep"] = "keep"


@dataclass(frozen=True)
class Allocate:
    buffer: _Count
    byte_count: _Count
    dtype: str
    is_on_host: bool
    kind: Literal["allocate"] = "allocate"


@dataclass(frozen=True)
class OperatorCall:
    """One of ATen's. Its arguments are as `arguments.encoded` writes them."""

    name: str
    overload: str
    arguments: list[Any]
    keywords: dict[str, Any]
    first_buffer: _Count
    """Results in new memory are numbered from this on."""
    results: list[View] | None
    """None in lockstep, where only the replay knows them."""
    stream: _Count
    library: tuple[str, _Count] | None = None
    """If it stands in for part of a library's function: that, and its number among the parts."""
    kind: Literal["operator"] = "operator"


@dataclass(frozen=True)
class Argument:
    hexadecimal: str
    pointers: list[Pointer]


@dataclass(frozen=True)
class KernelLaunch:
    module: str
    kernel: str
    grid: Extents
    block: Extents
    lds_bytes: _Extent
    is_cooperative: bool
    arguments: list[Argument]
    variables: list[_Count]
    """The buffers of its module's variables."""
    stream: _Count
    kind: Literal["launch"] = "launch"


@dataclass(frozen=True)
class LoadModule:
    """Device code that Triton compiled in the submission's process."""

    name: str
    data: _Count
    is_own: bool
    kind: Literal["module"] = "module"


@dataclass(frozen=True)
class Interpret:
    """A Triton launch on the cpu target, where a kernel is run from its source."""

    function: dict[str, Any]
    grid: list[_Extent]
    arguments: list[Any]
    keywords: dict[str, Any]
    stream: _Count = 0
    kind: Literal["interpret"] = "interpret"


@dataclass(frozen=True)
class Copy:
    to: View
    source: View
    stream: _Count
    kind: Literal["copy"] = "copy"


@dataclass(frozen=True)
class Fill:
    to: View
    value: int
    stream: _Count
    kind: Literal["fill"] = "fill"


@dataclass(frozen=True)
class Read:
    """Host code reads this, as by a copy into its own memory."""

    source: View
    kind: Literal["read"] = "read"


@dataclass(frozen=True)
class LibraryCall:
    """What it wrote follows as `Keep` steps."""

    name: str
    count: _Count
    kind: Literal["library"] = "library"


@dataclass(frozen=True)
class StreamOrder:
    action: OrderAction
    event: _Count = 0
    stream: _Count = 0
    kind: Literal["order"] = "order"


Step = (
    Keep
    | Allocate
    | OperatorCall
    | KernelLaunch
    | LoadModule
    | Interpret
    | Copy
    | Fill
    | Read
    | LibraryCall
) | StreamOrder


@dataclass
class Plan:
    """In lockstep it comes a piece at a time, and only the last piece has outputs."""

    steps: list[Annotated[Step, Field(discriminator="kind")]] = field(default_factory=list)
    outputs: list[View] = field(default_factory=list)
    data: dict[int, tuple[_Count, _Count]] = field(default_factory=dict)
    """By its number, the offset and the length of each piece of data in the plan file."""
    blocking_streams: list[_Count] = field(default_factory=list)
    """These and the default stream, which is number 0, wait for each other."""
    callers_streams: tuple[_Count, _Count] = (0, 0)
    """The current stream as the call starts, and as it returns."""
    tunes_convolutions: bool = False
    """torch.backends.cudnn.benchmark"""
    backward_from: _Count | None = None
    """If the call makes both passes, the index of backward's first step."""


PLAN = TypeAdapter(Plan)


class CannotReplay(Exception):
    """The plan is malformed, or does not fit these inputs."""
