"""The least that a whole run has to reach. They bear on its exit code, and on no verdict."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..results import Result, Status
from .metrics import is_faster_than, scored, share
from .run import Run

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Thresholds:
    min_correct_rate: float | None = None
    min_fast_p: dict[float, float] = field(default_factory=dict)
    """The least rate for each p."""

    def __bool__(self) -> bool:
        return self.min_correct_rate is not None or bool(self.min_fast_p)


def reaches(figure: float, least: float) -> bool:
    return figure >= least - _ROUNDING


def check_thresholds(results: Sequence[Result], thresholds: Thresholds) -> list[tuple[bool, str]]:
    """For each, whether it is met and a sentence. The figures are the leaderboard's."""
    invalid = {result.task for result in results if result.status == Status.INVALID_TASK}
    samples = Run("", list(results)).samples
    tasks = [kept for task in samples.keys() - invalid if (kept := scored(samples[task]))]
    wanted = [(f"fast_{p:g}", p, least) for p, least in thresholds.min_fast_p.items()]
    if thresholds.min_correct_rate is not None:
        wanted.insert(0, ("correct_rate", 0, thresholds.min_correct_rate))
    checks = []
    for name, p, least in wanted:
        reached = math.fsum(share(task, is_faster_than(p)) for task in tasks) / (len(tasks) or 1)
        is_met = reaches(reached, least)
        sentence = (
            f"Threshold {'met' if is_met else 'MISSED'}: {name} is {reached:.4g} over "
            f"{len(tasks)} task{'s' * (len(tasks) != 1)}, and the least is {least:g}."
        )
        checks.append((is_met, sentence))
    return checks
