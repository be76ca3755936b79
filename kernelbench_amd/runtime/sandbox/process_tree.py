"""What /proc says of a process and of those that it has started."""

import contextlib
import os
from pathlib import Path

MAX_PROCESSES = 128
_PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")
_TICKS_PER_S = os.sysconf("SC_CLK_TCK")


def activity(root: int) -> tuple[float, bool]:
    """Their seconds of processor time, and whether any of their threads has or awaits a core."""
    ticks, is_running = 0, False
    for pid in (root, *descendants(root)):
        with contextlib.suppress(OSError, IndexError):
            ticks += sum(map(int, _stat(pid)[11:15]))
            threads = os.listdir(f"/proc/{pid}/task")
            is_running = is_running or any(_stat(f"{pid}/task/{t}")[0] == b"R" for t in threads)
    return ticks / _TICKS_PER_S, is_running


def out_of_memory_kills() -> int:
    """How many processes Linux has killed for lack of memory, on the whole machine."""
    with contextlib.suppress(OSError, IndexError):
        return int(Path("/proc/vmstat").read_text().partition("oom_kill ")[2].split()[0])
    return 0


def private_bytes(pid: int) -> int:
    """Leaves out mapped files, which every process shares with the fork server."""
    with contextlib.suppress(OSError):
        lines = Path(f"/proc/{pid}/status").read_bytes().splitlines()
        counted = [line for line in lines if line.startswith((b"RssAnon:", b"RssShmem:"))]
        if counted:
            return sum(int(line.split()[1]) for line in counted) * 1024
        return int(Path(f"/proc/{pid}/statm").read_bytes().split()[1]) * _PAGE_BYTES
    return 0


def proportional_bytes(pid: int) -> int:
    """As `private_bytes`, but pages that forks have in common are divided among them."""
    with contextlib.suppress(OSError, KeyError):
        lines = Path(f"/proc/{pid}/smaps_rollup").read_bytes().splitlines()
        kib = {line.split()[0]: line.split()[1] for line in lines}
        saved_bytes = (int(kib[b"Anonymous:"]) - int(kib[b"Pss_Anon:"])) * 1024
        return private_bytes(pid) - saved_bytes
    return private_bytes(pid)


def descendants(root: int) -> list[int]:
    found: list[int] = []
    pending = [root]
    while pending and len(found) <= MAX_PROCESSES:
        children = children_of(pending.pop())
        found += children
        pending += children
    return found


def children_of(pid: int) -> list[int]:
    children: list[int] = []
    if Path("/proc/thread-self/children").exists():
        with contextlib.suppress(OSError):
            for thread in os.listdir(f"/proc/{pid}/task"):
                with contextlib.suppress(OSError):
                    listing = Path(f"/proc/{pid}/task/{thread}/children").read_bytes()
                    children += map(int, listing.split())
        return children
    # Kernels built without that listing have to be asked about every process.
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError):
            if int(_stat(name)[1]) == pid:
                children.append(int(name))
    return children


def _stat(process: int | str) -> list[bytes]:
    """The fields after its name: its state, its parent and so on."""
    return Path(f"/proc/{process}/stat").read_bytes().rpartition(b")")[2].split()
