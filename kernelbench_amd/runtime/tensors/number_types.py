"""The types of tensors, of which PyTorch can store and convert more than it can compute with."""

from collections.abc import Iterable

import torch

WIDE_FLOATS = (torch.float32, torch.float64, torch.float16, torch.bfloat16)


def type_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def is_narrow_float(dtype: torch.dtype) -> bool:
    """fp8 of any kind, an E8M0 scale, or a pair of fp4 values."""
    return dtype.is_floating_point and dtype.itemsize == 1


def is_fp8(dtype: torch.dtype) -> bool:
    return is_narrow_float(dtype) and not (is_fp4_pair(dtype) or "e8m0" in str(dtype))


def is_fp4_pair(dtype: torch.dtype) -> bool:
    return "float4" in str(dtype)


def is_continuous(dtype: torch.dtype) -> bool:
    """Whether its values are held to a tolerance. Those of any other type are codes."""
    return dtype in WIDE_FLOATS or dtype.is_complex


def is_double(dtype: torch.dtype) -> bool:
    return dtype in (torch.float64, torch.complex128)


def is_index(dtype: torch.dtype) -> bool:
    return not (dtype.is_floating_point or dtype.is_complex) and dtype.itemsize > 1


def as_bytes_if_fp4(tensor: torch.Tensor) -> torch.Tensor:
    """PyTorch cannot even index that type."""
    return tensor.view(torch.uint8) if is_fp4_pair(tensor.dtype) else tensor


def zeros_like(tensor: torch.Tensor) -> torch.Tensor:
    return torch.zeros_like(as_bytes_if_fp4(tensor)).view(tensor.dtype)


def as_numbers(tensor: torch.Tensor) -> torch.Tensor:
    """In the same shape, and in a type that operators take. A pair of fp4 values is its byte."""
    if is_fp4_pair(tensor.dtype):
        # A sign on a zero means nothing, as in any other floating-point type.
        pairs = tensor.view(torch.uint8)
        low, high = (pairs & 0x0F) * (pairs & 0x07 != 0), (pairs & 0xF0) * (pairs & 0x70 != 0)
        return low | high
    if tensor.dtype in (torch.uint16, torch.uint32, torch.uint64):
        return tensor.long()
    return tensor.float() if is_narrow_float(tensor.dtype) else tensor


def is_quantised(dtypes: Iterable[torch.dtype]) -> bool:
    """Whether a task with such inputs and weights has chosen the types of its scales too."""
    return any(dtype.itemsize == 1 and dtype != torch.bool for dtype in dtypes)
