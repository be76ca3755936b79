"""The task's model at real size, run on only the rows that some outputs need."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from ...failures import Failure
from ...runtime.sampling_protocol import SampledOutput, SparseInput
from ...runtime.tensors.addresses import bytes_in
from ...runtime.tensors.nested import tensors_in
from ...runtime.tensors.number_types import as_bytes_if_fp4
from ...runtime.tensors.operators import Observer
from ...runtime.tensors.repeating import RepeatingOperators, TooLarge
from ...runtime.tensors.variation import Variation
from ...tasks.sizing.sizes import Size
from ...tasks.task import Task
from ..checks.comparison import Mismatch, Tolerances, is_finite
from ..checks.distributions import OWN, is_extreme
from ..checks.expectation import Expectation
from ..checks.reference import Draw, Reference
from .separability import Cut, part_of

# Costs count elements, and so many operations of a product take about as long as one of those.
_FLOPS_PER_ELEMENT = 80
_USUAL_COST, _MOST_COST = 8_000_000, 70_000_000
_PARAMETER_BYTES, _MOST_PARAMETER_BYTES = 600 << 20, 4500 << 20
_MOST_BYTES = 2500 << 20
_MOST_WHOLE_BYTES = 600 << 20
_CHUNK_BYTES = 64 << 20
_START_SHARE = 1 / 8
_GROSS_FACTOR = 100
_Sample = tuple[tuple[torch.Tensor, ...], torch.Tensor]
"""Of one output, the coordinates of some elements and their values."""


@dataclass(frozen=True)
class SampleComparison:
    count: int = 0
    """The elements that were compared."""
    problem: str = ""
    is_start_right: bool = False
    is_undefined: bool = False
    """The task is not defined on this draw, or not stable."""
    wrong_count: int = 0
    rows: frozenset[int] = frozenset()
    """If they are right, their indices on the first output's first axis."""


