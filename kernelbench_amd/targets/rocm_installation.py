"""Finds ROCm, which may be AMD's /opt/rocm, a distribution's /usr, or pip's wheels."""

import importlib.util
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ..errors import UsageError
from ..files.cache import cache_folder, file_lock
from ..files.programs import loaded_library

# Debian keeps libraries in a folder for each processor, and Fedora in lib64.
_LIBRARY_FOLDERS = ("lib", "lib64", "lib/x86_64-linux-gnu")
_CORE_WHEEL, _DEVEL_WHEEL = "_rocm_sdk_core", "_rocm_sdk_devel"


@dataclass(frozen=True)
class RocmInstallation:
    root: Path

    @property
    def hipcc(self) -> Path:
        return self.root / "bin/hipcc"

    @property
    def command(self) -> list[str | Path]:
        """hipcc would take clang from ROCM_PATH, which may name another ROCm, or none."""
        named = os.environ.get("ROCM_PATH")
        unset = ["-u", "ROCM_PATH"] if named and Path(named).resolve() != self.root else []
        # Where it finds no clang it would try nvcc, and its error would be about that.
        return ["env", *unset, "HIP_PLATFORM=amd", self.hipcc]

    @property
    def library_folders(self) -> list[Path]:
        return [folder for name in _LIBRARY_FOLDERS if (folder := self.root / name).is_dir()]

    @property
    def compile_flags(self) -> list[str]:
        flags = []
        # Naming the system's own folder would move it ahead of the C++ library's, whose
        # `#include_next <math.h>` then finds nothing.
        if (include := self.root / "include").resolve() != Path("/usr/include"):
            flags += ["-isystem", str(include)]
        # clang looks in amdgcn/ under its own root. That is a link, and a wheel cannot hold links.
        bitcode = self.root / "lib/llvm/amdgcn/bitcode"
        if bitcode.is_dir() and not os.environ.get("HIP_DEVICE_LIB_PATH"):
            flags.append(f"--rocm-device-lib-path={bitcode}")
        return flags

    def runtime(self, torch_root: Path) -> Path:
        """torch's own comes first, since a process can have but one HIP runtime."""
        folders = (torch_root / "lib", *self.library_folders)
        # The core wheel has only libamdhip64.so.7, which `-lamdhip64` would not find.
        found = (path for folder in folders for path in sorted(folder.glob("libamdhip64.so*")))
        if runtime := loaded_library("amdhip64") or next(filter(Path.exists, found), None):
            return runtime
        raise UsageError(
            f"the ROCm in {self.root} has no libamdhip64.so. Install HIP's runtime, or set "
            "ROCM_HOME to a whole ROCm."
        )


def find_rocm() -> RocmInstallation | None:
    for root in _candidates():
        if (root / "bin/hipcc").is_file() and (root / "include/hip/hip_runtime.h").is_file():
            return RocmInstallation(root.resolve())
    return None


def _candidates() -> Iterator[Path]:
    """The places where torch.utils.cpp_extension looks, in its order, and then two more."""
    yield from map(Path, filter(None, map(os.environ.get, ("ROCM_HOME", "ROCM_PATH"))))
    _unpack_devel_wheel()
    for wheel in (_DEVEL_WHEEL, _CORE_WHEEL):
        if spec := importlib.util.find_spec(wheel):
            yield from map(Path, spec.submodule_search_locations or ())
    if on_path := shutil.which("hipcc"):
        yield Path(on_path).resolve().parent.parent
        # A distribution's hipcc may be a link into LLVM's own folder.
        yield Path(on_path).parent.resolve().parent
    yield Path("/opt/rocm")
    yield Path("/usr")


def _unpack_devel_wheel() -> None:
    """It holds an archive, which its own `hipcc` command also unpacks on first use."""
    wheel = importlib.util.find_spec("rocm_sdk_devel")
    folders = (wheel and wheel.submodule_search_locations) or ()
    # The archive is deleted as the last step.
    if not any(archive for folder in folders for archive in Path(folder).glob("_devel.tar*")):
        return
    with file_lock(cache_folder("toolchains") / "rocm-sdk.lock"):
        # -P keeps the working folder, which may be the submitter's, off the import path.
        command = [sys.executable, "-P", "-m", "rocm_sdk", "init"]
        outcome = subprocess.run(command, capture_output=True, text=True)
    if outcome.returncode:
        problem = outcome.stderr.strip().rpartition("\n")[2]
        raise UsageError(
            f"ROCm's devel wheel could not be unpacked ({problem}). Run `rocm-sdk init` as the "
            "user who owns this Python's packages."
        )
    importlib.invalidate_caches()
