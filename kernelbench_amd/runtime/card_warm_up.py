"""What a new process can do on a card before it holds the card's lock."""

import contextlib
from collections.abc import Collection, Iterable

import torch

from .tensors.addresses import bytes_in
from .tensors.bits import has_same_bits
from .tensors.operators import CONVOLUTION, PRODUCT, family
from .tensors.summaries import summarise

_loaded: set[str] = set()


def warm_up_card(families: Collection[str]) -> None:
    """Makes the context, and loads the kernels of every call and the libraries of `families`."""
    # If the holder of the lock has filled the card, each of these is done when it is needed.
    with contextlib.suppress(RuntimeError):
        matrix = torch.zeros(8, 8, device="cuda")
        bytes_in(matrix.untyped_storage()).fill_(0)
        has_same_bits(matrix, matrix.clone())
        summarise(matrix)
        if PRODUCT in families:
            torch.addmm(matrix[0], matrix, matrix @ matrix)
        if CONVOLUTION in families:
            torch.conv2d(matrix.view(1, 4, 4, 4), matrix.view(4, 4, 2, 2))


def warm_up_worker(operators: Iterable[str]) -> None:
    """A worker lasts, so it loads each library only for the first task that has a use for it."""
    for needed in {PRODUCT, CONVOLUTION}.intersection(map(family, operators)) - _loaded:
        _loaded.add(needed)
        warm_up_card([needed])
