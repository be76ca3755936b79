"""The choices in a template's kernel that change its speed and not its result."""

import itertools
from dataclasses import dataclass
from typing import Annotated

from ...files.schema import one_of

CHOICES = {
    "threads": (64, 128, 256, 512, 1024),
    "pack_width": (1, 2, 4),
    "packs_per_thread": (1, 2, 4, 8),
}


@dataclass(frozen=True)
class Launch:
    threads: Annotated[int, one_of(*CHOICES["threads"])] = 256
    pack_width: Annotated[int, one_of(*CHOICES["pack_width"])] = 4
    """Elements in one load."""
    packs_per_thread: Annotated[int, one_of(*CHOICES["packs_per_thread"])] = 2


def launches_near(launch: Launch) -> list[Launch]:
    """All of them, those that differ from `launch` in the fewest steps first."""

    def steps(other: Launch) -> int:
        return sum(
            abs(values.index(getattr(other, name)) - values.index(getattr(launch, name)))
            for name, values in CHOICES.items()
        )

    return sorted(itertools.starmap(Launch, itertools.product(*CHOICES.values())), key=steps)
