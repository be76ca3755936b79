"""Layer, RMS, group, instance and batch norm."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..indexing import Unfusable, quotient
from ..values import Operand, Value, as_length, expanded, formula, grouped, member, merged, without
from .elementwise import by_channel, clamp
from .rearranging import dims_of
from .reductions import average, norm, over


@dataclass(frozen=True)
class Updating:
    """A result, and the new contents of some of the operator's arguments."""

    result: Value
    updates: dict[Value, Value]


def _scaled(x: Value, variance: Value, eps: Operand, *affine: Value | None) -> Value:
    weight, bias = affine
    x *= formula("rsqrtf({0})", variance + eps)
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def _normalised(x: Value, moments: Value, eps: Operand, *affine: Value | None) -> Value:
    variance = formula("__fdividef({0}.squares, {0}.count)", moments)
    return _scaled(x - member(moments, "mean"), variance, eps, *affine)


def _by_channel(x: Value, *vectors: Value | None) -> list[Value | None]:
    return [vector and by_channel(vector, x) for vector in vectors]


def layer_norm(
    input: Value,
    normalized_shape: Sequence[object],
    weight: Value | None = None,
    bias: Value | None = None,
    eps: Operand = 1e-5,
) -> Value:
    moments = over("Moments", input, dims_of(input, range(-len(normalized_shape), 0)))
    return _normalised(input, moments, eps, weight, bias)


def rms_norm(
    input: Value,
    normalized_shape: Sequence[object],
    weight: Value | None = None,
    eps: Operand = 2**-23,
) -> Value:
    squares = average(input * input, dims_of(input, range(-len(normalized_shape), 0)))
    return _scaled(input, squares, eps, weight, None)


def group_norm(
    input: Value,
    num_groups: object,
    weight: Value | None = None,
    bias: Value | None = None,
    eps: Operand = 1e-5,
) -> Value:
    groups, channels = as_length(num_groups), input.shape[1]
    x = grouped(input, 1, groups, quotient(channels, groups))
    moments = over("Moments", x, range(2, len(x.shape)))
    for_members = expanded(moments, (*x.shape[:3], *moments.shape[3:]))
    return _normalised(
        input, merged(for_members, 1, channels), eps, *_by_channel(input, weight, bias)
    )


def instance_norm(
    input: Value,
    running_mean: Value | None = None,
    running_var: Value | None = None,
    weight: Value | None = None,
    bias: Value | None = None,
    use_input_stats: bool = True,
    momentum: Operand = 0.1,
    eps: Operand = 1e-5,
) -> Value:
    if running_mean or not use_input_stats:
        raise Unfusable
    moments = over("Moments", input, range(2, len(input.shape)))
    return _normalised(input, moments, eps, *_by_channel(input, weight, bias))


def batch_norm(
    input: Value,
    running_mean: Value,
    running_var: Value,
    weight: Value | None = None,
    bias: Value | None = None,
    training: bool = False,
    momentum: Operand = 0.1,
    eps: Operand = 1e-5,
) -> Value | Updating:
    affine = _by_channel(input, weight, bias)
    if not training:
        mean, variance = by_channel(running_mean, input), by_channel(running_var, input)
        return _scaled(input - mean, variance, eps, *affine)
    dims = [0, *range(2, len(input.shape))]
    moments = over("Moments", input, dims)
    vector = without(moments, dims)
    seen = member(vector, "mean"), formula("{0}.squares / ({0}.count - 1.f)", vector)
    pairs = zip((running_mean, running_var), seen, strict=True)
    updates = {old: old + (new - old) * momentum for old, new in pairs if old}
    return Updating(_normalised(input, moments, eps, *affine), updates)


def normalize(input: Value, p: object = 2, dim: int = 1, eps: float = 1e-12) -> Value:
    return input / clamp(norm(input, p, dim, True), eps)


NORMS: dict[str, Callable[..., object]] = {
    f.__name__: f for f in (layer_norm, rms_norm, group_norm, instance_norm, batch_norm, normalize)
}
