"""The fork server: imports torch once, then forks a supervisor for each child.

It is a new interpreter with a scrubbed environment, so a child inherits none of the judge's memory.
It never touches a GPU, whose runtimes do not survive a fork.
"""

import gc
import importlib
import os
import signal
import socket
import sys
import traceback

from .collector import paused_collector
from .fork_handler import FirstForkHandler
from .supervisor import supervise

_MAX_NAME_BYTES = 256


def main() -> None:
    requests = socket.socket(fileno=int(sys.argv[2]))
    handler = FirstForkHandler()
    _preload(sys.argv[3:])
    del sys.argv[1:]
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        message, descriptors, _, _ = socket.recv_fds(requests, _MAX_NAME_BYTES, 2)
        if not message:
            break
        if not descriptors:
            _preload([message.decode()])
            continue
        control, child_socket = (socket.socket(fileno=descriptor) for descriptor in descriptors)
        if os.fork() == 0:
            try:
                requests.close()
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                supervise(control, child_socket, handler)
            except (EOFError, ConnectionError):
                pass  # The judge has gone, and wants no report.
            except BaseException:
                traceback.print_exc()
            os._exit(0)
        control.close()
        child_socket.close()
    os._exit(0)


def _preload(modules: list[str]) -> None:
    with paused_collector():
        for module in modules:
            importlib.import_module(module)
        # Collections in a child would otherwise copy every page that holds an imported object.
        gc.freeze()
