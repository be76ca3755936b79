"""Include folders in which many header names lead to one of ours."""

from collections.abc import Mapping
from pathlib import Path

from ..files.cache import cache_folder, digest, ensure_entry

_C10_PARTS = ("Stream", "Guard", "Exception", "Functions", "Event", "Macros")
_ATEN_PARTS = ("Context", "ContextLight", "Event")
CUDA_STREAM_HEADERS = (
    *(f"c10/cuda/CUDA{name}.h" for name in _C10_PARTS),
    *(f"ATen/cuda/CUDA{name}.h" for name in _ATEN_PARTS),
    "ATen/cuda/Exceptions.h",
)
HIP_STREAM_HEADERS = (
    *(f"c10/hip/HIP{name}.h" for name in _C10_PARTS),
    *(f"ATen/hip/impl/HIP{name}MasqueradingAsCUDA.h" for name in ("Stream", "GuardImpl")),
    *(f"ATen/hip/HIP{name}.h" for name in _ATEN_PARTS),
    "ATen/hip/Exceptions.h",
)


def forwarding_headers(destinations: Mapping[str, str]) -> Path:
    """A folder with a header for each key, which includes that key's value."""

    def fill(folder: Path) -> None:
        for name, destination in destinations.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(f"#include <{destination}>\n")

    return ensure_entry(cache_folder("sources") / f"forwarding-{digest(destinations)}", fill)
