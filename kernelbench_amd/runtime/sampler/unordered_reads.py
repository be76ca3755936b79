"""Finds a step that reads what another wrote, though no wait between their streams orders them.

Samples cannot be run again in a worse order, as a replay is, so only a sure case counts.
"""

from collections import defaultdict
from dataclasses import dataclass, replace

from ..plans.precedence import ARRIVAL, Precedence
from ..plans.steps import Plan
from ..plans.stream_work import work_in_question


@dataclass(frozen=True)
class SeenAccess:
    """One that was seen, in the judged call."""

    step: int
    buffer: int
    is_write: bool
    is_whole: bool = False


def unordered_read(
    plan: Plan, first_step: int, accesses: list[SeenAccess], input_count: int
) -> list[tuple[int, int, str, bool]]:
    """The writer and the reader, as `work_in_question` describes them, or nothing."""
    call = replace(plan, steps=plan.steps[first_step:])
    if not (work := {described[0]: described for described in work_in_question(call)}):
        return []
    precedence = Precedence(call)
    writers = defaultdict(list, {number: [ARRIVAL] for number in range(input_count)})
    outputs = [SeenAccess(len(plan.steps), view.buffer, False, True) for view in plan.outputs]
    for access in [*accesses, *outputs]:
        step, earlier = access.step - first_step, writers[access.buffer]
        if step not in work:
            continue
        if access.is_write:
            earlier.append(step)
            continue
        unordered = [other for other in earlier if not precedence.precedes(other, step)]
        # Each of several streams may read back only the part that it wrote.
        if unordered and (access.is_whole or unordered == earlier):
            return [work[unordered[0]], work[step]]
    return []
