"""What counts as the right answer to one draw. Trivial and submitted answers both meet it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from ...failures import Failure
from ...runtime.tensors.nested import tensors_in
from ...runtime.tensors.operators import OperatorLog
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
    largest_difference,
    root_mean_square,
    worst_mismatch,
)
from .distributions import DISTRIBUTIONS, attends, is_extreme
from .noise import Noise
from .patterns import pattern_sentences
from .reference import Draw, Reference, State, derived_seed
from .small_slices import broken_slice_bound

# How many times further from float64 than the reference an honest kernel may be. A sequential sum
# is several times worse than a blocked one; TF32 is over a hundred times worse.
_ALLOWANCE_FACTOR = 16
# In 16 bits both sides sum in float32, and differ only in where they round.
_ALLOWANCE_FACTOR_16BIT = 2
# In tolerances. It keeps the allowance under 2% of the output's scale.
_CONDITIONING_SLACK = 10
# So few elements can all be near zero, or nearly exact, by chance. More draws give the true scale.
_FEW_ELEMENTS = 32
_EXTRA_DRAWS = 4
# In one run, the errors that reach a slice of few elements may cancel.
_NOISE_SEEDS = 3


@dataclass(frozen=True)
class WrongOutput:
    index: int
    mismatch: Mismatch
    truth: torch.Tensor
    bound: Bound | SliceBound | None
    """None under KernelBench's rule."""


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
        self.needed_allowance = False
        """Whether an answer was ever put to the second opinion."""

    def problem_with(self, answer: list[torch.Tensor]) -> str | None:
        """None if `answer`, which has the shapes of `outputs`, is right."""
        if not (wrong := self.first_wrong(answer)):
            return None
        if wrong.bound is None:
            return "it is not close by KernelBench's rule"
        sentences = [wrong.mismatch.describe()]
        if isinstance(wrong.bound, SliceBound):
            sentences.append("The values there are small, and are held to their own scale")
        inputs = tensors_in(self._reference.inputs(self._draw))
        sentences += pattern_sentences(answer[wrong.index], wrong.truth, wrong.bound, inputs)
        return (f"output {wrong.index}: " if len(answer) > 1 else "") + ". ".join(sentences)

    def mismatch_in(self, answer: list[torch.Tensor]) -> tuple[int, Mismatch] | None:
        """The index of the first wrong output, and its worst element."""
        wrong = self.first_wrong(answer)
        return (wrong.index, wrong.mismatch) if wrong else None

    def accepts_plainly(self, answer: list[torch.Tensor]) -> bool:
        """The first half of `problem_with`, for an answer that is meant to be wrong."""
        return all(map(is_within, answer, self.outputs, self._plain_bounds))

    def share_right(self, answer: list[torch.Tensor]) -> float:
        mismatches = map(worst_mismatch, answer, self.outputs, self._plain_bounds)
        wrong_count = sum(mismatch.wrong_count for mismatch in mismatches if mismatch)
        return 1 - wrong_count / max(sum(output.numel() for output in self.outputs), 1)

    def accepts_zeros(self) -> bool:
        return self.mismatch_in([torch.zeros_like(output) for output in self.outputs]) is None

    def is_well_conditioned(self) -> bool:
        """Whether the reference is near enough to float64 for the allowance to stay small."""
        for output, (truth, _) in zip(self.outputs, self._second_opinion, strict=True):
            slack = _CONDITIONING_SLACK * self._tolerances.for_output(
                self._reference.dtype or output.dtype, False
            )
            if not is_within(
                output, truth, bound_for(output.dtype, slack, root_mean_square(output))
            ):
                return False
        return not self._reference.float64_did_not_fit

    def is_unstable(self) -> bool:
        """Whether rounding distorts a real result, as opposed to being all that there is."""
        return not self.is_well_conditioned() and any(
            root_mean_square(truth) > root_mean_square(output) / 100
            for output, (truth, _) in zip(self.outputs, self._second_opinion, strict=True)
        )

    def values(self) -> list[TracedValue]:
        """What the reference computes on the way. Empty if that is too much to follow."""
        inputs, trace = self._reference.inputs(self._draw), ValueTrace()
        for tensor in tensors_in(inputs):
            trace.value_of(tensor)
        with self._reference.rewound(self._state_before), trace:
            self._reference.run(inputs, self._draw)
        return trace.values if trace.is_complete else []

    def first_wrong(self, answer: list[torch.Tensor]) -> WrongOutput | None:
        for index, (actual, truth) in enumerate(zip(answer, self.outputs, strict=True)):
            bound: Bound | SliceBound | None = None
            if not self._tolerances.is_scaled:
                mismatch = kernelbench_mismatch(actual, truth)
            elif is_identical(actual, truth):
                continue
            elif is_within(actual, truth, whole := self._plain_bounds[index]):
                if not is_extreme(self._draw.distribution):
                    bound = broken_slice_bound(actual, truth, whole, self._noisy_outputs(index))
                mismatch = worst_mismatch(actual, truth, bound) if bound else None
            else:
                self.needed_allowance = True
                truth, bound = self._second_opinion[index]
                mismatch = worst_mismatch(actual, truth, bound)
            if mismatch:
                return WrongOutput(index, mismatch, truth, bound)
        return None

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
        is_16_bits = dtype.itemsize <= 2 or self._reference.dtype is not None
        factor = _ALLOWANCE_FACTOR_16BIT if is_16_bits else _ALLOWANCE_FACTOR
        return bound_for(dtype, tolerance, scale, factor * error)

    @cached_property
    def _plain_bounds(self) -> list[Bound]:
        return [self._bound(output.dtype, root_mean_square(output)) for output in self.outputs]

    @cached_property
    def _second_opinion(self) -> list[tuple[torch.Tensor, Bound]]:
        """The float64 result, and a bound that allows for the reference's own distance from it."""
        truths = self._float64(self._draw, self.outputs)
        scales = [root_mean_square(output) for output in self.outputs]
        errors = [largest_difference(*pair) for pair in zip(self.outputs, truths, strict=True)]
        if truths is not self.outputs and all(output.itemsize <= 2 for output in self.outputs):
            errors = list(map(max, errors, self._errors_of_16_bit_attention(truths)))
        few = [i for i, output in enumerate(self.outputs) if output.numel() < _FEW_ELEMENTS]
        for number in range(_EXTRA_DRAWS if few else 0):
            draw = replace(self._draw, input_seed=derived_seed(self._draw.input_seed, number))
            with self._reference.rewound(self._state_before):
                outputs = self._reference.run(self._reference.inputs(draw), draw)
            wide = self._float64(draw, outputs)
            for index in few:
                scales[index] = max(scales[index], root_mean_square(outputs[index]))
                errors[index] = max(errors[index], largest_difference(outputs[index], wide[index]))
        return [
            (truth, self._bound(output.dtype, scale, error))
            for output, truth, scale, error in zip(
                self.outputs, truths, scales, errors, strict=True
            )
        ]

    def _errors_of_16_bit_attention(self, truths: list[torch.Tensor]) -> list[float]:
        """Fused attention does not round the scaled queries, as honest 16-bit kernels may."""
        reference, draw, backends = self._reference, self._draw, torch.backends.cuda
        was_allowed = backends.fp16_bf16_reduction_math_sdp_allowed()  # type: ignore[no-untyped-call]
        backends.allow_fp16_bf16_reduction_math_sdp(True)
        try:
            inputs, log = reference.inputs(draw), OperatorLog()
            with reference.rewound(self._state_before), sdpa_kernel(SDPBackend.MATH), log:
                outputs = reference.run(inputs, draw)
        except Failure:
            return [0] * len(truths)
        finally:
            backends.allow_fp16_bf16_reduction_math_sdp(was_allowed)
        known = DISTRIBUTIONS.get(draw.distribution)
        if known and known.tips_attention and attends([name for name, _ in log.uses]):
            return [float(truth.nan_to_num(0, 0, 0).abs().max()) for truth in truths]
        return list(map(largest_difference, outputs, truths))

    def _float64(self, draw: Draw, outputs: list[torch.Tensor]) -> list[torch.Tensor]:
        with self._reference.rewound(self._state_before):
            truths = self._reference.run_in_float64(draw)
        is_usable = truths and [t.shape for t in truths] == [o.shape for o in outputs]
        return truths if truths and is_usable else outputs
