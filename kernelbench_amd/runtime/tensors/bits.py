"""Comparing tensors bit for bit, so that a NaN equals itself."""

import torch

INTEGER_OF_SIZE = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def has_same_bits(first: torch.Tensor, second: torch.Tensor) -> bool:
    """The two have one shape, type and layout, with no gaps."""
    first = first.to(second.device)
    words = [tensor.as_strided([tensor.numel()], [1]) for tensor in (first, second)]
    # The wider the words, the less a card has to write down about them.
    is_wide = not any(w.nbytes % 8 or w.data_ptr() % 8 or not w.nbytes for w in words)
    bits = torch.int64 if is_wide else INTEGER_OF_SIZE.get(first.element_size(), first.dtype)
    return torch.equal(words[0].view(bits), words[1].view(bits))
