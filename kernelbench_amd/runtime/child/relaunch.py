"""Starts the submission's process anew under a tool that has to start it, as a profiler does."""

import os
import socket
import sys
from collections.abc import Sequence

from ..sandbox.allowlists import python_calling
from ..sandbox.channel import Channel
from .main import serve


def main(launcher: Sequence[str], channel: Channel) -> None:
    """It is confined already, and so is all that it starts."""
    # The tool may close any other descriptor.
    os.dup2(channel.connection.fileno(), 0)
    python = python_calling(resume, sys.path)
    os.execv(launcher[0], [*map(os.path.expanduser, launcher), *python])


def resume() -> None:
    connection = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    serve(Channel(connection))
