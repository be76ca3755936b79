"""The compiler's flags that torch adds on ROCm, and those of a submission that are kept."""

import re
import shlex
from collections.abc import Iterator

# What torch.utils.cpp_extension defines on ROCm: for every source, then for .hip and .cu ones.
ROCM_DEFINES = ("-D__HIP_PLATFORM_AMD__=1", "-DUSE_ROCM=1", "-DHIPBLAS_V2")
ROCM_DEVICE_DEFINES = ("-DWITH_HIP", "-DCUDA_HAS_FP16=1", "-DHIP_ENABLE_WARP_SYNC_BUILTINS=1")
NO_HALF_MACROS = ("__HIP_NO_HALF_OPERATORS__", "__HIP_NO_HALF_CONVERSIONS__")
# We choose the architecture, the language and the outputs. Warnings never fail a build, but clang
# makes some of them errors, such as narrowing, unless a -Wno- flag says otherwise.
_OURS = re.compile(
    r"--(offload-arch|amdgpu-target|cuda-gpu-arch)=.*|-(mcpu|arch|gencode|std)=.*|-x.+|-c"
    r"|-W(?!no-|[lp],).*"
    r"|-f(no-)?gpu-rdc|-{1,2}save-temps.*|-[DU](__HIP_PLATFORM_\w+|USE_ROCM|TORCH_EXTENSION_NAME)\b.*"
    r"|--offload-compress.*"
)
_OURS_WITH_A_VALUE = ("-x", "-o", "-arch", "-gencode", "--offload-arch")
_JOINED_TO_THEIR_VALUE = ("-D", "-U", "-I", "-L", "-l")


def portable_flags(flags: list[str]) -> Iterator[str]:
    """Raises a `ValueError` for a quote that is never closed."""
    # torch joins the flags into a shell command, so one string may hold several.
    words = iter(shlex.split(" ".join(flags)))
    for word in words:
        if word in _OURS_WITH_A_VALUE:
            next(words, None)
            continue
        if word in _JOINED_TO_THEIR_VALUE:
            word += next(words, "")
        if not _OURS.fullmatch(word):
            yield word
