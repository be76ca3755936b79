"""Matrix products and attention."""

from collections.abc import Callable, Hashable, Sequence

from ..indexing import ONE, Index, Term, Unfusable, broadcast, product, quotient
from ..values import (
    Operand,
    Reduction,
    Schedule,
    Value,
    count_of,
    expanded,
    formula,
    member,
    merged,
    reduced,
    relabelled,
    without,
)
from .elementwise import add, where
from .rearranging import transpose, triangle, unsqueeze
from .reductions import softmax, total

_Labels = Sequence[Hashable]
_MOST_SERIAL_TERMS = 128
# With less, a tile would mostly multiply padding.
_LEAST_TILE_SIDE = 8


def window_schedule(x: Value, dims: Sequence[int]) -> Schedule:
    terms = product(x.shape[d] for d in dims).at_size()
    return Schedule.SERIAL if terms <= _MOST_SERIAL_TERMS else Schedule.TEAM


def sum_of_products(
    a: Value,
    b: Value,
    count: int,
    limits: Callable[[Index], dict[int, tuple[Term, Term]]] = lambda index: {},
) -> Value:
    """Over the last `count` dimensions. The two have the same rank, and are broadcast."""
    whole = broadcast([a.shape, b.shape])
    dims = tuple(range(len(whole) - count, len(whole)))
    pairs = list(zip(a.shape, b.shape, strict=True))[: len(whole) - count]
    side = min(product(p[n] for p in pairs if p[1 - n] == ONE).at_size() for n in (0, 1))
    schedule = window_schedule(terms := a * b, dims)
    if all(whole[d] == ONE for d in dims) and side < _LEAST_TILE_SIDE:
        return without(terms, dims)
    if side >= (_LEAST_TILE_SIDE if schedule is Schedule.SERIAL else 2):
        shape = (*whole[: len(whole) - count], *[ONE] * count)
        sums: Value = Reduction(shape, (a, b), Schedule.TILED, dims, whole, limits, ctype="Sum")
    else:
        sums = reduced("Sum", terms, dims, schedule)
    return without(member(sums), dims)


def _contracted(a: Value, of_a: _Labels, b: Value, of_b: _Labels, kept: _Labels) -> Value:
    order = list(dict.fromkeys([*kept, *of_a, *of_b]))
    a, b = relabelled(a, of_a, order), relabelled(b, of_b, order)
    return sum_of_products(a, b, len(order) - len(kept)) if len(order) > len(kept) else a * b


def matmul(input: Value, other: Value) -> Value:
    batches = [list(range(2 - len(x.shape), 0)) for x in (input, other)]
    rows, columns = ["row"] * (len(input.shape) > 1), ["column"] * (len(other.shape) > 1)
    of_input, of_other = [*batches[0], *rows, "k"], [*batches[1], "k", *columns]
    return _contracted(input, of_input, other, of_other, [*max(batches, key=len), *rows, *columns])


def linear(input: Value, weight: Value, bias: Value | None = None) -> Value:
    result = matmul(input, transpose(weight, 0, -1))
    return result + bias if bias else result


def addmm(input: Value, a: Value, b: Value, *, beta: float = 1, alpha: float = 1) -> Value:
    scaled = matmul(a, b) * alpha
    return add(scaled, input, alpha=beta) if beta else scaled


def einsum(equation: str, *given: Value | Sequence[Value]) -> Value:
    operands = [x for g in given for x in (g if isinstance(g, Sequence) else [g])]
    left, arrow, right = equation.replace(" ", "").replace("...", ".").partition("->")

    def labelled(letters: str, rank: int) -> list[Hashable]:
        before, dot, after = letters.partition(".")
        return [*before, *(range(len(before + after) - rank, 0) if dot else ()), *after]

    labels = [labelled(s, len(x.shape)) for s, x in zip(left.split(","), operands, strict=True)]
    if not arrow:
        right = "." + "".join(sorted(c for c in left if c.isalpha() and left.count(c) == 1))
    batch = {label for some in labels for label in some if isinstance(label, int)}
    kept = labelled(right, len(right) - 1 + len(batch))
    result, have = operands[0], labels[0]
    for n in range(1, len(operands)):
        later = [label for some in labels[n + 1 :] for label in some]
        wanted = [x for x in dict.fromkeys([*kept, *later]) if x in have or x in labels[n]]
        result, have = _contracted(result, have, operands[n], labels[n], wanted), wanted
    order = list(dict.fromkeys([*kept, *have]))
    result, summed = relabelled(result, have, order), range(len(kept), len(order))
    return without(total(result, summed), summed) if summed else result


def _for_each_query_head(x: Value, heads: Term) -> Value:
    x = unsqueeze(x, -3)
    shape = (*x.shape[:-3], quotient(heads, x.shape[-4]), *x.shape[-2:])
    return merged(expanded(x, shape), len(shape) - 4, heads)


def scaled_dot_product_attention(
    query: Value,
    key: Value,
    value: Value,
    attn_mask: Value | None = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    scale: Operand | None = None,
    enable_gqa: bool = False,
) -> Value:
    if dropout_p != 0:
        raise Unfusable
    if enable_gqa:
        key, value = (_for_each_query_head(x, query.shape[-3]) for x in (key, value))
    scale = formula("rsqrtf({0})", count_of(query.shape[-1:])) if scale is None else scale
    scores, hidden = matmul(query, transpose(key, -1, -2)) * scale, -float("inf")
    if is_causal:
        scores = triangle(scores, "<=", fill=hidden)
    if attn_mask:
        scores = (
            where(attn_mask, scores, hidden) if attn_mask.ctype == "bool" else scores + attn_mask
        )
    return matmul(softmax(scores, -1, empty=0), value)


PRODUCTS: dict[str, Callable[..., object]] = {
    **{f.__name__: f for f in (matmul, linear, einsum, scaled_dot_product_attention)},
    **dict.fromkeys(("mm", "bmm", "mv", "dot"), matmul),
    **dict.fromkeys(("addmm", "baddbmm", "addmv"), addmm),
    "outer": lambda input, vec2: unsqueeze(input, 1) * vec2,
}
