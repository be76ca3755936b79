"""Looks for the cause of a wrong output. It words the reason, and never changes the verdict."""

import contextlib
import math
from collections.abc import Callable, Sequence

from ...failures import Failure
from ...runtime.callee import POISON_BYTES
from ...runtime.child_process import ChildProcess
from ...runtime.replies import Claims
from ...runtime.tensors.number_types import WIDE_FLOATS
from ...runtime.tensors.summaries import Summary, summarise
from ...runtime.weights import Weight, weight_of
from .parameter_roles import why_absent
from .reference import Reference
from .sanitizer_faults import likeliest_cause, possible_causes
from .trial import Trial
from .wrong_values import POISON_MARKS, UNWRITTEN, is_poison

_Repeat = Callable[[], Trial[Claims] | None]


def explained(
    trial: Trial[Claims], problem: str, child: ChildProcess, reference: Reference, repeat: _Repeat
) -> str:
    """`problem`, and then its cause. `repeat` makes another call on the trial's inputs."""
    if sentences := why_absent(trial, child, reference):
        return ". ".join(sentences)
    # The sanitizer gives poison to other bad reads too, and then its own words say which.
    shown = problem.replace(POISON_MARKS, "") if possible_causes(child.faults) else problem
    return ". ".join([shown, *_cause_of(trial, problem, child, reference, repeat)])


def _cause_of(
    trial: Trial[Claims],
    problem: str,
    child: ChildProcess,
    reference: Reference,
    repeat: _Repeat,
) -> list[str]:
    """Sentences with no full stops."""
    sentences = _from_the_sanitizer(child)
    poison, is_reversed = child.poison_byte, child.ran_in_reverse
    with contextlib.suppress(Failure):
        if not sentences and UNWRITTEN not in problem:
            sentences += _from_memory(trial, child, repeat)
        if not sentences and is_reversed:
            child.hold_conditions(poison, is_reversed=False)
            if (again := repeat()) and not again.expectation.mismatch_in(again.answer.outputs):
                return [
                    "The same inputs passed when workgroups and waves ran from first to last, so "
                    "the result depends on their order"
                ]
        elif not sentences and child.may_reverse and UNWRITTEN not in problem:
            # A read that comes before its rival store shows as a race only in the other order.
            child.hold_conditions(poison, is_reversed=True)
            sentences += _from_the_sanitizer(child) if repeat() else []
            child.hold_conditions(poison, is_reversed=False)
        named = list(reference.model.named_parameters())
        if named and not child.submission.is_bare_hip:  # That is handed the reference's own.
            sentences += _from_weights([weight_of(*pair) for pair in named], child.weights())
    return sentences


def _from_the_sanitizer(child: ChildProcess) -> list[str]:
    faults = possible_causes(child.faults)
    return [f"The sanitizer saw, in {likeliest_cause(faults)}"] if faults else []


def _from_memory(trial: Trial[Claims], child: ChildProcess, repeat: _Repeat) -> list[str]:
    """An output that follows the poison byte, there and back, comes from unwritten memory."""
    poison, is_reversed = child.poison_byte, child.ran_in_reverse
    is_poisoned = poison in POISON_BYTES and trial.answer.report.uses is not None
    if not (is_poisoned and (found := trial.expectation.mismatch_in(trial.answer.outputs))):
        return []
    index, mismatch = found
    output, is_nan = trial.answer.outputs[index], math.isnan(mismatch.actual)
    is_float = output.dtype in WIDE_FLOATS
    if poison == POISON_BYTES[0] and is_float and not is_nan:
        return []  # This poison would have made a NaN.
    is_computed_nan = is_nan and is_float and not is_poison(output[mismatch.index].view(1))

    def output_with(byte: int) -> Summary | None:
        child.hold_conditions(byte, is_reversed)
        again = repeat()
        return summarise(again.answer.outputs[index]) if again else None

    first = summarise(output)
    if output_with(POISON_BYTES[POISON_BYTES.index(poison) - 1]) == first:
        origin = "The NaN comes from arithmetic, such as 0 / 0, inf - inf or the root of a negative"
        return [f"{origin} number"] if is_computed_nan else []
    if output_with(poison) == first:
        return [f"The output changes with what new memory holds, so it uses {UNWRITTEN}"]
    return []


def _from_weights(wanted: Sequence[Weight], held: Sequence[Weight]) -> list[str]:
    """A weight that is missing may have been packed, so only one with other values is named."""
    by_name = {weight.name: weight for weight in held}
    pairs = [(weight, by_name[weight.name]) for weight in wanted if weight.name in by_name]
    missing = [w for w in wanted if not any(_is_like(w, other) for other in held)]
    # A blank tensor under another name is more likely a workspace.
    strange = [
        other
        for other in held
        if not other.summary.is_blank and not any(_is_like(w, other) for w in wanted)
    ]
    for weight, other in (*pairs, *((w, other) for w in missing for other in strange)):
        is_in_its_place = (weight.dtype, weight.summary.elements) == (
            other.dtype,
            other.summary.elements,
        )
        if is_in_its_place and not _is_like(weight, other):
            return [
                f"Its weights differ from the reference's: its {other.name} holds other values "
                f"than the reference's {weight.name}",
                "Both models are built after the same seed, so create the same layers in the same "
                "order, and initialise them in the same way",
            ]
    return []


def _is_like(weight: Weight, other: Weight) -> bool:
    """In whatever layout, since a submission may transpose a weight."""
    return weight.summary.is_copy_of(other.summary)
