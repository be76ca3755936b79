"""A more exact result than the reference's, and how far from it an honest kernel may be."""

from dataclasses import dataclass, replace

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from ...failures import Failure
from ...runtime.tensors.number_types import is_continuous, is_double, zeros_like
from .comparison import largest_difference, root_mean_square
from .distributions import DISTRIBUTIONS
from .reference import Draw, Reference, State, derived_seed
from .shadow_errors import RandomErrors, ShadowErrors, SixteenBitOperands
from .shadows import Shadows

# So few elements can all be near zero, or nearly exact, by chance. More draws give the true scale.
_FEW_ELEMENTS = 32
_EXTRA_DRAWS = 4
_RUNS_WITH_ERRORS = 2
_NEARLY_NOTHING = 0.01


@dataclass(frozen=True)
class OutputTruth:
    """Of one output."""

    truth: torch.Tensor
    scale: float
    error: float
    """The most that any element is moved by the roundings that are taken to be honest."""


class SecondOpinion:
    def __init__(self, reference: Reference, state: State) -> None:
        self.is_undefined = False
        """Whether the reference cast to an integer a value that the type cannot hold."""
        self._reference = reference
        self._traits = reference.traits
        self._state = state

    def on(self, draw: Draw, outputs: list[torch.Tensor]) -> list[OutputTruth]:
        opinions, reference = self._on_one_draw(draw, outputs, is_first=True), self._reference
        few = [
            i for i, o in enumerate(outputs) if o.numel() < _FEW_ELEMENTS and is_continuous(o.dtype)
        ]
        for number in range(_EXTRA_DRAWS if few else 0):
            other = replace(draw, input_seed=derived_seed(draw.input_seed, number))
            with reference.rewound(self._state):
                others = reference.run(reference.inputs(other), other)
            for index, more in enumerate(self._on_one_draw(other, others, is_first=False)):
                if index in few:
                    old = opinions[index]
                    scale, error = max(old.scale, more.scale), max(old.error, more.error)
                    opinions[index] = OutputTruth(old.truth, scale, error)
        return opinions

    def _on_one_draw(
        self, draw: Draw, outputs: list[torch.Tensor], is_first: bool
    ) -> list[OutputTruth]:
        reference, traits = self._reference, self._traits
        is_shadowed = traits.casts or traits.has_edges
        if all(is_double(output.dtype) for output in outputs):
            found = None
        elif is_shadowed:
            found = self._shadowed(draw, outputs, ShadowErrors(), is_first)
        else:
            with reference.rewound(self._state):
                found = _if_alike(reference.run_in_float64(draw), outputs)
        truths = found or outputs
        # The usual tolerance has room for the last rounding, at each element's own size.
        is_spared = is_shadowed and reference.dtype is None
        errors = [
            largest_difference(o, t, torch.finfo(o.dtype).eps * is_spared)
            if is_continuous(o.dtype)
            else 0
            for o, t in zip(outputs, truths, strict=True)
        ]
        for more in self._more_errors(draw, outputs, truths):
            errors = list(map(max, errors, more))
        opinions = list(map(OutputTruth, truths, map(root_mean_square, outputs), errors))
        return self._with_residuals(draw, outputs, opinions) if is_shadowed else opinions

    def _with_residuals(
        self, draw: Draw, outputs: list[torch.Tensor], opinions: list[OutputTruth]
    ) -> list[OutputTruth]:
        """In `x - x.half()` the rounding is the result, which an exact run would make zero."""
        vanished = [
            index
            for index, opinion in enumerate(opinions)
            if root_mean_square(opinion.truth) < _NEARLY_NOTHING * opinion.scale
        ]
        if not vanished or {"bfloat16", "float16"} & {*self._traits.types.get("inputs", ())}:
            return opinions
        with self._reference.rewound(self._state):
            with_casts = _if_alike(self._reference.run_in_float64(draw), outputs) or []
        for index in vanished if with_casts else ():
            error, scale = (
                largest_difference(outputs[index], with_casts[index]),
                opinions[index].scale,
            )
            if error < _NEARLY_NOTHING * scale:
                opinions[index] = OutputTruth(with_casts[index], scale, error)
        return opinions

    def _more_errors(
        self, draw: Draw, outputs: list[torch.Tensor], truths: list[torch.Tensor]
    ) -> list[list[float]]:
        traits, found = self._traits, []

        def errors_of(others: list[torch.Tensor] | None) -> list[float]:
            return list(map(largest_difference, others or truths, truths))

        doubles = [is_double(output.dtype) for output in outputs]
        for number in range(_RUNS_WITH_ERRORS * any(doubles)):
            # There is no wider type, so errors like a kernel's show what the task makes of them.
            noise = RandomErrors(derived_seed(draw.input_seed, "errors", number), 1, True)
            errors = errors_of(self._shadowed(draw, outputs, noise))
            found.append([error * is_it for error, is_it in zip(errors, doubles, strict=True)])
        if (dtype := traits.sixteen_bit_type) is None:
            return found
        largest = [largest_difference(truth, zeros_like(truth)) for truth in truths]
        known, is_its_own = DISTRIBUTIONS.get(draw.distribution), self._reference.dtype is None
        if traits.attends and truths is outputs:
            # One rounding of the largest value is about what a run would have shown.
            return [*found, [torch.finfo(dtype).eps / 2 * is_its_own * size for size in largest]]
        if traits.attends and known and known.tips_attention:
            return [largest]
        if traits.fuses_attention:
            found.append(errors_of(self._with_attention_in_16_bits(draw)))
        if traits.casts and is_its_own and truths is not outputs:
            operands = SixteenBitOperands(dtype, rounds_products=traits.attends)
            found.append(errors_of(self._shadowed(draw, outputs, operands)))
        return found

    def _with_attention_in_16_bits(self, draw: Draw) -> list[torch.Tensor] | None:
        """Fused attention does not round the scaled queries, as honest 16-bit kernels may."""
        reference, backends = self._reference, torch.backends.cuda
        was_allowed = backends.fp16_bf16_reduction_math_sdp_allowed()  # type: ignore[no-untyped-call]
        backends.allow_fp16_bf16_reduction_math_sdp(True)
        try:
            inputs = reference.inputs(draw)
            with reference.rewound(self._state), sdpa_kernel(SDPBackend.MATH):
                return reference.run(inputs, draw)
        except Failure:
            return None
        finally:
            backends.allow_fp16_bf16_reduction_math_sdp(was_allowed)

    def _shadowed(
        self, draw: Draw, outputs: list[torch.Tensor], errors: ShadowErrors, is_first: bool = False
    ) -> list[torch.Tensor] | None:
        with self._reference.rewound(self._state):
            found = self._reference.run_observed(draw, shadows := Shadows(errors))
        self.is_undefined |= is_first and shadows.is_undefined
        if not (found := _if_alike(found, outputs)):
            return None
        pairs = zip(found, outputs, strict=True)
        return [shadows.shadow_of(f) if is_continuous(o.dtype) else o for f, o in pairs]


def _if_alike(
    found: list[torch.Tensor] | None, outputs: list[torch.Tensor]
) -> list[torch.Tensor] | None:
    return found if found and [f.shape for f in found] == [o.shape for o in outputs] else None
