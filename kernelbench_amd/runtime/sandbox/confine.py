"""Confining the calling process for good, as far as this machine allows."""

import os
import platform
import resource

from . import landlock, seccomp
from .spec import Permissions
from .syscalls import PR_SET_NO_NEW_PRIVS, drop_capabilities, prctl

_MAX_FILE_BYTES = 1 << 30
_NO_LANDLOCK = "files are not protected: the kernel offers no Landlock (Linux 5.13 and later do)"
_NO_SECCOMP = "the network is not blocked: no seccomp filter could be installed"
_EARLIER_THREAD = (
    "a thread is not confined: a library that loads with Python itself starts one in every new "
    "process. Take that library out of /etc/ld.so.preload or Python's start-up files"
)
_is_confined = False


def is_confined() -> bool:
    return _is_confined


def confine(access: Permissions) -> list[str]:
    """Returns the guarantees that could not be given."""
    global _is_confined
    gaps, _is_confined = [], True
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    _, inherited = resource.getrlimit(resource.RLIMIT_FSIZE)
    is_higher = inherited == resource.RLIM_INFINITY or inherited > _MAX_FILE_BYTES
    if is_higher and access.has_file_limit:
        resource.setrlimit(resource.RLIMIT_FSIZE, (_MAX_FILE_BYTES, _MAX_FILE_BYTES))
    prctl(PR_SET_NO_NEW_PRIVS, 1)
    if abi := landlock.abi_version():
        landlock.restrict(access, abi)
    else:
        gaps.append(_NO_LANDLOCK)
    drop_capabilities()
    if not _filter_system_calls(abi):
        gaps.append(_NO_SECCOMP)
    # Threads that start from here on inherit all of this, and any that is there already has none.
    # A thread's status would not do as the test, since it does not show Landlock.
    if len(os.listdir("/proc/self/task")) > 1:
        gaps.append(_EARLIER_THREAD)
    return gaps


def _filter_system_calls(landlock_abi: int) -> bool:
    if platform.machine() != "x86_64":
        return False
    try:
        seccomp.install(
            guard_signals=landlock_abi < landlock.SIGNAL_SCOPE_ABI,
            guard_truncate=landlock_abi < landlock.TRUNCATE_ABI,
        )
    except OSError:
        return False
    return True
