"""Replays a plan in the worst orders that its streams allow, and names a wait that it lacks."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace

from ...failures import Cause, Failure
from ...runtime.protocol import Delay
from ...runtime.replay_process import ReplayProcess
from ...runtime.replies import Claims, ReplayReport, StreamWork
from .reference import Draw
from .sanitizer_faults import refuse_harmful
from .trial import Trial

# With more streams than this, several are delayed in one run.
_MOST_DELAYS = 12
# Atomics add in another order when a stream is delayed.
_READ_TOLERANCE = 1e-2


class StreamWaits:
    def __init__(
        self,
        replayer: ReplayProcess,
        run: Callable[[Draw, Delay], Trial[ReplayReport] | None],
        weight_count: int,
    ) -> None:
        """The plan is the loaded one. `run` loads it again if the replay process has ended."""
        self._replayer = replayer
        self._work = replayer.stream_work
        self._run = run
        self._no_delay = Delay(frozenset(), 0, -1, weight_count)
        self._host_reads: list[float] | None = None

    def check(self, draw: Draw, host_uses_values: bool) -> bool:
        """Says whether the draw could tell, which takes the plan to be right in its own order."""
        trial, problem = self._outcome(draw, self._no_delay)
        if trial is None or problem:
            return False
        self._host_reads = trial.answer.report.host_reads if host_uses_values else None
        streams = sorted({work.stream for work in self._work if work.is_overtaken})
        for start in range(min(len(streams), _MOST_DELAYS)):
            late, steps = frozenset(streams[start::_MOST_DELAYS]), self._work
            delay = Delay(late, steps[0].index, steps[-1].index, self._no_delay.weight_count)
            if problem := self._outcome(draw, delay)[1]:
                reason = missing_wait(*self._narrowed(draw, delay))
                effect = f"In a replay that took an order which its streams allow, {problem}"
                raise Failure(Cause.WRONG_OUTPUT, f"{reason}. {effect}")
        return True

    def _outcome(self, draw: Draw, delay: Delay) -> tuple[Trial[ReplayReport] | None, str | None]:
        try:
            trial = self._run(draw, delay)
            refuse_harmful(self._replayer.faults, "in the replay")
        except Failure as failure:
            if failure.cause == Cause.OUT_OF_TIME:
                return None, None  # A kernel may poll for another's result, which is a wait too.
            if failure.cause not in Cause.ERROR | Cause.WRONG_OUTPUT:
                raise
            return None, failure.reason
        if trial is None:
            return None, None
        if delay.streams and self._host_reads:
            pairs = zip(trial.answer.report.host_reads, self._host_reads, strict=True)
            if not all(math.isclose(*pair, rel_tol=_READ_TOLERANCE) for pair in pairs):
                return trial, "its host code would have read other values"
        return trial, trial.problem()

    def _narrowed(self, draw: Draw, delay: Delay) -> tuple[StreamWork, StreamWork]:
        """The ends of a shortest stretch of steps in which the delay does harm."""

        def harms(streams: frozenset[int], first: StreamWork, last: StreamWork) -> bool:
            narrower = replace(delay, streams=streams, first=first.index, last=last.index)
            return bool(self._outcome(draw, narrower)[1])

        work, late = self._work, delay.streams
        end = bisect_left(work, True, 1, len(work) - 1, key=lambda w: harms(late, work[0], w))
        # The delay may reach that step through a third stream, which is then the one to wait for.
        others = frozenset(w.stream for w in work if w.is_overtaken) - {work[end].stream}
        if others != late and harms(others, work[0], work[end]):
            late = others
        start = bisect_left(work, True, 1, end, key=lambda w: not harms(late, w, work[end]))
        return work[start - 1], work[end]


def check_downloads(run: Callable[[], Trial[Claims] | None]) -> None:
    """`run` repeats a call that was right, with each download to pinned memory withheld."""
    try:
        problem = trial.problem() if (trial := run()) else None
    except Failure as failure:
        if failure.cause not in Cause.ERROR | Cause.WRONG_OUTPUT:
            raise
        problem = failure.reason
    if problem:
        raise Failure(
            Cause.WRONG_OUTPUT,
            "a wait is missing: a read of values on the host does not wait for a copy to pinned "
            "memory. Call synchronize() or hipStreamSynchronize on the copy's stream before the "
            f"read. In a call where such copies arrived only at the wait, {problem}",
        )


def missing_wait(earlier: StreamWork, later: StreamWork) -> str:
    fault = (
        f"a wait between streams is missing: {later.name} on {_place(later)} does not wait for "
        f"{earlier.name} on {_place(earlier)}"
    )
    if later.stream < 0:
        return f"{fault}. Call synchronize() or hipStreamSynchronize on that stream first"
    waiting = "side" if later.stream else "torch.cuda.current_stream()"
    awaited = "other_side" if later.stream else "side"
    awaited = awaited if earlier.stream else "torch.cuda.current_stream()"
    when = "first" if earlier.index < 0 else "between the two"
    return (
        f"{fault}. Call {waiting}.wait_stream({awaited}) {when}, or hipEventRecord and "
        "hipStreamWaitEvent, or keep to one stream"
    )


def _place(work: StreamWork) -> str:
    if work.stream < 0:
        return "the host"
    return f"side stream {work.stream}" if work.stream else "the default stream"
