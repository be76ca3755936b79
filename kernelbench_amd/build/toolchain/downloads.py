"""Fetching one pinned package. A finished download outlives an interrupted set-up."""

import hashlib
import http.client
import os
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

from ...errors import HarnessError

CHANNEL_VARIABLE = "KERNELBENCH_AMD_CONDA_CHANNEL"
_ATTEMPTS = 3
_STALL_TIMEOUT_S = 60


def download_conda_package(name: str, sha256: str, folder: Path) -> Path:
    from rattler import Channel

    archive = folder / f"{name}.conda"
    if _has_digest(archive, sha256):
        return archive
    channel = Channel(os.environ.get(CHANNEL_VARIABLE) or "conda-forge")
    url = f"{channel.base_url.rstrip('/')}/linux-64/{archive.name}"
    for attempt in range(_ATTEMPTS):
        time.sleep(attempt)
        try:
            with (
                urllib.request.urlopen(url, timeout=_STALL_TIMEOUT_S) as response,
                archive.open("wb") as file,
            ):
                shutil.copyfileobj(response, file)
        except (OSError, http.client.HTTPException) as error:
            problem = str(error)
        else:
            if _has_digest(archive, sha256):
                return archive
            problem = "its SHA-256 is not the pinned one"
    archive.unlink(missing_ok=True)
    raise HarnessError(
        f"cannot download {archive.name} from conda-forge: {problem}. Check the network, or set "
        f"{CHANNEL_VARIABLE} to a mirror of the channel, and run `kernelbench-amd setup` again."
    )


def download_wheel(requirement: str, sha256: str, folder: Path) -> Path:
    """Through pip, so that the user's index, proxy and certificates apply."""
    wheel = folder / f"{requirement.replace('==', '-')}.whl"
    if _has_digest(wheel, sha256):
        return wheel
    with tempfile.TemporaryDirectory(dir=folder) as staging:
        requirements = Path(staging, "requirements.txt")
        requirements.write_text(f"{requirement} --hash=sha256:{sha256}\n")
        # Only headers are read, so one build of the wheel serves every Python.
        command = [
            *(sys.executable, "-I", "-m", "pip", "download", "--quiet", "--no-deps"),
            *("--disable-pip-version-check", "--no-cache-dir", "--only-binary=:all:"),
            *("--python-version=3.11", "--platform=manylinux_2_28_x86_64"),
            *("--require-hashes", "-r", str(requirements), "--dest", staging),
        ]
        outcome = subprocess.run(command, capture_output=True, text=True)
        if outcome.returncode != 0:
            raise HarnessError(
                f"pip cannot download {requirement}, which holds HIP's headers. Check the network "
                f"and run `kernelbench-amd setup` again. pip said:\n{outcome.stderr[-1500:]}"
            )
        next(Path(staging).glob("*.whl")).replace(wheel)
    return wheel


def _has_digest(path: Path, sha256: str) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == sha256
