"""Tensors of any size that take little memory, as their pages repeat or are never touched."""

import ctypes
import math
import mmap
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import torch

from ..sandbox.syscalls import memfd_create
from .addresses import bytes_in
from .nested import byte_count, map_leaves, tensors_in
from .operators import ALLOCATING, FILLING, PRODUCT, Observer, family, operator_name, written_by
from .operators import by_name as by_name

# In elements. No power of two is a multiple of it, so an index that wraps finds another value.
PERIOD = 37 << 16
# So that a pointer just outside one tensor lands in no other.
_GAP_BYTES = 128 << 20
_MAP_FIXED, _MAP_NORESERVE = 0x10, 0x4000
_DRAWING = frozenset(
    {
        *("rand", "randn", "randint", "rand_like", "randn_like", "randint_like"),
        *("uniform", "normal", "log_normal", "exponential", "random"),
    }
)
# What these write does not depend on what their first operand held.
_OVERWRITING = _DRAWING | FILLING | ALLOCATING | {"copy"}
_COPYING = ("_to_copy", "clone")
# A backward task's inputs may come from a whole forward pass. These take a core a few seconds.
_MOST_MULTIPLY_ADDS = 1 << 35
_ALONG_AN_AXIS = ("_softmax", "_log_softmax")
_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.restype = ctypes.c_void_p


class TooLarge(Exception):
    """An operator would have to touch all of a tensor that is too large for that."""


def lazy_zeros(count: int, dtype: torch.dtype) -> torch.Tensor:
    """A page takes memory only once it is written."""
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE
    memory = mmap.mmap(-1, count * dtype.itemsize + _GAP_BYTES, flags)
    return torch.frombuffer(memory, dtype=dtype, count=max(count, 1))[:count]


def repeat_over(tensor: torch.Tensor, period: torch.Tensor) -> None:
    """`tensor` is the whole of one from `lazy_zeros`. A page that is then written is copied."""
    protection = mmap.PROT_READ | mmap.PROT_WRITE
    flags = mmap.MAP_PRIVATE | _MAP_FIXED | _MAP_NORESERVE
    with open(memfd_create("period"), "wb") as file:
        file.write(period.view(torch.uint8).numpy().data)
        file.flush()
        for offset in range(0, tensor.nbytes, period.nbytes):
            address = ctypes.c_void_p(tensor.data_ptr() + offset)
            length = ctypes.c_size_t(min(period.nbytes, tensor.nbytes - offset))
            arguments = (address, length, protection, flags, file.fileno(), ctypes.c_long(0))
            if _libc.mmap(*arguments) != address.value:
                raise MemoryError(os.strerror(ctypes.get_errno()))


def is_draw(func: Any) -> bool:
    return torch.Tag.nondeterministic_seeded in func.tags and operator_name(func) in _DRAWING


@dataclass(frozen=True)
class PeriodCall:
    """An operator's work on one period, which stands for its work on a large tensor."""

    run: Callable[[], torch.Tensor]
    shape: Sequence[int]


