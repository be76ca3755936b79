"""Which operators stay in PyTorch under the fusion policy, because its libraries are faster."""

from collections.abc import Sequence
from typing import Any

from .lowerings.convolutions import CONVOLUTIONS
from .lowerings.products import PRODUCTS

_MOST_CHANNELS = 16
_COPIES = ("cat", "concat", "stack")


def stays_in_pytorch(name: str, arguments: Sequence[Any], products: str) -> bool:
    """`arguments` are the operator's, at the full size."""
    if products == "own":
        return False
    if name in CONVOLUTIONS:
        return products == "pytorch" or not _is_own_convolution_faster(name, arguments)
    return name in PRODUCTS or name in _COPIES


def _is_own_convolution_faster(name: str, arguments: Sequence[Any]) -> bool:
    if len(arguments) < 2 or arguments[1].element_size() < 4:
        return False
    return "transpose" in name or arguments[1].shape[1] <= _MOST_CHANNELS
