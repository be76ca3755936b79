"""Reading Debian's archive and its packages, with neither apt nor dpkg."""

import io
import os
import re
import shutil
import subprocess
import tarfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ...errors import HarnessError
from .downloads import DownloadFailure, NotThere, download

MIRROR_VARIABLE = "KERNELBENCH_AMD_DEBIAN_MIRROR"
SNAPSHOT_VARIABLE = "KERNELBENCH_AMD_DEBIAN_SNAPSHOT"
_DEFAULT_URLS = {
    MIRROR_VARIABLE: "https://deb.debian.org/debian",
    SNAPSHOT_VARIABLE: "https://snapshot.debian.org",
}
_SUITES = ("experimental", "unstable", "testing", "stable")
# A package is an ar archive: a signature, and then each member after a header of fixed width.
_AR_SIGNATURE_BYTES, _AR_HEADER_BYTES, _AR_SIZE_FIELD = 8, 60, slice(48, 58)


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    path: str
    """On a mirror."""
    sha256: str
    sha1: str = ""
    """Its name in the snapshot archive. An index does not give it."""

    @property
    def release(self) -> tuple[int, ...]:
        """The numbers of the upstream version: (7, 2, 4) for 1:7.2.4+dfsg-1~exp1."""
        numbers = re.match(r"[\d.]*", self.version.split(":")[-1])
        return tuple(map(int, re.findall(r"\d+", numbers[0] if numbers else "")))


def from_mirror(package: Package, folder: Path) -> Path:
    url = f"{_url(MIRROR_VARIABLE)}/{package.path}"
    return download(url, folder / f"{package.name}.deb", package.sha256)


def from_snapshot(package: Package, folder: Path) -> Path:
    url = f"{_url(SNAPSHOT_VARIABLE)}/file/{package.sha1}"
    return download(url, folder / f"{package.name}.deb", package.sha256)


def listed_packages(names: Collection[str], folder: Path) -> Iterator[Package]:
    """Every version that the mirror has of these. It need not carry every suite."""
    wanted = re.compile(rf"^Package: (?:{'|'.join(map(re.escape, names))})\n(?:.+\n)*", re.M)
    for suite in _SUITES:
        url = f"{_url(MIRROR_VARIABLE)}/dists/{suite}/main/binary-amd64/Packages.xz"
        try:
            index = _without_xz(download(url, folder / "Packages.xz", None).read_bytes())
            for stanza in wanted.findall(index.decode(errors="replace")):
                fields = dict(re.findall(r"^(\w+): (.*)", stanza, re.M))
                yield Package(*(fields[k] for k in ("Package", "Version", "Filename", "SHA256")))
        except NotThere:
            continue
        except (ValueError, KeyError) as error:
            raise DownloadFailure(f"the index of {suite} is damaged") from error


def unpack(package_file: Path, prefixes: tuple[str, ...], root: Path) -> None:
    """Writes the plain files whose paths under /usr begin with one of `prefixes`."""
    with tarfile.open(fileobj=io.BytesIO(_data_of(package_file))) as archive:
        for member in archive:
            path = PurePosixPath(member.name.removeprefix("./").removeprefix("usr/"))
            is_wanted = str(path).startswith(prefixes) and ".." not in path.parts
            if is_wanted and member.isfile() and (content := archive.extractfile(member)):
                (root / path).parent.mkdir(parents=True, exist_ok=True)
                (root / path).write_bytes(content.read())


def _url(variable: str) -> str:
    return (os.environ.get(variable) or _DEFAULT_URLS[variable]).rstrip("/")


def _data_of(package_file: Path) -> bytes:
    with package_file.open("rb") as file:
        file.seek(_AR_SIGNATURE_BYTES)
        while header := file.read(_AR_HEADER_BYTES):
            size = int(header[_AR_SIZE_FIELD])
            member = file.read(size + size % 2)[:size]
            if header.startswith(b"data.tar.xz"):
                return _without_xz(member)
    raise ValueError(f"{package_file.name} has no data.tar.xz")


def _without_xz(packed: bytes) -> bytes:
    """Raises `ValueError` if it is damaged."""
    try:
        import lzma
    except ImportError:
        # A Python that was built from source, as by pyenv, often has none.
        if not shutil.which("xz"):
            raise HarnessError(
                "this Python has no lzma module, so ROCm's headers cannot be unpacked. Install "
                "the program xz, and run `kernelbench-amd setup` again."
            ) from None
        outcome = subprocess.run(["xz", "--decompress"], input=packed, capture_output=True)
        if outcome.returncode:
            raise ValueError(outcome.stderr.decode(errors="replace")) from None
        return outcome.stdout
    try:
        return lzma.decompress(packed)
    except lzma.LZMAError as error:
        raise ValueError(str(error)) from error
