"""The one switch that changes what float32 arithmetic means."""

import torch


def set_tf32(allowed: bool) -> None:
    """PyTorch's own default is off for matrix products and on for convolutions."""
    torch.backends.cuda.matmul.allow_tf32 = allowed
    torch.backends.cudnn.allow_tf32 = allowed
