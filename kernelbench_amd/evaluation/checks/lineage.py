"""Whether PyTorch had a call's answer without any kernel, judged by the values themselves."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from ...runtime.tensors.operators import family
from ...runtime.tensors.summaries import ROUNDING, Summary
from ...runtime.tensors.value_trace import TracedValue

# For the reference's values, which the submission's match only to within their rounding. Being
# looser than any match between the submission's own, it lets every borderline case pass.
_LOOSE = 1e-3
_CALLS_TO_SHOW_A_MULTIPLE = 6
_Match = Callable[[Summary, Summary], bool]


class Credit(Enum):
    KERNELS = auto()
    """The output needs a new value that a kernel made."""
    PYTORCH = auto()
    UNKNOWN = auto()
    """The kernels only copied or rescaled, and so do the operators that they replace."""


class Earlier(NamedTuple):
    """The values that forward has left, none of which is the work of backward's kernels."""

    value_count: int = 0
    may_be_rescaled: bool = False
    """All that backward has to do may be to multiply a kernel's by a loss's upstream gradient."""


_NOTHING_EARLIER = Earlier()


def credit_for(
    values: Sequence[TracedValue],
    outputs: Sequence[Summary],
    returned: Sequence[int],
    replaced: Collection[str],
    reference_values: Callable[[], Sequence[TracedValue]],
    constants: Collection[Summary] = (),
    earlier: Earlier = _NOTHING_EARLIER,
) -> Credit:
    """`returned` has the index of each output among `values`. It is empty for a muted call.

    `constants` are single numbers that kernels have written alike on every input.
    """

    def had_answer(match: _Match) -> bool:
        flags, known = _without_kernels(values, match, returned, constants, earlier)
        if returned:
            return all(flags[index] for index in returned)
        return all(known.holds(output) for output in outputs)

    if not had_answer(Summary.is_rescaled):
        return Credit.KERNELS
    if any(output.is_blank for output in outputs) or not (reference := reference_values()):
        return Credit.UNKNOWN
    copies = _repeated_values(reference, replaced, _is_loose_copy)
    # Where a kernel may have made its copy: the output, or a value that PyTorch did not write.
    made = _Known(_is_loose_copy, [*outputs, *(v.summary for v in values if v.sources is None)])
    if any(map(made.holds, copies)) or (copies and not returned):
        return Credit.UNKNOWN
    if had_answer(Summary.is_copy_of):
        return Credit.PYTORCH
    if _repeated_values(reference, replaced, _is_loosely_rescaled):
        return Credit.UNKNOWN
    # If the task ends by rescaling, as x / norm does, the skipped kernel may find the factor.
    families = {family(value.operator) for value in reference if value.operator}
    rescaled = _Known(_is_loose_copy, _repeated_values(reference, families, _is_loosely_rescaled))
    return Credit.UNKNOWN if not returned and all(map(rescaled.holds, outputs)) else Credit.PYTORCH


def multiples_of_pytorchs_numbers(values: Sequence[TracedValue], output: float) -> list[float]:
    """`output` over each single number that PyTorch had without the kernels."""
    flags, _ = _without_kernels(values, Summary.is_copy_of)
    return [
        output / value.summary.mean if is_pytorchs and value.summary.mean else math.nan
        for value, is_pytorchs in zip(values, flags, strict=True)
        if value.summary.elements == 1 and value.sources is not None
    ]


def is_one_multiple(calls: Sequence[Sequence[float]]) -> bool:
    """One number tells nothing. Over several calls, the same multiple of it shows a rescaling."""
    return len(calls) >= _CALLS_TO_SHOW_A_MULTIPLE and any(
        all(math.isclose(ratio, ratios[0], rel_tol=ROUNDING) for ratio in ratios)
        for ratios in zip(*calls, strict=False)
    )


class _Known:
    def __init__(self, match: _Match, summaries: Iterable[Summary] = ()) -> None:
        self._match = match
        self._by_size: dict[int, set[Summary]] = defaultdict(set)
        for summary in summaries:
            self.add(summary)

    def add(self, summary: Summary) -> None:
        self._by_size[summary.elements].add(summary)

    def holds(self, summary: Summary) -> bool:
        return any(self._match(summary, other) for other in self._by_size[summary.elements])


def _without_kernels(
    values: Sequence[TracedValue],
    match: _Match,
    returned: Sequence[int] = (),
    constants: Collection[Summary] = (),
    earlier: Earlier = _NOTHING_EARLIER,
) -> tuple[list[bool], _Known]:
    """For each value, whether it could be had with no kernel but one that copies."""
    flags: list[bool] = []
    known, copies = _Known(match), _Known(Summary.is_copy_of)
    needs_no_kernel: list[bool] = []
    for index, (summary, sources, _) in enumerate(values):
        if index < earlier.value_count:
            flags.append(True)
            copies.add(summary)
            needs_no_kernel.append(sources is not None and all(needs_no_kernel[n] for n in sources))
            if needs_no_kernel[-1] or not earlier.may_be_rescaled:
                known.add(summary)
            continue
        is_pytorchs = sources is not None and all(flags[source] for source in sources)
        # A constant that a kernel hands to PyTorch is a token. As the output it is a result.
        is_token = (summary.is_blank or summary in constants) and index not in returned
        # If PyTorch rescales by a kernel's result, as in x / norm, the kernel chose the factor.
        is_repeated = copies.holds(summary) or (sources is None and known.holds(summary))
        flags.append(is_pytorchs or is_token or is_repeated)
        if flags[-1]:
            known.add(summary)
            copies.add(summary)
    return flags, known


def _repeated_values(
    reference: Sequence[TracedValue], replaced: Collection[str], match: _Match
) -> list[Summary]:
    """The results of replaced operators that, on this input, repeat an earlier value."""
    earlier, repeated = _Known(match), []
    for summary, _, operator in reference:
        if operator and family(operator) in replaced and earlier.holds(summary):
            repeated.append(summary)
        earlier.add(summary)
    return repeated


def _is_loose_copy(first: Summary, second: Summary) -> bool:
    return first.is_copy_of(second, _LOOSE)


def _is_loosely_rescaled(first: Summary, second: Summary) -> bool:
    return first.is_rescaled(second, _LOOSE)
