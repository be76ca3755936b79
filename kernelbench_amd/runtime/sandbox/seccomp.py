"""What Landlock leaves open, closed with a system call filter (see seccomp(2)). x86-64 only."""

import ctypes
import errno
import os
import socket
import struct

from .syscalls import PR_SET_SECCOMP, prctl

_MODE_FILTER = 2
_AUDIT_ARCH_X86_64 = 0xC000003E
_X32_CALLS_START = 0x40000000
_LOAD, _AND, _JUMP_IF_EQUAL, _JUMP_IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_ALLOW, _ERRNO = 0x7FFF0000, 0x00050000
_REFUSE, _PRETEND_SUCCESS = _ERRNO | errno.EPERM, _ERRNO
_NUMBER_OFFSET, _ARCH_OFFSET, _ARGUMENTS_OFFSET = 0, 4, 16
_ALL_BITS, _SOCKET_TYPE_BITS = 0xFFFFFFFF, 0xF

_SOCKET, _SOCKETPAIR, _KILL, _TRUNCATE, _TGKILL, _PRLIMIT = 41, 53, 62, 76, 234, 302
_REFUSED = {
    # A local socket, such as Docker's or an SSH agent's, is as good as the network.
    "connect": 42,
    # It would make sockets behind this filter's back.
    "io_uring_setup": 425,
    # One signal to the process group must reach every descendant.
    "setpgid": 109,
    "setsid": 112,
    "ptrace": 101,
    "process_vm_readv": 310,
    "process_vm_writev": 311,
    "pidfd_getfd": 438,
    # The user's key rings hold secrets.
    "add_key": 248,
    "request_key": 249,
    "keyctl": 250,
}
_OTHER_WAYS_TO_SIGNAL = {
    "rt_sigqueueinfo": 129,
    "tkill": 200,
    "rt_tgsigqueueinfo": 297,
    "pidfd_send_signal": 424,
}
# Landlock does not guard a file's mode, owner, times or attributes. Honest tools set these on
# their own files and stop if refused, so the calls succeed and do nothing.
_IGNORED = {
    "chmod": (90, 91, 268, 452),
    "chown": (92, 93, 94, 260),
    "utime": (132, 235, 261, 280),
    "setxattr": (188, 189, 190, 463),
    "removexattr": (197, 198, 199, 466),
}

_Instruction = tuple[int, int, int, int]


def install(*, guard_signals: bool, guard_truncate: bool) -> None:
    """The two guards stand in for what older versions of Landlock lack."""
    pid = os.getpid()
    # A datagram socket can reach a named socket without `connect`.
    connected_types = _require(1, [socket.SOCK_STREAM, socket.SOCK_SEQPACKET], _SOCKET_TYPE_BITS)
    rules = {number: [_return(_REFUSE)] for number in _REFUSED.values()}
    rules |= {n: [_return(_PRETEND_SUCCESS)] for numbers in _IGNORED.values() for n in numbers}
    rules[_SOCKET] = rules[_SOCKETPAIR] = _require(0, [socket.AF_UNIX]) + connected_types
    rules[_PRLIMIT] = _require(0, [0])
    if guard_signals:
        rules |= {number: [_return(_REFUSE)] for number in _OTHER_WAYS_TO_SIGNAL.values()}
        rules[_KILL] = rules[_TGKILL] = _require(0, [0, pid, -pid & _ALL_BITS])
    if guard_truncate:
        rules[_TRUNCATE] = [_return(_REFUSE)]

    program = [
        (_LOAD, 0, 0, _ARCH_OFFSET),
        (_JUMP_IF_EQUAL, 1, 0, _AUDIT_ARCH_X86_64),
        _return(_REFUSE),
        (_LOAD, 0, 0, _NUMBER_OFFSET),
        (_JUMP_IF_AT_LEAST, 0, 1, _X32_CALLS_START),
        _return(_REFUSE),
    ]
    for number, checks in rules.items():
        program += [(_JUMP_IF_EQUAL, 0, len(checks) + 1, number), *checks, _return(_ALLOW)]
    program.append(_return(_ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("<HBBI", *step) for step in program))
    prctl(PR_SET_SECCOMP, _MODE_FILTER, struct.pack("HP", len(program), ctypes.addressof(code)))


def _return(action: int) -> _Instruction:
    return (_RETURN, 0, 0, action)


def _require(argument: int, values: list[int], mask: int = _ALL_BITS) -> list[_Instruction]:
    """Refuses the call unless the argument is one of `values`; falls through if it is."""
    return [
        (_LOAD, 0, 0, _ARGUMENTS_OFFSET + 8 * argument),
        (_AND, 0, 0, mask),
        *((_JUMP_IF_EQUAL, len(values) - index, 0, value) for index, value in enumerate(values)),
        _return(_REFUSE),
    ]
