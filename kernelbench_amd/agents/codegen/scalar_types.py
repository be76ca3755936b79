"""The types of element that a kernel can read and write."""

import torch

_NAMES = {
    torch.float32: ("float", "kFloat32"),
    torch.float16: ("at::Half", "kHalf"),
    torch.bfloat16: ("at::BFloat16", "kBFloat16"),
    torch.bool: ("bool", "kBool"),
    torch.uint8: ("uint8_t", "kUInt8"),
    **{getattr(torch, f"int{bits}"): (f"int{bits}_t", f"kInt{bits}") for bits in (8, 16, 32, 64)},
}
CTYPES = {dtype: ctype for dtype, (ctype, _) in _NAMES.items()}
ATEN_NAMES = dict(_NAMES.values())
"""By C++ type. Any other type is a reducer."""
FLOATS = ("float", "at::Half", "at::BFloat16")
