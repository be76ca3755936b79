"""Losses, and the distances that they are made of."""

from collections.abc import Callable

from ..indexing import Unfusable
from ..values import Operand, Value, as_value, count_of, formula, position, relabelled, without
from .elementwise import FORMULAS, clamp, where
from .reductions import along, average, log_softmax, norm, total

_SUM = along(total)


def _combined(losses: Value, reduction: str) -> Value:
    if reduction == "none" or not losses.shape:
        return losses
    if reduction == "batchmean":
        return _SUM(losses) / count_of(losses.shape[:1])
    return along({"mean": average, "sum": total}[reduction])(losses)


def _loss(of_elements: Callable[..., Value]) -> Callable[..., Value]:
    def operator(*arguments: object, reduction: str = "mean", **named: object) -> Value:
        return _combined(of_elements(*arguments, **named), reduction)

    return operator


def _size(x: Value) -> Value:
    return formula("fabsf({0})", x)


def smooth_l1_loss(input: Value, target: Value, *, beta: float = 1) -> Value:
    text = "{0} < {1} ? 0.5f * {0} * {0} / {1} : {0} - 0.5f * {1}"
    return formula(text, _size(input - target), beta)


def huber_loss(input: Value, target: Value, *, delta: float = 1) -> Value:
    return smooth_l1_loss(input, target, beta=delta) * delta


def kl_div(input: Value, target: Value, *, log_target: bool = False) -> Value:
    if log_target:
        return formula("expf({0})", target) * (target - input)
    return FORMULAS["xlogy"](target, target) - target * input


def binary_cross_entropy(input: Value, target: Value, weight: Operand = 1) -> Value:
    text = "({1} - 1.f) * larger(log1pf(-{0}), -100.f) - {1} * larger(logf({0}), -100.f)"
    return formula(text, input, target) * weight


def binary_cross_entropy_with_logits(
    input: Value, target: Value, weight: Operand = 1, *, pos_weight: Operand = 1
) -> Value:
    surprise = FORMULAS["log_sigmoid"](input) * ((as_value(pos_weight) - 1) * target + 1)
    return ((as_value(1) - target) * input - surprise) * weight


def soft_margin_loss(input: Value, target: Value) -> Value:
    return -FORMULAS["log_sigmoid"](input * target)


def hinge_embedding_loss(input: Value, target: Value, margin: float = 1) -> Value:
    text = "({1} != -1.f ? {0} : 0.f) + ({1} != 1.f ? {2} : 0.f)"
    return formula(text, input, target, clamp(as_value(margin) - input, 0))


def margin_ranking_loss(input1: Value, input2: Value, target: Value, margin: float = 0) -> Value:
    return clamp((input2 - input1) * target + margin, 0)


def pairwise_distance(
    x1: Value, x2: Value, p: float = 2, eps: float = 1e-6, keepdim: bool = False
) -> Value:
    return norm(x1 - x2 + eps, p, -1, keepdim)


def triplet_margin_loss(
    anchor: Value,
    positive: Value,
    negative: Value,
    margin: float = 1,
    p: float = 2,
    eps: float = 1e-6,
    swap: bool = False,
) -> Value:
    far = pairwise_distance(anchor, negative, p, eps)
    if swap:
        far = clamp(far, max=pairwise_distance(positive, negative, p, eps))
    return clamp(pairwise_distance(anchor, positive, p, eps) - far + margin, 0)


def cosine_similarity(x1: Value, x2: Value, dim: int = 1, eps: float = 1e-8) -> Value:
    if len(x1.shape) != len(x2.shape):
        raise Unfusable
    first, second = (clamp(norm(x + other * 0, 2, dim), eps) for x, other in ((x1, x2), (x2, x1)))
    return _SUM(x1 * x2, dim) / (first * second)


def cosine_embedding_loss(input1: Value, input2: Value, target: Value, margin: float = 0) -> Value:
    first, second = (_SUM(x * x, -1) + 1e-12 for x in (input1, input2))
    cosine = _SUM(input1 * input2, -1) / formula("sqrtf({0})", first * second)
    text = "{1} == 1.f ? 1.f - {0} : {1} == -1.f ? {2} : 0.f"
    return formula(text, cosine, target, clamp(cosine - margin, 0))


def nll_loss(
    input: Value,
    target: Value,
    weight: Value | None = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0,
) -> Value:
    """`target` holds labels or, from `cross_entropy`, probabilities."""
    labels = range(len(input.shape))
    classes = min(1, len(labels) - 1)
    weights = relabelled(weight, [classes], labels) if weight else as_value(1)

    def summed(terms: Value) -> Value:
        return without(total(terms, [classes]), [classes])

    evenly = as_value(label_smoothing) / count_of([input.shape[classes]])
    if len(target.shape) == len(labels):
        shares = target * (1 - label_smoothing) + evenly
        return _combined(-summed(input * weights * shares), reduction)
    label = relabelled(target, [d for d in labels if d != classes], labels)
    is_label = formula("{0} == {1}", position(input.shape, [classes]), label, ctype="bool")
    losses = -summed(where(is_label, input * weights, 0))
    if label_smoothing:
        losses = losses * (1 - label_smoothing) - summed(input * weights) * evenly
    counts = formula(f"{{0}} != {int(ignore_index)}", target, ctype="bool")
    losses = where(counts, losses, 0)
    if reduction != "mean":
        return _combined(losses, reduction)
    shares = summed(where(is_label, weights, 0)) if weight else as_value(1)
    return _combined(losses, "sum") / _combined(where(counts, shares, 0), "sum")


def cross_entropy(input: Value, *arguments: Value, **named: object) -> Value:
    logarithms = log_softmax(input, min(1, len(input.shape) - 1))
    return nll_loss(logarithms, *arguments, **named)  # type: ignore[arg-type]


LOSSES: dict[str, Callable[..., object]] = {
    **{f.__name__: f for f in (pairwise_distance, cosine_similarity, nll_loss, cross_entropy)},
    **{
        f.__name__: _loss(f)
        for f in (
            *(smooth_l1_loss, huber_loss, kl_div, binary_cross_entropy, soft_margin_loss),
            *(binary_cross_entropy_with_logits, hinge_embedding_loss, margin_ranking_loss),
            *(triplet_margin_loss, cosine_embedding_loss),
        )
    },
    "mse_loss": _loss(lambda input, target: formula("{0} * {0}", input - target)),
    "l1_loss": _loss(lambda input, target: _size(input - target)),
}
