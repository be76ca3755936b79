"""The setting `include_paths`: header libraries that every build may use."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..errors import HarnessError
from ..files.cache import digest
from .request import BuildRequest


class Includes:
    def __init__(self, paths: Sequence[str]) -> None:
        self.folders = [Path(path) for path in paths]
        if absent := [folder for folder in self.folders if not folder.is_dir()]:
            raise HarnessError(f"include_paths: this machine has no {absent[0]}. Copy it there.")
        files = sorted(
            path
            for folder in self.folders
            for path in folder.rglob("*")
            if path.is_file() and ".git" not in path.relative_to(folder).parts
        )
        self._version = digest([(f, (s := f.stat()).st_size, s.st_mtime_ns) for f in files])

    def added_to(self, request: BuildRequest) -> BuildRequest:
        if not self.folders:
            return request
        # The macro makes an edited header a new build.
        flags = [*(shlex.quote(f"-I{f}") for f in self.folders), f"-DKB_INCLUDES={self._version}"]
        return replace(request, cflags=[*request.cflags, *flags])
