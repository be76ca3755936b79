"""Which operators stay in PyTorch under the fusion policy, because its libraries are faster.

The rule follows times on an NVIDIA H200. `evolve` tries both ways on the card at hand.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import fx

from .lowerings.convolutions import CONVOLUTIONS
from .lowerings.products import PRODUCTS
from .operator_table import OPERATORS
from .scalar_types import CTYPES
from .tracer import Effects
from .tracing import Traced, operator_name

BIAS = "channel_bias"
_MOST_CHANNELS = 8
_COPIES = ("cat", "concat", "stack")
_OF_TRANSPOSED = ("stride", "padding", "output_padding", "groups", "dilation")


def leave_to_pytorch(traced: Traced, products: str) -> set[fx.Node]:
    kept = {node for node in traced.graph.nodes if _stays(traced, node, products)}
    for node in [node for node in traced.graph.nodes if node in kept]:
        followers = [user for user in node.users if user not in kept]
        if operator_name(node) in CONVOLUTIONS and any(
            operator_name(user) in OPERATORS and traced.effects[user].computes for user in followers
        ):
            _take_out_bias(traced, node)
    return kept


def _stays(traced: Traced, node: fx.Node, products: str) -> bool:
    name = operator_name(node)
    if products == "own" or "out" in node.kwargs:
        return False
    if name in CONVOLUTIONS:
        return products == "pytorch" or not _is_ours_faster(name, _arguments(traced, node))
    return name in PRODUCTS or name in _COPIES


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


def _take_out_bias(traced: Traced, node: fx.Node) -> None:
    """On a card, PyTorch adds a convolution's bias in a pass of its own over the output."""
    given = _arguments(traced, node)
    is_batched = given["input"].dim() == given["weight"].dim()
    if not any(node.args[2:3]) or not is_batched or given["bias"].dtype not in CTYPES:
        return
    with traced.graph.inserting_after(node):
        biased = traced.graph.call_method(BIAS, (node, node.args[2]))
    node.replace_all_uses_with(biased, lambda user: user is not biased)
    node.update_arg(2, None)
    traced.values[biased], traced.effects[biased] = traced.values[node], Effects(computes=True)
    traced.values[node] = list(map(torch.empty_like, traced.values[node]))
