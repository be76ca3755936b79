"""Finished builds. Past its cap, the cache drops those that were used longest ago."""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..errors import HarnessError
from ..files.cache import cache_folder, ensure_entry
from ..settings import positive_number

LIMIT_VARIABLE = "KERNELBENCH_AMD_CACHE_LIMIT_GIB"
_DEFAULT_LIMIT_GIB = 5
# A sweep reads every entry, so a process adds this share of the cap between two of them.
_SHARE_BETWEEN_SWEEPS = 0.01
_SHARE_AFTER_A_SWEEP = 0.8
# No build takes this long, so its process was killed.
_ABANDONED_S = 24 * 3600
_LIBRARY_NAME, _REPORT_NAME, _CHECKSUM_NAME = "extension.so", "report.json", "sha256"
_READINGS = 3


class BuildCache:
    def __init__(self) -> None:
        self._evictor = Evictor()

    def has(self, key: str) -> bool:
        return (cache_folder("builds") / key).is_dir()

    def get(self, key: str, build: Callable[[], tuple[bytes, Any]]) -> tuple[bytes, Any]:
        """A library and its report. An entry that is damaged is built again."""
        entry = cache_folder("builds") / key

        def fill(folder: Path) -> None:
            library, report = build()
            encoded = json.dumps(report).encode()
            (folder / _LIBRARY_NAME).write_bytes(library)
            (folder / _REPORT_NAME).write_bytes(encoded)
            (folder / _CHECKSUM_NAME).write_bytes(hashlib.sha256(library + encoded).digest())

        for _ in range(_READINGS):
            is_new = not entry.is_dir()
            ensure_entry(entry, fill)
            # Another process may evict it at any moment.
            with suppress(FileNotFoundError):
                names = (_LIBRARY_NAME, _REPORT_NAME, _CHECKSUM_NAME)
                library, report, checksum = ((entry / name).read_bytes() for name in names)
                if hashlib.sha256(library + report).digest() == checksum:
                    os.utime(entry)
                    if is_new:
                        self._evictor.note_added(entry)
                    return library, json.loads(report)
            shutil.rmtree(entry, ignore_errors=True)
        raise HarnessError(f"the cached build {entry} is damaged. Delete it, and check the disk.")


class Evictor:
    def __init__(self) -> None:
        limit_gib = os.environ.get(LIMIT_VARIABLE, "").strip() or _DEFAULT_LIMIT_GIB
        self._limit_bytes = positive_number(limit_gib, LIMIT_VARIABLE) * 2**30
        self._bytes_until_sweep = 0.0

    def note_added(self, entry: Path) -> None:
        self._bytes_until_sweep -= _size_bytes(entry)
        if self._bytes_until_sweep < 0:
            self._bytes_until_sweep = _SHARE_BETWEEN_SWEEPS * self._limit_bytes
            self._sweep(entry.parent)

    def _sweep(self, folder: Path) -> None:
        entries = []
        for path in folder.iterdir():
            with suppress(OSError):
                used_s = path.stat().st_mtime
                if not path.suffix:
                    entries.append((used_s, _size_bytes(path), path))
                elif used_s < time.time() - _ABANDONED_S:
                    shutil.rmtree(path) if path.is_dir() else path.unlink()
        total_bytes = sum(size for _, size, _ in entries)
        if total_bytes <= self._limit_bytes:
            return
        for _, size, path in sorted(entries):
            if total_bytes <= _SHARE_AFTER_A_SWEEP * self._limit_bytes:
                return
            total_bytes -= size
            # Renamed first, so that no reader finds half an entry.
            with suppress(OSError):
                shutil.rmtree(path.rename(path.with_suffix(f".evicted{os.getpid()}")))


def _size_bytes(entry: Path) -> int:
    with suppress(OSError):
        return sum(path.stat().st_size for path in entry.iterdir())
    return 0
