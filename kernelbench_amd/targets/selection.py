"""Choosing the target that this machine can serve."""

import os
import shutil
import sysconfig
from dataclasses import replace
from pathlib import Path

import torch

from ..build.toolchain.install import pinned_toolchain
from ..errors import UsageError
from .base import Target
from .cpu.compiler import CpuCompiler
from .cuda.nvcc import CudaCompiler
from .cuda.portability import CudaTarget
from .device_files import AMD_DEVICE_FILES, nvidia_device_files
from .rocm import RocmCompiler


def select_target(name: str, cpu_arch: str) -> Target:
    """`auto` is the first of rocm, cuda and cpu that has no obstacle."""
    if name == "auto":
        name = next((gpu for gpu in ("rocm", "cuda") if obstacle(gpu) is None), "cpu")
    if name == "cpu":
        memory_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        return Target("cpu", _cpu_name(), cpu_arch, CpuCompiler.create(cpu_arch), memory_bytes)
    if problem := obstacle(name):
        raise UsageError(f"the {name} target cannot run here: {problem}. Or use --kb-target=cpu.")
    card = torch.cuda.get_device_properties(0)
    # ROCm's name carries features, as in gfx950:sramecc+:xnack-. Without them, code suits all.
    arch = card.gcnArchName.partition(":")[0] if name == "rocm" else f"sm_{card.major}{card.minor}"
    return replace(
        target_for_builds(name, arch, cpu_arch),
        device_name=card.name,
        memory_bytes=card.total_memory,
        uuid=str(card.uuid),
        compute_units=card.multi_processor_count,
    )


def target_for_builds(name: str, arch: str, cpu_arch: str) -> Target:
    """It needs the compiler, and no card."""
    if name == "cpu":
        return select_target(name, arch)
    if (root := _toolkit_root(name)) is None:
        raise UsageError(f"the {name} target's compiler was not found. Set {name.upper()}_HOME.")
    if name == "rocm":
        return Target(name, "", arch, RocmCompiler.create(root, arch), 0, None, AMD_DEVICE_FILES)
    arbiter = CpuCompiler.create(cpu_arch) if pinned_toolchain().root.is_dir() else None
    compiler = CudaCompiler.create(root, arch)
    return CudaTarget(name, "", arch, compiler, 0, None, nvidia_device_files(), arbiter)


def obstacle(name: str) -> str | None:
    """What keeps the GPU target `name` from running here, with the cure."""
    platform, version, driver = {
        "rocm": ("ROCm", torch.version.hip, "hipcc"),
        "cuda": ("CUDA", torch.version.cuda, "nvcc"),
    }[name]
    if not version:
        return f"torch {torch.__version__} is not a {platform} build; install one that is"
    if not torch.cuda.is_available():
        access = ", and that you are in the group that owns /dev/kfd" if name == "rocm" else ""
        return f"torch sees no card; check the driver and the *_VISIBLE_DEVICES variables{access}"
    if _toolkit_root(name) is None:
        return f"{driver} was not found; install {platform} or set {platform.upper()}_HOME"
    return None


def _toolkit_root(name: str) -> Path | None:
    """The places where torch.utils.cpp_extension looks, in its order."""
    driver = "hipcc" if name == "rocm" else "nvcc"
    roots = [os.environ.get(f"{name.upper()}_{suffix}") for suffix in ("HOME", "PATH")]
    if name == "rocm":
        roots.append(f"{sysconfig.get_path('purelib')}/_rocm_sdk_core")
    if on_path := shutil.which(driver):
        roots.append(str(Path(on_path).resolve().parent.parent))
    roots.append("/opt/rocm" if name == "rocm" else "/usr/local/cuda")
    header = "include/hip/hip_runtime.h" if name == "rocm" else "include/cuda_runtime.h"
    for root in map(Path, filter(None, roots)):
        if (root / "bin" / driver).is_file() and (root / header).is_file():
            return root.resolve()
    return None


def _cpu_name() -> str:
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        if line.startswith("model name"):
            return " ".join(line.partition(":")[2].split())
    return "unknown CPU"
