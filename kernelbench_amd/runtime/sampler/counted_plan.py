"""Counts what one call of a plan would cost a card, at the real size.

Counts depend on addresses and branches, and seldom on floats. So a large tensor of floats is only a
short pattern here, and no step has to compute one. Integers, which may be indices, are computed
where that is cheap.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import astuple, replace
from functools import cache, partial
from typing import Any

import torch

from ...targets.kernel_names import demangled
from ...targets.listing_blocks import MachineCode, parse_listing
from ..cost_protocol import (
    PATTERN_BYTES,
    PATTERN_MARGIN_BYTES,
    TRITON_MODULE,
    CountPlan,
    KernelCounts,
    OperatorCounts,
    PlanCounts,
)
from ..plans.arguments import named, views_in
from ..plans.loaded_plan import LoadedPlan, buffers_of
from ..plans.playback import Playback
from ..plans.steps import (
    Allocate,
    Copy,
    Fill,
    Interpret,
    Keep,
    KernelLaunch,
    LibraryCall,
    OperatorCall,
    Read,
    View,
)
from ..sanitizer import Sanitizer
from ..tensors.global_state import seed_everything
from ..tensors.number_types import is_fp4_pair
from .counted_launch import LAUNCH_EVENTS, ByLine, Runs, counts_by_line, run_workgroups
from .counter_state import CountingRuns, TraceCounts
from .operator_counts import counts_of_library_call, counts_of_operator, counts_of_transfer
from .sampled_operators import SampledOperators
from .sparse_buffers import SparseBuffer

_PLAN_EVENTS = 4 * LAUNCH_EVENTS
# A recurrence launches one kernel thousands of times, each with another step's number.
_MOST_VARIANTS = 6
_SMALL_BYTES = PATTERN_BYTES + PATTERN_MARGIN_BYTES
_INDEX_TYPES = (torch.int32, torch.int64)
_Counted = tuple[KernelCounts, ByLine]


class CannotCount(Exception):
    """The message says why a launch has no counts."""


class CountedPlan:
    def __init__(
        self,
        loaded: LoadedPlan,
        request: CountPlan,
        sanitizer: Sanitizer,
        interpret: Callable[[Interpret, Callable[[View], torch.Tensor]], Any],
    ) -> None:
        self._loaded, self._request, self._sanitizer = loaded, request, sanitizer
        self._interpret = interpret
        self._found = PlanCounts()
        self._buffers: dict[int, SparseBuffer] = {}
        for number, given in enumerate(request.inputs):
            buffer = SparseBuffer.unknown(given.byte_count, given.dtype, "input")
            self._buffers[number] = buffer
            if given.content:
                content = torch.frombuffer(bytearray(given.content), dtype=torch.uint8)
                self._fill(buffer, content)
        self._playback = Playback(loaded, [])
        self._operators = SampledOperators(self._buffers, 1)
        self._code = cache(lambda module: parse_listing(request.listings.get(module, "")))
        self._kernels: dict[object, KernelCounts] = {}
        self._variants: dict[object, dict[object, _Counted | None]] = {}
        self._events = 0

    def run(self) -> PlanCounts:
        seed_everything(0)
        last_uses, steps = self._loaded.last_uses(), list[OperatorCounts]()
        library_calls: list[list[tuple[OperatorCall, Any]]] = []
        for index, step in enumerate(self._loaded.plan.steps):
            is_counted = index >= self._request.plan.first_step
            counts = self._run_step(index, is_counted)
            if is_counted and isinstance(step, OperatorCall) and step.library:
                library_calls += [[]] * (step.library[1] == 0 or not library_calls)
                library_calls[-1].append((step, self._loaded.prepared[index]))
            elif is_counted and counts:
                steps.append(counts)
            for number in last_uses.get(index, []):
                self._buffers.pop(number, None)
                self._playback.buffers.pop(number, None)
        found = self._found
        found.kernels, found.operators = (
            list(self._kernels.values()),
            _summed([*steps, *map(counts_of_library_call, library_calls)]),
        )
        found.not_counted = list(dict.fromkeys(found.not_counted))
        found.doubts = list(dict.fromkeys(found.doubts))
        return found

    def _run_step(self, index: int, is_counted: bool) -> OperatorCounts | None:
        step, buffers = self._loaded.plan.steps[index], self._buffers
        match step:
            case Keep():
                self._share([pointer.buffer for pointer in step.pointers])
                self._playback.run(index)
                buffers[step.buffer] = SparseBuffer(
                    self._playback.whole(step.buffer), "weight", True
                )
            case Allocate():
                dtype = named(step.dtype)
                buffers[step.buffer] = SparseBuffer.unknown(step.byte_count, dtype, "empty")
            case OperatorCall():
                self._run_operator(step, self._loaded.prepared[index])
                return counts_of_operator(
                    step, self._loaded.prepared[index], self._request.has_tf32
                )
            case Copy() | Fill():
                self._copy_or_fill(step)
                return counts_of_transfer(step)
            case Read():
                return counts_of_transfer(step)
            case KernelLaunch() | Interpret() if is_counted:
                self._count_launch(index, step)
            case LibraryCall() if is_counted:
                self._found.not_counted.append(f"it calls {step.name}, whose work is not known")
        return None

    def _run_operator(self, step: OperatorCall, func: object) -> None:
        results = step.results or []
        is_large = [
            named(view.dtype).is_floating_point
            and math.prod(view.shape) * named(view.dtype).itemsize > _SMALL_BYTES
            for view in results
        ]
        if any(is_large) or any(self._is_pattern(self._buffers.get(n)) for n in buffers_of(step)):
            self._operators.leave_unknown(results)
        else:
            self._operators.run(step, func)

    def _copy_or_fill(self, step: Copy | Fill) -> None:
        target = self._buffers[step.to.buffer]
        source = self._buffers[step.source.buffer] if isinstance(step, Copy) else None
        if self._is_pattern(target) or self._is_pattern(source) or (source and not source.is_known):
            return target.forget()
        if isinstance(step, Fill) and not step.value and target.is_covered_by(step.to):
            target.fill(0)
        elif isinstance(step, Fill):
            target.tensor(step.to).fill_(step.value)
        elif source:
            target.tensor(step.to).copy_(source.tensor(step.source))
        target.origin = "step"
        return target.mark_known(step.to)

    def _count_launch(self, index: int, step: KernelLaunch | Interpret) -> None:
        numbers = list(dict.fromkeys([*buffers_of(step), *sorted(self._loaded.in_tables)]))
        numbers = [number for number in numbers if number in self._buffers]
        if isinstance(step, Interpret):
            module, shape = TRITON_MODULE, repr((step.function, step.grid, step.keywords.keys()))
            given = repr([a for a in (*step.arguments, *step.keywords.values()) if not views_in(a)])
        else:
            module = step.module
            shape = repr((module, step.kernel, step.grid, step.block, step.lds_bytes))
            given = repr(_numbers_in(step))
        variants = self._variants.setdefault(shape, {})
        variant = (given, *(self._buffers[number].memory.nbytes for number in numbers))
        if variant not in variants and len(variants) < _MOST_VARIANTS:
            try:
                variants[variant] = self._run_launch(index, step, numbers)
            except CannotCount as why:
                self._found.not_counted.append(str(why))
                variants[variant] = None
        if counted := variants.get(variant, next(reversed(variants.values()))):
            kernel = self._kernels.setdefault(shape, counted[0])
            kernel.launches += 1
            for place, tally in counted[1].items():
                line = kernel.lines.setdefault(place and f"{{{module}|{place}}}", {})
                for name, value in tally.items():
                    line[name] = line.get(name, 0) + value
                    kernel.counts[name] = kernel.counts.get(name, 0) + value

    def _run_launch(
        self, index: int, step: KernelLaunch | Interpret, numbers: list[int]
    ) -> _Counted:
        buffers = [self._buffers[number] for number in numbers]
        self._share(numbers)
        for buffer in buffers:
            if buffer.memory.is_floating_point() and not buffer.is_known:
                self._fill(buffer, _pattern(buffer.memory.dtype))
        if isinstance(step, Interpret):
            kernel, code, found = self._run_triton(step, buffers)
        else:
            kernel, code, found = self._run_hip(index, step, buffers)
        self._settle(kernel, found, buffers)
        sizes_bytes, count = [buffer.memory.nbytes for buffer in buffers], math.prod(step.grid)
        return kernel, counts_by_line(found, code, self._request.chip, count, sizes_bytes)

    def _run_hip(
        self, index: int, step: KernelLaunch, buffers: list[SparseBuffer]
    ) -> tuple[KernelCounts, MachineCode, TraceCounts]:
        code = self._code(step.module)
        kernel = _described(code, step.kernel, step.grid, math.prod(step.block), step.lds_bytes)
        if not code.blocks:
            raise CannotCount(f"kernel {kernel.name}: the compiler gave no assembly for it")
        periods = [PATTERN_BYTES * self._is_pattern(buffer) for buffer in buffers]
        runs = CountingRuns(self._sanitizer, buffers, periods, partial(self._playback.run, index))
        runs.describe(self._request.chip, code, *self._resident(kernel))
        self._run_workgroups(runs, kernel.name, math.prod(step.grid))
        return kernel, code, runs.found

    def _run_triton(
        self, step: Interpret, buffers: list[SparseBuffer]
    ) -> tuple[KernelCounts, MachineCode, TraceCounts]:
        from .counted_triton import TritonRuns  # Triton is optional.

        chip, name = self._request.chip, step.function["source"].partition("(")[0].split()[-1]
        launch = partial(self._interpret, step, self._playback.tensor)
        runs = TritonRuns(self._sanitizer, buffers, launch, chip)
        self._run_workgroups(runs, name, math.prod(step.grid))
        code, facts = parse_listing(listing := runs.listing()), runs.compiled.metadata
        kernel = _described(code, facts.name, step.grid, facts.num_warps * chip.lanes, facts.shared)
        runs.finish(self._resident(kernel)[1])
        self._found.triton_sources |= runs.sources
        self._found.triton_listings += [listing] * (listing not in self._found.triton_listings)
        return kernel, code, runs.found

    def _run_workgroups(self, runs: Runs, name: str, count: int) -> None:
        problem = run_workgroups(runs, count, min(LAUNCH_EVENTS, _PLAN_EVENTS - self._events))
        self._events += runs.found.events
        if problem:
            raise CannotCount(f"kernel {name}: {problem}")

    def _resident(self, kernel: KernelCounts) -> tuple[int, int]:
        """The workgroups that run at once on a compute unit, and on the card."""
        chip, count = self._request.chip, math.prod(kernel.grid)
        fitting = chip.workgroups_that_fit(kernel.workgroup_size, kernel.vgprs, kernel.lds_bytes)
        on_a_unit = min(*fitting.values(), math.ceil(count / chip.compute_units))
        return on_a_unit, min(on_a_unit * chip.compute_units, count)

    def _settle(
        self, kernel: KernelCounts, found: TraceCounts, buffers: list[SparseBuffer]
    ) -> None:
        is_exact = found.workgroups == math.prod(kernel.grid) and not found.has_skipped
        used = [(buffers[site.buffer], site.kind) for site in found.sites if site.buffer >= 0]
        for buffer, kind in used:
            is_made_up = buffer.origin != "empty" and not buffer.is_known
            if kind == "load" and buffer.memory.dtype in _INDEX_TYPES and is_made_up:
                doubt = "reads integers that were not computed, so its work may differ"
                self._found.doubts.append(f"kernel {kernel.name} {doubt}")
        for buffer in (buffer for buffer, kind in used if kind != "load"):
            buffer.origin = "step"
            buffer.is_known, buffer.marks = is_exact and not self._is_pattern(buffer), None

    def _fill(self, buffer: SparseBuffer, content: torch.Tensor) -> None:
        if buffer.memory.is_floating_point():
            length = min(buffer.memory.nbytes, len(content))
            buffer.bytes[:length], buffer.is_known = content[:length], True
        else:
            buffer.repeat(content)

    def _is_pattern(self, buffer: SparseBuffer | None) -> bool:
        return bool(
            buffer and buffer.memory.is_floating_point() and buffer.memory.nbytes > _SMALL_BYTES
        )

    def _share(self, numbers: list[int]) -> None:
        for number in numbers:
            self._playback.buffers[number] = self._buffers[number].memory.untyped_storage()


def _summed(steps: list[OperatorCounts]) -> list[OperatorCounts]:
    """Those that are alike become one."""
    alike = Counter(astuple(step) for step in steps)
    return [
        replace(one := OperatorCounts(*fields), calls=n, flops=n * one.flops, bytes=n * one.bytes)
        for fields, n in alike.items()
    ]


def _described(
    code: MachineCode, name: str, grid: Sequence[int], threads: int, dynamic_lds_bytes: int
) -> KernelCounts:
    figures = code.figures.get(name, {})
    return KernelCounts(
        demangled(name),
        [*grid, 1, 1][:3],
        threads,
        figures.get("TotalNumVgprs", 0),
        figures.get("LDSByteSize", 0) + dynamic_lds_bytes,
        dynamic_lds_bytes,
        figures.get("ScratchSize", 0),
        figures.get("LaunchBound", 0),
    )


def _numbers_in(step: KernelLaunch) -> tuple[bytes, ...]:
    """Its arguments, less their pointers."""
    arguments = [bytearray.fromhex(argument.hexadecimal) for argument in step.arguments]
    for data, argument in zip(arguments, step.arguments, strict=True):
        for pointer in argument.pointers:
            data[pointer.position : pointer.position + 8] = bytes(8)
    return tuple(map(bytes, arguments))


@cache
def _pattern(dtype: torch.dtype) -> torch.Tensor:
    """From 0 to 1, where roots and logarithms are defined too."""
    chance = torch.Generator().manual_seed(0)
    values = torch.rand(_SMALL_BYTES // dtype.itemsize, generator=chance)
    return (255 * values).byte() if is_fp4_pair(dtype) else values.to(dtype).view(torch.uint8)
