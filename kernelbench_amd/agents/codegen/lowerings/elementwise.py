"""Arithmetic, comparisons and activations."""

import math
from collections.abc import Callable
from functools import partial

from ..indexing import Unfusable
from ..values import Operand, Reduction, Value, as_value, formula, relabelled

_PLAIN = {
    **{name: f"{name}f({{0}})" for name in ("exp", "log", "log1p", "expm1", "sqrt", "rsqrt")},
    **{name: f"{name}f({{0}})" for name in ("tanh", "sin", "cos", "erf", "atan", "sinh", "cosh")},
    **{name: f"{name}f({{0}})" for name in ("exp2", "log2", "log10", "floor", "ceil")},
    "sign": "float(({0} > 0.f) - ({0} < 0.f))",
    "abs": "fabsf({0})",
    "neg": "-{0}",
    "square": "{0} * {0}",
    "reciprocal": "1.f / {0}",
    "sigmoid": "__fdividef(1.f, 1.f + expf(-{0}))",
    "softsign": "{0} / (1.f + fabsf({0}))",
    "log_sigmoid": "smaller({0}, 0.f) - log1pf(expf(-fabsf({0})))",
    "tanhshrink": "{0} - tanhf({0})",
}
_PAIRED = {
    "xlogy": "{0} == 0.f && {1} == {1} ? 0.f : {0} * logf({1})",
    "maximum": "larger({0}, {1})",
    "minimum": "smaller({0}, {1})",
}
_EXACT_PAIRED = {
    **dict.fromkeys(("mul", "multiply"), "{0} * {1}"),
    "gt": "{0} > {1}",
    "ge": "{0} >= {1}",
    "lt": "{0} < {1}",
    "le": "{0} <= {1}",
    "eq": "{0} == {1}",
    "ne": "{0} != {1}",
    "logical_and": "{0} && {1}",
    "logical_or": "{0} || {1}",
}
_POWERS: dict[float, str] = {1: "{0}", 2: "{0} * {0}", 3: "{0} * {0} * {0}", -1: "1.f / {0}"}
_POWERS |= {0.5: "sqrtf({0})", -0.5: "rsqrtf({0})"}


def add(input: Operand, other: Operand, *, alpha: float = 1) -> Value:
    return as_value(input) + (other if alpha == 1 else as_value(other) * alpha)


def rounded(x: Operand) -> Value:
    """A compiler would fuse `a * b - peak`, and the largest product would then not give 0.

    No grid has a third axis, so this adds a zero that no compiler can see through.
    """
    return formula("{0} + float(blockIdx.z)", x)


def sub(input: Operand, other: Operand, *, alpha: float = 1) -> Value:
    source = as_value(other)
    while len(source.operands) == 1 and not isinstance(source, Reduction):
        (source,) = source.operands
    input = rounded(input) if source.ctype in ("Max", "Exponentials") else input
    return as_value(input) - (other if alpha == 1 else as_value(other) * alpha)


def divide(input: Operand, other: Operand) -> Value:
    return as_value(input) / other


def power(input: Operand, exponent: Operand) -> Value:
    if not isinstance(exponent, Value) and exponent in _POWERS:
        return formula(_POWERS[exponent], input)
    return formula("powf({0}, {1})", input, exponent)


def clamp(input: Value, min: Operand | None = None, max: Operand | None = None) -> Value:
    input = input if min is None else formula("larger({0}, {1})", input, min)
    return input if max is None else formula("smaller({0}, {1})", input, max)


def hardtanh(input: Value, min_val: Operand = -1, max_val: Operand = 1) -> Value:
    return clamp(input, min_val, max_val)


def leaky_relu(input: Value, negative_slope: Operand = 0.01) -> Value:
    return formula("{0} > 0.f ? {0} : {0} * {1}", input, negative_slope)


def elu(input: Value, alpha: Operand = 1) -> Value:
    return formula("{0} > 0.f ? {0} : {1} * expm1f({0})", input, alpha)


