"""Spares the emulator most trials at a size where they are slow.

A few trials there meet the faults that need long rows or many tiles. The full schedule, at a much
smaller size, meets those that need certain values.
"""

from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from functools import cached_property

from ...results import Status, Verdict
from ...runtime.child_process import ChildProcess
from ...runtime.defences import Defence
from ...settings import Settings
from ...targets.base import Target
from ...tasks.sizing.shrink import Budget
from ...tasks.sizing.sizes import Size, quick_size
from ...tasks.task import Task
from .examination import Examination
from .health import check_health
from .schedule import BRIEF_TRIALS
from .trials import Evidence

# Within these a call takes about a tenth of a second. Counts, unlike times, repeat with the seed.
_FAST = Budget(elements=1 << 20, parameter_bytes=8 << 20, flops=100_000_000)
_FAST_LANE_STEPS = 4_000_000

Start = Callable[[Size], AbstractContextManager[ChildProcess]]


class TwoSizes:
    def __init__(
        self,
        task: Task,
        size: Size,
        keep: Collection[str],
        target: Target,
        settings: Settings,
        defences: frozenset[Defence],
    ) -> None:
        """The constants in `keep` are not shrunk further."""
        self.record = Evidence()
        self.quick: Size | None = None
        """The smaller size, if a pass rests on it."""
        self._task = task
        self._size = size
        self._keep = keep
        self._target = target
        self._settings = settings
        self._defences = defences
        self._is_brief = False

    def examine(self, start: Start) -> None:
        """Raises a `Verdict`, which always comes from the larger size."""
        try:
            self._run(self._size, self.record, start, self._is_slow)
            if not self._is_brief or self._passes_at_smaller_size(start):
                return
        except Verdict as verdict:
            # A kernel may be needed only on inputs that so few trials did not have.
            is_unsure = verdict.status == Status.SHORTCUT and not verdict.finding
            if not (is_unsure and self._is_brief and self.record.trials >= BRIEF_TRIALS):
                raise
        self.record = Evidence()
        self._run(self._size, self.record, start)

    def _passes_at_smaller_size(self, start: Start) -> bool:
        assert self._smaller is not None
        record = Evidence()
        try:
            self._run(self._smaller, record, start)
        except Verdict:
            return False
        self.record.add(record)
        self.quick = self._smaller
        return True

    def _run(
        self,
        size: Size,
        record: Evidence,
        start: Start,
        may_be_brief: Callable[[ChildProcess], bool] = lambda _: False,
    ) -> None:
        health = check_health(self._task, size, self._target, self._settings)
        if health.problem:
            raise Verdict(Status.INVALID_TASK, health.problem)
        conditions = (self._target, self._settings, self._defences)
        examination = Examination(self._task, size, health, *conditions, record)
        examination.run(lambda: start(size), may_be_brief)

    def _is_slow(self, candidate: ChildProcess) -> bool:
        if self._target.is_gpu or self._settings.size == "full":
            return False
        is_fast = _FAST.admits(self._size.trace) and candidate.lane_steps <= _FAST_LANE_STEPS
        self._is_brief = not is_fast and self._smaller is not None
        return self._is_brief

    @cached_property
    def _smaller(self) -> Size | None:
        return quick_size(self._task, self._size, self._keep)
