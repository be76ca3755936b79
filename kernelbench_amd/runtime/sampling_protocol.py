"""What passes between the judge and the two processes that check a submission at real size."""

from dataclasses import dataclass, field
from typing import Any, Literal

import torch

from .gradient_protocol import ForwardPart
from .protocol import Construct, PlanPlace


@dataclass(frozen=True)
class RecordBlank:
    """Build the model and call it twice, on blank tensors in the place of these meta ones."""

    construct: Construct
    inputs: list[Any]


@dataclass(frozen=True)
class BlankPlan:
    """What the submission's process says of that. Its plan starts with the constructor's steps."""

    place: PlanPlace
    first_step: int
    """That of the call which is to be judged."""
    sure_steps: int | None
    """Host code read a blank value after so many steps, so it may then have gone astray."""
    has_returned: bool
    is_second_call: bool
    is_cached: bool
    """The call does less on the same tensors than one does on others."""
    launches: int
    uses: list[tuple[str, int]]
    path: frozenset[str]
    """The call's kernels, and its operators with their types."""
    tf32_operator: str
    peak_bytes: int
    """A card has to hold at least so much at once."""
    forward_part: ForwardPart | None = None


@dataclass(frozen=True)
class SparseInput:
    dtype: torch.dtype
    byte_count: int
    content: bytes | None = field(repr=False)
    """If it is shorter than the input, it repeats. None if the values could not be drawn."""


@dataclass(frozen=True)
class SamplePlan:
    plan: BlankPlan
    inputs: list[SparseInput]
    input_count: int
    """The rest of `inputs` are the weights of a bare .hip file."""
    weight_seed: int
    sample_seed: int
    effort: int
    """Each budget is multiplied by it."""
    wants_values: bool
    doubts_copies: bool
    """Whether a kernel that only copies an operator's result is to get no credit for it."""
    is_cautious: bool
    """Whether to leave out each launch that could take an unknown value for an index."""
    imputes: bool
    """Whether to make up the partial sums of workgroups that do not run. Values are then rough."""


@dataclass(frozen=True)
class Use:
    """At most how much of a buffer one step of the judged call reads and writes."""

    step: str
    """A kernel's name, or an operator's."""
    argument: int
    buffer: int
    read_bytes: float
    written_bytes: float
    """Either is infinite if the samples do not tell."""
    held_bytes: int
    """At least so many of the buffer's bytes held a value before the step."""
    origin: Literal["input", "weight", "empty", "step"]
    """What last wrote the buffer. An empty one is still as it was allocated."""
    is_launch: bool
    reads_the_end: bool
    """Whether it was seen to read the buffer's last byte."""
    assumed_bytes: float = 0
    """Of `written_bytes`, those that only a workgroup unlike any sampled one could write."""


@dataclass(frozen=True)
class SampledOutput:
    buffer: int
    dtype: str
    shape: list[int]
    byte_count: int
    is_empty: bool
    is_own_work: bool
    starts_as_zeros: bool
    runs: list[tuple[str, str]]
    """Some known elements: their int64 positions and their bytes, each in hexadecimal."""


@dataclass(frozen=True)
class SampleReport:
    uses: list[Use]
    outputs: list[SampledOutput]
    large_draws: list[int]
    missing_wait: list[tuple[int, int, str, bool]]
    """Empty, or the fields of the `StreamWork` of a step and of one that should wait for it."""
    drift: tuple[str, int, float]
    """A kernel, its atomic additions to one total, and the share of that which rounding loses."""
    launches: int
    sampled_launches: int
    workgroups: int
    sampled_workgroups: int
    atomic_kernels: list[str]
    needs_other_workgroups: bool
    """Whether a step lacked the results of its own workgroups, as they were not in the sample."""
    has_bounds: bool
    """Whether every launch ran whole, or the samples bound what it reads and writes."""
