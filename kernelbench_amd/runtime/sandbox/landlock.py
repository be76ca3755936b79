"""File access, through Landlock (see landlock(7)). It needs no root and no namespaces."""

import os
import stat
import struct
from collections.abc import Iterator
from pathlib import Path

from .spec import Permissions
from .syscalls import syscall

SIGNAL_SCOPE_ABI = 6
TRUNCATE_ABI = 3

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_FOR_VERSION = 1
_RULE_PATH_BENEATH = 1
_SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS = 0b11

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1 << 0, 1 << 1, 1 << 2, 1 << 3
_TRUNCATE = 1 << 14
_READ = _EXECUTE | _READ_FILE | _READ_DIR
_RIGHTS_OF_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
_INSTALLED_PARTS = ("bin", "include", "lib", "lib64", "libexec", "pyvenv.cfg", "*.so", "*.so.*")


def abi_version() -> int:
    """0 where the kernel, or a container's system call filter, offers no Landlock."""
    try:
        return syscall(_CREATE_RULESET, 0, 0, _ASK_FOR_VERSION)
    except OSError:
        return 0


def restrict(access: Permissions, abi: int) -> None:
    right_count = {1: 13, 2: 14}.get(abi, 15)
    everything = (1 << right_count) - 1
    attributes = struct.pack("<Q", everything)
    if abi >= SIGNAL_SCOPE_ABI:
        attributes += struct.pack("<QQ", 0, _SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS)
    ruleset = syscall(_CREATE_RULESET, attributes, len(attributes), 0)
    hidden = [path.resolve() for path in access.hidden]
    for root in access.readable:
        for path in _without(root.resolve(), hidden):
            _allow(ruleset, path, _READ)
    for path in access.writable:
        _allow(ruleset, path, everything)
    # Other processes' folders stay shut: the judge's command line may hold the seed.
    for path in Path("/proc").iterdir():
        if not path.name.isdigit() and not path.is_symlink():
            _allow(ruleset, path, _READ)
    # A rule holds for one inode, and /proc makes new ones for folders that nobody keeps open.
    os.open("/proc/self", os.O_PATH)
    _allow(ruleset, Path("/proc/self"), everything)
    syscall(_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _without(root: Path, hidden: list[Path]) -> Iterator[Path]:
    """Landlock only allows, so a hole in a folder is made by allowing all that surrounds it."""
    if root in hidden:
        # As when a home folder is itself an install prefix, or is on LD_LIBRARY_PATH.
        yield from (path for part in _INSTALLED_PARTS for path in root.glob(part))
        return
    holes = [path for path in hidden if root in path.parents]
    if not holes:
        yield root
        return
    for child in root.glob("*"):
        if child not in holes and not child.is_symlink():
            yield from _without(child, holes)


def _allow(ruleset: int, path: Path, rights: int) -> None:
    try:
        descriptor = os.open(path, os.O_PATH)
    except OSError:
        return
    try:
        if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
            rights &= _RIGHTS_OF_FILES
        syscall(_ADD_RULE, ruleset, _RULE_PATH_BENEATH, struct.pack("<Qi", rights, descriptor), 0)
    finally:
        os.close(descriptor)
