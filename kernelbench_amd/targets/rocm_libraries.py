"""What a ROCm machine has beyond HIP itself. Lacking it is the target's fault, not the source's."""

import re
from pathlib import Path

_LIBRARIES = (
    "hipblas|rocblas|miopen|hipcub|rocprim|rocwmma|hiprand|rocrand|hipfft|rocfft|hipsparse|"
    "rocsparse|hipsolver|rocsolver|hiptensor|hiprtc|rccl|roctx|roctracer"
)
_HEADER = re.compile(rf"(?i:{_LIBRARIES})|(thrust|ck|ck_tile|hsa|rocm-core)/")
_SYMBOL = re.compile(rf"(?i:{_LIBRARIES})|_*hip[A-Z]|(at|c10)::(cuda|hip)::")


def rocm_provides(name: str, torch_include: Path) -> bool:
    """`name` is a header, as written in an #include, or a demangled symbol."""
    if not re.search(r"\.(h|hpp|cuh)$", name):
        return bool(_SYMBOL.match(name))
    if re.match(r"(ATen|c10)/(\w+/)*hip/", name):
        # ROCm's torch has a twin of each CUDA header, and every wheel has the CUDA ones.
        return (torch_include / name.replace("hip", "cuda").replace("HIP", "CUDA")).exists()
    return bool(_HEADER.match(name))
