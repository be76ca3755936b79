"""Starts one child, drains its output, holds it to its limits and leaves nothing of it.

It is a process of its own, so all of that still happens when the judge is busy or killed.
"""

import contextlib
import os
import select
import shutil
import signal
import socket
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from .channel import Channel
from .confine import confine
from .fork_handler import FirstForkHandler
from .printed import Printed
from .process_tree import (
    MAX_PROCESSES,
    children_of,
    descendants,
    out_of_memory_kills,
    private_bytes,
    proportional_bytes,
)
from .spec import Ending, ProcessSpec
from .syscalls import PR_SET_CHILD_SUBREAPER, PR_SET_PDEATHSIG, prctl

_POLL_S = 0.05


def supervise(
    control: socket.socket, child_socket: socket.socket, handler: FirstForkHandler
) -> None:
    """The judge ends the child by shutting `control` for writing, and has it removed by closing.

    Until then, each byte that it sends asks for what the child has printed since the last one.
    """
    channel = Channel(control)
    spec: ProcessSpec = channel.receive_request()[0]
    try:
        prctl(PR_SET_CHILD_SUBREAPER, 1)
        for copy in spec.sqlite_copies:
            copy.make()
        pid, output = _start_child(spec, control, child_socket, handler)
        # Held until the child is dead, so that the judge never hears it end and finds it alive.
        with child_socket:
            ending = _watch(pid, output, control, spec.memory_limit_bytes)
        channel.send_reply(asdict(ending))
        hang_up = select.poll()
        hang_up.register(control, select.POLLHUP)
        hang_up.poll()
    finally:
        shutil.rmtree(spec.folder, ignore_errors=True)


def _start_child(
    spec: ProcessSpec,
    control: socket.socket,
    child_socket: socket.socket,
    handler: FirstForkHandler,
) -> tuple[int, int]:
    """Its pid, and the pipe that it prints to."""
    output, output_sink = os.pipe()
    gaps: list[str] = []

    def enter_confinement() -> None:
        with _exiting_on_error():
            control.close()
            os.close(output)
            _detach(spec, output_sink)
            gaps.extend(confine(spec.access))

    if pid := handler.fork(enter_confinement):
        os.close(output_sink)
        return pid, output
    with _exiting_on_error():
        channel = Channel(child_socket)
        channel.send_reply({"confinement_gaps": gaps, "pid": os.getpid()})
        spec.main(channel)
    os._exit(0)


def _detach(spec: ProcessSpec, output_sink: int) -> None:
    os.setsid()
    prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    # If memory runs out before the limit is reached, the kernel is to pick the child.
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    os.dup2(output_sink, 1)
    os.dup2(output_sink, 2)
    os.close(output_sink)
    for name in spec.unset_variables:
        os.environ.pop(name, None)
    os.environ.update(spec.environment)
    tempfile.tempdir = None  # An import in the server may have settled on /tmp.
    os.chdir(spec.environment["HOME"])


@contextlib.contextmanager
def _exiting_on_error() -> Iterator[None]:
    try:
        yield
    except BaseException:
        try:
            traceback.print_exc()
            sys.stderr.flush()
        finally:
            os._exit(1)


def _watch(pid: int, output: int, control: socket.socket, memory_limit_bytes: int) -> Ending:
    printed = Printed(output)
    broken_limit = None
    sources = [output, control.fileno()]
    next_check, kills_before = 0.0, out_of_memory_kills()
    while not broken_limit and not _has_ended(pid):
        ready, _, _ = select.select(sources, [], [], _POLL_S)
        if output in ready and not printed.read():
            sources.remove(output)
        if control.fileno() in ready and not _answer(control, printed):
            break
        if time.monotonic() >= next_check:
            broken_limit = _check_limits(memory_limit_bytes)
            next_check = time.monotonic() + _POLL_S
    has_died = not broken_limit and _has_ended(pid)
    exit_code = _end_everything(pid)
    is_starved = has_died and exit_code == -signal.SIGKILL and out_of_memory_kills() > kills_before
    rest = printed.take()
    return Ending(exit_code, broken_limit, printed.tail, is_starved, rest)


def _answer(control: socket.socket, printed: Printed) -> bool:
    """False if the judge wants the child ended, or has gone."""
    with contextlib.suppress(ConnectionError):
        if control.recv(1):
            Channel(control).send_reply({"printed": printed.take()})
            return True
    return False


def _has_ended(pid: int) -> bool:
    return bool(os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT))


def _check_limits(memory_limit_bytes: int) -> str | None:
    # Resident memory, since GPU runtimes reserve terabytes of addresses and defeat RLIMIT_AS.
    processes = descendants(os.getpid())
    if len(processes) > MAX_PROCESSES:
        return f"started more than {MAX_PROCESSES} processes"
    # The second measure is slower to take, and is lower if some of them are copies of one another.
    measures = (private_bytes, proportional_bytes)
    if all(sum(map(measure, processes)) > memory_limit_bytes for measure in measures):
        return f"went over the memory limit of {memory_limit_bytes / 2**30:g} GiB"
    return None


def _end_everything(pid: int) -> int:
    for kill in (os.killpg, os.kill):
        with contextlib.suppress(ProcessLookupError):
            kill(pid, signal.SIGKILL)
    exit_code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    # Without seccomp a descendant can leave the group, but as an orphan it comes to us.
    while orphans := children_of(os.getpid()):
        for orphan in orphans:
            os.kill(orphan, signal.SIGKILL)
            os.waitpid(orphan, 0)
    return exit_code
