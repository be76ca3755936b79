"""Which operators stay in PyTorch under the fusion policy, because its libraries are faster.

The rule follows times on an NVIDIA H200. `evolve` tries both ways on the card at hand.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from .lowerings.convolutions import CONVOLUTIONS
from .lowerings.products import PRODUCTS

_MOST_CHANNELS = 8
_COPIES = ("cat", "concat", "stack")
_OF_TRANSPOSED = (
    "input",
    "weight",
    "bias",
    "stride",
    "padding",
    "output_padding",
    "groups",
    "dilation",
)


def stays_in_pytorch(
    name: str, arguments: Sequence[Any], named: Mapping[str, Any], products: str
) -> bool:
    """The arguments are the operator's own, at the full size."""
    if products == "own":
        return False
    if name in CONVOLUTIONS:
        given = dict(zip(_OF_TRANSPOSED, arguments, strict=False)) | dict(named)
        return products == "pytorch" or not _is_own_convolution_faster(name, given)
    return name in PRODUCTS or name in _COPIES


def _is_own_convolution_faster(name: str, given: Mapping[str, Any]) -> bool:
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
