"""What can be said of a machine without loading torch or opening a card."""

import os
import platform
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from .. import __version__
from ..targets.device_files import AMD_DEVICE_FILES

_PACKAGES = (
    *("torch", "triton", "triton-rocm", "pytorch-triton-rocm", "numpy", "pytest", "ray"),
    *("rocm", "rocm-sdk-core", "rocm-sdk-devel", "amdsmi"),
)
# By whole names, so that no secret comes in under a prefix.
_VARIABLES = (
    *("PATH", "LD_LIBRARY_PATH", "LIBRARY_PATH", "LD_PRELOAD", "KERNELBENCH_AMD_CACHE"),
    *("ROCM_HOME", "ROCM_PATH", "HIP_PATH", "HIP_CLANG_PATH", "HIP_DEVICE_LIB_PATH"),
    *("HIPCC_COMPILE_FLAGS_APPEND", "CUDA_HOME", "CUDA_PATH", "CUDA_DEVICE_ORDER"),
    *("ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"),
    *("HSA_OVERRIDE_GFX_VERSION", "HSA_ENABLE_IPC_MODE_LEGACY", "HSA_XNACK", "HSA_ENABLE_SDMA"),
    *("HSA_NO_SCRATCH_RECLAIM", "HSA_MODEL_TOPOLOGY", "HSA_MODEL_LIB", "HSA_TOOLS_LIB"),
    *("HIP_FORCE_DEV_KERNARG", "HIP_LAUNCH_BLOCKING", "CUDA_LAUNCH_BLOCKING", "GPU_MAX_HW_QUEUES"),
    *("AMD_SERIALIZE_KERNEL", "AMD_LOG_LEVEL", "MIOPEN_FIND_MODE", "TORCH_BLAS_PREFER_HIPBLASLT"),
    *("PYTORCH_ALLOC_CONF", "PYTORCH_HIP_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF"),
    *("PYTORCH_TUNABLEOP_ENABLED", "KERNELBENCH_AMD_HOST_COPIES"),
)
_DRIVERS = ("amdgpu", "nvidia")


def versions() -> dict[str, str]:
    found = {"kernelbench-amd": __version__, "python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    return found


def variables() -> dict[str, str]:
    return {name: os.environ[name] for name in _VARIABLES if name in os.environ}


def system() -> dict[str, Any]:
    distribution = None
    with suppress(OSError):
        distribution = platform.freedesktop_os_release()["PRETTY_NAME"]
    return {
        "linux": platform.release(),
        "distribution": distribution,
        "libc": " ".join(platform.libc_ver()),
        "processor": platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "memory_gib": round(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30),
        "is_root": os.geteuid() == 0,
        "drivers": {name: version for name in _DRIVERS if (version := _driver_version(name))},
        "may_open": {
            str(path): os.access(path, os.R_OK | os.W_OK)
            for given in AMD_DEVICE_FILES
            for path in (sorted(given.glob("renderD*")) if given.is_dir() else [given])
            if path.exists()
        },
    }


def _driver_version(name: str) -> str | None:
    module = Path("/sys/module", name)
    with suppress(OSError):
        return (module / "version").read_text().strip()
    with suppress(OSError):
        # Its later lines name the machine that built the driver.
        words = Path("/proc/driver", name, "version").read_text().partition("\n")[0].split()
        return next((word for word in words if word[0].isdigit() and "." in word), None)
    return "that of Linux" if module.is_dir() else None
