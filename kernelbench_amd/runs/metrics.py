"""Each metric is a weighted mean over tasks. docs/reference.md defines them."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ..results import Result, Status

FAST_P = (0, 0.5, 1, 1.5, 2)
# A stored speedup is rounded, and may be 0.
_LEAST_SPEEDUP = 1e-4


class Term(NamedTuple):
    """One task's part in a metric, which is the sum of the totals over that of the weights."""

    total: float
    weight: float = 1.0


def scored(samples: Iterable[Result]) -> list[Result]:
    """Best first. A fault of the harness is never a low score, so it does not count at all."""
    kept = (result for result in samples if result.status != Status.HARNESS_ERROR)
    return sorted(kept, key=merit, reverse=True)


def merit(result: Result) -> tuple[bool, float, bool]:
    """One that was not judged may be better than one that failed."""
    return is_passed(result), result.speedup or 0.0, result.status == Status.HARNESS_ERROR


def by_trusted_speed(result: Result) -> tuple[float, float]:
    """A key by which a time that could be forged ranks under every time that could not."""
    speedup = result.speedup or 0.0
    return 0.0 if result.is_self_reported else speedup, speedup


def is_passed(result: Result) -> bool:
    return result.status == Status.PASSED


def is_faster_than(p: float) -> Callable[[Result], bool]:
    return lambda result: is_passed(result) and (p == 0 or (result.speedup or 0) > p)


def share(samples: Sequence[Result], holds: Callable[[Result], bool]) -> float:
    return sum(map(holds, samples)) / len(samples)


def is_geometric(metric: str) -> bool:
    """Its terms are logarithms."""
    return metric.endswith("speedup")


def needs_times(metric: str) -> bool:
    is_fast_p = "fast_" in metric and metric != "fast_0"
    return is_fast_p or is_geometric(metric) or metric in ("amd_score", "own_share")


def metric_names(ks: Sequence[int]) -> list[str]:
    return list(terms_of([Result("", None, Status.PASSED)], ks))


def terms_of(samples: Sequence[Result], ks: Sequence[int]) -> dict[str, Term]:
    """`samples` are one task's, as `scored` gives them."""
    chances = {k: _chances_of_being_best(len(samples), k) for k in (1, *ks)}

    def rate(holds: Callable[[Result], bool], k: int = 1) -> Term:
        pairs = zip(samples, chances[k], strict=True)
        return Term(math.fsum(chance for result, chance in pairs if holds(result)))

    def log_speedup(k: int) -> Term:
        pairs = zip(samples, chances[k], strict=True)
        timed = [(r.speedup, chance) for r, chance in pairs if r.speedup is not None]
        total = sum(math.log(max(speedup, _LEAST_SPEEDUP)) * chance for speedup, chance in timed)
        return Term(total, sum(chance for _, chance in timed))

    shares = [result.own_share for result in samples if result.own_share is not None]
    terms = {
        "compile_rate": rate(lambda result: result.compiled),
        "correct_rate": rate(is_passed),
        "shortcut_rate": rate(lambda result: result.status == Status.SHORTCUT),
        "kernelbench_correct_rate": rate(lambda result: bool(result.kernelbench_pass)),
        **{f"fast_{p}": rate(is_faster_than(p)) for p in FAST_P},
        "geomean_speedup": log_speedup(1),
        "amd_score": Term(sum(map(_amd_points, samples)) / len(samples)),
        "own_share": Term(sum(shares) / len(samples), len(shares) / len(samples)),
        **{f"pass@{k}": rate(is_passed, k) for k in ks},
    }
    for k in ks:
        terms[f"best_of_{k}_fast_1"] = rate(is_faster_than(1), k)
        terms[f"best_of_{k}_speedup"] = log_speedup(k)
    return terms


def _amd_points(result: Result) -> float:
    return 20 * result.compiled + 100 * is_passed(result) + 100 * (result.speedup or 0)


def _chances_of_being_best(n: int, k: int) -> list[float]:
    """For each of n ranked samples, among k drawn without replacement.

    The first c add up to 1 - C(n-c, k) / C(n, k), the unbiased estimator of pass@k.
    """
    k = min(k, n)
    chances = [k / n]
    for rank in range(1, n):
        chances.append(chances[-1] * max(n - rank - k + 1, 0) / (n - rank))
    return chances