def period_call(
    func: Any, args: Sequence[Any], kwargs: dict[str, Any], repeats: Callable[[torch.Tensor], bool]
) -> PeriodCall | None:
    """None unless the result is large, and repeats."""
    name, named = operator_name(func), by_name(func, args, kwargs)
    operands = [tensor for tensor in tensors_in([args, kwargs]) if tensor.numel() != 1]
    is_sized = isinstance(named.get("size"), list | tuple) and "stride" not in named
    shape: Sequence[int] = named["size"] if is_sized else operands[0].shape if operands else ()
    if math.prod(shape) <= PERIOD or "out" in named or len(func._schema.returns) != 1:
        return None
    period_shape: tuple[int, ...] = (PERIOD,)
    if name in _ALONG_AN_AXIS and named["dim"] in (-1, len(shape) - 1) and PERIOD % shape[-1] == 0:
        period_shape = (*[1] * (len(shape) - 2), PERIOD // shape[-1], shape[-1])
    elif torch.Tag.pointwise not in func.tags and name not in (*_OVERWRITING, *_COPYING):
        return None
    if named.get("memory_format") in (torch.channels_last, torch.channels_last_3d):
        return None
    is_functional = name in ("normal", "uniform") and not func._schema.is_mutable
    unread = args[0] if name in _OVERWRITING and args and not is_functional else None
    for tensor in operands:
        is_whole = tensor.is_contiguous() and tensor.nbytes == tensor.untyped_storage().nbytes()
        is_usable = is_whole and tensor.shape == shape and (tensor is unread or repeats(tensor))
        if not (is_usable or (is_sized and tensor is unread)):
            return None

    def shortened(tensor: torch.Tensor) -> torch.Tensor:
        if tensor.numel() == 1:
            return tensor.reshape([1] * min(tensor.dim(), 1))
        if tensor is unread:
            return torch.empty(period_shape, dtype=tensor.dtype)
        return tensor.view(-1)[:PERIOD].view(period_shape).clone()

    def run() -> torch.Tensor:
        short = map_leaves(torch.Tensor, shortened, named)
        short |= {"size": period_shape} if is_sized else {}
        values = list(short.values())
        result = func(*values[: len(args)], **{name: short[name] for name in kwargs})
        return torch.as_tensor(result).view(-1)

    return PeriodCall(run, shape)


class RepeatingOperators(Observer):
    """Makes each large tensor repeat, and keeps it so where an operator allows that."""

    def __init__(self, most_bytes: int) -> None:
        """Any other operator runs as usual, if its operands are within `most_bytes`."""
        super().__init__()  # type: ignore[no-untyped-call]
        self.large_draws: list[int] = []
        """The elements of each. Two models with equal lists have drawn the same numbers."""
        self._most_bytes = most_bytes
        self._multiply_adds = 0
        self._period_bytes: WeakKeyDictionary[torch.UntypedStorage, int] = WeakKeyDictionary()

    def renew_budget(self) -> None:
        self._multiply_adds = 0

    def repeats(self, tensor: torch.Tensor) -> bool:
        """Not as a view in a narrower type, whose period is more elements long."""
        period_bytes = self._period_bytes.get(tensor.untyped_storage())
        return period_bytes is not None and PERIOD * tensor.itemsize % period_bytes == 0

    def period_bytes(self, tensor: torch.Tensor) -> int | None:
        return self._period_bytes.get(tensor.untyped_storage())

    def content(self, tensor: torch.Tensor) -> bytes:
        """Its storage's bytes, or those of one period."""
        data = bytes_in(tensor.untyped_storage())
        end = PERIOD * tensor.itemsize if self.repeats(tensor) else self.period_bytes(tensor)
        return data[:end].numpy().tobytes()

    def release(self, tensors: list[torch.Tensor]) -> None:
        """Linux counts a page once for each place where it has been read, until this."""
        for storage in (tensor.untyped_storage() for tensor in tensors if self.repeats(tensor)):
            span = (ctypes.c_void_p(storage.data_ptr()), ctypes.c_size_t(storage.nbytes()))
            _libc.madvise(*span, mmap.MADV_DONTNEED)

    def run(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        is_in_place = func._schema.is_mutable and args and isinstance(args[0], torch.Tensor)
        call = period_call(func, args, kwargs, self.repeats)
        if call and (not is_in_place or self.repeats(args[0])):
            self.large_draws += [math.prod(call.shape)] if is_draw(func) else []
            period = call.run()
            result = args[0] if is_in_place else lazy_zeros(math.prod(call.shape), period.dtype)
            repeat_over(result, period)
            self._period_bytes[result.untyped_storage()] = period.nbytes
            return result if is_in_place else result.view(*call.shape)
        if operator_name(func) == "aminmax" and len(args) == 1 and self.repeats(args[0]):
            return func(args[0].view(-1)[:PERIOD], **kwargs)
        if not func.is_view and byte_count(tensors_in([args, kwargs])) > self._most_bytes:
            raise TooLarge(f"{func} needs all of a large tensor")
        self._multiply_adds += _multiply_adds(operator_name(func), tensors_in(args))
        if self._multiply_adds > _MOST_MULTIPLY_ADDS:
            raise TooLarge(f"{func} would take too long")
        for target in written_by(func, args, kwargs):
            self._period_bytes.pop(target.untyped_storage(), None)
        return func(*args, **kwargs)


def _multiply_adds(name: str, operands: list[torch.Tensor]) -> int:
    if "dot_product" in name:
        return 2 * operands[0].numel() * operands[1].shape[-2]
    is_of_matrices = family(name) == PRODUCT and operands[-1].dim() > 1
    return operands[-2].numel() * operands[-1].shape[-1] if is_of_matrices else 0
