"""On the cpu target, C++ can still name the device "cuda", where torch has no operators.

Importing this module makes torch report each such call. That writes to the entry of every
operator, so the fork server imports it: each child would otherwise copy all of those pages.
"""

from collections.abc import Callable
from typing import Any

import torch

listeners: list[Callable[[str], None]] = []


def _refuse(operator: Any, *args: Any, **kwargs: Any) -> None:
    for note_unsupported in listeners:
        note_unsupported(f"a GPU build of torch ({operator} on the device cuda)")
    raise NotImplementedError(operator)


_FALLBACKS: Any = torch.library.Library("_", "IMPL")  # type: ignore[no-untyped-call]
_FALLBACKS.fallback(_refuse, "CUDA")
