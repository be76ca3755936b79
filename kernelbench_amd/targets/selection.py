"""Choosing the target that this machine can serve."""

import os
import shutil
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
from .rocm_installation import find_rocm
from .visibility import arch_of, as_card


def select_target(name: str, cpu_arch: str) -> Target:
    """`auto` is the first of rocm, cuda and cpu that has no obstacle."""
    if name == "auto":
        name = next((gpu for gpu in ("rocm", "cuda") if obstacle(gpu) is None), "cpu")
    if name == "cpu":
        memory_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        return Target("cpu", _cpu_name(), cpu_arch, CpuCompiler.create(cpu_arch), memory_bytes)
    if problem := obstacle(name):
        raise UsageError(f"the {name} target cannot run here: {problem}. Or use --kb-target=cpu.")
    return as_card(target_for_builds(name, arch_of(0, name), cpu_arch), 0)


def must_keep_off_cards(name: str) -> bool:
    """Whether a process with no work for a card may have no queue on it. Asking starts no driver.

    Past a few processes, AMD's scheduler gives time to idle queues too. NVIDIA's never does.
    """
    return name in ("auto", "rocm") and bool(torch.version.hip)


def target_for_builds(name: str, arch: str, cpu_arch: str) -> Target:
    """It needs the compiler, and no card."""
    if name == "cpu":
        return select_target(name, arch)
    if name == "rocm" and (rocm := find_rocm()):
        return Target(name, "", arch, RocmCompiler.create(rocm, arch), 0, None, AMD_DEVICE_FILES)
    if name == "rocm" or (root := _find_cuda()) is None:
        raise UsageError(f"the {name} target's compiler was not found. Set {name.upper()}_HOME.")
    arbiter = CpuCompiler.create(cpu_arch) if pinned_toolchain().root.is_dir() else None
    compiler = CudaCompiler.create(root, arch)
    return CudaTarget(name, "", arch, compiler, 0, None, nvidia_device_files(), arbiter)


def obstacle(name: str) -> str | None:
    """What keeps the GPU target `name` from running here, with the cure."""
    platform, version, driver, find = {
        "rocm": ("ROCm", torch.version.hip, "hipcc, with HIP's headers,", find_rocm),
        "cuda": ("CUDA", torch.version.cuda, "nvcc", _find_cuda),
    }[name]
    if not version:
        return f"torch {torch.__version__} is not a {platform} build; install one that is"
    if not torch.cuda.is_available():
        access = ", and that you are in the group that owns /dev/kfd" if name == "rocm" else ""
        chosen = [f"{n}={value}" for n, value in os.environ.items() if "_VISIBLE_DEVICES" in n]
        return f"torch sees no card; check {' and '.join((*chosen, 'the driver'))}{access}"
    if find() is None:
        return f"{driver} was not found; install {platform} or set {platform.upper()}_HOME"
    return None


def _find_cuda() -> Path | None:
    """The places where torch.utils.cpp_extension looks, in its order."""
    roots = [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH")]
    if on_path := shutil.which("nvcc"):
        roots.append(str(Path(on_path).resolve().parent.parent))
    for root in map(Path, filter(None, (*roots, "/usr/local/cuda"))):
        if (root / "bin/nvcc").is_file() and (root / "include/cuda_runtime.h").is_file():
            return root.resolve()
    return None


def _cpu_name() -> str:
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        if line.startswith("model name"):
            return " ".join(line.partition(":")[2].split())
    return "unknown CPU"
