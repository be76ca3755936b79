"""Starts the submission's process anew under a tool that has to start it, as a profiler does."""

import os
import socket
import sys
from collections.abc import Sequence
from pathlib import Path

from ..sandbox.allowlists import python_calling
from ..sandbox.channel import Channel
from .main import serve

_COUNTER_LIBRARY = "libhsa-amd-aqlprofile64.so"


def main(launcher: Sequence[str], channel: Channel) -> None:
    """It is confined already, and so is all that it starts."""
    # The tool may close any other descriptor.
    os.dup2(channel.connection.fileno(), 0)
    # rocprofv3's handler of SIGABRT can call itself for ever, which turns an abort into a hang.
    os.environ["ROCPROF_SIGNAL_HANDLERS"] = "0"
    _link_counter_library(Path(launcher[0]).resolve().parent.parent / "lib")
    python = python_calling(resume, sys.path)
    os.execv(launcher[0], [*map(os.path.expanduser, launcher), *python])


def _link_counter_library(folder: Path) -> None:
    """ROCm's runtime opens it by a name with no version, which ROCm's wheel does not have."""
    versions = sorted(folder.glob(f"{_COUNTER_LIBRARY}.*"))
    if versions and not (folder / _COUNTER_LIBRARY).exists():
        (links := Path.home() / ".links").mkdir()
        (links / _COUNTER_LIBRARY).symlink_to(versions[0])
        searched = (os.environ.get("LD_LIBRARY_PATH"), str(links))
        os.environ["LD_LIBRARY_PATH"] = ":".join(filter(None, searched))


def resume() -> None:
    connection = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    serve(Channel(connection))
