"""The arithmetic and the memory traffic of the steps of a plan that are not its own kernels."""

import math
from typing import Any

from ..cost_protocol import OperatorCounts
from ..plans.arguments import named, views_in
from ..plans.steps import Copy, Fill, OperatorCall, Read, View
from ..tensors.operators import ALLOCATING, CONVOLUTION, FILLING, PRODUCT, family, operator_name
from ..tensors.repeating import by_name, is_draw
from .sparse_buffers import view_bytes

_PRECISIONS = {"float16": "fp16", "bfloat16": "bf16", "float64": "fp64", "int8": "fp8"}
_FACTORS = ("mat1", "batch1", "mat", "self")
# They need a statistic of all their input before they can write, so they read it twice.
_TWO_PASSES = ("norm", "softmax", "var", "std")
_PICKING = ("embedding", "index", "index_select", "gather", "nll_loss_forward")


def counts_of_operator(step: OperatorCall, func: Any, has_tf32: bool) -> OperatorCounts | None:
    name, results = operator_name(func), step.results or []
    operands = views_in([step.arguments, [v for k, v in step.keywords.items() if k != "out"]])
    if name in ALLOCATING or name.startswith("resize") or not (operands or results):
        return None
    read = operands[name in FILLING or name == "copy" or is_draw(func) :]
    read_bytes, written_bytes = (sum(map(view_bytes, views)) for views in (read, results))
    if name in _PICKING:
        read_bytes = min(read_bytes, 2 * written_bytes + sum(map(view_bytes, read[1:])))
    elif read and any(word in name for word in _TWO_PASSES):
        read_bytes += view_bytes(read[0])
    kind, multiply_adds = _products(name, by_name(func, step.arguments, step.keywords), results)
    precision = _precision((read or results or operands)[0].dtype, has_tf32)
    return OperatorCounts(name, kind, precision, 1, 2 * multiply_adds, read_bytes + written_bytes)


def counts_of_library_call(parts: list[tuple[OperatorCall, Any]]) -> OperatorCounts:
    """The operators that stand in for it widen its operands and keep results. A card does not."""
    source_types: dict[int, str] = {}
    byte_count, flops, dtype = 0, 0, "float32"
    for step, func in parts:
        operands, name = views_in(step.arguments), operator_name(func)
        byte_count += sum(view_bytes(view) for view in operands if view.buffer not in source_types)
        if operands and (counts := counts_of_operator(step, func, False)) and counts.flops:
            factor = operands[-1]
            flops, dtype = flops + counts.flops, source_types.get(factor.buffer, factor.dtype)
        for view in (step.results or []) if name != "copy" else []:
            source_types[view.buffer] = (operands or [view])[0].dtype
    function = (parts[0][0].library or ("", 0))[0]
    return OperatorCounts(function, "product", _precision(dtype, False), 1, flops, byte_count)


def _precision(dtype: str, has_tf32: bool) -> str:
    return "fp8" if "float8" in dtype else _PRECISIONS.get(dtype, "tf32" if has_tf32 else "fp32")


def counts_of_transfer(step: Copy | Fill | Read) -> OperatorCounts:
    view = step.source if isinstance(step, Read) else step.to
    byte_count = math.prod(view.shape) * named(view.dtype).itemsize * (1 + isinstance(step, Copy))
    return OperatorCounts(step.kind, "other", "fp32", 1, 0, byte_count)


def _products(name: str, arguments: dict[str, Any], results: list[View]) -> tuple[str, int]:
    """Its kind, and its multiply-adds."""
    shapes = {key: found[0].shape for key, value in arguments.items() if (found := views_in(value))}
    made = math.prod(results[0].shape) if results else 0
    if family(name) == PRODUCT or name in ("_scaled_mm", "_int_mm"):
        first = next(shapes[key] for key in _FACTORS if key in shapes)
        return "product", made * first[-1] * (first[0] if name == "addbmm" else 1)
    if family(name) == CONVOLUTION and "weight" in shapes:
        if "output_mask" in arguments:
            # Each of the two gradients takes as many as forward does.
            side = "input" if arguments.get("transposed") else "grad_output"
            points = math.prod(shapes[side]) * sum(arguments["output_mask"][:2])
        else:
            points = math.prod(shapes["input"]) if arguments.get("transposed") else made
        return "convolution", points * math.prod(shapes["weight"][1:])
    if "key" in shapes and "query" in shapes:
        pairs = math.prod(shapes["query"]) * shapes["key"][-2]
        return "attention", pairs * (1 if arguments.get("is_causal") else 2)
    if "rnn" in name and "input" in shapes:
        weights = (math.prod(s) for key, s in shapes.items() if "weight" in key and len(s) == 2)
        return "product", math.prod(shapes["input"][:-1]) * sum(weights)
    return "other", 0
