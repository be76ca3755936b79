"""The variables that steer GPU libraries and compilers, which a child shares with the reference.

Libraries add variables with every release, so these go by prefix. Other software uses the short
prefixes too, and a secret's name may not give it away, so under those only a number passes.
"""

import os
import re
from collections.abc import Mapping
from pathlib import Path

_BUILD_VARIABLES = (
    *("HIP_PATH", "HIP_CLANG_PATH", "HIP_DEVICE_LIB_PATH", "DEVICE_LIB_PATH", "HIP_LIB_PATH"),
    *("HIP_ROCCLR_HOME", "HSA_PATH", "LLVM_PATH", "HIP_PLATFORM", "HIP_COMPILER", "HIP_RUNTIME"),
    *("HIP_CLANG_HCC_COMPAT_MODE", "HIP_COMPILE_CXX_AS_HIP"),
    *("HIPCC_COMPILE_FLAGS_APPEND", "HIPCC_LINK_FLAGS_APPEND"),
    *("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN"),
)
_LIBRARY_PREFIXES = (
    *("HSA_", "HSAKMT_", "HIPRTC_", "AMD_COMGR_", "AMD_OCL_", "AMD_LOG_", "ROC_GLOBAL_CU_MASK"),
    *("MIOPEN_", "ROCBLAS_", "HIPBLAS_", "HIPBLASLT_", "TENSILE_", "ROCSOLVER_", "ROCSPARSE_"),
    *("HIPSPARSELT_", "ROCFFT_", "ROCRAND_", "AOTRITON_", "PYTORCH_TUNABLEOP_", "ATEN_"),
    *("CUBLAS_", "CUBLASLT_", "CUDNN_", "CUFFT_", "CUSOLVER", "CUSPARSE", "CUDA_MODULE_"),
)
_SHARED_PREFIXES = (
    *("HIP_", "GPU_", "AMD_", "ROC_", "ROCM_", "DEBUG_CLR_", "DEBUG_HIP_", "CUDA_", "NVIDIA_"),
    *("TORCH_", "PYTORCH_", "DISABLE_ADDMM_"),
)
_SWITCH = re.compile(r"-?\d{0,12}|0x[0-9a-f]{1,16}|true|false|on|off|yes|no", re.IGNORECASE)
_SECRET_NAME = re.compile(
    r"KEY|TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|AUTH|COOKIE|LICENSE"
    r"|_(PASS|PWD|PAT|PIN|JWT|CERT|ACCOUNT|SESSION|ID)(_|$)",
    re.IGNORECASE,
)
# A long word of letters and digits, unless it is a mask. Only MIOpen's solvers have such names.
_SECRET_VALUE = re.compile(r"(?!0x)(?=.*\d)(?=.*[a-zA-Z])[\w+=-]{20,}")
# These make each launch wait for its kernel, which would hide a missing wait between streams.
_SERIALISING = (
    *("HIP_LAUNCH_BLOCKING", "CUDA_LAUNCH_BLOCKING", "AMD_SERIALIZE_KERNEL", "AMD_SERIALIZE_COPY"),
)
# The judge picks a child's card, follows its allocator's segments and reads its error messages.
_LEFT_TO_THE_JUDGE = re.compile(r"VISIBLE_DEVICES|DEVICE_ORDINAL|MEMORY_CACHING|TORCH_SHOW_")
_WRITTEN_PLACE = re.compile(
    r"_((LOG|DUMP|(?<!SYS_)CACHE)(_\w+)?_(PATH|FILE|DIR)|LOGDEST_DBG|REDIRECT_LOGS|MEMFILE|SVM_PROFILE"
    r"|TUNING_FILE|USER_DB_PATH|FILENAME)$"
)
_STREAMS = ("", "0", "stdout", "stderr", "out", "err")
_READ_PLACE = re.compile(r"(PATH|FILE|DIR|HOME|TOPOLOGY)$")
# A path that starts a value, a word or an item of a list, or that follows a flag such as -I.
_ABSOLUTE_PATH = re.compile(r"""(?:^|[\s=:,@"'])(?:-[a-zA-Z]+)?(/[^\s:,"']+)""")


def build_variables() -> dict[str, str]:
    """Those that are set of the variables that change what hipcc or nvcc makes."""
    return {
        name: _anchored(name, os.environ[name]) for name in _BUILD_VARIABLES if name in os.environ
    }


def library_variables() -> dict[str, str]:
    """Those that are set of the variables that can change which code an operator runs."""
    return {
        name: _anchored(name, value)
        for name, value in sorted(os.environ.items())
        if _is_library_setting(name, value)
    }


def serialising_variables() -> list[str]:
    return [name for name in _SERIALISING if os.environ.get(name, "").strip() not in ("", "0")]


def without_written_places(variables: Mapping[str, str]) -> dict[str, str]:
    """Each of the others names a log, a cache or a database, which no child may share."""
    return {
        name: value
        for name, value in variables.items()
        if value in _STREAMS or not _WRITTEN_PLACE.search(name)
    }


def places_named_in(variables: Mapping[str, str]) -> list[Path]:
    """The files and folders that a process with these variables has to read."""
    named = {
        Path(text)
        for value in variables.values()
        for text in (value, *_ABSOLUTE_PATH.findall(value))
        if os.path.isabs(text) and os.path.exists(text)
    }
    # A compiler finds its own headers and libraries beside the folder of its programs.
    beside = {p.parent / name for p in named if p.name == "bin" for name in ("lib", "include")}
    return sorted(named | beside)


def _is_library_setting(name: str, value: str) -> bool:
    if name in (*_BUILD_VARIABLES, *_SERIALISING) or _LEFT_TO_THE_JUDGE.search(name):
        return False
    if _SECRET_NAME.search(name) or "://" in value:
        return False
    is_word = not name.startswith("MIOPEN_DEBUG_") and not _READ_PLACE.search(name)
    if is_word and _SECRET_VALUE.fullmatch(value):
        return False
    is_switch = name.startswith(_SHARED_PREFIXES) and _SWITCH.fullmatch(value.strip())
    return bool(is_switch) or name.startswith(_LIBRARY_PREFIXES)


def _anchored(name: str, value: str) -> str:
    """A child has another working folder. A bare library's name is for the loader to look up."""
    is_path = _READ_PLACE.search(name) or (name.endswith("_LIB") and "/" in value)
    return os.path.abspath(value) if is_path and os.path.exists(value) else value
