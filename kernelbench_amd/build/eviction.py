"""Keeps the cache of builds under its cap, by removing those that were used longest ago."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from ..settings import positive_number

LIMIT_VARIABLE = "KERNELBENCH_AMD_CACHE_LIMIT_GIB"
_DEFAULT_LIMIT_GIB = 5
# A sweep reads every entry, so a process adds this share of the cap between two of them.
_SHARE_BETWEEN_SWEEPS = 0.01
_SHARE_AFTER_A_SWEEP = 0.8
# No build takes this long, so its process was killed.
_ABANDONED_S = 24 * 3600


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
