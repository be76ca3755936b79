"""The process-wide state that both sides must have alike."""

import os
import random
from typing import Any

import numpy
import torch

# By the setting `precision`. None leaves every tensor as the task made it.
DTYPES = {"fp32": None, "fp16": torch.float16, "bf16": torch.bfloat16}


def seed_everything(seed: int) -> None:
    """A task may draw from any of these, and each draw has to be repeatable."""
    seed_torch(seed)
    random.seed(seed)
    numpy.random.seed(seed % 2**32)


def seed_torch(seed: int) -> None:
    # torch.manual_seed takes milliseconds, as it records the stack for each kind of device.
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_available():
        torch.cuda.manual_seed_all(seed)


def set_tf32(allowed: bool) -> None:
    """PyTorch's own default is off for matrix products and on for convolutions."""
    torch.backends.cuda.matmul.allow_tf32 = allowed
    torch.backends.cudnn.allow_tf32 = allowed


def is_tf32_on(for_convolutions: bool) -> bool:
    # The older flags raise once the newer ones, which came with torch 2.9, have been set.
    if getter := getattr(torch._C, "_get_fp32_precision_getter", None):
        return getter("cuda", "conv" if for_convolutions else "matmul") in ("tf32", "bf16")
    backend: Any = torch.backends.cudnn if for_convolutions else torch.backends.cuda.matmul
    return bool(backend.allow_tf32)


def share_cores(processes: int) -> None:
    """torch's threads spin as they wait for each other, so more of them than cores is ruinous."""
    share = max(len(os.sched_getaffinity(0)) // processes, 1)
    torch.set_num_threads(min(torch.get_num_threads(), share))
