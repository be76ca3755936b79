"""One run of a plan at real size, in which each large step is only sampled."""

import math
import random
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import torch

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
    OperatorCall,
    Read,
    Step,
    View,
)
from ..sampling_protocol import SampledOutput, SamplePlan, SampleReport, Use
from ..sanitizer import Sanitizer
from ..tensors.global_state import seed_everything
from ..tensors.number_types import WIDE_FLOATS, as_bytes_if_fp4
from .footprints import Footprints
from .imputation import impute_parts, impute_totals
from .sampled_launch import LAUNCH_WORK, SampledLaunch
from .sampled_operators import SampledOperators
from .sparse_buffers import SparseBuffer, view_bytes
from .unordered_reads import SeenAccess, unordered_read

_PLAN_WORK = 8 * LAUNCH_WORK
# A recurrence launches one kernel thousands of times. Its last launch is sampled too.
_LAUNCHES_OF_A_KERNEL = 4
_RUNS, _RUN_CELLS = 30, 1024
_POISON_BYTE = 0xFF
_MOST_RECORD_BYTES = 32
_NEARLY_ALL = 0.99
_MOST_TOTALS, _MOST_PARTIAL_BYTES = 1 << 16, 1 << 20
_Launch = KernelLaunch | Interpret


class SampledPlan:
    def __init__(
        self,
        loaded: LoadedPlan,
        request: SamplePlan,
        sanitizer: Sanitizer,
        interpret: Callable[[Interpret, Callable[[View], torch.Tensor]], None],
    ) -> None:
        self._loaded = loaded
        self._steps = loaded.plan.steps
        self._request = request
        self._sanitizer = sanitizer
        self._chance = random.Random(request.sample_seed)
        self._buffers: dict[int, SparseBuffer] = {}
        for number, given in enumerate(request.inputs):
            self._buffers[number] = SparseBuffer.unknown(given.byte_count, given.dtype, "input")
        self._give_inputs(are_others=request.plan.is_second_call)
        self._playback = Playback(loaded, [], interpret=interpret)
        self._operators = SampledOperators(self._buffers, request.effort * request.wants_values)
        self._uses: list[Use] = []
        self._accesses: list[SeenAccess] = []
        self._index = 0
        self._starts_as_zeros: dict[int, bool] = {}
        self._atomic_kernels: set[str] = set()
        self._has_partial_launch = False
        self._drift = ("", 0, 0.0)
        self._counts: Counter[str] = Counter()
        self._work_left = _PLAN_WORK * request.effort
        self._launched: Counter[str] = Counter()
        self._last_launch = {
            _name(step): index
            for index, step in enumerate(self._steps)
            if isinstance(step, _Launch)
        }
        self._output_buffers = {view.buffer for view in loaded.plan.outputs}
        self._last_use = {b: i for i, step in enumerate(self._steps) for b in buffers_of(step)}

    def run(self) -> SampleReport:
        blank, last_uses = self._request.plan, self._loaded.last_uses()
        seed_everything(self._request.weight_seed)
        for index, step in enumerate(self._steps):
            self._index = index
            if index == blank.first_step:
                self._begin_the_judged_call()
            if blank.sure_steps is not None and index >= blank.sure_steps:
                self._skip(step)
            else:
                self._run_step(index)
            for number in last_uses.get(index, []):
                self._buffers.pop(number, None)
                self._playback.buffers.pop(number, None)
        outputs = self._loaded.plan.outputs if blank.sure_steps is None else []
        # A kernel that polls may wait for another stream by itself.
        accesses = [] if self._counts["polling_launches"] else self._accesses
        plan = replace(self._loaded.plan, outputs=outputs)
        names = ("launches", "sampled_launches", "workgroups", "sampled_workgroups")
        return SampleReport(
            self._uses,
            list(map(self._output, outputs)),
            self._operators.large_draws,
            unordered_read(plan, blank.first_step, accesses, self._request.input_count),
            self._drift,
            atomic_kernels=sorted(self._atomic_kernels),
            needs_other_workgroups=self._counts["dependent_launches"] > 0,
            has_bounds=self._counts["launches"] == self._counts["bounded_launches"],
            **{name: self._counts[name] for name in names},
        )

    def _give_inputs(self, are_others: bool) -> None:
        """A call before the judged one gets other values, so that what it keeps goes stale."""
        for number, given in enumerate(self._request.inputs):
            if given.content and number in self._buffers:
                content = torch.frombuffer(bytearray(given.content), dtype=given.dtype)
                is_varied = number < self._request.input_count and content.dtype in WIDE_FLOATS
                self._buffers[number].repeat(content / 2 if are_others and is_varied else content)

    def _begin_the_judged_call(self) -> None:
        if self._request.plan.is_second_call:
            self._give_inputs(are_others=False)
        self._uses.clear()
        self._accesses.clear()
        self._counts.clear()
        self._launched.clear()
        self._work_left = _PLAN_WORK * self._request.effort
        # A call gets a seed of its own.
        self._operators.may_draw = False
        for buffer in self._buffers.values():
            buffer.is_own_work = False
            buffer.origin = "weight" if buffer.origin == "step" else buffer.origin

    def _run_step(self, index: int) -> None:
        step, buffers = self._steps[index], self._buffers
        match step:
            case Keep():
                self._share_buffers(pointer.buffer for pointer in step.pointers)
                self._playback.run(index)
                memory = self._playback.whole(step.buffer)
                buffers[step.buffer] = SparseBuffer(memory, "weight", is_known=True)
            case Allocate():
                buffer = SparseBuffer.unknown(step.byte_count, named(step.dtype), "empty")
                buffers[step.buffer] = buffer
                if self._work_left > 0 and self._request.wants_values:
                    buffer.fill(_POISON_BYTE)
            case OperatorCall():
                operands = views_in([step.arguments, list(step.keywords.values())])
                self._note_views(step.name, operands, step.results or [])
                # As when PyTorch adds up a kernel's partial sums.
                self._counts["dependent_launches"] += any(
                    (buffer := self._buffers[view.buffer]).is_own_work
                    and not buffer.is_known
                    and buffer.memory.nbytes <= _MOST_PARTIAL_BYTES
                    for view in operands
                )
                self._operators.run(step, self._loaded.prepared[index])
            case Copy() | Fill():
                self._copy_or_fill(step)
            case KernelLaunch() | Interpret():
                self._launch(index, step)
            case Read():
                self._note_views("the host", [step.source], [])
            case _:
                self._skip(step, changes_nothing=True)

    def _copy_or_fill(self, step: Copy | Fill) -> None:
        target, sources = self._buffers[step.to.buffer], []
        to = target.tensor(step.to)
        if isinstance(step, Copy):
            sources, source = [step.source], self._buffers[step.source.buffer]
            target.is_own_work |= source.is_own_work
        self._note_views(step.kind, sources, [step.to])
        is_whole = target.is_covered_by(step.to)
        if isinstance(step, Fill) and is_whole and (to.itemsize == 1 or not step.value):
            target.fill(step.value % 256)
        elif to.nbytes > LAUNCH_WORK // 16 * self._request.effort or not (
            (is_whole or target.is_known) and (not sources or source.is_known)
        ):
            target.forget()
        else:
            to.copy_(source.tensor(step.source)) if isinstance(step, Copy) else to.fill_(step.value)
            target.mark_known(step.to)
        target.origin, target.held_bytes = "step", None

    def _launch(self, index: int, step: _Launch) -> None:
        numbers = list(dict.fromkeys([*buffers_of(step), *self._loaded.in_tables]))
        numbers = [number for number in numbers if number in self._buffers]
        buffers, grid = [self._buffers[number] for number in numbers], (*step.grid, 1, 1)[:3]
        self._launched[_name(step)] += 1
        self._counts.update(launches=1, workgroups=math.prod(grid))
        is_due = self._launched[_name(step)] <= _LAUNCHES_OF_A_KERNEL * self._request.effort
        is_due |= index == self._last_launch[_name(step)]
        is_doubtful = any(not (b.is_known or b.memory.is_floating_point()) for b in buffers)
        if not is_due or self._work_left < 0 or (is_doubtful and self._request.is_cautious):
            return self._skip(step)
        self._share_buffers(numbers)
        for number, buffer in zip(numbers, buffers, strict=True):
            self._starts_as_zeros.setdefault(number, buffer.seems_zeroed)
        footprints = Footprints(self._sanitizer, buffers, partial(self._playback.run, index))
        if footprints.is_out_of_memory:
            return self._skip(step)
        rows = max((math.prod(view.shape[:-1]) for view in self._loaded.plan.outputs), default=0)
        launch = SampledLaunch(footprints, buffers, grid, self._request.effort, self._chance, rows)
        totals = {
            argument: buffer.memory.clone()
            for argument, buffer in enumerate(buffers)
            if self._request.imputes and buffer.is_known and len(buffer.memory) <= _MOST_TOTALS
        }
        feeds_another_step = any(
            self._last_use[number] > index and buffer.origin not in ("input", "weight")
            for number, buffer in zip(numbers, buffers, strict=True)
            if number in self._last_use
        )
        launch.run(feeds_another_step and self._request.wants_values)
        lacks_values = any(each.has_unknown_reads for each in footprints.each)
        has_atomics = any(each.atomic_writes for each in footprints.each)
        is_read_partly = lacks_values and self._has_partial_launch
        self._counts["dependent_launches"] += is_read_partly or (
            has_atomics and not launch.is_whole
        )
        self._has_partial_launch |= not launch.is_whole
        self._work_left -= launch.work
        if (drift := launch.drift()).error > self._drift[2]:
            self._drift = (footprints.kernel_name, drift.additions, drift.error)
        self._counts.update(sampled_launches=1, sampled_workgroups=launch.sampled_count)
        is_open = footprints.is_abandoned or (footprints.has_acquired and not launch.is_whole)
        self._counts["bounded_launches"] += not is_open
        self._counts["polling_launches"] += footprints.has_acquired
        for argument, number in enumerate(numbers):
            self._note_use(launch, footprints, argument, number)
            if any(run.reads[argument].end_bytes for run in launch.runs):
                self._accesses.append(SeenAccess(index, number, is_write=False))
            if any(run.writes[argument].end_bytes for run in launch.runs):
                self._accesses.append(SeenAccess(index, number, is_write=True))
        self._settle(launch, footprints, buffers)
        for argument, cells in launch.finished_cells.items() if not lacks_values else ():
            buffers[argument].mark_cells_known(cells)
        self._atomic_kernels |= {footprints.kernel_name} if has_atomics else set()
        if self._request.imputes and not (launch.is_whole or is_open or lacks_values):
            self._impute(launch, footprints, buffers, totals)
        return None

    def _impute(
        self,
        launch: SampledLaunch,
        footprints: Footprints,
        buffers: list[SparseBuffer],
        totals: dict[int, torch.Tensor],
    ) -> None:
        seed = self._chance.getrandbits(32)
        for index, (buffer, footprint) in enumerate(zip(buffers, footprints.each, strict=True)):
            if footprint.atomic_writes:
                if index in totals and buffer.memory.is_floating_point():
                    impute_totals(launch, buffer, totals[index])
                    buffer.is_known, buffer.marks = True, None
            elif impute_parts(launch, index, buffer, seed):
                buffer.is_known, buffer.marks = True, None

    def _note_use(
        self, launch: SampledLaunch, footprints: Footprints, argument: int, number: int
    ) -> None:
        def is_touched(index: int) -> bool:
            return any(r.reads[index].end_bytes or r.writes[index].end_bytes for r in launch.runs)

        read = launch.most_bytes(lambda run: run.reads[argument], is_read=True)
        written = launch.most_bytes(lambda run: run.writes[argument], is_read=False)
        # Workgroups outside the sample may do a little more than any in it, so a small shortfall
        # counts only if the buffer's end is missing too.
        byte_count = self._buffers[number].memory.nbytes
        has_end = any(run.writes[argument].end_bytes == byte_count for run in launch.runs)
        assumed = 0.0
        if has_end and not launch.is_whole and written > _NEARLY_ALL * byte_count:
            assumed, written = max(byte_count - written, 0), max(written, byte_count)
        # Some one workgroup may have a job of its own, unless they are all idle.
        is_busy = any(map(is_touched, range(len(footprints.each))))
        if not launch.is_whole and is_busy:
            read, written = read or (0 if written else math.inf), written or math.inf
        # A kernel may skip a read on seeing a zero, which is what an unknown value is here.
        if any(each.has_unknown_reads for i, each in enumerate(footprints.each) if i != argument):
            read = math.inf
        elif footprints.each[argument].has_unknown_reads:
            # So it may skip the rest of a record, such as the mean that goes with a count of 0.
            record_cells = _MOST_RECORD_BYTES // self._buffers[number].memory.itemsize
            read /= footprints.marks[argument].share_read_of_records(record_cells)
        end_bytes = max((run.reads[argument].end_bytes for run in launch.runs), default=0)
        self._add_use(footprints.kernel_name, argument, number, read, written, end_bytes)
        self._uses[-1] = replace(self._uses[-1], assumed_bytes=assumed)

    def _settle(
        self, launch: SampledLaunch, footprints: Footprints, buffers: list[SparseBuffer]
    ) -> None:
        is_exact = launch.is_whole and not any(each.has_unknown_reads for each in footprints.each)
        is_void = footprints.is_abandoned or (footprints.has_acquired and not is_exact)
        results = [b for b in buffers if b.origin == "step" and not b.is_own_work]
        for index, buffer in enumerate(buffers):
            is_read = any(run.reads[index].end_bytes for run in launch.runs)
            if not any(run.writes[index].end_bytes for run in launch.runs):
                is_safe = launch.is_whole or (is_read and not is_void)
                if self._is_written_input(buffer):
                    is_safe = launch.is_whole
                elif buffer.origin in ("input", "weight"):
                    is_safe = True
                if not is_safe:
                    _lose(buffer)
                continue
            if is_void:
                buffer.forget()
            elif not (is_exact and buffer.is_known):
                is_full = is_exact and launch.least_written_bytes(index) == buffer.memory.nbytes
                buffer.is_known = is_full
                buffer.marks = None if is_full else footprints.marks[index]
            if not is_read or buffer.origin == "empty" or buffer.held_bytes is not None:
                buffer.held_bytes = max(buffer.held_bytes or 0, launch.least_written_bytes(index))
            buffer.is_own_work = not any(self._is_copy(buffer, other) for other in results)
            buffer.origin, buffer.repeats = "step", False

    def _is_copy(self, buffer: SparseBuffer, source: SparseBuffer) -> bool:
        is_alike = (buffer.memory.shape, buffer.memory.dtype) == (
            source.memory.shape,
            source.memory.dtype,
        )
        if not self._request.doubts_copies or buffer is source or not is_alike:
            return False
        runs = buffer.known_runs(_RUNS, self._chance)
        ours, theirs = as_bytes_if_fp4(buffer.memory), as_bytes_if_fp4(source.memory)
        return bool(runs) and all(ours[run].equal(theirs[run]) for run in runs)

    def _skip(self, step: Step, changes_nothing: bool = False) -> None:
        """A step that does not run may have read and written any of its buffers."""
        numbers = [*buffers_of(step), *self._loaded.in_tables]
        for argument, number in enumerate(dict.fromkeys(numbers)):
            if buffer := self._buffers.get(number):
                self._add_use("", argument, number, math.inf, 0 if changes_nothing else math.inf)
                if not changes_nothing and (
                    buffer.origin != "input" or self._is_written_input(buffer)
                ):
                    _lose(buffer)

    def _is_written_input(self, buffer: SparseBuffer) -> bool:
        """Any workgroup may write to a slot of a cache, though the sampled ones only read it."""
        inputs = (n for n in self._output_buffers if n < self._request.input_count)
        return any(self._buffers.get(number) is buffer for number in inputs)

    def _note_views(self, name: str, read: list[View], written: list[View]) -> None:
        for argument, view in enumerate(read):
            is_whole = self._buffers[view.buffer].is_covered_by(view)
            byte_count = view_bytes(view)
            self._add_use(name, argument, view.buffer, byte_count, 0, byte_count * is_whole)
            self._accesses.append(SeenAccess(self._index, view.buffer, False, is_whole))
        self._accesses += [SeenAccess(self._index, view.buffer, is_write=True) for view in written]
        for view in (view for view in written if view.buffer in self._buffers):
            self._add_use(name, len(read), view.buffer, 0, view_bytes(view))

    def _add_use(
        self, step: str, argument: int, number: int, read: float, written: float, end_bytes: int = 0
    ) -> None:
        """`end_bytes` is how far it was seen to read."""
        buffer = self._buffers[number]
        held = min(buffer.memory.nbytes, buffer.held_bytes or buffer.memory.nbytes)
        is_launch = isinstance(self._steps[self._index], _Launch)
        facts = (held, buffer.origin, is_launch, 0 < end_bytes == buffer.memory.nbytes)
        self._uses.append(Use(step, argument, number, read, written, *facts))

    def _share_buffers(self, numbers: Iterable[int]) -> None:
        for number in numbers:
            self._playback.buffers[number] = self._buffers[number].memory.untyped_storage()

    def _output(self, view: View) -> SampledOutput:
        buffer, runs = self._buffers[view.buffer], []
        is_plain = named(view.dtype).itemsize == buffer.memory.itemsize and not view.is_conjugate
        for number, cells in enumerate(buffer.known_runs(_RUNS, self._chance) * is_plain):
            # The last element of all comes first, in case the judge can afford only a few.
            start = 0 if number == 1 else self._chance.randrange(max(len(cells) - _RUN_CELLS, 1))
            cells = cells[start : start + _RUN_CELLS] if number else cells.flip(0)[:_RUN_CELLS]
            positions, is_inside = _positions(cells, view)
            parts = (positions[is_inside], as_bytes_if_fp4(buffer.memory)[cells[is_inside]])
            if is_inside.any():
                runs.append((_hexadecimal(parts[0]), _hexadecimal(parts[1])))
        facts = (view_bytes(view), buffer.origin == "empty", buffer.is_own_work)
        is_zeroed = self._starts_as_zeros.get(view.buffer, False)
        return SampledOutput(view.buffer, view.dtype, view.shape, *facts, is_zeroed, runs)


def _lose(buffer: SparseBuffer) -> None:
    buffer.forget()
    buffer.is_own_work, buffer.origin = True, "step"


def _name(step: _Launch) -> str:
    return step.kernel if isinstance(step, KernelLaunch) else str(step.function["source"])


def _positions(cells: torch.Tensor, view: View) -> tuple[torch.Tensor, torch.Tensor]:
    """Where the cells lie in the view, if that were contiguous, and which are in it at all."""
    rest, positions = cells - view.offset, torch.zeros_like(cells)
    is_inside = rest >= 0
    for axis in sorted(range(len(view.shape)), key=lambda axis: -view.strides[axis]):
        if view.strides[axis] and view.shape[axis] > 1:
            index, rest = rest // view.strides[axis], rest % view.strides[axis]
            is_inside &= index < view.shape[axis]
            positions += index * math.prod(view.shape[axis + 1 :])
    return positions, is_inside & (rest == 0)


def _hexadecimal(tensor: torch.Tensor) -> str:
    return tensor.view(torch.uint8).numpy().tobytes().hex()
