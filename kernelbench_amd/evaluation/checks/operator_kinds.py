"""What PyTorch's operators do with rounding and with ties, by their names in the operator log."""

from ...runtime.tensors.operators import CONVOLUTION, PRODUCT, REARRANGE, family

# These return an index. Of equal elements, every device picks the same one.
_FIXED_TIES = frozenset({"argmax", "argmin", "max", "min", "cummax", "cummin"})
# Of equal elements these may pick any.
FREE_TIES = frozenset({"topk", "sort", "kthvalue", "median", "nanmedian", "mode"})
_SOFTMAXES = frozenset({"_softmax", "_safe_softmax", "_log_softmax", "logsumexp", "logcumsumexp"})
_MOVING = frozenset(
    {
        *(REARRANGE, "clone", "copy", "_to_copy", "cat", "stack", "flip", "roll", "repeat"),
        *("index", "index_select", "gather", "embedding", "constant_pad_nd", "tril", "triu"),
        *("where", "masked_fill", "amax", "amin", "aminmax", "eq", "ne", "lt", "le", "gt", "ge"),
    }
)
_SCALING = frozenset(
    {"mul", "div", "neg", "abs", "reciprocal", "sqrt", "rsqrt", "pow", "leaky_relu", "clamp"}
)
ADDING = frozenset({"add", "sub", "rsub"})


def multiplies_matrices(name: str) -> bool:
    return family(name) in (PRODUCT, CONVOLUTION)


def is_attention(name: str) -> bool:
    return "attention" in name


def is_softmax(name: str) -> bool:
    return name in _SOFTMAXES


def breaks_ties_one_way(name: str) -> bool:
    return name in _FIXED_TIES or "max_pool" in name


def takes_a_maximum(name: str) -> bool:
    return breaks_ties_one_way(name) or is_softmax(name) or name in {"amax", "aminmax", *FREE_TIES}


def rounds_relatively(name: str) -> bool:
    """Whether each result is as exact as its type allows, however small it is."""
    return name in _MOVING or family(name) in _SCALING or breaks_ties_one_way(name)


def keeps_ties(name: str) -> bool:
    """Whether equal operands give equal results, however the operator is written."""
    return rounds_relatively(name) or name in ADDING or (is_softmax(name) and "softmax" in name)
