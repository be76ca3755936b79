"""Gathers a graph's operators into kernels, greedily and in order."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import torch
from torch import fx

from .elementwise import COPIES, FORMULAS
from .reductions import REDUCTIONS, RESHAPES
from .region import Region
from .rewriting import BY_CHANNEL, is_in_place, operator_name
from .tracing import Shape, Traced
from .values import Dims, Load, Number, Unfusable, Value, is_one, require_shape

# What an operator's function raises for arguments that it does not know.
# A kernel computes in float32.
_FUSED_TYPES = (torch.float32, torch.float16, torch.bfloat16)
_UNKNOWN_FORM = (Unfusable, TypeError, KeyError, AttributeError, IndexError)


def steps_of(traced: Traced) -> Iterator[fx.Node | Region]:
    """What forward does, in order. A node stays in PyTorch."""
    region = None
    order = {node: index for index, node in enumerate(traced.graph.nodes)}
    for node in traced.graph.nodes:
        is_safe = not is_in_place(node, traced.model) or _is_last_use(node, order, region, traced)
        if region and is_safe and (grown := _with(node, region, traced)):
            region = grown
            continue
        fresh = _with(node, None, traced) if is_safe else None
        has_to_wait = region and any(source in region.values for source in node.all_input_nodes)
        if region and (
            fresh or has_to_wait or node.op == "output" or is_in_place(node, traced.model)
        ):
            yield region
            region = None
        if fresh:
            region = fresh
        else:
            yield node


def _is_last_use(
    node: fx.Node, order: dict[fx.Node, int], region: Region | None, traced: Traced
) -> bool:
    """Whether nothing could see that an operator's first operand was left as it was."""
    changed = node.args[0] if node.args and "out" not in node.kwargs else None
    if not isinstance(changed, fx.Node) or max(changed.users, key=order.__getitem__) is not node:
        return False
    if changed.op in ("placeholder", "get_attr") or operator_name(changed) in (*COPIES, *RESHAPES):
        return False
    is_a_view = getattr(traced.example(changed), "_base", None) is not None
    others = [user for user in changed.users if user is not node]
    return not is_a_view and all(region and user in region.values for user in others)


def _with(node: fx.Node, earlier: Region | None, traced: Traced) -> Region | None:
    name = operator_name(node)
    is_work = name not in (*COPIES, *RESHAPES)
    sources = node.all_input_nodes
    tensors = [source for source in sources if isinstance(traced.example(source), torch.Tensor)]
    if not (name in FORMULAS or name in REDUCTIONS) or not tensors:
        return None
    dtype, *others = {getattr(traced.example(n), "dtype", None) for n in (node, *tensors)}
    if others or dtype not in _FUSED_TYPES or (earlier and earlier.dtype != dtype):
        return None
    if not is_work and not (earlier and tensors[0] in earlier.values):
        return None
    with suppress(*_UNKNOWN_FORM):
        main = tensors[:1] if name in BY_CHANNEL else tensors
        shape = _broadcast([traced.shape(tensor) for tensor in main], traced)
        region = earlier.copy() if earlier else Region.over(shape, dtype)
        if any(tensor in region.values for tensor in tensors if tensor not in main):
            return None
        frame = region.frame(shape, [region.values[t].dims for t in main if t in region.values])

        def operand(source: fx.Node) -> Any:
            if source in region.values:
                return region.values[source]
            if source in tensors:
                return _loaded(source, frame if source in main else frame[1:2], frame, traced)
            is_number = isinstance(traced.example(source), int | float)
            return Value(Number(source)) if is_number else _unknown(traced.example(source))

        arguments = fx.node.map_arg(node.args, operand)
        named = dict(fx.node.map_arg(node.kwargs, operand))
        named = {key: v for key, v in named.items() if v is not None and key != "inplace"}
        if name in FORMULAS:
            value = FORMULAS[name](*arguments, **named)
        else:
            value = REDUCTIONS[name](region, *arguments, **named)
        region.values[node] = _checked(value, region, traced.shape(node))
        region.operators += [name] * is_work
        return region
    return None


def _unknown(example: object) -> object:
    """A shape that follows the size shows only its length."""
    if not isinstance(example, tuple | list):
        raise Unfusable
    return [None] * len(example)


def _broadcast(shapes: list[Shape], traced: Traced) -> Shape:
    rank = max(map(len, shapes))
    ones = (1,) * len(next(iter(traced.values.values())))
    columns = zip(*((ones,) * (rank - len(shape)) + shape for shape in shapes), strict=True)
    return tuple(map(max, columns))


def _loaded(tensor: fx.Node, under: Dims, frame: Dims, traced: Traced) -> Value:
    """`under` is the frame, or its channel axis."""
    shape = traced.shape(tensor)
    axes = under[len(under) - len(shape) :]
    dims = tuple(None if is_one(e) else axis for axis, e in zip(axes, shape, strict=True))
    require_shape(dims, shape)
    return Value(Load(tensor, dims), dims + (None,) * (len(frame) - 2) * (under is not frame))


def _checked(value: Value, region: Region, shape: Shape) -> Value:
    """A kernel can write one value for each element, or one for each row."""
    dims = (None,) * (len(shape) - len(value.dims)) + value.dims
    require_shape(dims, shape)
    axes = region.leaves(region.dims)
    if region.leaves(dims) not in (axes, [axis for axis in axes if axis not in region.reduced]):
        raise Unfusable
    return replace(value, dims=dims)
