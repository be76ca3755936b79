"""Programs and libraries on this machine."""

import os
import re
import shlex
import shutil
from pathlib import Path

from ..errors import UsageError


def command_words(command: str, what: str) -> list[str]:
    """The first is the program's whole path, so that it can be run from any folder."""
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise UsageError(f"{what} is malformed: {error}. Quote it as for a shell.") from error
    if not words or (program := shutil.which(os.path.expanduser(words[0]))) is None:
        raise UsageError(f"{what}, {''.join(words[:1])!r}, was not found. Check its path.")
    return [os.path.abspath(program), *words[1:]]


def loaded_library(name: str) -> Path | None:
    """The file of lib`name` that this process has loaded."""
    loaded = re.search(rf"/.*/lib{name}[^/\n]*$", Path("/proc/self/maps").read_text(), re.M)
    return Path(loaded[0]) if loaded else None
