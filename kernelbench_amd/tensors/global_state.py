"""The process-wide state that both sides must have alike."""

import random

import numpy
import torch


def seed_everything(seed: int) -> None:
    """A task may draw from any of these, and each draw has to be repeatable."""
    torch.manual_seed(seed)
    random.seed(seed)
    numpy.random.seed(seed % 2**32)


def set_tf32(allowed: bool) -> None:
    """PyTorch's own default is off for matrix products and on for convolutions."""
    torch.backends.cuda.matmul.allow_tf32 = allowed
    torch.backends.cudnn.allow_tf32 = allowed
