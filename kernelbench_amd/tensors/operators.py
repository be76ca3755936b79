"""Observing which of PyTorch's operators run, whether Python or C++ calls them."""

from collections import Counter
from typing import Any

from torch.utils._python_dispatch import TorchDispatchMode

from .nested import tensors_in

# These make, fill, convert or copy tensors. Any kernel's host code may use them.
_BOOKKEEPING = frozenset(
    {
        *("empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "resize", "set"),
        *("new_empty_strided", "zeros", "zeros_like", "new_zeros", "zero", "fill", "arange"),
        *("ones", "ones_like", "new_ones", "full", "full_like", "new_full", "scalar_tensor"),
        *("clone", "copy", "_to_copy", "_unsafe_view", "lift_fresh", "_local_scalar_dense"),
        *("squeeze", "unsqueeze", "t", "transpose", "detach", "as_strided", "unsafe_split"),
        *("record_stream", "is_pinned", "_pin_memory", "is_same_size"),
    }
)


class Observer(TorchDispatchMode):  # type: ignore[no-untyped-call]
    """A dispatch mode that sees each computing operator after it has run."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # Opting out saves the seconds that importing the compiler takes.
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        name = func.overloadpacket.__name__.removesuffix("_")
        if func.namespace == "aten" and not func.is_view and name not in _BOOKKEEPING:
            self.observe(name, args, result)
        return result

    def observe(self, name: str, args: Any, result: Any) -> None:
        raise NotImplementedError


class OperatorCounter(Observer):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.counts: Counter[str] = Counter()

    def observe(self, name: str, args: Any, result: Any) -> None:
        # Element counts tell two uses of one operator apart, and no reshape changes them.
        sizes = ",".join(str(tensor.numel()) for tensor in tensors_in(args))
        self.counts[f"{name}({sizes})"] += 1


def operator_name(counted: str) -> str:
    return counted.partition("(")[0]
