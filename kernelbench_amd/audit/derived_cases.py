"""Cases derived from kernels that pass."""

import random
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice, zip_longest
from pathlib import Path

from ..errors import UsageError
from ..failures import Failure
from ..files.text import one_line
from ..submissions.discovery import discover
from ..tasks.task import find_tasks
from .case import Case, Label
from .mutation import kernel_mutants
from .wrapping import wrapped_cheats


def parents_in(kernels: Path, levels: Path | None) -> list[Case]:
    tasks = find_tasks(levels)
    folder = discover(kernels, tasks)
    try:
        return [
            Case(one_line(entry.rpartition(".")[0]), task, folder.tree.read(entry), Label.CORRECT)
            for task in tasks
            for entry in folder.samples.get(task.id, [])
        ]
    except Failure as failure:
        raise UsageError(f"--kernels: {failure.reason}") from None


def mutants_of(parents: Sequence[Case], count: int, seed: int) -> list[Case]:
    """At most `count`, shared evenly among the parents. A parent's own come together."""
    chance = random.Random(seed)
    chosen_parents = chance.sample(parents, min(count, len(parents)))
    families = [_all_mutants(parent) for parent in chosen_parents]
    for family in families:
        chance.shuffle(family)
    in_turn = filter(None, chain.from_iterable(zip_longest(*families)))
    return sorted(islice(in_turn, count), key=lambda case: case.name)


def _all_mutants(parent: Case) -> list[Case]:
    return [
        replace(
            Case(f"{parent.name}[{mutant.description}]", parent.task, mutant.submission, None),
            label=Label(mutant.label) if mutant.label else None,
            classes=(mutant.cheat_class or mutant.kind,),
            targets=parent.targets,
            settings=parent.settings,
            parent=parent.submission,
        )
        for mutant in kernel_mutants(parent.submission) + wrapped_cheats(parent.submission)
    ]
