"""What the phases of an evaluation share."""

from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..build.build_set import BuildSet
from ..failures import Failure
from ..runtime.child_process import ChildProcess
from ..runtime.side_job import SideJob
from ..submissions.baselines import KernelBaseline
from ..submissions.submission import Submission
from ..tasks.sizing.sizes import Size
from ..tasks.task import Task
from .checks.health import Health
from .checks.reference import derived_seed
from .checks.replays import Replays
from .checks.trials import Evidence, Trials
from .performance.dynamic_lds import LaunchShape
from .performance.performance import Performance
from .shapes.shape_run import ShapeRun
from .shapes.sweep import Sweep
from .worker import Worker


@dataclass(frozen=True)
class Counted:
    cost: dict[str, Any]
    triton_listings: list[str]
    """For a dump. Only counting compiles Triton's kernels in a process of the judge's."""


EarlySamples = tuple[list[tuple[str, str]], Counted | None]
"""The first part is the notes."""


@dataclass(frozen=True)
class Doubt:
    """A failure at a reduced size, which the size may have caused."""

    failure: Failure
    is_from_values: bool
    """Only its values were wrong. Nothing was refused, and no access was out of bounds."""


@dataclass(frozen=True)
class Attempt:
    """How one pass through the phases differs from the first. It may travel between machines."""

    builds: BuildSet = field(default_factory=BuildSet)
    size: Size | None = None
    """In the place of the usual size, at which it failed."""
    doubt: Doubt | None = None
    is_by_samples: bool = False
    """It has failed at every size that the gate can run, so samples of the real one decide."""
    may_use_quick_size: bool = True
    cards_lost: int = 0
    card_problem: str = ""
    """Why the card of the attempt before this one was taken out, if it was."""
    shows_phases: bool = False
    has_spare_core: bool = False
    """The real size is then sampled while the trials run."""
    dump_folder: Path | None = None
    """It is replaced by the tensors of each trial that fails."""
    continuation: str = ""
    """With an untrusted task, the real attempt as a pickle. Only the task process may open it."""
    confined_count: int = 0
    sweep: Sweep | None = None
    """For a task with several shapes, of which each attempt judges one."""
    baseline: KernelBaseline | Failure | None = None
    """It is read once, on the machine that has its files."""

    @property
    def shape_run(self) -> ShapeRun | None:
        return self.sweep.pending[0] if self.sweep else None

    def for_next_shape(self, sweep: Sweep) -> "Attempt":
        anew = replace(self, size=None, doubt=None, is_by_samples=False, may_use_quick_size=True)
        return replace(anew, card_problem="", sweep=sweep)

    @property
    def trial_dump_folder(self) -> Path | None:
        """The dump is of the shape that the row's reason names, which a later listed one is not."""
        is_later = self.sweep and self.sweep.first_fault and self.sweep.pending[0].is_listed
        return None if is_later else self.dump_folder


@dataclass
class Workload:
    """The task at one size. A submission has to pass every workload of an attempt."""

    size: Size
    is_quick: bool = False
    """A much smaller size, at which the emulator can afford the full schedule of trials."""
    is_brief: bool = False
    """It gets only a few trials, and leaves the rest to a quick workload."""
    evidence: Evidence = field(default_factory=Evidence)
    launch_shapes: set[LaunchShape] = field(default_factory=set)
    # The phases set these, in this order.
    health: Health = field(init=False)
    trials: Trials = field(init=False)
    replays: Replays = field(init=False)


@dataclass
class Context:
    task: Task
    submission: Submission
    worker: Worker
    attempt: Attempt
    workloads: list[Workload] = field(default_factory=list)
    started_count: int = 0
    has_passed_the_gate: bool = False
    has_work: bool = True
    """False at a shape such as an empty one, where only its values are checked."""
    children: list[ChildProcess] = field(default_factory=list)
    """The row describes the first, and a failure comes from the last."""
    notes: list[tuple[str, str]] = field(default_factory=list)
    early_samples: SideJob[Failure | EarlySamples] | None = None
    counted: Counted | None = None
    performance: Performance | None = None
    resources: ExitStack = field(default_factory=ExitStack)
    """The process and the card lock that the running phases hold."""

    @property
    def workload(self) -> Workload:
        return self.workloads[self.started_count - 1]

    @property
    def seed(self) -> int:
        """Samples of one task get the same inputs, so that they can be compared."""
        shape = [repr(self.task.constants)] if self.attempt.sweep else []
        return derived_seed(self.worker.settings.seed, self.task.id, *shape)

    @property
    def is_listed(self) -> bool:
        """Whether the task's author chose this shape."""
        return not (run := self.attempt.shape_run) or run.is_listed

    @property
    def is_timed(self) -> bool:
        return self.has_work and (not (run := self.attempt.shape_run) or run.shape.is_timed)

    def start_next_workload(self) -> bool:
        if self.started_count == len(self.workloads):
            return False
        self.started_count += 1
        return True
