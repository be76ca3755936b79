"""Which operators stay in PyTorch under the fusion policy, because its libraries are faster.

The rule follows times on an NVIDIA H200. `evolve` tries both ways on the card at hand.
"""

import math
from collections.abc import Sequence
from typing import Any

from torch import fx

from .lowerings.convolutions import CONVOLUTIONS
from .lowerings.products import PRODUCTS
from .operator_table import OPERATORS
from .rewriting import copy_back_into_slices, take_out_bias
from .scalar_types import CTYPES
from .tracing import Traced, operator_name

_MOST_CHANNELS = 8
_COPIES = ("cat", "concat", "stack")
_OF_TRANSPOSED = ("stride", "padding", "output_padding", "groups", "dilation")


def leave_to_pytorch(traced: Traced, products: str) -> set[fx.Node]:
    if products == "own":
        copy_back_into_slices(traced)
        return set()
    kept = [node for node in traced.graph.nodes if _stays(traced, node, products)]
    for node in kept:
        followers = [u for u in node.users if u not in kept and traced.effects[u].computes]
        if _has_bias(traced, node) and any(operator_name(user) in OPERATORS for user in followers):
            take_out_bias(traced, node)
    return set(kept)


def _stays(traced: Traced, node: fx.Node, products: str) -> bool:
    if (name := operator_name(node)) in CONVOLUTIONS:
        return products == "pytorch" or not _is_ours_faster(name, _arguments(traced, node))
    return (name in PRODUCTS or name in _COPIES) and not traced.effects[node].written


def _has_bias(traced: Traced, node: fx.Node) -> bool:
    if operator_name(node) not in CONVOLUTIONS or not any(node.args[2:3]):
        return False
    given = _arguments(traced, node)
    return bool(given["input"].dim() == given["weight"].dim()) and given["bias"].dtype in CTYPES


def _arguments(traced: Traced, node: fx.Node) -> dict[str, Any]:
    arguments, named = fx.node.map_arg((node.args, node.kwargs), traced.example)
    names = ("input", "weight", "bias", *_OF_TRANSPOSED)
    return dict(zip(names, arguments, strict=False)) | dict(named)


def _is_ours_faster(name: str, given: dict[str, Any]) -> bool:
    # The libraries do 16 bits at a higher rate.
    if (weight := given["weight"]).element_size() < 4:
        return False
    if "transpose" not in name:
        return bool(weight.shape[1] <= _MOST_CHANNELS)
    stride, dilation = (_largest(given.get(setting, 1)) for setting in ("stride", "dilation"))
    # With a stride of 1 they have Winograd's method and the FFT for images.
    return math.gcd(stride, dilation) == 1 and (stride > 1 or weight.dim() != 4)


def _largest(setting: int | Sequence[int]) -> int:
    return max(setting) if isinstance(setting, Sequence) else setting
