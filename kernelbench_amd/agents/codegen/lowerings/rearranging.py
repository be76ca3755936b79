"""Operators that move elements and change none."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ..indexing import ONE, ZERO, Index, Term, Unfusable, named
from ..values import Operand, Reindexed, Value, as_length, formula, position, relabelled, without
from .elementwise import where

Dims = int | Sequence[int] | None


def dims_of(x: Value, dim: Dims) -> list[int]:
    """All of them, if none is given."""
    rank = len(x.shape)
    given = [dim] if isinstance(dim, int) else list(dim or range(rank))
    if not rank or not all(type(d) is int for d in given):
        raise Unfusable
    return [d % rank for d in given]


def _listed(arguments: Sequence[object]) -> Dims:
    """As a method takes them, one by one or in a tuple."""
    (first, *_) = arguments
    return first if isinstance(first, Sequence) else arguments  # type: ignore[return-value]


def permute(input: Value, *order: object, dims: Dims = None) -> Value:
    return relabelled(input, range(len(input.shape)), dims_of(input, dims or _listed(order)))


def transpose(input: Value, dim0: int, dim1: int) -> Value:
    a, b = dims_of(input, (dim0, dim1))
    return permute(input, [{a: b, b: a}.get(d, d) for d in range(len(input.shape))])


def _reversed(input: Value) -> Value:
    return permute(input, range(len(input.shape))[::-1])


def squeeze(input: Value, dim: Dims) -> Value:
    return without(input, [d for d in dims_of(input, dim) if input.shape[d] == ONE])


def unsqueeze(input: Value, dim: int) -> Value:
    labels = list(range(len(input.shape)))
    place = dim % (len(labels) + 1)
    return relabelled(input, labels, [*labels[:place], "new", *labels[place:]])


def flip(input: Value, *which: object, dims: Dims = None) -> Value:
    flipped, shape = dims_of(input, _listed(which) if dims is None else dims), input.shape

    def at(index: Index) -> list[Term]:
        return [shape[d] - 1 - i if d in flipped else i for d, i in enumerate(index)]

    return Reindexed(shape, (input,), at, ctype=input.ctype)


def _placed(x: Value, dim: int, start: Term, length: Term) -> Reindexed:
    """In a longer dimension, with zeros around it."""
    shape = (*x.shape[:dim], length, *x.shape[dim + 1 :])
    return Reindexed(
        shape,
        (x,),
        lambda i: (*i[:dim], i[dim] - start, *i[dim + 1 :]),
        lambda i: [(i[dim] - start, x.shape[dim])],
    )


def cat(tensors: Sequence[Value], dim: int = 0) -> Value:
    (dim,) = dims_of(tensors[0], dim)
    lengths = [x.shape[dim] for x in tensors]
    whole = named(sum(lengths, ZERO))
    parts = [_placed(x, dim, sum(lengths[:n], ZERO), whole) for n, x in enumerate(tensors)]
    return formula(" + ".join(f"{{{n}}}" for n in range(len(parts))), *parts)


def pad(input: Value, pad: Sequence[object], mode: str = "constant", value: float = 0) -> Value:
    if mode != "constant" or type(value) not in (int, float):
        raise Unfusable
    for n, (before, after) in enumerate(zip(pad[::2], pad[1::2], strict=True)):
        dim, start = len(input.shape) - 1 - n, as_length(before)
        whole = named(input.shape[dim] + start + as_length(after))
        input = replace(_placed(input, dim, start, whole), fill=literal(value))
    return input


def literal(number: float) -> str:
    return f"{float(number)!r}f".replace("inff", "INFINITY").replace("nanf", "NAN")


def triangle(input: Value, sign: str, diagonal: Operand = 0, fill: Operand = 0) -> Value:
    rank = len(input.shape)
    rows, columns = (position(input.shape, [rank - n]) for n in (2, 1))
    is_kept = formula(f"{{0}} - {{1}} {sign} int64_t({{2}})", columns, rows, diagonal, ctype="bool")
    return where(is_kept, input, fill)


def diagonal_matrix(input: Value) -> Value:
    (length,) = input.shape
    return Reindexed((length, length), (input,), lambda i: i[:1], lambda i: [(i[0] - i[1], ONE)])


def _same(input: Value, *_: object, **__: object) -> Value:
    return input


def _dropout(input: Value, p: float = 0.5, training: bool = True) -> Value:
    if training and p != 0:
        raise Unfusable
    return input


REARRANGING: dict[str, Callable[..., Value]] = {
    **{f.__name__: f for f in (permute, transpose, squeeze, unsqueeze, flip, cat, pad)},
    **dict.fromkeys(("clone", "detach", "contiguous"), _same),
    # Each result takes the type that PyTorch gave it.
    **dict.fromkeys(("to", "type_as", "float", "half", "bfloat16"), _same),
    **dict.fromkeys(("dropout", "dropout1d", "dropout2d", "dropout3d"), _dropout),
    **dict.fromkeys(("t", "T"), _reversed),
    "mT": lambda input: transpose(input, -1, -2),
    "concat": cat,
    "stack": lambda tensors, dim=0: cat([unsqueeze(x, dim) for x in tensors], dim),
    "diag": diagonal_matrix,
    "triu": lambda input, diagonal=0: triangle(input, ">=", diagonal),
    "tril": lambda input, diagonal=0: triangle(input, "<=", diagonal),
}
