"""Getting one whole set of ROCm's headers: the pinned one, or else the nearest that Debian has."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from ...errors import HarnessError
from ...files.cache import Progress, digest, ensure_entry, write_atomically
from . import debian
from .commands import CompileFailure
from .debian import Package
from .downloads import DownloadFailure
from .first_error import FirstError

Series = tuple[int, ...]
"""A release of ROCm without its patch number, such as (7, 2)."""
Check = Callable[[Path], None]
"""Raises `CompileFailure` if the headers of this ROCm root cannot be used."""

# The first whose HIP knows gfx950. Its rocPRIM does not.
_OLDEST_SERIES = (6, 4)
_UNPACKED = ("include/", "share/hip/version")
# A fall-back can do without these. What needs them is then `unsupported`.
_OPTIONAL = re.compile("blas|rand")
_RECORD = "headers.json"


@dataclass(frozen=True)
class HeaderSet:
    packages: Sequence[Package]
    pins: Sequence[Package]
    detour: str = ""
    """Why they are not the pinned files from the mirror."""

    @property
    def folder_name(self) -> str:
        return f"rocm-{digest([package.sha256 for package in self.packages])}"

    @property
    def is_pinned(self) -> bool:
        return list(self.packages) == list(self.pins)

    @property
    def has_blas(self) -> bool:
        return any("blas" in package.name for package in self.packages)

    @property
    def series(self) -> Series:
        return self.packages[0].release[:2]

    @property
    def pinned_series(self) -> Series:
        return self.pins[0].release[:2]

    @property
    def name(self) -> str:
        return _name_of(self.packages)

    @property
    def pinned_name(self) -> str:
        return _name_of(self.pins)

    def __str__(self) -> str:
        versions = ", ".join(f"{package.name} {package.version}" for package in self.packages)
        headers = f"the headers of {self.name} ({versions})"
        if self.is_pinned:
            return f"{headers}, {self.detour}" if self.detour else headers
        return (
            f"{headers}, as a fall-back. The pinned ones, of {self.pinned_name}, {self.detour}. "
            "`kernelbench-amd setup` tries them again"
        )


def recorded_headers(toolchain_root: Path, pins: Sequence[Package]) -> HeaderSet | None:
    try:
        record = json.loads((toolchain_root / _RECORD).read_bytes())
    except FileNotFoundError:
        return None
    return HeaderSet([Package(**fields) for fields in record["packages"]], pins, record["detour"])


def install_headers(
    toolchain_root: Path, pins: Sequence[Package], downloads: Path, check: Check, progress: Progress
) -> None:
    """Each set has a folder of its own, so a run that is using another is not disturbed."""

    def install(headers: HeaderSet) -> None:
        fill = partial(_fill, headers, downloads, check)
        ensure_entry(toolchain_root / headers.folder_name, fill, progress)
        record = {"packages": list(map(asdict, headers.packages)), "detour": headers.detour}
        write_atomically(toolchain_root / _RECORD, json.dumps(record).encode())
        if headers.detour:
            progress(f"using {headers}")

    try:
        try:
            from_snapshot = [_download_pin(pin, downloads) for pin in pins]
        except _PinFailure as failure:
            _fall_back(pins, failure, downloads, install, progress)
        else:
            detour = "from Debian's snapshot archive" if any(from_snapshot) else ""
            install(HeaderSet(pins, pins, detour))
    except DownloadFailure as failure:
        raise HarnessError(
            f"cannot download ROCm's headers from Debian: {failure}. Check the network, or set "
            f"{debian.MIRROR_VARIABLE} to a mirror that has the suite experimental, and run "
            "`kernelbench-amd setup` again."
        ) from failure


class _PinFailure(Exception):
    def __init__(self, pin: Package, on_mirror: str, in_snapshot: str) -> None:
        self.pin, self.on_mirror, self.in_snapshot = pin, on_mirror, in_snapshot


def _download_pin(pin: Package, downloads: Path) -> bool:
    """Returns whether it took the snapshot archive."""
    try:
        debian.from_mirror(pin, downloads)
    except DownloadFailure as on_mirror:
        try:
            debian.from_snapshot(pin, downloads)
        except DownloadFailure as in_snapshot:
            raise _PinFailure(pin, str(on_mirror), str(in_snapshot)) from None
        return True
    return False


def _fall_back(
    pins: Sequence[Package],
    failure: _PinFailure,
    downloads: Path,
    install: Callable[[HeaderSet], None],
    progress: Progress,
) -> None:
    # Only the mirror's own index shows that a pin has left. Any other fault may pass.
    listed = list(debian.listed_packages([pin.name for pin in pins], downloads))
    problem = f"{failure.pin.name} {failure.pin.version} gave {failure.on_mirror!r}"
    if any(package.sha256 == failure.pin.sha256 for package in listed):
        raise DownloadFailure(f"{problem}, though the mirror lists it")
    detour = f"have left the mirror, and the snapshot archive gave {failure.in_snapshot!r}"
    for packages in _whole_sets(listed, pins):
        try:
            return install(HeaderSet(packages, pins, detour))
        except (CompileFailure, ValueError) as error:
            why = FirstError.parse(str(error), lambda _: "").message or error
            progress(f"passing over the headers of {_name_of(packages)}: {why}")
    raise DownloadFailure(f"{problem}, and the mirror lists no other whole set that works")


def _whole_sets(listed: Sequence[Package], pins: Sequence[Package]) -> list[list[Package]]:
    """The pinned series, and then the others from the newest down.

    A series moves between suites one package at a time, so a set may come from several.
    """
    newest: dict[Series, dict[str, Package]] = defaultdict(dict)
    for package in sorted(listed, key=lambda package: package.release):
        newest[package.release[:2]][package.name] = package
    order = sorted(newest, key=lambda series: (series == pins[0].release[:2], series), reverse=True)
    needed = [pin for pin in pins if not _OPTIONAL.search(pin.name)]

    def chosen(series: Series) -> Sequence[Package]:
        """The emulator's BLAS has the signatures of the pinned series alone."""
        has_all = series == pins[0].release[:2] and len(newest[series]) == len(pins)
        return pins if has_all else needed

    return [
        [newest[series][pin.name] for pin in chosen(series)]
        for series in order
        if series >= _OLDEST_SERIES and all(pin.name in newest[series] for pin in needed)
    ]


def _fill(headers: HeaderSet, downloads: Path, check: Check, root: Path) -> None:
    for package in headers.packages:
        debian.unpack(debian.from_mirror(package, downloads), _UNPACKED, root)
    (root / "amdgcn").symlink_to("../llvm/lib/amdgcn")
    if not headers.is_pinned:
        check(root)


def _name_of(packages: Sequence[Package]) -> str:
    return f"ROCm {'.'.join(map(str, packages[0].release))}"
