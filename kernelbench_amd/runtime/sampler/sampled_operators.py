"""Runs one of a plan's operators on as much of its operands as is known and affordable."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch

from ..plans.arguments import decoded, named, views_in
from ..plans.steps import OperatorCall, View
from ..tensors.nested import tensors_in
from ..tensors.operators import FILLING, operator_name
from ..tensors.repeating import PERIOD, by_name, is_draw, period_call
from .sparse_buffers import SparseBuffer, end_of

# Costs count elements. So many multiply-adds take about as long as one element of a sum.
_MULTIPLY_ADDS_PER_ELEMENT = 40
_USUAL_COST, _ROW_COST, _PLAN_COST = 6_000_000, 60_000_000, 250_000_000
_FREE_COST = 1 << 16
_MOST_OPERAND_BYTES, _MOST_RESULT_BYTES = 4500 << 20, 1200 << 20
# Each row of the result comes from the same row of these operands, by their names.
_ROW_OPERANDS = {
    **dict.fromkeys(("convolution", "native_layer_norm", "native_group_norm"), ("input",)),
    **dict.fromkeys(("mm", "mv", "constant_pad_nd", "im2col"), ("self",)),
    "addmm": ("mat1",),
    "bmm": ("self", "mat2"),
    "baddbmm": ("batch1", "batch2"),
    "_scaled_dot_product_flash_attention_for_cpu": ("query", "key", "value"),
}
_ELEMENTWISE = ("_to_copy", "clone", "copy")
_ALONG_AXES = ("_softmax", "_log_softmax", "_safe_softmax", "cumsum", "cumprod", "cat")


class SampledOperators:
    def __init__(self, buffers: dict[int, SparseBuffer], effort: int) -> None:
        """With no effort, only what is small or repeats is computed."""
        self.large_draws: list[int] = []
        self.may_draw = True
        """Whether the generator is still in step with the reference's."""
        self._buffers = buffers
        self._effort = effort
        self._cost_left = _PLAN_COST * effort
        self._bytes_left = 2 * _MOST_RESULT_BYTES

    def run(self, step: OperatorCall, func: Any) -> None:
        results = step.results or []
        operands = views_in([step.arguments, list(step.keywords.values())])
        is_own_work = any(self._buffers[view.buffer].is_own_work for view in operands)
        for view in results:
            self._make_room_for(view)
        is_random = (
            torch.Tag.nondeterministic_seeded in func.tags and "dot_product" not in step.name
        )
        is_done = (self.may_draw or not is_random) and (
            self._on_one_period(step, func) or self._whole(step, func, results)
        )
        self.may_draw &= is_done or not is_random
        if not is_done and (is_random or not self._by_rows(step, func, results)):
            for view in results or operands * func._schema.is_mutable:
                self._buffers[view.buffer].forget()
        for buffer in (self._buffers[view.buffer] for view in results):
            buffer.is_own_work |= is_own_work
            buffer.origin, buffer.held_bytes = "step", None

    def leave_unknown(self, results: list[View]) -> None:
        for view in results:
            self._make_room_for(view)
            self._buffers[view.buffer].forget()
            self._buffers[view.buffer].origin = "step"

    def _make_room_for(self, view: View) -> None:
        dtype = named(view.dtype)
        byte_count, buffer = end_of(view) * dtype.itemsize, self._buffers.get(view.buffer)
        if buffer is None or buffer.memory.nbytes < byte_count:
            self._buffers[view.buffer] = SparseBuffer.unknown(byte_count, dtype, "empty")

    def _on_one_period(self, step: OperatorCall, func: Any) -> bool:
        owners: dict[int, SparseBuffer] = {}

        def tensor_of(view: View) -> torch.Tensor:
            tensor = self._buffers[view.buffer].tensor(view)
            owners[id(tensor)] = self._buffers[view.buffer]
            return tensor

        def repeats(tensor: torch.Tensor) -> bool:
            owner = owners[id(tensor)]
            return owner.repeats and owner.is_known and owner.memory.dtype == tensor.dtype

        args, kwargs = _arguments(step, tensor_of)
        numbers = [tensor for tensor in tensors_in([args, kwargs]) if tensor.numel() == 1]
        call = period_call(func, args, kwargs, repeats)
        if not call or not step.results or not all(owners[id(t)].is_known for t in numbers):
            return False
        result = self._buffers[step.results[0].buffer]
        if not result.tensor(step.results[0]).is_contiguous():
            return False
        self.large_draws += [math.prod(call.shape)] if is_draw(func) else []
        result.repeat(call.run())
        return True

    def _whole(self, step: OperatorCall, func: Any, results: list[View]) -> bool:
        # A weight that is drawn costs little, and every later draw depends on it.
        is_free = is_draw(func) and all(math.prod(view.shape) <= PERIOD for view in results)
        cost = 0 if is_free else _cost(step, func, results)
        limit = min(_USUAL_COST * self._effort, self._cost_left)
        return cost <= max(limit, _FREE_COST) and self._compute(step, func, results, cost)

    def _by_rows(self, step: OperatorCall, func: Any, results: list[View]) -> bool:
        if not self._effort or not (names := _row_operands(step, func, results)):
            return False
        rows = results[0].shape[0]
        row_cost = _cost(*_narrowed(step, func, names, 0, 1))
        if row_cost > min(_ROW_COST * self._effort, self._cost_left):
            return False
        # A product reads its whole weight for any number of rows.
        added_cost = max(_cost(*_narrowed(step, func, names, 0, 2)) - row_cost, 1)
        most_rows = min(max(_USUAL_COST * self._effort // added_cost, 1), rows // 2)
        done = []
        for is_last in (True, False):
            for count in _halvings(most_rows):
                part = _narrowed(step, func, names, rows - count if is_last else 0, count)
                if self._compute(*part, _cost(*part), marks_them=False):
                    done += part[2]
                    break
        for view in results:
            self._buffers[view.buffer].forget()
        for view in done:
            self._buffers[view.buffer].mark_known(view)
        return True

    def _compute(
        self, step: OperatorCall, func: Any, results: list[View], cost: int, marks_them: bool = True
    ) -> bool:
        name, operands = operator_name(func), views_in([step.arguments, [*step.keywords.values()]])
        is_overwritten = name in FILLING or name == "copy" or is_draw(func)
        read = operands[is_overwritten:]
        if "out" in step.keywords:
            read = [view for view in read if view not in results]
        result_bytes = _bytes(results)
        if result_bytes > min(_MOST_RESULT_BYTES, self._bytes_left):
            return False
        if _bytes(read) > _MOST_OPERAND_BYTES or not all(
            self._buffers[view.buffer].knows(view) for view in read
        ):
            return False
        self._cost_left -= cost
        self._bytes_left -= result_bytes
        args, kwargs = _arguments(step, lambda view: self._buffers[view.buffer].tensor(view))
        for tensor, view in zip(tensors_in(func(*args, **kwargs)), results, strict=False):
            buffer = self._buffers[view.buffer]
            if tensor.shape != torch.Size(view.shape):
                # The meta device and the CPU differ on some results that nothing uses.
                buffer.forget()
                continue
            buffer.tensor(view).copy_(tensor)
            buffer.repeats = False
            if marks_them:
                buffer.mark_known(view)
        return True


def _arguments(step: OperatorCall, tensor_of: Any) -> tuple[list[Any], dict[str, Any]]:
    keywords = {name: decoded(value, tensor_of) for name, value in step.keywords.items()}
    return decoded(step.arguments, tensor_of), keywords


def _bytes(views: list[View]) -> int:
    return sum(math.prod(view.shape) * named(view.dtype).itemsize for view in views)


def _cost(step: OperatorCall, func: Any, results: list[View]) -> int:
    operands = views_in([step.arguments, list(step.keywords.values())])
    elements = [math.prod(view.shape) for view in (*operands, *results)]
    made, name = math.prod(results[0].shape) if results else 0, operator_name(func)
    if name in ("mm", "addmm", "bmm", "baddbmm", "mv"):
        multiply_adds = made * operands[-2].shape[-1]
        return made + multiply_adds // _MULTIPLY_ADDS_PER_ELEMENT + max(elements) // 8
    if name == "convolution":
        is_transposed, taps = step.arguments[6], math.prod(operands[1].shape[1:])
        multiply_adds = (elements[0] if is_transposed else made) * taps
    elif "dot_product" in name:
        multiply_adds = 2 * made * operands[1].shape[-2]
    else:
        multiply_adds = sum(elements) * operands[0].shape[-1] if "rnn" in name else 0
    return max(elements, default=0) + multiply_adds // _MULTIPLY_ADDS_PER_ELEMENT


def _row_operands(step: OperatorCall, func: Any, results: list[View]) -> list[str]:
    """Empty unless each row of each result is made from the same row of the operands."""
    name, arguments = operator_name(func), by_name(func, step.arguments, step.keywords)
    views = {key: found for key, value in arguments.items() if (found := views_in(value))}
    if not results or not views or any(view.shape[:1] < [2] for view in results):
        return []
    rows, first = results[0].shape[0], next(iter(views.values()))[0]
    if torch.Tag.pointwise in func.tags or name in _ELEMENTWISE:
        rank = len(results[0].shape)
        return [k for k, (v, *_) in views.items() if len(v.shape) == rank and v.shape[0] == rows]
    names = [*_ROW_OPERANDS.get(name, ["self"] if "pool" in name else [])]
    is_added = name in ("addmm", "baddbmm") and len(first.shape) == len(results[0].shape)
    if is_added and first.shape[0] == rows:
        names.append("self")
    if torch.Tag.reduction in func.tags or name in _ALONG_AXES:
        axes = arguments.get("dim")
        axes = [axes] if isinstance(axes, int) else axes
        names = list(views) if axes and all(axis % len(first.shape) for axis in axes) else []
    names += ["out"] if names and "out" in views else []
    has_rows = all(view.shape[:1] == [rows] for key in names for view in views.get(key, []))
    return names if has_rows and all(view.shape[0] == rows for view in results) else []


def _narrowed(
    step: OperatorCall, func: Any, names: list[str], start: int, count: int
) -> tuple[OperatorCall, Any, list[View]]:
    def rows_of(view: View) -> View:
        offset = view.offset + start * view.strides[0]
        return replace(view, offset=offset, shape=[count, *view.shape[1:]])

    def narrowed(name: str, value: Any) -> Any:
        if name == "N":
            return count  # A group norm is told the size of its batch.
        if isinstance(value, list) and name in names:
            return [narrowed(name, item) for item in value]
        return {"tensor": vars(rows_of(views_in(value)[0]))} if name in names else value

    values = [narrowed(*pair) for pair in by_name(func, step.arguments, {}).items()]
    keywords = {name: narrowed(name, value) for name, value in step.keywords.items()}
    part = replace(step, arguments=values, keywords=keywords)
    return part, func, list(map(rows_of, step.results or []))


def _halvings(count: int) -> Iterator[int]:
    while count:
        yield count
        count //= 2
