"""Teaches Triton's interpreter bfloat16, which it keeps as 16-bit integers and computes on as such.

Each operation is made in float32, and its result is rounded to the nearest even, as on a card.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime import interpreter

_QUIET_NAN_BIT = 0x40
_ARITHMETIC = ("binary_op", "ternary_op", "unary_op", "create_fma", "create_erf", "create_rsqrt")


def interpret_bfloat16(builder: Any) -> None:
    for name in _ARITHMETIC:
        setattr(builder, name, _in_float32(getattr(builder, name)))
    _convert(builder)
    _add_atomically(builder)
    _reduce_and_scan()
    dot, scaled_operand = builder.create_dot, interpreter._mxfp_value_handle_to_float32
    builder.create_dot = lambda a, b, *more: dot(_widened(a), _widened(b), *more)
    interpreter._mxfp_value_handle_to_float32 = lambda handle: (
        _values_of(handle.data) if _is_bfloat16(handle) else scaled_operand(handle)
    )


def _is_bfloat16(handle: Any) -> bool:
    is_handle = isinstance(handle, interpreter.TensorHandle)
    return bool(is_handle and handle.data.dtype == np.uint16 and handle.dtype.scalar == tl.bfloat16)


def _values_of(bits: Any) -> Any:
    return np.asarray(np.asarray(bits).astype(np.uint32) << 16, np.uint32).view(np.float32)


def _bits_of(values: Any, truncates: bool = False) -> Any:
    values = np.asarray(values, np.float32)
    bits = values.view(np.uint32)
    rounded = bits if truncates else bits + (0x7FFF + (bits >> 16 & 1))
    return np.where(np.isnan(values), bits >> 16 | _QUIET_NAN_BIT, rounded >> 16).astype(np.uint16)


def _widened(handle: Any) -> Any:
    if not _is_bfloat16(handle):
        return handle
    return interpreter.TensorHandle(_values_of(handle.data), tl.float32)


def _narrowed(handle: Any, truncates: bool = False) -> Any:
    return interpreter.TensorHandle(_bits_of(handle.data, truncates), tl.bfloat16)


def _in_float32(operation: Callable[..., Any]) -> Callable[..., Any]:
    def operate(*operands: Any) -> Any:
        if not any(map(_is_bfloat16, operands)):
            return operation(*operands)
        result = operation(*map(_widened, operands))
        return result if result.data.dtype == np.bool_ else _narrowed(result)

    return operate


def _convert(builder: Any) -> None:
    cast, convert = builder.cast_impl, builder.create_fp_to_fp

    def cast_any(source: Any, to: Any) -> Any:
        return (
            _narrowed(_widened(source)) if to.scalar == tl.bfloat16 else cast(_widened(source), to)
        )

    def convert_any(source: Any, to: Any, rounding: Any) -> Any:
        is_single = (source := _widened(source)).dtype.scalar == tl.float32
        truncates = rounding == interpreter._ir.ROUNDING_MODE.RTZ
        if to.scalar != tl.bfloat16:
            is_plain = is_single and to.scalar in (tl.float16, tl.float32) and not truncates
            return cast(source, to) if is_plain else convert(source, to, rounding)
        source = source if is_single else convert(source, tl.float32, None)
        return _narrowed(source, truncates)

    builder.cast_impl, builder.create_fp_to_fp = cast_any, convert_any


def _add_atomically(builder: Any) -> None:
    update, memory = builder.create_atomic_rmw, interpreter._interpreter

    def update_any(operation: Any, pointers: Any, values: Any, mask: Any, *more: Any) -> Any:
        if operation != interpreter._ir.ATOMIC_OP.FADD or not _is_bfloat16(values):
            return update(operation, pointers, values, mask, *more)
        addresses, terms = pointers.data.flatten(), _values_of(values.data).flatten()
        old, left = np.zeros(len(addresses), np.uint16), np.flatnonzero(mask.data)
        # Each round adds one term to every address that still has any.
        while len(left):
            firsts = np.unique(addresses[left], return_index=True)[1]
            turn, left = left[firsts], np.delete(left, firsts)
            everywhere = np.ones(len(turn), bool)
            old[turn] = memory.load(addresses[turn], everywhere, old[turn], old.dtype)
            memory.store(addresses[turn], _bits_of(_values_of(old[turn]) + terms[turn]), everywhere)
        return interpreter.TensorHandle(old.reshape(pointers.data.shape), tl.bfloat16)

    builder.create_atomic_rmw = update_any


def _reduce_and_scan() -> None:
    """The general forms are right already, and only the short cuts through NumPy are not."""
    reductions, scans = interpreter.ReduceOps, interpreter.ScanOps
    add, choose = reductions.sum, reductions.min_max

    def add_any(self: Any, tensor: Any) -> Any:
        if not _is_bfloat16(tensor.handle):
            return add(self, tensor)
        data = tensor.handle.data
        terms = data.flatten() if self.axis is None else np.moveaxis(data, self.axis, 0)
        # A card adds in a tree, and rounds at each level. A block's sides are powers of two.
        while len(terms) > 1:
            terms = _bits_of(_values_of(terms[::2]) + _values_of(terms[1::2]))
        shape = np.shape(data.max(axis=self.axis, keepdims=self.keep_dims))
        return self.to_tensor(terms.reshape(shape), tensor.dtype)

    def choose_any(self: Any, tensor: Any, **ways: Any) -> Any:
        if not _is_bfloat16(tensor.handle):
            return choose(self, tensor, **ways)
        found = choose(self, self.to_tensor(_values_of(tensor.handle.data), tl.float32), **ways)
        value, *index = found if isinstance(found, tuple) else (found,)
        bits = _bits_of(value.handle.data).reshape(list(map(int, value.shape)))
        value = self.to_tensor(bits, tl.bfloat16)
        return (value, *index) if index else value

    reductions.sum, reductions.min_max = add_any, choose_any
    for name in ("cumsum", "cumprod"):
        setattr(scans, name, _by_steps(getattr(scans, name)))


def _by_steps(short_cut: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def scan(self: Any, tensor: Any) -> Any:
        return (
            self.generic_scan([tensor]) if _is_bfloat16(tensor.handle) else short_cut(self, tensor)
        )

    return scan
