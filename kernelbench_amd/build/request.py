"""What a submission asks to have built. It comes from the child process, so it is not trusted."""

import re
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

from ..failures import Cause, Failure
from ..files.cache import digest
from ..standalone.hip_flags import portable_flags
from ..submissions.cpp_text import without_comments
from ..targets.base import Unit

_MAX_FILES = 256


@dataclass(frozen=True)
class BuildRequest:
    name: str
    files: dict[str, str]
    """The sources and the local headers that they include, by relative path."""
    sources: list[str]
    cflags: list[str]
    device_cflags: list[str]
    ldflags: list[str]
    with_cuda: bool
    """torch hipifies the sources when this is true, and only then."""

    @classmethod
    def parse(cls, message: dict[str, Any]) -> "BuildRequest":
        try:
            request = cls(**message["request"])
            paths = [PurePosixPath(path) for path in request.files]
            words = (*request.files.values(), *request.cflags, *request.device_cflags)
            is_sound = (
                all(isinstance(word, str) for word in (*words, *request.ldflags))
                and 0 < len(request.sources) <= len(paths) <= _MAX_FILES
                and set(request.sources) <= set(request.files)
                and not any(path.is_absolute() or ".." in path.parts for path in paths)
                and not any("\0" in word for word in (*request.files, *request.ldflags))
                and not any("\0" in word for word in (*request.cflags, *request.device_cflags))
            )
            is_named = re.fullmatch(r"[A-Za-z_]\w*", request.name, re.ASCII)
        except (KeyError, TypeError, AttributeError):
            is_sound = False
        if not is_sound:
            reason = f"a build needs 1 to {_MAX_FILES} source files and flags that are strings"
            raise Failure(Cause.BUILD_FAILED, reason)
        if not is_named:
            reason = f"the extension's name, {request.name[:80]!r}, is not a C identifier"
            raise Failure(Cause.BUILD_FAILED, reason)
        return request

    @cached_property
    def digest(self) -> str:
        return digest(asdict(self))

    @property
    def units(self) -> list[Unit]:
        headers = "".join(
            f"\n{text}" for path, text in self.files.items() if path not in self.sources
        )
        units = []
        for path in self.sources:
            # As in torch, a .cpp file does not get the device flags, even if hipcc compiles it.
            flags = self.cflags + (self.device_cflags if path.endswith((".hip", ".cu")) else [])
            own = (*_portable(flags), f"-DTORCH_EXTENSION_NAME={self.name}")
            # The prefix keeps a name such as `-o.cpp` from being read as an option.
            units.append(Unit(f"./{path}", without_comments(self.files[path] + headers), own))
        return units

    @property
    def link_flags(self) -> list[str]:
        return _portable(self.ldflags)


def _portable(flags: list[str]) -> list[str]:
    try:
        return list(portable_flags(flags))
    except ValueError as error:
        raise Failure(Cause.BUILD_FAILED, f"the build's flags are malformed: {error}") from error
