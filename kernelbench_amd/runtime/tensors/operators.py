"""Observing which of PyTorch's operators run, whether Python or C++ calls them."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from .nested import tensors_in

ALLOCATING = frozenset(
    {"empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided"}
)
FILLING = frozenset(
    {
        *("zeros", "zeros_like", "new_zeros", "zero", "fill"),
        *("ones", "ones_like", "new_ones", "full", "full_like", "new_full", "scalar_tensor"),
    }
)
_DESCRIBING = frozenset(
    {"_unsafe_view", "unsafe_split", "set", "record_stream", "is_pinned", "is_same_size"}
)
# These make, fill, convert or copy tensors. Any kernel's host code may use them.
_BOOKKEEPING = frozenset(
    {
        *(*ALLOCATING, *FILLING, "resize", "arange", "clone", "copy", "_to_copy"),
        *("_local_scalar_dense", "_pin_memory", "_efficientzerotensor"),
        # The backward of a view copies the gradient into zeros.
        *("select_backward", "slice_backward", "diagonal_backward"),
    }
)
# A copy that changes the layout, as in a channel shuffle. A kernel may replace it or ask for it.
REARRANGE = "rearrange"
PRODUCT, CONVOLUTION = "mm", "convolution"
# Using one in the place of another replaces nothing.
_FAMILIES = {
    **dict.fromkeys(("addmm", "bmm", "baddbmm", "addbmm", "mv", "addmv", "dot"), PRODUCT),
    **dict.fromkeys(("relu", "clamp_min", "clamp_max", "hardtanh", "threshold"), "clamp"),
    **dict.fromkeys(("maximum", "minimum", "fmax", "fmin"), "clamp"),
    "_addmm_activation": PRODUCT,
    "_safe_softmax": "_softmax",
}
_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
_TORCHS_PYTHON_KERNELS = frozenset(torch.library._impls)


def family(name: str) -> str:
    is_convolution = "convolution" in name or name.startswith(("slow_conv", "_slow_conv"))
    return CONVOLUTION if is_convolution else _FAMILIES.get(name, name)


def operator_name(func: Any) -> str:
    name: str = func.overloadpacket.__name__
    return name.strip("_") if name.startswith("__") else name.removesuffix("_")


def computes(func: Any) -> bool:
    return not only_describes(func) and operator_name(func) not in _BOOKKEEPING


def only_describes(func: Any) -> bool:
    """Whether it at most makes a view of memory, or changes how a tensor sees its memory."""
    name = operator_name(func)
    changes_a_view = torch.Tag.inplace_view in func.tags and not name.startswith("resize")
    return bool(func.is_view or changes_a_view or name in _DESCRIBING)


def by_name(func: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
    names = (argument.name for argument in func._schema.arguments)
    return dict(zip(names, args, strict=False)) | kwargs


def written_by(func: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> list[torch.Tensor]:
    if not func._schema.is_mutable:
        return []
    named, schema = by_name(func, args, kwargs), func._schema.arguments
    return tensors_in([named.get(a.name) for a in schema if a.alias_info and a.alias_info.is_write])


def _has_atens_kernel(func: Any, is_on_card: bool) -> bool:
    """Not if it is made of other operators, or Python has since registered another kernel."""
    if func.namespace != "aten":
        return False
    has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
    backend = "CUDA" if is_on_card else "CPU"
    kernel = f"{func.name().replace('::', '/')}/{backend}"
    if kernel in torch.library._impls and kernel not in _TORCHS_PYTHON_KERNELS:
        return False
    return has_kernel(func.name(), backend) or not has_kernel(func.name(), _COMPOSITE)


class Observer(TorchDispatchMode):  # type: ignore[no-untyped-call]
    """A dispatch mode that sees ATen's operators, also inside composite and custom ones."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # Opting out saves the seconds that importing the compiler takes.
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if not torch._C._dispatch_has_kernel(func.name()):
            return func(*args, **kwargs)  # TorchScript's own, such as prim::device.
        tensors = tensors_in([args, kwargs])
        is_on_card = any(tensor.is_cuda for tensor in tensors)
        if _has_atens_kernel(func, is_on_card):
            return self.run(func, args, kwargs)
        if types or not tensors:
            return func(*args, **kwargs)
        backend = torch._C.DispatchKey.CUDA if is_on_card else torch._C.DispatchKey.CPU
        if not torch._C._dispatch_has_computed_kernel_for_dispatch_key(func.name(), backend.name):
            return func(*args, **kwargs)
        with self:
            return func.redispatch(torch._C.DispatchKeySet(backend), *args, **kwargs)

    def run(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        result = func(*args, **kwargs)
        if computes(func):
            self.observe(operator_name(func), args, result)
        return result

    def observe(self, name: str, args: Any, result: Any) -> None:
        """Called after each operator that computes."""


class OperatorLog(Observer):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.uses: list[tuple[str, int]] = []
        """Each operator's name, and the elements of its first operand or its result if more."""

    def run(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        result = func(*args, **kwargs)
        self.uses += uses_of(func, args, result)
        return result


def uses_of(func: Any, args: Any, result: Any) -> list[tuple[str, int]]:
    """One, or none for an operator that only keeps the books."""
    if not (name := logged_name(func, args)):
        return []
    sizes = [tensor.numel() for tensor in tensors_in(args)[:1] + tensors_in(result)[:1]]
    return [(name, max([1, *sizes]))]


def logged_name(func: Any, args: Any) -> str | None:
    if computes(func):
        return operator_name(func)
    return REARRANGE if operator_name(func) == "clone" and not args[0].is_contiguous() else None
