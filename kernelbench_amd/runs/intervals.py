"""Bootstrap intervals over tasks."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .metrics import Term, is_geometric

_RESAMPLES, _RESAMPLES_AT_ONCE = 2000, 100


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def estimates(tasks: Sequence[Mapping[str, Term]]) -> dict[str, Estimate]:
    """With 95% intervals. A metric with no weight, as a mean of no speedups, is left out."""
    if not tasks:
        return {}
    names, count = list(tasks[0]), len(tasks)
    terms = np.array([[task[name] for name in names] for task in tasks])
    # Seeded, so that the same rows always give the same table.
    random = np.random.default_rng(0)
    draws = (
        random.multinomial(count, np.full(count, 1 / count), _RESAMPLES_AT_ONCE)
        for _ in range(_RESAMPLES // _RESAMPLES_AT_ONCE)
    )
    resampled = np.concatenate([np.tensordot(times, terms, 1) for times in draws])
    found = {}
    for index, name in enumerate(names):
        total, weight = terms[:, index].sum(axis=0)
        if weight > 0:
            totals, weights = resampled[resampled[:, index, 1] > 0, index].T
            ends = np.quantile(totals / weights, (0.025, 0.975))
            restore = math.exp if is_geometric(name) else float
            found[name] = Estimate(*(round(restore(x), 10) for x in (total / weight, *ends)))
    return found
