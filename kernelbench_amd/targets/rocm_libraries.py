"""What a ROCm machine has beyond HIP itself. Lacking it is the target's fault, not the source's."""

import re
from collections.abc import Sequence
from pathlib import Path

from ..build.toolchain.first_error import FirstError

_LIBRARIES = (
    "hipblas|rocblas|miopen|hipcub|rocprim|rocwmma|hiprand|rocrand|hipfft|rocfft|hipsparse|"
    "rocsparse|hipsolver|rocsolver|hiptensor|hiprtc|rccl|roctx|roctracer|rocprofiler|rocshmem|"
    "rocalution|rocm_smi|amd_smi|amd_comgr"
)
_HEADER = re.compile(
    rf"(?i:{_LIBRARIES})|(thrust|ck|ck_tile|hsa|half|rocm-core|THH)/|omp\.h|rocm_version\.h"
    # The parts of HIP that only its later releases have.
    r"|hip/(hip_(fp[46]|ext_ocp)\.h|cooperative_groups/|amd_detail/amd_hip_(fp[46]|ocp))"
)
_SYMBOL = re.compile(rf"(?:\w+ for )?(?:(?i:{_LIBRARIES})|_*hip[A-Z]|(at|c10)::(cuda|hip)::|omp_)")
_UNDECLARED = r"(?:use of undeclared identifier|unknown type name)"
_NO_MEMBER = r"no (?:member|type|template) named"
# Each finds, in clang's first error, something that ROCm declares and our stand-ins do not.
_NOT_STOOD_IN_FOR = (
    # torch's context headers bring in hipSPARSE and hipSOLVER, beside the BLAS libraries.
    rf"{_UNDECLARED} '((?i:hipsparse|hipsolver)\w+|TORCH_CUDASPARSE_CHECK)'",
    rf"{_NO_MEMBER} '(blas|\w*(?:Handle|Workspace|Allocator|Generator|Capture|Mempool)\w*)' "
    r"in namespace '\w+::cuda'",
    # CUDA's cooperative groups have these, and HIP has been gaining them since 7.2.
    rf"{_NO_MEMBER} '(reduce|(?:in|ex)clusive_scan|labeled_partition|memcpy_async|"
    r"barrier_(?:arrive|wait)|plus|less|greater|bit_(?:and|or|xor))' in .*cooperative_groups",
)
_BLAS_NAME = rf"{_UNDECLARED} '((?i:hipblas)\w+|TORCH_CUDABLAS_CHECK)'"
_FOLDER_IN_ROCM = re.compile(
    r"(?:-I|-isystem)?/(?:.*/)?(include/(?:hip|hipcub|rocprim|(?:hip|roc)(?:rand|blas)|hipblaslt))/*"
)
_WRITES_ITS_OWN_ERROR = re.compile(r"^\s*#|_Pragma|\b(?:__)?asm")


def rocm_provides(name: str, torch_include: Path) -> bool:
    """`name` is a header, as written in an #include, or a demangled symbol."""
    if not re.search(r"\.(h|hpp|cuh)$", name):
        return bool(_SYMBOL.match(name))
    if re.match(r"(ATen|c10)/(\w+/)*hip/", name):
        # ROCm's torch has a twin of each CUDA header, and every wheel has the CUDA ones.
        return (torch_include / name.replace("hip", "cuda").replace("HIP", "CUDA")).exists()
    return bool(_HEADER.match(name))


def in_rocm_root(flags: Sequence[str], root: Path) -> list[str]:
    """Where a flag names a folder such as /opt/rocm/include/hip, that of `root` comes first."""
    named = filter(None, map(_FOLDER_IN_ROCM.fullmatch, flags))
    return [*(f"-I{root / folder[1]}" for folder in named), *flags]


def missing_declaration(error: FirstError, code: str, root: Path) -> str | None:
    """What a full ROCm would have declared, if its lack is the error. `code` has no literals."""
    # The CPU wheel has these only in the form that needs CUDA.
    if header := re.fullmatch(r"/\S*/((?:ATen|c10)/(?:\w+/)*(?:cuda|hip)/.+)", error.file):
        return header[1]
    if error.message.startswith("static assertion") or _WRITES_ITS_OWN_ERROR.search(error.code):
        return None
    blas = () if (root / "include/hipblas").is_dir() else (_BLAS_NAME,)
    names = (re.search(pattern, error.message) for pattern in (*_NOT_STOOD_IN_FOR, *blas))
    is_in_a_library = error.file.startswith("/")
    return next((n[1] for n in names if n and (is_in_a_library or n[1] in code)), None)
