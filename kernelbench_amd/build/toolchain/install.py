"""Laying out clang and a minimal ROCm root in the cache."""

import platform
import shutil
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from ...errors import HarnessError
from ...files.cache import Progress, cache_folder, digest, ensure_entry, file_lock
from .debian import Package
from .downloads import download_conda_package
from .rocm_headers import HeaderSet, install_headers, recorded_headers

_PINS = tomllib.loads(Path(__file__).with_name("pins.toml").read_text())
_HEADER_PINS = [Package(**fields) for fields in _PINS["debian"]]


@dataclass(frozen=True)
class Toolchain:
    root: Path

    @cached_property
    def headers(self) -> HeaderSet:
        """Known only once it is installed. They then stay, whatever a later set-up puts beside."""
        if (headers := recorded_headers(self.root, _HEADER_PINS)) is None:
            raise HarnessError(
                f"{self.root} holds no toolchain. Delete it if it is there, and run "
                "`kernelbench-amd setup`."
            )
        return headers

    @property
    def rocm(self) -> Path:
        return self.root / self.headers.folder_name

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


HeaderCheck = Callable[[Toolchain, Path], None]
"""Raises `CompileFailure` if that toolchain cannot use the headers of that ROCm root."""


def pinned_toolchain() -> Toolchain:
    """Where the toolchain is, or will be once it is installed."""
    return Toolchain(cache_folder("toolchains") / f"clang-22-{digest(_PINS)}")


def installed_headers() -> HeaderSet | None:
    """The cpu target's, if it is set up. As a string it says which, and what it fell back from."""
    return recorded_headers(pinned_toolchain().root, _HEADER_PINS)


def install_toolchain(check: HeaderCheck, progress: Progress) -> None:
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise HarnessError(
            f"the cpu target needs Linux on x86-64, and this is {platform.system()} on "
            f"{platform.machine()}. Use an x86-64 Linux machine or container."
        )
    ensure_entry(pinned_toolchain().root, partial(_fill, check, progress), progress)


def retry_pinned_headers(check: HeaderCheck, progress: Progress) -> None:
    """Replaces a fall-back, if something better can now be had."""
    root, headers = pinned_toolchain().root, installed_headers()
    if headers and not headers.is_pinned:
        with file_lock(root / "headers.lock"):
            try:
                _install_headers(Toolchain(root), check, progress)
            except HarnessError as error:
                progress(f"keeping the headers of {headers.name}: {error}")


def _fill(check: HeaderCheck, progress: Progress, staging: Path) -> None:
    from rattler.package_streaming import extract

    downloads = cache_folder("downloads")
    for step, (name, sha256) in enumerate(_PINS["conda"].items(), start=1):
        progress(f"downloading {step}/{len(_PINS['conda'])}: {name}")
        unpacked = staging / "unpacked"
        extract(download_conda_package(name, sha256, downloads), unpacked)
        _merge(unpacked, staging / "llvm")
    _install_headers(Toolchain(staging), check, progress)


def _install_headers(toolchain: Toolchain, check: HeaderCheck, progress: Progress) -> None:
    progress("downloading the headers of HIP and of ROCm's libraries")
    downloads = cache_folder("downloads")
    install_headers(toolchain.root, _HEADER_PINS, downloads, partial(check, toolchain), progress)
    shutil.rmtree(downloads)


def _merge(package: Path, prefix: Path) -> None:
    for source in list(package.rglob("*")):
        if source.is_symlink() or source.is_file():
            destination = prefix / source.relative_to(package)
            destination.parent.mkdir(parents=True, exist_ok=True)
            source.replace(destination)
    shutil.rmtree(package)
