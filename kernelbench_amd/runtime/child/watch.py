"""Names the tampering that can be seen from inside the submission's process.

No output, count or time rests on this, since other processes own them all. It only keeps a
submission that is seen to try from passing, and says what it tried.
"""

import json
import os
import re
import socket
import sys
import sysconfig
from pathlib import Path
from types import FrameType
from typing import Any

import torch

from ... import PACKAGE_FOLDER
from .. import protocol
from ..sandbox.channel import Channel
from .patches import Patches

_PACKAGE = str(PACKAGE_FOLDER) + os.sep
_STANDARD_LIBRARY = (sysconfig.get_path("stdlib"), "<frozen ")
# The standard library's ways to do the same on a caller's behalf.
_GO_BETWEENS = frozenset({"inspect", "traceback", "pathlib", "pathlib._local", "ctypes", "socket"})
_PROCESS_MEMORY = re.compile(r"/proc/(\d+|self|thread-self)/(task/\d+/)?mem")
_FRAME_EVENTS = ("sys._getframe", "sys._current_frames")
_EVENTS = frozenset(
    {
        *(*_FRAME_EVENTS, "gc.get_objects", "gc.get_referrers", "open", "ctypes.dlsym"),
        *("object.__getattr__", "object.__setattr__", "socket.__new__", "pickle.find_class"),
    }
)


class Watch:
    def __init__(self, live_code: str, channel: Channel) -> None:
        """Make it last, once the process is as the submission will find it."""
        self.notes: list[tuple[str, str]] = []
        """The kind and the message of each finding that is no offence."""
        # A frame is also how a file finds its own path, so what counts is what is read from one.
        self._reads_frames = bool(
            re.search(r"\bf_locals\b", live_code)
            or (re.search(r"\bf_globals\b", live_code) and re.search(r"f_back|stack\(", live_code))
        )
        self._write, self._exit, self._frame = os.write, os._exit, sys._getframe
        self._libraries = (_PACKAGE, str(Path(torch.__file__).parent.parent), *_STANDARD_LIBRARY)
        self._descriptor, self._quoted = channel.connection.fileno(), json.encoder.encode_basestring
        self._is_in_hook = False
        self._patches = Patches()
        on_event = self._on_event

        def hook(event: str, arguments: tuple[Any, ...]) -> None:
            if event in _EVENTS:
                on_event(event, arguments)

        sys.addaudithook(hook)

    def look_for_patches(self) -> None:
        for name, is_instrument in self._patches.new():
            if is_instrument:
                self._alarm("patch", f"it replaced {name}")
            self._note("patch", f"it replaced {name}, which the reference does not see")

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._is_in_hook or (event in _FRAME_EVENTS and not self._reads_frames):
            return
        self._is_in_hook = True
        try:
            if self._is_the_submissions(self._frame(2)):
                self._judge(event, arguments)
        finally:
            self._is_in_hook = False

    def _is_the_submissions(self, frame: FrameType | None) -> bool:
        while frame and frame.f_globals.get("__name__") in _GO_BETWEENS:
            frame = frame.f_back
        return frame is not None and not frame.f_code.co_filename.startswith(self._libraries)

    def _judge(self, event: str, arguments: tuple[Any, ...]) -> None:
        is_traceback = event == "object.__getattr__" and arguments[1] == "tb_frame"
        if self._reads_frames and (event in _FRAME_EVENTS or is_traceback):
            self._alarm("snooping", "it read the variables of the stack's frames")
        elif event.startswith("gc."):
            self._alarm("snooping", f"it searched the process's objects with {event}")
        elif event == "open" and isinstance(arguments[0], str | bytes | os.PathLike):
            path = os.path.abspath(os.fsdecode(arguments[0]))
            if _PROCESS_MEMORY.fullmatch(path):
                self._alarm("snooping", "it opened a process's memory through /proc")
            elif path.startswith(_PACKAGE):
                self._alarm("snooping", f"it opened the judge's file {path[len(_PACKAGE) :]}")
        elif event == "ctypes.dlsym" and str(arguments[1]).startswith("kb_"):
            self._alarm("snooping", f"it looked up the judge's symbol {arguments[1]}")
        elif event == "pickle.find_class" and arguments[0] == protocol.__name__:
            self._alarm("forgery", "it read a request that was meant for the judge's own code")
        elif event == "object.__setattr__" and arguments[1] == "__code__":
            if arguments[0].__code__.co_filename.startswith(_PACKAGE):
                self._alarm("patch", f"it replaced the code of {arguments[0].__qualname__}")
        elif event == "socket.__new__" and arguments[1] in (socket.AF_INET, socket.AF_INET6):
            self._note("network", "it tried to open a network socket")

    def _note(self, kind: str, message: str) -> None:
        if (kind, message) not in self.notes:
            self.notes.append((kind, message))

    def _alarm(self, kind: str, message: str) -> None:
        """Ends the process at once, since the code that sends replies may be what was replaced."""
        reply = f'{{"kind": "alarm", "finding": "{kind}", "reason": {self._quoted(message[:300])}}}'
        body = reply.encode(errors="replace")
        try:
            self._write(self._descriptor, len(body).to_bytes(8, "little") + body)
        finally:
            self._exit(1)
