"""What a time depends on besides the code: the card, the software, and who else is on the card."""

import os
import platform
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import torch

from ...errors import HarnessError
from ...runtime.sandbox import server
from ...runtime.sandbox.library_settings import (
    build_variables,
    library_variables,
    serialising_variables,
)
from ...targets.base import Target

_DRIVER_VERSIONS = ("/sys/module/amdgpu/version", "/proc/driver/nvidia/version")
_SERVER_MARK = server.__name__.encode()


def environment_of(target: Target) -> dict[str, Any]:
    return {
        "card": target.uuid,
        **_versions(),
        "variables": recorded_variables(),
        "other_processes": _other_processes(target),
    }


def recorded_variables() -> dict[str, str]:
    """Rows get published, and the home folder's path holds the user's name."""
    homes = {str(home) for home in (Path.home(), Path.home().resolve())} - {"/"}
    variables = build_variables() | library_variables()
    for home in sorted(homes, key=len, reverse=True):
        whole = re.compile(rf"{re.escape(home)}(?![\w.-])")
        variables = {name: whole.sub("~", value) for name, value in variables.items()}
    return variables


def require_asynchronous_launches() -> None:
    if names := " and ".join(serialising_variables()):
        raise HarnessError(
            f"with {names} set, each launch waits for its kernel, so the reference's time would "
            f"include the host's delays. Unset {names}, then add --kb-resume."
        )


@cache
def _versions() -> dict[str, str | None]:
    is_amd = bool(torch.version.hip)
    convolutions = torch.backends.cudnn.version()  # type: ignore[no-untyped-call]
    return {
        "driver": _driver_version(_DRIVER_VERSIONS[not is_amd]),
        "linux": platform.release(),
        "torch": str(torch.__version__),
        "hip" if is_amd else "cuda": torch.version.hip or torch.version.cuda,
        "miopen" if is_amd else "cudnn": convolutions and str(convolutions),
    }


def _driver_version(path: str) -> str | None:
    """None for an amdgpu that came with the kernel, whose version is that of Linux."""
    with suppress(OSError):
        if version := re.search(r"\d+\.\d+[\d.]*", Path(path).read_text()):
            return version[0]
    return None


def _other_processes(target: Target) -> list[int] | None:
    """None if the vendor's management library, amdsmi or pynvml, cannot say."""
    try:
        listing = torch.cuda.list_gpu_processes(target.index)
    except Exception:  # Each library has errors of its own, and neither need be installed.
        return None
    if not listing.startswith("GPU:"):
        return None
    return [pid for pid in map(int, re.findall(r"process +(\d+)", listing)) if not _is_ours(pid)]


def _is_ours(pid: int) -> bool:
    """This run's other workers, and any worker's children. They wait for the card's lock."""
    with suppress(OSError):
        is_child = _SERVER_MARK in Path(f"/proc/{pid}/cmdline").read_bytes()
        return is_child or os.getpgid(pid) == os.getpgrp()
    return False
