"""The Linux calls that Python's standard library does not wrap."""

import ctypes
import os

PR_SET_PDEATHSIG = 1
PR_SET_SECCOMP = 22
PR_SET_CHILD_SUBREAPER = 36
PR_SET_NO_NEW_PRIVS = 38

_CAPABILITY_VERSION_3 = 0x20080522
_MFD_CLOEXEC, _MFD_ALLOW_SEALING = 1, 2
_libc = ctypes.CDLL(None, use_errno=True)


def syscall(number: int, *arguments: object) -> int:
    return _checked(_libc.syscall(ctypes.c_long(number), *map(_widened, arguments)))


def prctl(option: int, *arguments: object) -> int:
    padded = (*arguments, 0, 0, 0, 0)[:4]
    return _checked(_libc.prctl(option, *map(_widened, padded)))


def memfd_create(name: str, allows_sealing: bool = False) -> int:
    """conda-forge's Python is built without `os.memfd_create`."""
    flags = _MFD_CLOEXEC | (_MFD_ALLOW_SEALING if allows_sealing else 0)
    return _checked(_libc.memfd_create(name.encode(), flags))


def drop_capabilities() -> None:
    """Leaves root with no more power than any user."""
    header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0)
    _checked(_libc.capset(header, (ctypes.c_uint32 * 6)()))


def _widened(argument: object) -> object:
    return ctypes.c_long(argument) if isinstance(argument, int) else argument


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