class SlicedReference(Reference):
    def __init__(
        self,
        task: Task,
        size: Size,
        seed: int,
        precision: str,
        variation: Variation | None,
        cuts: list[Cut],
    ) -> None:
        self._repeating = RepeatingOperators(2 * _MOST_WHOLE_BYTES)
        with self._repeating, torch.no_grad():
            super().__init__(task, size, "cpu", seed, precision, variation)
            self.model.to("cpu", self.dtype)
        self.large_draws = list(self._repeating.large_draws)
        self._trace = size.trace
        self._cuts = [cut for cut in cuts if cut.joined_by == "concatenation"]
        whole = [cut for cut in self._cuts if None not in cut.output_axes]
        # Any other cut leaves an output out, which is better only than comparing nothing.
        if whole or self._cost() <= _MOST_COST:
            self._cuts, cuts = whole, [cut for cut in cuts if cut.joined_by != "concatenation"]
        self._folding_cut = None if self._cuts else next(iter(cuts), None)
        self._indices: list[torch.Tensor] = []
        self._too_large: Failure | None = None
        self._drawn: tuple[Draw, list[Any]] | None = None

    def whole_inputs(self, draw: Draw) -> list[Any]:
        if self._too_large:
            raise self._too_large.detached()
        if self._drawn is None or self._drawn[0] != draw:
            self._drawn = None
            self._repeating.renew_budget()
            try:
                with self._repeating:
                    self._drawn = (draw, super().inputs(draw))
            except Failure as failure:
                if isinstance(failure.__cause__, TooLarge):
                    self._too_large = failure.detached()  # So it is on any other draw.
                raise
        return self._drawn[1]

    def sparse(self, tensor: torch.Tensor, most_float_bytes: int | None = None) -> SparseInput:
        byte_count = tensor.untyped_storage().nbytes()
        if most_float_bytes and tensor.is_floating_point():
            start = bytes_in(tensor.untyped_storage())[:most_float_bytes]
            return SparseInput(tensor.dtype, byte_count, start.numpy().tobytes())
        is_at_hand = self._repeating.period_bytes(tensor) or byte_count <= _MOST_WHOLE_BYTES
        content = self._repeating.content(tensor) if is_at_hand else None
        return SparseInput(tensor.dtype, byte_count, content)

    def can_afford(self, effort: int) -> bool:
        """Whether it can work out a single element."""
        most_bytes = min(_PARAMETER_BYTES * effort, _MOST_PARAMETER_BYTES)
        share = self._share([1] * len(self._cuts))
        return self._trace.parameter_bytes <= most_bytes and self._fits(share, _MOST_COST * effort)

    def compare(
        self, outputs: list[SampledOutput], draw: Draw, tolerances: Tolerances, effort: int
    ) -> SampleComparison:
        samples = self._affordable(outputs, effort)
        if not any(len(values) for _, values in samples):
            return SampleComparison()
        state = self.state()
        try:
            with self.rewound(state):
                expected = self.run(self.inputs(draw), draw)
        except Failure:
            return SampleComparison(is_undefined=True)
        if draw.distribution != OWN and not all(map(is_finite, expected)):
            return SampleComparison(is_undefined=True)
        for (_, values), tensor in zip(samples, expected, strict=True):
            if values.dtype != tensor.dtype:
                problem = f"the output has dtype {values.dtype}, expected {tensor.dtype}"
                return SampleComparison(1, problem)
        expectation = Expectation(self, draw, state, expected, tolerances)
        count = sum(len(values) for _, values in samples)
        try:
            found = expectation.mismatch_in(*self._answer(samples, expected))
        except Failure:
            return SampleComparison(is_undefined=True)
        if not found:
            leading = samples[0][0][:1]
            return SampleComparison(count, rows=frozenset(leading[0].tolist() if leading else ()))
        is_unsure = is_extreme(draw.distribution) and not self._fits_in_float64()
        if draw.distribution != OWN and (is_unsure or not expectation.is_well_conditioned()):
            return SampleComparison(is_undefined=True)
        has_mixed_types = self.traits.casts or self.traits.has_64_bit_inputs
        if has_mixed_types and not self._fits_in_float64() and not _is_gross(found[1]):
            return SampleComparison(is_undefined=True)
        number, mismatch = found
        index = list(mismatch.index)
        for cut, indices in zip(self._cuts, self._indices, strict=True):
            if (axis := cut.output_axes[number]) is not None:
                index[axis] = int(indices[index[axis]])
        starts = list(map(_at_the_start, samples, outputs))
        # Or else the fault may lie in the later columns of every row.
        has_a_rows_end = any(
            coordinates and (coordinates[-1] == output.shape[-1] - 1).any()
            for (coordinates, _), output in zip(starts, outputs, strict=True)
        )
        is_start_right = has_a_rows_end and not expectation.mismatch_in(
            *self._answer(starts, expected)
        )
        name = expectation.gradient_names.get(number, f"output {number}")
        return SampleComparison(
            count,
            f"{mismatch.wrong_count:,} of {count:,} sampled elements are wrong. The worst, at "
            f"{index}{f' of {name}' * (len(expected) > 1)}, {mismatch.values}",
            is_start_right,
            wrong_count=mismatch.wrong_count,
        )

    @property
    def can_estimate(self) -> bool:
        cut = self._folding_cut
        return cut is not None and self._fits(1 / self._length(cut), _MOST_COST)

    def estimate(self, draw: Draw, seed: int) -> list[torch.Tensor]:
        """For outputs that are a mean or a sum over rows, from as many rows as cost little."""
        assert self._folding_cut is not None
        cut, length = self._folding_cut, self._length(self._folding_cut)
        count = max(int(length * _USUAL_COST / self._cost()), 1)
        rows = torch.randperm(length, generator=torch.Generator().manual_seed(seed))[:count]
        inputs = part_of(self.whole_inputs(draw), dict.fromkeys(cut.inputs, rows))
        with self.rewound(self.state()), torch.no_grad():
            outputs = self.outputs_of(super().forward(inputs))
        return [o.double() * (length / len(rows) if cut.joined_by == "sum" else 1) for o in outputs]

    def _answer(
        self, samples: list[_Sample], expected: list[torch.Tensor]
    ) -> tuple[list[torch.Tensor], list[torch.Tensor]]:
        """The expected outputs with the sampled values in their places, and masks of those."""
        answer = [tensor.clone() for tensor in expected]
        known = [torch.zeros_like(tensor, dtype=torch.bool) for tensor in expected]
        for number, (coordinates, values) in enumerate(samples):
            places = list(coordinates)
            for cut, indices in zip(self._cuts, self._indices, strict=True):
                if (axis := cut.output_axes[number]) is not None:
                    places[axis] = torch.searchsorted(indices, places[axis].contiguous())
            if len(values):
                # PyTorch cannot do this in every type of one byte.
                kind = torch.uint8 if values.itemsize == 1 else values.dtype
                answer[number].view(kind)[tuple(places)] = values.view(kind)[... if places else 0]
                known[number][tuple(places)] = True
        return answer, known

    def inputs(self, draw: Draw, source: TorchFunctionMode | None = None) -> list[Any]:
        pairs = zip(self._cuts, self._indices, strict=True)
        indices = {axis: chosen for cut, chosen in pairs for axis in cut.inputs}
        inputs = part_of(self.whole_inputs(draw), indices)
        if self.traits.written_inputs:
            self._drawn = None  # It must not find them changed the next time.
        return inputs

    def forward(self, inputs: list[Any]) -> Any:
        if (cut := self._folding_cut) is None or self._chunk_count() == 1:
            return super().forward(inputs)
        length, totals = self._length(cut), list[Any]()
        for rows in torch.arange(length).tensor_split(self._chunk_count()):
            result = super().forward(part_of(inputs, dict.fromkeys(cut.inputs, rows)))
            share = len(rows) / length if cut.joined_by == "mean" else 1
            outputs = self.outputs_of(result)
            totals.append([output.double() * share for output in outputs])
            self._repeating.release(tensors_in(inputs))
        sums = map(sum, zip(*totals, strict=True))
        return [torch.as_tensor(a).to(b.dtype) for a, b in zip(sums, outputs, strict=True)]

    def run_in_float64(self, draw: Draw) -> list[torch.Tensor] | None:
        return super().run_in_float64(draw) if self._fits_in_float64() else None

    def run_observed(self, draw: Draw, observer: Observer) -> list[torch.Tensor] | None:
        self.float64_did_not_fit = not self._fits_in_float64()
        return None if self.float64_did_not_fit else super().run_observed(draw, observer)

    def _fits_in_float64(self) -> bool:
        share = self._share(list(map(len, self._indices)))
        return 3 * self._trace.parameter_bytes + 3 * share * self._held_bytes() <= 2 * _MOST_BYTES

    def _affordable(self, outputs: list[SampledOutput], effort: int) -> list[_Sample]:
        """What to compare. It chooses the rows to run."""
        self._indices = [torch.zeros(0, dtype=torch.int64) for _ in self._cuts]
        samples = []
        for number, output in enumerate(outputs):
            dtype = getattr(torch, output.dtype)
            positions, values = [torch.zeros(0, dtype=torch.int64)], [torch.empty(0, dtype=dtype)]
            for index, (places, data) in enumerate(output.runs):
                # The last and the first elements are worth a row each, even a costly one.
                limit = effort * _MOST_COST if index < 2 else min(effort, 4) * _USUAL_COST
                kept = self._add_rows(from_hexadecimal(places, torch.int64), output, number, limit)
                positions.append(kept)
                values.append(from_hexadecimal(data, dtype)[: len(kept)])
            samples.append((_coordinates(torch.cat(positions), output.shape), torch.cat(values)))
        return samples

    def _add_rows(
        self, positions: torch.Tensor, output: SampledOutput, number: int, limit: int
    ) -> torch.Tensor:
        """As many of the first positions as the limit allows."""
        axes = [axis for cut in self._cuts if (axis := cut.output_axes[number]) is not None]
        if len(axes) < len(self._cuts):
            return positions[:0]
        while len(positions):
            coordinates = _coordinates(positions, output.shape)
            more = [
                torch.unique(torch.cat([indices, coordinates[axis]]))
                for axis, indices in zip(axes, self._indices, strict=True)
            ]
            lengths = list(map(len, more))
            if lengths == list(map(len, self._indices)) or self._fits(self._share(lengths), limit):
                self._indices = more
                break
            positions = positions[: len(positions) // 2]
        return positions

    def _length(self, cut: Cut) -> int:
        number, axis = cut.inputs[0]
        return self._trace.input_shapes[number][axis]

    def _share(self, lengths: list[int]) -> float:
        return math.prod(n / self._length(cut) for n, cut in zip(lengths, self._cuts, strict=True))

    def _held_bytes(self) -> int:
        return self._trace.peak_bytes + self._trace.input_bytes

    def _chunk_count(self) -> int:
        cut = self._folding_cut
        return min(-(-self._held_bytes() // _CHUNK_BYTES), self._length(cut)) if cut else 1

    def _cost(self) -> float:
        return self._trace.elements + self._trace.flops / _FLOPS_PER_ELEMENT

    def _fits(self, share: float, limit: int) -> bool:
        held_bytes = share * self._held_bytes() / self._chunk_count()
        return share * self._cost() <= limit and held_bytes <= _MOST_BYTES


def _is_gross(mismatch: Mismatch) -> bool:
    """So far off that it needs no second opinion."""
    return not abs(mismatch.actual - mismatch.expected) <= _GROSS_FACTOR * mismatch.allowed


def _at_the_start(sample: _Sample, output: SampledOutput) -> _Sample:
    (coordinates, values), shape = sample, output.shape
    terms = (indices * math.prod(shape[axis + 1 :]) for axis, indices in enumerate(coordinates))
    is_early = sum(terms, torch.zeros(len(values), dtype=torch.int64)) < _START_SHARE * math.prod(
        shape
    )
    early = as_bytes_if_fp4(values)[is_early].view(values.dtype)
    return tuple(indices[is_early] for indices in coordinates), early


def _coordinates(positions: torch.Tensor, shape: list[int]) -> tuple[torch.Tensor, ...]:
    strides = (math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    return tuple(positions // stride % n for stride, n in zip(strides, shape, strict=True))


def from_hexadecimal(text: str, dtype: torch.dtype) -> torch.Tensor:
    return torch.frombuffer(bytearray.fromhex(text), dtype=dtype)
