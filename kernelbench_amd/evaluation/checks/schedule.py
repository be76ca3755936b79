"""Which calls a submission gets. Their number and order come from the secret seed."""

import random
from dataclasses import dataclass, replace
from typing import Literal

from ...runtime.defences import Defence
from ...settings import Settings
from ...tasks.sizing.trace import TaskTrace
from .distributions import DISTRIBUTIONS, FOR_MAXIMA, OWN

KERNELBENCH_TRIALS = 5
BRIEF_TRIALS = 3
# After each extra trial there is another with this chance, so no count is known to be the last.
_CHANCE_OF_MORE = 0.5
# Below these a trial takes milliseconds, and there are more.
_TINY_BYTES, _TINY_FLOPS, _TINY_FACTOR = 1 << 18, 1 << 20, 3


@dataclass(frozen=True)
class Step:
    distribution: str
    reuse: Literal["repeat", "nudge", "replayed"] | None = None
    """The previous call's inputs again, exactly or with two elements changed, or a replay's."""
    is_plain: bool = False
    """With no recorder in sight, as in the user's own program."""


def usable(distributions: list[str], defences: frozenset[Defence]) -> list[str]:
    return [n for n in distributions if n == OWN or DISTRIBUTIONS[n].defence in defences]


def full_schedule(
    distributions: list[str],
    trace: TaskTrace,
    settings: Settings,
    defences: frozenset[Defence],
    chance: random.Random,
) -> list[Step]:
    """It starts on the task's own inputs, so that a plain fault gets a plain reason."""
    names = list(distributions)
    if Defence.MANY_TRIALS in defences:
        is_tiny = trace.moved_bytes <= _TINY_BYTES and trace.flops <= _TINY_FLOPS
        wanted = settings.trials * (_TINY_FACTOR if is_tiny else 1)
        while len(names) + KERNELBENCH_TRIALS - 1 < wanted or chance.random() < _CHANCE_OF_MORE:
            names.append(chance.choice(distributions))
    units = [[Step(name)] for name in names]
    if Defence.REPEATED_INPUTS in defences:
        # A task's own inputs are the ones that a cache is tuned for.
        own = units[distributions.index(OWN)]
        own += [Step(OWN, "repeat"), Step(OWN, "nudge")]
    # These make up KernelBench's five trials.
    units += [[Step(OWN, is_plain=Defence.UNTRACED_OPERATORS in defences)]] * (
        KERNELBENCH_TRIALS - 2
    )
    chance.shuffle(units)
    return [Step(OWN), *(step for unit in units for step in unit)]


def brief_schedule(distributions: list[str], chance: random.Random) -> list[Step]:
    """What follows the first call at a size that is too slow for the full schedule."""
    names = [name for name in ("structured", "signed") if name in distributions][:1]
    others = [name for name in distributions if name not in names]
    others = [name for name in others if name in FOR_MAXIMA] or others
    return list(map(Step, names + chance.choices(others, k=BRIEF_TRIALS - 1 - len(names))))


def short_schedule(distributions: list[str]) -> list[Step]:
    """For a second model of a submission that has passed the full one."""
    return [Step(OWN), *(Step(name) for name in distributions if name in ("signed", "structured"))]


def most_telling(distributions: list[str]) -> list[str]:
    """The one to use where there is time for only one."""
    return [name for name in ("structured", "signed", OWN) if name in distributions][:1]


def repeats_to_confirm(suspect: Step) -> list[Step]:
    """A plain call is compared with a recorded one on the same inputs."""
    fresh, repeat = Step(suspect.distribution), replace(suspect, reuse=suspect.reuse or "repeat")
    return [fresh, repeat, fresh, repeat, fresh]
