"""Turn-level REINFORCE leave-one-out, from Dr. Kernel (arXiv 2602.05885, section 4.2)."""

import math
from collections.abc import Iterable


def trloo(rewards: Iterable[Iterable[float | None]], gamma: float = 1.0) -> list[list[float]]:
    """The advantage of each turn of each of one prompt's rollouts, in the shape of `rewards`.

    It is the turn's return, less the mean return of the other rollouts at that turn. A turn with
    no reward, None or NaN, gets 0 and is in no baseline. One with no peer gets its whole return.
    """
    if not 0 <= gamma <= 1:
        raise ValueError(f"gamma must be from 0 to 1, not {gamma!r}.")
    returns = [_returns(rollout, gamma) for rollout in rewards]
    advantages = [[0.0] * len(rollout) for rollout in returns]
    for turn in range(max(map(len, returns), default=0)):
        group = {
            index: value
            for index, rollout in enumerate(returns)
            if turn < len(rollout) and (value := rollout[turn]) is not None
        }
        # Taken from one of them, so that equal returns give exactly 0, which Adam would magnify.
        origin = min(group.values()) if len(group) > 1 else 0.0
        total = math.fsum(value - origin for value in group.values())
        for index, value in group.items():
            own = value - origin
            advantages[index][turn] = own - (total - own) / max(len(group) - 1, 1)
    return advantages


def _returns(rollout: Iterable[float | None], gamma: float) -> list[float | None]:
    if not isinstance(rollout, Iterable):
        raise TypeError("a rollout is a list with a reward for each turn, as in [[0, 1], [2]].")
    returns: list[float | None] = []
    later = 0.0
    for reward in reversed(list(rollout)):
        later *= gamma
        if reward is None or math.isnan(reward):
            returns.append(None)
        elif math.isinf(reward):
            raise ValueError("a reward must be finite. Give None for a turn that has none.")
        else:
            later += float(reward)
            returns.append(later)
    return returns[::-1]
