"""Runs the reference with a float64 copy of each value beside it, which is that value's shadow.

The task's own code sees only its own values. So its casts and its tricks with bits work as they are
written, and it takes its own way at each rounding and each choice.
"""

from typing import Any
from weakref import WeakKeyDictionary

import torch

from ...runtime.tensors.nested import map_leaves, tensors_in
from ...runtime.tensors.number_types import WIDE_FLOATS
from ...runtime.tensors.operators import (
    ALLOCATING,
    FILLING,
    Observer,
    by_name,
    only_describes,
    operator_name,
    written_by,
)
from ...runtime.tensors.value_trace import has_memory, whole_storage
from ...tasks.loading import is_out_of_memory
from .operator_kinds import choice_axis, is_rounding, only_moves
from .shadow_errors import ShadowErrors


class Shadows(Observer):
    def __init__(self, errors: ShadowErrors | None = None) -> None:
        """With no `errors`, the shadows are as exact as float64 is."""
        super().__init__()  # type: ignore[no-untyped-call]
        self.is_undefined = False
        """Whether it cast to an integer type a value that the type cannot hold."""
        self._errors = errors or ShadowErrors()
        # A value that is exact needs none.
        self._shadows: WeakKeyDictionary[torch.UntypedStorage, tuple[torch.dtype, torch.Tensor]] = (
            WeakKeyDictionary()
        )

    def shadow_of(self, tensor: torch.Tensor) -> torch.Tensor:
        """A tensor of codes stands for itself."""
        if (found := self._found(tensor)) is not None:
            return found
        return tensor.double() if _is_real(tensor) else tensor

    def run(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if operator_name(func) == "_scaled_mm" and _has_plain_scales(by_name(func, args, kwargs)):
            with self:
                return _scaled_product(by_name(func, args, kwargs))
        if is_rounding(func, args, kwargs):
            result = self._rounded(func, args, kwargs)
        elif only_describes(func) or operator_name(func) in ALLOCATING:
            return func(*args, **kwargs)
        elif choice_axis(func, args, kwargs) is not None:
            return self._chosen(func, args, kwargs)
        elif self._needs_shadow(func, args, kwargs):
            return self._computed(func, args, kwargs)
        else:
            result = func(*args, **kwargs)
        for target in written_by(func, args, kwargs):
            self._set(target, None)
        return result

    def _rounded(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        result = func(*args, **kwargs)
        name = operator_name(func)
        if name in ("_to_copy", "copy") and not result.is_floating_point() and result.numel():
            source = args[name == "copy"]
            if result.dtype != torch.bool and not source.is_meta:
                limits, (least, greatest) = torch.iinfo(result.dtype), map(float, source.aminmax())
                self.is_undefined |= not limits.min - 1 < least <= greatest < limits.max + 1
        return result

    def _chosen(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        result = func(*args, **kwargs)
        self._follow_choice(func, args, kwargs, result)
        return result

    def _follow_choice(self, func: Any, args: Any, kwargs: dict[str, Any], result: Any) -> None:
        *values, indices = tensors_in(result)
        if values:
            scores, axis = self._found(args[0]), choice_axis(func, args, kwargs) or 0
            kept = indices if indices.dim() == args[0].dim() else indices.unsqueeze(axis)
            picked = None if scores is None else scores.gather(axis, kept).reshape(indices.shape)
            self._set(values[0], picked)

    def _needs_shadow(self, func: Any, args: Any, kwargs: dict[str, Any]) -> bool:
        name, operands = operator_name(func), tensors_in([args, kwargs])
        if torch.Tag.nondeterministic_seeded in func.tags or not operands:
            return False
        if name in FILLING or (only_moves(name) and not _narrows(name, args, kwargs)):
            return any(self._found(tensor) is not None for tensor in operands)
        return True

    def _computed(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        name, targets = operator_name(func), written_by(func, args, kwargs)
        if not all(map(_is_real, targets)) or not any(map(_is_real, tensors_in([args, kwargs]))):
            wide, perturb = None, self._errors.without_operands(name)
        else:
            for target in targets:
                if self._found(target) is None:
                    flat = whole_storage(target).to(torch.float64, copy=True)
                    self._shadows[target.untyped_storage()] = (target.dtype, flat)
            wide, perturb = self._in_float64(func, args, kwargs)
        result = func(*args, **kwargs)
        made = tensors_in(result) or targets
        wide = wide if wide and len(wide) == len(made) else made
        for tensor, shadow in zip(made, wide, strict=True):
            if not _is_real(tensor):
                self._set(tensor, None)
                continue
            if shadow is tensor or (shadow.shape, shadow.dtype) != (tensor.shape, torch.float64):
                shadow = tensor.to(torch.float64, copy=True)
            if _narrows(name, args, kwargs) or not (only_moves(name) or name in FILLING):
                shadow = perturb(tensor, shadow)
            self._set(tensor, None if torch.equal(shadow, tensor) else shadow)
        return result

    def _in_float64(
        self, func: Any, args: Any, kwargs: dict[str, Any]
    ) -> tuple[list[torch.Tensor] | None, Any]:
        """The results, unless the operator has no such form, and what adds the errors to one."""
        name, targets = operator_name(func), written_by(func, args, kwargs)

        def widened(tensor: torch.Tensor) -> torch.Tensor:
            if any(tensor is target for target in targets):
                return self.shadow_of(tensor)
            # A batch norm writes to its statistics, and does not say so.
            is_shared = "batch_norm" in name and tensor.dim() == 1
            wide = self.shadow_of(tensor).clone() if is_shared else self.shadow_of(tensor)
            return self._errors.operand(name, wide) if _is_real(tensor) else wide

        wide_args, wide_kwargs = map_leaves(
            torch.dtype,
            lambda dtype: torch.float64 if dtype in WIDE_FLOATS else dtype,
            map_leaves(torch.Tensor, widened, (args, kwargs)),
        )
        if name in ("_softmax", "_log_softmax"):
            wide_args = (*wide_args[:2], False)  # The third asks for float32 from float16.
        try:
            perturb = self._errors.of_call(func, wide_args, wide_kwargs)
            result = func(*wide_args, **wide_kwargs)
        except RuntimeError as error:
            if is_out_of_memory(error):
                raise
            return None, self._errors.without_operands(name)
        return tensors_in(result) or list(map(self.shadow_of, targets)), perturb

    def _found(self, tensor: torch.Tensor) -> torch.Tensor | None:
        entry = self._shadows.get(tensor.untyped_storage()) if _is_real(tensor) else None
        if entry is None or entry[0] != tensor.dtype:
            return None
        if len(entry[1]) * tensor.itemsize != tensor.untyped_storage().nbytes():
            return None  # It has been resized.
        return entry[1].as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())

    def _set(self, tensor: torch.Tensor, shadow: torch.Tensor | None) -> None:
        """None says that `tensor` is exact."""
        if not has_memory(tensor):
            return
        storage, held = tensor.untyped_storage(), self._found(tensor)
        is_whole = tensor.is_contiguous() and tensor.nbytes == storage.nbytes()
        if shadow is None and (is_whole or held is None):
            self._shadows.pop(storage, None)
        elif shadow is not None and is_whole:
            self._shadows[storage] = (tensor.dtype, shadow.contiguous().view(-1))
        elif held is not None:
            held.copy_(tensor if shadow is None else shadow)
        else:
            self._shadows[storage] = (tensor.dtype, whole_storage(tensor).double().clone())
            self._set(tensor, shadow)


def _is_real(tensor: torch.Tensor) -> bool:
    return tensor.dtype in WIDE_FLOATS and has_memory(tensor)


def _has_plain_scales(given: dict[str, Any]) -> bool:
    """One for each operand, or for each of its rows or columns."""
    shapes = ((len(given["self"]), 1), (1, given["mat2"].shape[1]))
    pairs = zip((given["scale_a"], given["scale_b"]), shapes, strict=True)
    fit = all(s.dtype == torch.float32 and (s.numel() == 1 or s.shape == n) for s, n in pairs)
    return fit and given.get("scale_result") is None and "out" not in given


def _scaled_product(given: dict[str, Any]) -> Any:
    """The operator has no float64 form, and may hide a rounding to fp8."""
    result = given["self"].float() @ given["mat2"].float() * given["scale_a"] * given["scale_b"]
    result = result if given.get("bias") is None else result + given["bias"]
    dtype = given.get("out_dtype") or given["self"].dtype
    largest = torch.finfo(dtype).max
    return result.clamp(-largest, largest).to(dtype)


def _narrows(name: str, args: Any, kwargs: dict[str, Any]) -> bool:
    if name not in ("copy", "_to_copy"):
        return False
    source = args[name == "copy"].dtype
    target = args[0].dtype if name == "copy" else kwargs.get("dtype") or source
    return bool(source in WIDE_FLOATS and target != source and target.itemsize <= source.itemsize)
