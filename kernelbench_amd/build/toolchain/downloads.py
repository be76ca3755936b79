"""Fetching one file. A finished download outlives an interrupted set-up."""

import hashlib
import http.client
import os
import shutil
import time
import urllib.error
import urllib.request
from pathlib import Path

from ...errors import HarnessError

CHANNEL_VARIABLE = "KERNELBENCH_AMD_CONDA_CHANNEL"
_ATTEMPTS = 3
_STALL_TIMEOUT_S = 60


class DownloadFailure(Exception):
    """The message says why."""


class NotThere(DownloadFailure):
    """The server answers that it has no such file, so that trying again would not help."""


def download(url: str, destination: Path, sha256: str | None) -> Path:
    if sha256 and _has_digest(destination, sha256):
        return destination
    for attempt in range(_ATTEMPTS):
        time.sleep(attempt)
        try:
            with (
                urllib.request.urlopen(url, timeout=_STALL_TIMEOUT_S) as response,
                destination.open("wb") as file,
            ):
                shutil.copyfileobj(response, file)
        except (OSError, ValueError, http.client.HTTPException) as error:
            failure = (NotThere if _says_not_there(error) else DownloadFailure)(str(error))
            if isinstance(failure, NotThere):
                break
        else:
            if sha256 is None or _has_digest(destination, sha256):
                return destination
            failure = DownloadFailure(f"{destination.name} does not have the expected SHA-256")
    destination.unlink(missing_ok=True)
    raise failure


def download_conda_package(name: str, sha256: str, folder: Path) -> Path:
    from rattler import Channel

    archive = folder / f"{name}.conda"
    channel = Channel(os.environ.get(CHANNEL_VARIABLE) or "conda-forge")
    try:
        return download(f"{channel.base_url.rstrip('/')}/linux-64/{archive.name}", archive, sha256)
    except DownloadFailure as failure:
        raise HarnessError(
            f"cannot download {archive.name} from conda-forge: {failure}. Check the network, or "
            f"set {CHANNEL_VARIABLE} to a mirror of the channel, and run `kernelbench-amd setup` "
            "again."
        ) from failure


def _says_not_there(error: Exception) -> bool:
    if isinstance(error, urllib.error.HTTPError):
        return error.code in (http.HTTPStatus.NOT_FOUND, http.HTTPStatus.GONE)
    return isinstance(getattr(error, "reason", None), FileNotFoundError)


def _has_digest(path: Path, sha256: str) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == sha256
