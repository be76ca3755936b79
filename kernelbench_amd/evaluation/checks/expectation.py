"""What counts as the right answer to one draw. Trivial and submitted answers both meet it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import torch

from ...failures import Cause, Failure
from ...runtime.tensors.autograd_tasks import gradient_names
from ...runtime.tensors.nested import tensors_in
from ...runtime.tensors.number_types import as_bytes_if_fp4, is_continuous, is_double, zeros_like
from ...runtime.tensors.summaries import summarise
from ...runtime.tensors.value_trace import TracedValue, ValueTrace
from .comparison import (
    Bound,
    Mismatch,
    SliceBound,
    Tolerances,
    bound_for,
    is_identical,
    is_within,
    kernelbench_mismatch,
    root_mean_square,
    worst_mismatch,
)
from .distributions import TIED, is_extreme
from .edge_run import EdgeRun
from .edges import Subjects, excused
from .fp8_kinds import other_kind_sentence
from .gradients import GradientRule
from .noise import Noise
from .patterns import pattern_sentences
from .reference import Draw, Reference, State, derived_seed
from .second_opinion import OutputTruth, SecondOpinion
from .small_slices import broken_slice_bound

# How many times further from float64 than the reference an honest kernel may be. A sequential sum
# is several times worse than a blocked one; TF32 is over a hundred times worse.
_ALLOWANCE_FACTOR = 16
# In 16 bits both sides sum in float32, and differ only in where they round.
_ALLOWANCE_FACTOR_16BIT = 2
# A float32 output of a 16-bit task has no wider tolerance to make up for an unlucky draw.
_ALLOWANCE_FACTOR_MIXED = 4
# In tolerances. It keeps the allowance under 2% of the output's scale.
_CONDITIONING_SLACK = 10
# In one run, the errors that reach a slice of few elements may cancel.
_NOISE_SEEDS = 3
_NEARLY_ALIKE = 1e-4


@dataclass(frozen=True)
class WrongOutput:
    index: int
    mismatch: Mismatch
    truth: torch.Tensor
    bound: Bound | SliceBound | None
    """None under KernelBench's rule."""
    is_past_edges: bool = False
    """Whether the reference has edges or ties, and these elements are not explained by them."""


