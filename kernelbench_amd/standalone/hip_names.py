"""For an NVIDIA card: HIP's name for each function, type and constant of the installed CUDA."""

import re
from pathlib import Path

HIP_NAMES_HEADER = "hip_names.h"
_CUDA_API_HEADERS = ("cuda_runtime_api.h", "cuda_runtime.h", "driver_types.h")


def hip_names_for(cuda_root: Path) -> str:
    api = "".join((cuda_root / "include" / name).read_text("latin-1") for name in _CUDA_API_HEADERS)
    names = {f"hip{name}": f"cuda{name}" for name in re.findall(r"\bcuda([A-Z]\w+)", api)}
    names |= {
        f"hipDeviceAttribute{name}": f"cudaDevAttr{name}"
        for name in re.findall(r"\bcudaDevAttr(\w+)", api)
    }
    return "".join(f"#define {hip} {cuda}\n" for hip, cuda in sorted(names.items()))
