"""What passes between the judge and the process that counts the cost of a plan."""

from dataclasses import dataclass, field
from typing import Annotated

from ..files.schema import Rule
from ..targets.chips import Chip
from .sampling_protocol import BlankPlan, SparseInput

PATTERN_BYTES = 37 << 12
"""So much of a large tensor of floats is read in the place of all of it."""
PATTERN_MARGIN_BYTES = 4096
TRITON_MODULE = "triton"
Counts = dict[str, Annotated[float, Rule(ge=0, lt=1e30)]]
"""docs/cost.md defines those that a row has."""


@dataclass(frozen=True)
class CountPlan:
    plan: BlankPlan
    inputs: list[SparseInput]
    chip: Chip
    listings: dict[str, str] = field(repr=False)
    """By the names of their modules."""
    has_tf32: bool


@dataclass
class KernelCounts:
    """Of all the launches of one kernel that have one shape."""

    name: str
    grid: list[int]
    workgroup_size: int
    vgprs: int
    lds_bytes: int
    dynamic_lds_bytes: int
    scratch_bytes_per_lane: int
    launch_bound: int
    launches: int = 0
    counts: Counts = field(default_factory=dict)
    lines: dict[str, Counts] = field(default_factory=dict)
    """The same by the place in the source, which is empty if it is not known."""


@dataclass
class OperatorCounts:
    """Of all the calls of one of PyTorch's operators that have one size."""

    name: str
    kind: str
    precision: str
    calls: int
    flops: int
    bytes: int


@dataclass
class PlanCounts:
    kernels: list[KernelCounts] = field(default_factory=list)
    operators: list[OperatorCounts] = field(default_factory=list)
    not_counted: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    triton_sources: dict[str, str] = field(default_factory=dict)
    triton_listings: list[str] = field(default_factory=list)
    """Their places are in those sources."""
