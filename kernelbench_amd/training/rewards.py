"""What a verdict is worth to a learner."""

import math
import statistics
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..api import Evaluator
from ..errors import UsageError
from ..files.schema import Share
from ..results import Result, Status, positive

_FOR_PASSING = 1.0
_FAILED_AFTER_BUILDING = (Status.INCORRECT, Status.RUNTIME_ERROR, Status.TIMEOUT)
FAILURES = (*_FAILED_AFTER_BUILDING, Status.COMPILE_ERROR, Status.SHORTCUT)
"""With `passed`, these are the statuses that say something of the kernel."""
# The spread of fewer rewards is mostly chance.
_FEWEST_TO_CLIP_BY = 10


@dataclass(frozen=True, kw_only=True)
class Reward:
    speedup_cap: float = 3.0
    compile_credit: float = 0.0
    roofline_weight: float = 0.0
    own_share_weight: Share = 0.0
    estimate_weight: float = 0.0

    def __post_init__(self) -> None:
        if not 0 <= self.compile_credit < _FOR_PASSING:
            raise UsageError("compile_credit must be 0 or more, and under the 1 that a pass earns.")
        for name in ("speedup_cap", "roofline_weight", "estimate_weight"):
            if not 0 <= getattr(self, name) < math.inf:
                raise UsageError(f"{name} must be a number, 0 or more.")
        if not 0 <= self.own_share_weight <= 1:
            raise UsageError("own_share_weight must be from 0 to 1.")

    def __call__(self, result: Result) -> float | None:
        """None where the fault is the harness's, the task's or the target's."""
        if result.status in FAILURES:
            has_built = result.compiled and result.status in _FAILED_AFTER_BUILDING
            return self.compile_credit if has_built else 0.0
        if result.status != Status.PASSED:
            return None
        if result.speedup is None:
            return _FOR_PASSING + self.estimate_weight * _estimated_share(result)
        share = positive((result.roofline or {}).get("share")) or 0
        for_speed = min(result.speedup, self.speedup_cap) + self.roofline_weight * min(share, 1)
        # An unknown share counts as 0, or it would pay to hide a low one.
        others_share = 1 - (result.own_share or 0)
        return _FOR_PASSING + for_speed * (1 - self.own_share_weight * others_share)


def _estimated_share(result: Result) -> float:
    """Of the roofline. It is 0 with no sure estimate, or it would pay to hide the work."""
    floor_ms = positive((result.roofline or {}).get("floor_ms"))
    return min(floor_ms / result.sure_estimate_ms, 1) if floor_ms and result.sure_estimate_ms else 0


class Smoothing:
    """Clips the rewards of passes to the spread of recent rewards."""

    def __init__(self, window: int = 100, deviations: float = 1.5) -> None:
        if window < 1 or not deviations > 0:
            raise UsageError("window and deviations must be above 0.")
        self._recent: deque[float] = deque(maxlen=window)
        self._deviations = deviations

    def __call__(self, rewards: Iterable[float | None]) -> list[float | None]:
        """A batch meets one pair of bounds, so its order makes no difference."""
        low, high = -math.inf, math.inf
        if len(self._recent) >= min(_FEWEST_TO_CLIP_BY, self._recent.maxlen or 0):
            mean = statistics.fmean(self._recent)
            reach = self._deviations * statistics.pstdev(self._recent)
            # After a run of zeros the upper bound would be 0, and erase the first passes.
            low, high = mean - reach, max(mean + reach, _FOR_PASSING)
        given = [None if reward is None or math.isnan(reward) else reward for reward in rewards]
        # As they came, or the bounds would close in on themselves.
        self._recent.extend(reward for reward in given if reward is not None)
        return [
            reward if reward is None or reward < _FOR_PASSING else min(max(reward, low), high)
            for reward in given
        ]


class GateReward:
    """A reward function as TRL calls one, for a data set with the column `task`."""

    def __init__(
        self, evaluator: Evaluator, reward: Reward | None = None, smoothing: Smoothing | None = None
    ) -> None:
        self.__name__ = "gate"
        self._evaluator = evaluator
        self._reward = reward or Reward()
        self._smoothing = smoothing

    def __call__(
        self,
        completions: Sequence[str | Sequence[Mapping[str, str]]],
        task: Sequence[str],
        **_: Any,
    ) -> list[float | None]:
        replies = [each if isinstance(each, str) else each[-1]["content"] for each in completions]
        results = judged_once(self._evaluator, list(zip(task, replies, strict=True)))
        rewards = list(map(self._reward, results))
        return self._smoothing(rewards) if self._smoothing else rewards


def judged_once(evaluator: Evaluator, pairs: Sequence[tuple[str, str]]) -> list[Result]:
    """Equal replies to a task share one verdict, so that noise in a time favours neither."""
    distinct = list(dict.fromkeys(pairs))
    results = dict(zip(distinct, evaluator.evaluate_all(distinct), strict=True))
    return [results[pair] for pair in pairs]
