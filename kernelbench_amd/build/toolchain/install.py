"""Laying out clang and a minimal ROCm root in the cache."""

import platform
import shutil
import tomllib
import zipfile
from dataclasses import dataclass
from pathlib import Path

from ...errors import HarnessError
from ...files.cache import Progress, cache_folder, digest, ensure_entry
from .downloads import download_conda_package, download_wheel

_PINS = tomllib.loads(Path(__file__).with_name("pins.toml").read_text())
_HEADERS_IN_WHEEL = "triton/backends/amd/include/"
_HIP_VERSION = "HIP_VERSION_MAJOR=7\nHIP_VERSION_MINOR=1\nHIP_VERSION_PATCH=0\n"


@dataclass(frozen=True)
class Toolchain:
    root: Path

    @property
    def rocm(self) -> Path:
        return self.root / "rocm"

    @property
    def clang(self) -> list[str]:
        # conda-forge's defaults select its own libstdc++; torch has loaded the system's.
        return [
            str(self.root / "llvm/bin/clang++-22"),
            *("--no-default-config", "--sysroot=/", "--gcc-toolchain=/usr"),
        ]

    @property
    def linker_flag(self) -> str:
        return f"--ld-path={self.root / 'llvm/bin/ld.lld'}"


def pinned_toolchain() -> Toolchain:
    """Where the toolchain is, or will be once it is installed."""
    return Toolchain(cache_folder("toolchains") / f"clang-22-{digest(_PINS)}")


def install_toolchain(progress: Progress) -> Toolchain:
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise HarnessError(
            f"the cpu target needs Linux on x86-64, and this is {platform.system()} on "
            f"{platform.machine()}. Use an x86-64 Linux machine or container."
        )
    toolchain = pinned_toolchain()
    ensure_entry(toolchain.root, lambda staging: _fill(staging, progress), progress)
    return toolchain


def _fill(staging: Path, progress: Progress) -> None:
    from rattler.package_streaming import extract

    downloads = cache_folder("downloads")
    llvm, rocm = staging / "llvm", staging / "rocm"
    total = len(_PINS["conda"]) + len(_PINS["wheels"])
    for step, (name, sha256) in enumerate(_PINS["conda"].items(), start=1):
        progress(f"downloading {step}/{total}: {name}")
        unpacked = staging / "unpacked"
        extract(download_conda_package(name, sha256, downloads), unpacked)
        _merge(unpacked, llvm)
    for step, (name, sha256) in enumerate(_PINS["wheels"].items(), start=len(_PINS["conda"]) + 1):
        progress(f"downloading {step}/{total}: HIP headers from {name}")
        _extract_headers(download_wheel(name, sha256, downloads), rocm / "include")
    (llvm / "lib/amdgcn").rename(rocm / "amdgcn")
    (rocm / "share/hip").mkdir(parents=True)
    (rocm / "share/hip/version").write_text(_HIP_VERSION)
    shutil.rmtree(downloads)


def _merge(package: Path, prefix: Path) -> None:
    for source in list(package.rglob("*")):
        if source.is_symlink() or source.is_file():
            destination = prefix / source.relative_to(package)
            destination.parent.mkdir(parents=True, exist_ok=True)
            source.replace(destination)
    shutil.rmtree(package)


def _extract_headers(wheel: Path, include: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        for name in archive.namelist():
            if name.startswith(f"{_HEADERS_IN_WHEEL}hip/") and not name.endswith("/"):
                destination = include / name.removeprefix(_HEADERS_IN_WHEEL)
                destination.parent.mkdir(parents=True, exist_ok=True)
                destination.write_bytes(archive.read(name))
