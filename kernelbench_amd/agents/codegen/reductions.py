"""PyTorch's reductions, softmaxes, norms and losses. Each takes the region, then its arguments."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch

from .region import Region
from .values import COLUMN_COUNT, Axis, Load, Number, Operand, Unfusable, Value, as_value, formula

_Along = int | Sequence[int] | None
_Reduce = Callable[[Region, Value, list[Axis]], Value]
_COUNT = Value(COLUMN_COUNT)


def _positions(value: Value, dim: _Along) -> list[int]:
    rank = len(value.dims)
    given = [dim] if isinstance(dim, int) else list(range(rank) if dim is None else dim)
    if not given or not rank or not all(isinstance(position, int) for position in given):
        raise Unfusable
    return [position % rank for position in given]


def _axes(value: Value, dim: _Along) -> list[Axis]:
    return list(filter(None, (value.dims[position] for position in _positions(value, dim))))


def _along(reduce: _Reduce, of_one: Callable[[Value], Value] = as_value) -> Callable[..., Value]:
    """`of_one` is the result where the dimensions have one element."""

    def operator(region: Region, input: Value, dim: _Along = None, keepdim: bool = False) -> Value:
        axes, gone = _axes(input, dim), _positions(input, dim)
        result = reduce(region, input, axes) if axes else of_one(input)
        dims = [(None if n in gone else axis) for n, axis in enumerate(input.dims)]
        return replace(
            result, dims=tuple(a for n, a in enumerate(dims) if keepdim or n not in gone)
        )

    return operator


def _sum(region: Region, x: Value, axes: list[Axis]) -> Value:
    return region.field_of(region.reduce("Sum", x, axes), "value", x.dims)


def _mean(region: Region, x: Value, axes: list[Axis]) -> Value:
    return _sum(region, x, axes) / _COUNT


def _max(region: Region, x: Value, axes: list[Axis]) -> Value:
    return region.field_of(region.reduce("Max", x, axes), "value", x.dims)


def _exponentials(region: Region, x: Value, axes: list[Axis]) -> tuple[Value, Value]:
    if not axes:
        return x, as_value(1)
    found = region.reduce("Exponentials", x, axes)
    return region.field_of(found, "peak", x.dims), region.field_of(found, "total", x.dims)


def _moments(region: Region, x: Value, axes: list[Axis]) -> tuple[Value, Value]:
    """The mean, and the sum of the squared distances from it."""
    found = region.reduce("Moments", x, axes)
    return region.field_of(found, "mean", x.dims), region.field_of(found, "squares", x.dims)


def _logsumexp(region: Region, x: Value, axes: list[Axis]) -> Value:
    return formula("{0} + logf({1})", *_exponentials(region, x, axes))


def softmax(region: Region, input: Value, dim: int, _stacklevel: int = 3) -> Value:
    peak, total = _exponentials(region, input, _axes(input, int(dim)))
    return formula("expf({0})", input - peak) * (as_value(1) / total)


def log_softmax(region: Region, input: Value, dim: int, _stacklevel: int = 3) -> Value:
    peak, total = _exponentials(region, input, _axes(input, int(dim)))
    return input - peak - formula("logf({0})", total)


def norm(
    region: Region, input: Value, p: object = 2, dim: _Along = None, keepdim: bool = False
) -> Value:
    if p not in (1, 2, "fro"):
        raise Unfusable
    if p == 1:
        return _along(_sum)(region, formula("fabsf({0})", input), dim, keepdim)
    return formula("sqrtf({0})", _along(_sum)(region, input * input, dim, keepdim))


def normalize(
    region: Region, input: Value, p: object = 2, dim: int = 1, eps: float = 1e-12
) -> Value:
    return input / formula("larger({0}, {1})", norm(region, input, p, dim, True), eps)


def var(
    region: Region, input: Value, dim: _Along = None, unbiased: bool = True, keepdim: bool = False
) -> Value:
    def reduce(region: Region, x: Value, axes: list[Axis]) -> Value:
        return _moments(region, x, axes)[1] / (_COUNT - int(unbiased))

    if isinstance(dim, bool) or not _axes(input, dim):
        raise Unfusable
    return _along(reduce)(region, input, dim, keepdim)


def _scaled(x: Value, variance: Value, eps: Operand, weight: Any, bias: Any) -> Value:
    x *= formula("rsqrtf({0})", variance + eps)
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def _normalised(region: Region, x: Value, axes: list[Axis], *scaling: Any) -> Value:
    mean, squares = _moments(region, x, axes)
    return _scaled(x - mean, squares / _COUNT, *scaling)


def layer_norm(
    region: Region,
    input: Value,
    normalized_shape: Sequence[object],
    weight: Value | None = None,
    bias: Value | None = None,
    eps: Operand = 1e-5,
) -> Value:
    axes = _axes(input, range(-len(normalized_shape), 0))
    return _normalised(region, input, axes, eps, weight, bias)


def rms_norm(
    region: Region,
    input: Value,
    normalized_shape: Sequence[object],
    weight: Value | None = None,
    eps: Operand | None = None,
) -> Value:
    squares = _mean(region, input * input, _axes(input, range(-len(normalized_shape), 0)))
    return _scaled(input, squares, torch.finfo().eps if eps is None else eps, weight, None)


def group_norm(
    region: Region,
    input: Value,
    num_groups: Value | int,
    weight: Value | None = None,
    bias: Value | None = None,
    eps: Operand = 1e-5,
) -> Value:
    number = num_groups.expression if isinstance(num_groups, Value) else num_groups
    if (channels := input.dims[1]) is None or not isinstance(number, Number | int):
        raise Unfusable
    split = region.split_into(channels, number.node if isinstance(number, Number) else number)
    axes = [split.inner, *filter(None, input.dims[2:])]
    return _normalised(region, input, axes, eps, weight, bias)


def instance_statistics(region: Region, x: Value, weight: Any, bias: Any, eps: float) -> Value:
    return _normalised(region, x, list(filter(None, x.dims[2:])), eps, weight, bias)


def batch_statistics(
    region: Region, x: Value, weight: Any, bias: Any, eps: float, momentum: float, *running: Value
) -> Value:
    mean, squares = _moments(region, x, list(filter(None, (x.dims[0], *x.dims[2:]))))
    for old, seen in zip(running, (mean, squares / (_COUNT - 1)), strict=False):
        assert isinstance(old.expression, Load)
        region.updates.append((old.expression, old + (seen - old) * momentum))
    return _scaled(x - mean, squares / _COUNT, eps, weight, bias)


def adaptive_avg_pool(rank: int) -> Callable[..., Value]:
    def operator(region: Region, input: Value, output_size: int | Sequence[int]) -> Value:
        if output_size not in (1, (1,) * rank, [1] * rank):
            raise Unfusable
        return _along(_mean)(region, input, range(-rank, 0), True)

    return operator


def _loss(region: Region, losses: Value, reduction: str) -> Value:
    if reduction == "none":
        return losses
    return _along({"mean": _mean, "sum": _sum}[reduction])(region, losses)


def mse_loss(region: Region, input: Value, target: Value, reduction: str = "mean") -> Value:
    return _loss(region, formula("{0} * {0}", input - target), reduction)


def l1_loss(region: Region, input: Value, target: Value, reduction: str = "mean") -> Value:
    return _loss(region, formula("fabsf({0})", input - target), reduction)


def smooth_l1_loss(
    region: Region, input: Value, target: Value, reduction: str = "mean", beta: float = 1
) -> Value:
    text = "{0} < {1} ? 0.5f * {0} * {0} / {1} : {0} - 0.5f * {1}"
    return _loss(region, formula(text, formula("fabsf({0})", input - target), beta), reduction)


def squeeze(region: Region, input: Value, dim: int) -> Value:
    (gone,) = _positions(input, int(dim))
    return replace(input, dims=tuple(a for n, a in enumerate(input.dims) if a or n != gone))


def unsqueeze(region: Region, input: Value, dim: int) -> Value:
    position = dim % (len(input.dims) + 1)
    return replace(input, dims=(*input.dims[:position], None, *input.dims[position:]))


RESHAPES = ("squeeze", "unsqueeze")
REDUCTIONS: dict[str, Callable[..., Value]] = {
    "sum": _along(_sum),
    "mean": _along(_mean),
    "amax": _along(_max),
    "amin": _along(lambda region, x, axes: -_max(region, -x, axes)),
    "logsumexp": _along(_logsumexp),
    "std": lambda *arguments, **named: formula("sqrtf({0})", var(*arguments, **named)),
    **{f"adaptive_avg_pool{rank}d": adaptive_avg_pool(rank) for rank in (1, 2, 3)},
    **{
        operator.__name__: operator
        for operator in (
            *(softmax, log_softmax, norm, normalize, var, layer_norm, rms_norm, group_norm),
            *(instance_statistics, batch_statistics, mse_loss, l1_loss, smooth_l1_loss),
            *(squeeze, unsqueeze),
        )
    },
}
