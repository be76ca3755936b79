"""What must come from the operating system, as set-up has no root to install it."""

import shutil
import sysconfig
from pathlib import Path

from ...errors import HarnessError


def missing_prerequisites() -> list[str]:
    missing = []
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        missing.append(
            "Python's C headers are not installed. Install python3-dev (Debian, Ubuntu) or "
            "python3-devel (Fedora, RHEL) for this Python."
        )
    # <barrier> came with version 11, the first with enough of C++20.
    if not any(Path("/usr/include/c++").glob("*/barrier")):
        missing.append(
            "the C++ standard library's headers, version 11 or later, are not installed. Install "
            "g++ (Debian, Ubuntu) or gcc-c++ (Fedora, RHEL)."
        )
    if shutil.which("nm") is None:
        missing.append("nm is not on PATH. Install binutils.")
    return missing


def require_prerequisites() -> None:
    if missing := missing_prerequisites():
        raise HarnessError(" Also, ".join(missing))
