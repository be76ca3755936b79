"""Whether a run reaches the thresholds of its settings file."""

import math
from collections.abc import Sequence

from ..results import Result, Status
from .metrics import is_faster_than, scored, share
from .run import Run
from .thresholds import Thresholds

_ROUNDING = 1e-9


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
        is_met = reached >= least - _ROUNDING
        sentence = (
            f"Threshold {'met' if is_met else 'MISSED'}: {name} is {reached:.4g} over "
            f"{len(tasks)} task{'s' * (len(tasks) != 1)}, and the least is {least:g}."
        )
        checks.append((is_met, sentence))
    return checks
