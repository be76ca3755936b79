"""Tensors over memory that is known only by its address."""

import contextlib
import ctypes
from collections.abc import Iterator
from types import SimpleNamespace

import torch

# No allocation of a card's or of the emulator's is lower, and most sizes are.
LOWEST_ADDRESS = 1 << 32
ADDRESS_LIMIT = 1 << 48
# How much of a buffer is searched for pointers.
MOST_TABLE_BYTES = 4 << 20


def bytes_at(address: int, count: int, device: str) -> torch.Tensor:
    if not count:
        return torch.empty(0, dtype=torch.uint8, device=device)
    if device == "cpu":
        return torch.frombuffer((ctypes.c_char * count).from_address(address), dtype=torch.uint8)
    interface = {"shape": (count,), "typestr": "|u1", "data": (address, False), "version": 2}
    return torch.as_tensor(SimpleNamespace(__cuda_array_interface__=interface), device=device)


def bytes_in(storage: torch.UntypedStorage) -> torch.Tensor:
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)


@contextlib.contextmanager
def unobserved() -> Iterator[None]:
    """No mode, of ours or of the submission's, sees what runs inside."""
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
        yield