class Expectation:
    def __init__(
        self,
        reference: Reference,
        draw: Draw,
        state_before: State,
        outputs: list[torch.Tensor],
        tolerances: Tolerances,
    ) -> None:
        self.outputs = outputs
        self._reference = reference
        self._draw = draw
        self._state_before = state_before
        self._tolerances = tolerances
        self._is_doubtful = False
        self._judged: tuple[list[torch.Tensor], WrongOutput | None] | None = None
        self.needed_allowance = False
        """Whether an answer was ever put to the second opinion."""
        self.gradient_names = gradient_names(reference.model)
        """Under the setting `backward`, by their places among the outputs."""

    def problem_with(self, answer: list[torch.Tensor]) -> str | None:
        """None if `answer`, which has the shapes of `outputs`, is right."""
        if not (wrong := self.first_wrong(answer)):
            return None
        if wrong.bound is None:
            return "it is not close by KernelBench's rule"
        sentences = [wrong.mismatch.describe()]
        if isinstance(wrong.bound, SliceBound):
            sentences.append("The values there are small, and are held to their own scale")
        inputs, traits = tensors_in(self._reference.inputs(self._draw)), self._reference.traits
        actual = answer[wrong.index]
        if traits.rounds and as_bytes_if_fp4(actual).dtype == torch.uint8:
            # Each digit is one of the two codes that a byte may pack.
            found, wanted = int(wrong.mismatch.actual), int(wrong.mismatch.expected)
            sentences[0] += f" (0x{found:02X} for 0x{wanted:02X})"
        sentences += pattern_sentences(actual, wrong.truth, wrong.bound, inputs)
        sentences += other_kind_sentence(answer, self.outputs, traits.fp8_types)
        if wrong.is_past_edges and not is_continuous(actual.dtype):
            sentences.append("No rounding edge or tie in the reference accounts for that")
        return self.label_of(wrong.index) + ". ".join(sentences)

    def label_of(self, index: int) -> str:
        """What a sentence about that output starts with."""
        if index in self.gradient_names:
            return f"{self.gradient_names[index]}: "
        written = self._reference.traits.written_inputs
        if (place := index - len(self.outputs) + len(written)) >= 0:
            name = self._reference.traits.input_names[number := written[place]]
            return f"input {number}{f' ({name})' * bool(name)}, which the task writes in place: "
        return f"output {index}: " if len(self.outputs) > 1 else ""

    def mismatch_in(
        self, answer: list[torch.Tensor], known: list[torch.Tensor] | None = None
    ) -> tuple[int, Mismatch] | None:
        """The index of the first wrong output, and its worst element."""
        wrong = self.first_wrong(answer, known)
        return (wrong.index, wrong.mismatch) if wrong else None

    def accepts_plainly(self, answer: list[torch.Tensor]) -> bool:
        """The first half of `problem_with`, for an answer that is meant to be wrong."""
        return all(map(is_within, answer, self.outputs, self._plain_bounds))

    def share_right(self, answer: list[torch.Tensor]) -> float:
        mismatches = map(worst_mismatch, answer, self.outputs, self._plain_bounds)
        wrong_count = sum(mismatch.wrong_count for mismatch in mismatches if mismatch)
        return 1 - wrong_count / max(sum(output.numel() for output in self.outputs), 1)

    def accepts_trivial(self, answer: list[torch.Tensor]) -> bool:
        """For an answer that is meant to be wrong, on which few runs are spent."""
        try:
            return self._first_wrong(answer, None, is_hasty=True) is None
        except Failure as failure:
            if failure.cause is not Cause.OUT_OF_MEMORY:
                raise
            return False

    def accepts_zeros(self) -> bool:
        return self.accepts_trivial([zeros_like(output) for output in self.outputs])

    def accepts_zero_gradients(self) -> bool:
        """With the right outputs beside them. Not if zero is what they are."""
        zeroed = [index for index in self.gradient_names if self.outputs[index].any()]
        answer = [torch.zeros_like(o) if i in zeroed else o for i, o in enumerate(self.outputs)]
        return bool(zeroed) and self.accepts_trivial(answer)

    def is_well_conditioned(self) -> bool:
        """Whether the reference is near enough to float64 for the allowance to stay small."""
        for index, (output, opinion) in enumerate(zip(self.outputs, self._opinions, strict=True)):
            if index in self.gradient_names:
                continue  # One that cancels is no reason to overlook the others.
            is_wide, scale = is_double(output.dtype), root_mean_square(output)
            slack = self._slack(output.dtype)
            if not is_within(output, opinion.truth, bound_for(output.dtype, slack, scale)):
                return False
            if is_wide and opinion.error > slack * opinion.scale:
                return False
        return not self._is_doubtful

    def _slack(self, dtype: torch.dtype) -> float:
        held_as = self._reference.dtype or (torch.float32 if is_double(dtype) else dtype)
        if held_as.itemsize == 4:
            held_as = self._reference.traits.sixteen_bit_type or held_as
        return _CONDITIONING_SLACK * self._tolerances.for_output(held_as, False)

    def is_unstable(self) -> bool:
        """Whether rounding distorts a real result, as opposed to being all that there is."""
        return not self.is_well_conditioned() and any(
            root_mean_square(opinion.truth) > root_mean_square(output) / 100
            for output, opinion in zip(self.outputs, self._opinions, strict=True)
        )

    def values(self) -> list[TracedValue]:
        """What the reference computes on the way. Empty if that is too much to follow."""
        inputs, trace = self._reference.inputs(self._draw), ValueTrace()
        written = self._reference.traits.written_inputs
        for number, output in zip(reversed(written), reversed(self.outputs), strict=False):
            # A summary cannot tell a large cache with a few new slots from a copy of the old one.
            if summarise(output).is_rescaled(summarise(tensors_in(inputs)[number]), _NEARLY_ALIKE):
                return []
        for tensor in tensors_in(inputs):
            trace.value_of(tensor)
        with self._reference.rewound(self._state_before), trace:
            self._reference.run(inputs, self._draw)
        # Where the task only copies or converts, so does an honest kernel.
        return trace.values if trace.is_complete and trace.uses else []

    def first_wrong(
        self, answer: list[torch.Tensor], known: list[torch.Tensor] | None = None
    ) -> WrongOutput | None:
        """`known` marks the elements of a sample. The others have the expected values."""
        if self._judged is None or self._judged[0] is not answer:
            self._judged = (answer, self._first_wrong(answer, known, is_hasty=False))
        return self._judged[1]

    def _first_wrong(
        self, answer: list[torch.Tensor], known: list[torch.Tensor] | None, is_hasty: bool
    ) -> WrongOutput | None:
        found = filter(None, (self._wrong_by_itself(*pair) for pair in enumerate(answer)))
        wrong = next(found, None)
        if not (wrong and self._reference.traits.has_edges):
            return wrong
        if not any(isinstance(each.bound, Bound) for each in chain([wrong], found)):
            return wrong
        widened = [self._widened(*pair) for pair in enumerate(answer)]
        bounds = [bound for _, bound in widened]
        subjects = Subjects(answer, self.outputs, [truth for truth, _ in widened], bounds, known)
        seed, keeps_ties = (
            derived_seed(self._draw.input_seed, "edges"),
            self._draw.distribution in TIED,
        )
        truths = excused(
            subjects, self._reference.traits, self._run_at_edges, seed, keeps_ties, is_hasty
        )
        if truths is None:
            return wrong
        for index, (actual, truth, bound) in enumerate(zip(answer, truths, bounds, strict=True)):
            if mismatch := worst_mismatch(actual, truth, bound):
                return WrongOutput(index, mismatch, truth, bound, is_past_edges=True)
        return None

    def _wrong_by_itself(self, index: int, actual: torch.Tensor) -> WrongOutput | None:
        truth = self.outputs[index]
        bound: Bound | SliceBound | None = None
        if not self._tolerances.is_scaled:
            mismatch = kernelbench_mismatch(actual, truth)
        elif is_identical(actual, truth):
            return None
        elif is_within(actual, truth, whole := self._plain_bounds[index]):
            if not is_extreme(self._draw.distribution):
                bound = broken_slice_bound(actual, truth, whole, self._noisy_outputs(index))
            mismatch = worst_mismatch(actual, truth, bound) if bound else None
        else:
            self.needed_allowance = True
            truth, bound = self._widened(index, actual)
            mismatch = worst_mismatch(actual, truth, bound)
        return WrongOutput(index, mismatch, truth, bound) if mismatch else None

    def _run_at_edges(self, edge_run: EdgeRun) -> list[torch.Tensor] | None:
        with self._reference.rewound(self._state_before):
            outputs = self._reference.run_observed(self._draw, edge_run)
        if self._reference.float64_did_not_fit:
            reason = (
                "there is too little free memory to tell whether its differences lie at rounding "
                "edges. Try --kb-size=small."
            )
            raise Failure(Cause.OUT_OF_MEMORY, reason)
        return outputs

    def _noisy_outputs(self, index: int) -> Iterator[torch.Tensor | None]:
        reference, draw = self._reference, self._draw
        for number in range(_NOISE_SEEDS):
            for sign in (1, -1):
                seed = derived_seed(draw.input_seed, "noise", number)
                try:
                    inputs, noise = (
                        reference.inputs(draw),
                        Noise(seed, sign, reference.parameters()),
                    )
                    with reference.rewound(self._state_before), noise:
                        output = reference.run(inputs, draw)[index]
                except Failure:
                    # It does not fit, or the noise has pushed a value out of an operator's domain.
                    output = None
                yield output

    def _bound(self, dtype: torch.dtype, scale: float, error: float = 0) -> Bound:
        held_as = self._reference.dtype or dtype
        tolerance = self._tolerances.for_output(held_as, is_extreme(self._draw.distribution))
        factor = _ALLOWANCE_FACTOR_16BIT if held_as.itemsize <= 2 else _ALLOWANCE_FACTOR
        if held_as.itemsize == 4 and self._reference.traits.sixteen_bit_type:
            factor = _ALLOWANCE_FACTOR_MIXED
        return bound_for(dtype, tolerance, scale, factor * error)

    @cached_property
    def _plain_bounds(self) -> list[Bound]:
        return [self._bound(output.dtype, root_mean_square(output)) for output in self.outputs]

    @cached_property
    def _opinions(self) -> list[OutputTruth]:
        second_opinion = SecondOpinion(self._reference, self._state_before)
        opinions = second_opinion.on(self._draw, self.outputs)
        self._is_doubtful = second_opinion.is_undefined or self._reference.float64_did_not_fit
        return opinions

    @cached_property
    def _gradient_rule(self) -> GradientRule:
        gradients = {index: self.outputs[index] for index in self.gradient_names}
        return GradientRule(self._reference, self._draw, self._state_before, gradients, self._bound)

    def _widened(self, index: int, actual: torch.Tensor) -> tuple[torch.Tensor, Bound]:
        """What to compare with, and how closely, by the second opinion."""
        opinion, dtype = self._opinions[index], self.outputs[index].dtype
        if index in self.gradient_names:
            return self._gradient_rule.nearest_right(index, actual, opinion, self._slack(dtype))
        return opinion.truth, self._bound(dtype, opinion.scale, opinion.error)
