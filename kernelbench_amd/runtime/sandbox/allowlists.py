"""The variables and folders that every child may see. Both are lists of what is allowed."""

import json
import os
import site
import sys
import sysconfig
from collections.abc import Callable, Sequence
from pathlib import Path

from ... import PACKAGE_FOLDER

_VARIABLES = (
    *("PATH", "LD_LIBRARY_PATH", "LIBRARY_PATH"),
    *("CUDA_HOME", "CUDA_PATH", "CUDA_DEVICE_ORDER", "CUDA_VISIBLE_DEVICES"),
    *("ROCM_HOME", "ROCM_PATH", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"),
)
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/sys")
# Not all of /etc: as root, a child could read passwords and tokens there.
_SYSTEM_SETTINGS = (
    *("ld.so.cache", "ld.so.conf", "ld.so.conf.d", "alternatives", "localtime"),
    *("passwd", "group", "nsswitch.conf", "os-release", "lsb-release", "debian_version"),
)
HARMLESS_DEVICES = tuple(Path("/dev", name) for name in ("null", "zero", "random", "urandom"))


def scrubbed_environment() -> dict[str, str]:
    """`library_settings` adds those of the GPU's libraries and compilers."""
    kept = {name: os.environ[name] for name in _VARIABLES if name in os.environ}
    # Thread pools would not survive the fork, and process pools need /dev/shm.
    pools = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TORCHINDUCTOR_COMPILE_THREADS")
    return {**kept, "LC_ALL": "C.UTF-8", **dict.fromkeys(pools, "1")}


def import_path() -> list[str]:
    """`sys.path` less the working folder, which may be the submitter's."""
    here = Path.cwd()
    entries = [entry for entry in sys.path if entry and Path(entry).resolve() != here]
    return [*entries, str(PACKAGE_FOLDER.parent)]


def python_calling(function: Callable[[], None], path: Sequence[str]) -> list[str]:
    """A command that imports from `path` alone. What is appended to it is `sys.argv[2:]`."""
    program = (
        "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
        f"from {function.__module__} import {function.__name__} as main; main()"
    )
    return [sys.executable, "-I", "-u", "-c", program, json.dumps(list(path))]


def system_folders() -> tuple[Path, ...]:
    """The operating system, this Python with its packages, and this package."""
    python = [sys.prefix, sys.base_prefix, sysconfig.get_path("include"), *site.getsitepackages()]
    # Not all of sys.path, which may hold the user's project. Installed packages leave a mark.
    packages = [
        entry
        for entry in import_path()
        if Path(entry).name.endswith("-packages") or any(Path(entry).glob("*.dist-info"))
    ]
    libraries = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    return (
        PACKAGE_FOLDER,
        *(Path("/etc", name) for name in _SYSTEM_SETTINGS),
        *(Path(p) for p in (*_SYSTEM, *python, *packages, *libraries) if os.path.isabs(p)),
    )