def gelu(input: Value, approximate: str = "none") -> Value:
    if approximate == "none":
        return formula("0.5f * {0} * (1.f + erff({0} * {1}))", input, math.sqrt(0.5))
    inner = formula("{1} * ({0} + 0.044715f * {0} * {0} * {0})", input, math.sqrt(2 / math.pi))
    return formula("0.5f * {0} * (1.f + tanhf({1}))", input, inner)


def softplus(input: Value, beta: Operand = 1, threshold: Operand = 20) -> Value:
    text = "{0} * {1} > {2} ? {0} : log1pf(expf({0} * {1})) / {1}"
    return formula(text, input, beta, threshold)


def mish(input: Value) -> Value:
    # tanh(log(1 + e)) is n / (n + 2), which takes one transcendental in the place of three.
    grown = formula("expf(smaller({0}, 20.f))", input)
    return input * formula("__fdividef({0}, {0} + 2.f)", grown * (grown + 2))


def hardsigmoid(input: Value) -> Value:
    return clamp(input + 3, 0, 6) / 6


def where(condition: Value, input: Operand, other: Operand) -> Value:
    return formula("{0} ? {1} : {2}", condition, input, other)


def by_channel(vector: Value, like: Value) -> Value:
    """Lined up with the dimension after the batch."""
    if not isinstance(vector, Value):
        raise Unfusable
    return relabelled(vector, [1] * len(vector.shape), range(len(like.shape)))


def _plain(text: str, input: Operand) -> Value:
    return formula(text, input)


def _paired(text: str, input: Operand, other: Operand) -> Value:
    return formula(text, input, other)


# These are right for integers too. Any other formula gets floats.
EXACT: dict[str, Callable[..., Value]] = {
    **{name: partial(_paired, text) for name, text in _EXACT_PAIRED.items()},
    "add": add,
    "sub": sub,
    "subtract": sub,
    "where": where,
    "logical_not": partial(_plain, "!{0}"),
    "masked_fill": lambda input, mask, value: where(mask, value, input),
}
ON_BOOLEANS = {
    "and": EXACT["logical_and"],
    "or": EXACT["logical_or"],
    "invert": EXACT["logical_not"],
}
FORMULAS: dict[str, Callable[..., Value]] = {
    **{name: partial(_plain, text) for name, text in _PLAIN.items()},
    **{name: partial(_paired, text) for name, text in _PAIRED.items()},
    **{f.__name__: f for f in (clamp, hardtanh, leaky_relu, elu, gelu, softplus, mish)},
    **dict.fromkeys(("div", "divide", "truediv", "true_divide"), divide),
    "pow": power,
    "clip": clamp,
    "clamp_min": lambda input, min: clamp(input, min=min),
    "clamp_max": lambda input, max: clamp(input, max=max),
    "relu": lambda input: clamp(input, 0),
    "relu6": lambda input: clamp(input, 0, 6),
    "selu": lambda input: elu(input, 1.6732632423543772) * 1.0507009873554805,
    "celu": lambda input, alpha=1: elu(input / alpha) * alpha,
    "silu": lambda input: formula("{0} * __fdividef(1.f, 1.f + expf(-{0}))", input),
    "hardsigmoid": hardsigmoid,
    "hardswish": lambda input: input * hardsigmoid(input),
    "hardshrink": lambda input, lambd=0.5: formula("fabsf({0}) <= {1} ? 0.f : {0}", input, lambd),
    "softshrink": lambda input, lambd=0.5: input - clamp(input, -lambd, lambd),
    "threshold": lambda input, threshold, value: formula(
        "{0} <= {1} ? {2} : {0}", input, threshold, value
    ),
    "prelu": lambda input, weight: leaky_relu(input, by_channel(weight, input)),
    "channel_bias": lambda input, bias: input + by_channel(bias, input),
}
