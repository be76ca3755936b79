"""Has an operator of the submission's own run the kernel that it would run on a card.

The emulated card's tensors are CPU tensors to torch's dispatcher. So a kernel for the card is
registered for the CPU, and one for the CPU is registered for a device that is never used.
"""

import re

_EMULATED_KEYS = {"CUDA": "CPU", "CPU": "XLA"}
_KEY = r"(Autograd)?(CUDA|CPU)\b"
_CPP_REGISTRATION = re.compile(
    r"(\bTORCH_LIBRARY_IMPL\w*\s*\(\s*\w+\s*,\s*"
    r"|(?:\bimpl\s*\([^,()]{1,200},|\bdispatch\s*\()\s*(?:\w+::)*k?)" + _KEY
)


def emulated_key(key: str) -> str:
    match = re.fullmatch(_KEY, key)
    return (match[1] or "") + _EMULATED_KEYS[match[2]] if match else key


def with_emulated_keys(cpp: str) -> str:
    """Line for line. No macro could do it, as the shims define CUDA to be CPU."""
    return _CPP_REGISTRATION.sub(lambda m: m[1] + emulated_key((m[2] or "") + m[3]), cpp)
