"""A child's own copies of what MIOpen and TunableOp have found out for the reference.

Both write to the files that they read, so a child cannot share them. Nothing is copied back.
"""

import ctypes
import os
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

_FOLDER = ".libraries"
_MIOPEN_DATABASES, _MIOPEN_KERNELS = ".config/miopen", ".cache/miopen"
# Every start pays for the copy. Without a kernel in its cache, MIOpen only compiles it again.
_MAX_SQLITE_BYTES = 256 << 20
_SQLITE_TIMEOUT_S = 10
# The types of file system that MIOpen avoids: NFS, SMB, SMB2, CIFS, Coda, OCFS2, AFS, Lustre, Ceph.
_NETWORKED = (
    *(0x6969, 0x517B, 0xFE534D42, 0xFF534D42, 0x73757245),
    *(0x7461636F, 0x5346414F, 0x0BD00BD0, 0x00C36400),
)


@dataclass(frozen=True)
class SqliteCopy:
    source: Path
    destination: Path

    def make(self) -> None:
        """Not in the worker, where closing the file would drop the locks that MIOpen has on it."""
        deadline_s = time.monotonic() + _SQLITE_TIMEOUT_S

        def give_up_if_late(status: int, _remaining: int, _total: int) -> None:
            if status != sqlite3.SQLITE_DONE and time.monotonic() > deadline_s:
                raise TimeoutError

        try:
            self.destination.parent.mkdir(parents=True, exist_ok=True)
            with (
                closing(sqlite3.connect(f"{self.source.as_uri()}?mode=ro", uri=True)) as source,
                closing(sqlite3.connect(self.destination)) as destination,
            ):
                destination.execute("PRAGMA synchronous = OFF")
                # Copying the file would miss the newest rows, which are in its write-ahead log.
                source.backup(destination, progress=give_up_if_late)
        except (sqlite3.Error, OSError):
            self.destination.unlink(missing_ok=True)


class LibraryDatabases:
    def __init__(self, settings: Mapping[str, str], scratch: Path) -> None:
        """It makes `scratch`, before the child starts. Close it after the child has ended."""
        self._settings = settings
        self._staging = scratch.parent / "copying"
        self._copied: dict[Path, tuple[int, ...]] = {}
        self._listed: tuple[int, ...] = ()
        self._texts: list[Path] = []
        folder = scratch / _FOLDER
        folder.mkdir(parents=True)
        # The child could put a link in the folder's place, so its path is never used again.
        self._folder = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        self._miopen = _miopen_folder(settings.get("MIOPEN_USER_DB_PATH"), _MIOPEN_DATABASES)
        self.variables = {"MIOPEN_USER_DB_PATH": str(folder)}
        """They lead the child's libraries to the copies."""
        if settings.get("PYTORCH_TUNABLEOP_FILENAME") != "":
            self.variables["PYTORCH_TUNABLEOP_FILENAME"] = str(folder / "tunableop%d.csv")

        chosen = settings.get("MIOPEN_CUSTOM_CACHE_DIR")
        kernels = _miopen_folder(chosen, _MIOPEN_KERNELS)
        copies = [SqliteCopy(path, folder / path.name) for path in self._miopen.glob("*.udb")]
        if kernels == Path.home() / _MIOPEN_KERNELS and not chosen:
            # There each version of MIOpen has a folder, and the child's must find its own.
            theirs, caches = scratch / _MIOPEN_KERNELS, kernels.glob("*/*.ukdb")
        else:
            self.variables["MIOPEN_CUSTOM_CACHE_DIR"] = str(folder)
            theirs, caches = folder, kernels.glob("*.ukdb")
        copies += [SqliteCopy(path, theirs / path.relative_to(kernels)) for path in caches]
        self.sqlite_copies = tuple(_newest_that_fit(copies))
        """These are made only once, since replacing a database that is open would corrupt it."""

    def refresh(self) -> None:
        """Copies the text files that have changed. A child starts before the reference has run."""
        # This also runs within a call that is timed from outside, so it seldom lists the folder.
        with suppress(OSError):
            if (version := _version(self._miopen)) != self._listed:
                self._texts = [*self._miopen.glob("*.ufdb.txt"), *self._miopen.glob("*.udb.txt")]
                self._listed = version
        for source in self._texts:
            with suppress(OSError):
                if self._copy_if_changed(source, source.name):
                    # MIOpen reads a database again if this is later than its last reading.
                    self._put(f"{source.name}.time", str(time.monotonic_ns()).encode())
        if results := _tunable_op_results(self._settings):
            with suppress(OSError):
                self._copy_if_changed(results, "tunableop0.csv")

    def close(self) -> None:
        os.close(self._folder)

    def _copy_if_changed(self, source: Path, name: str) -> bool:
        if (version := _version(source)) == self._copied.get(source):
            return False
        content = source.read_bytes()
        # Another worker may be halfway through a line.
        self._put(name, content[: content.rfind(b"\n") + 1])
        self._copied[source] = version
        return True

    def _put(self, name: str, content: bytes) -> None:
        """Renaming follows no link that the child may have left under that name."""
        self._staging.write_bytes(content)
        os.rename(self._staging, name, dst_dir_fd=self._folder)


def _version(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _miopen_folder(chosen: str | None, default: str) -> Path:
    if chosen:
        return Path(chosen.replace("~", str(Path.home()))).absolute()
    if _is_networked(Path.home() / default):
        temporary = map(os.environ.get, ("TMPDIR", "TMP", "TEMP", "TEMPDIR"))
        return Path(next(filter(None, temporary), "/tmp")).absolute()
    return Path.home() / default


def _is_networked(path: Path) -> bool:
    existing = next(place for place in (path, *path.parents) if os.path.exists(place))
    status = (ctypes.c_ulong * 32)()  # A struct statfs, which starts with the type.
    return ctypes.CDLL(None).statfs(bytes(existing), status) == 0 and status[0] in _NETWORKED


def _newest_that_fit(copies: list[SqliteCopy]) -> Iterator[SqliteCopy]:
    found = []
    for copy in copies:
        with suppress(OSError):
            found.append((copy.source.stat(), copy))
    room_bytes = _MAX_SQLITE_BYTES
    for status, copy in sorted(found, key=lambda entry: -entry[0].st_mtime):
        if status.st_size <= room_bytes:
            room_bytes -= status.st_size
            yield copy


def _tunable_op_results(settings: Mapping[str, str]) -> Path | None:
    """The file's name holds the number of the card, which in a child is always 0."""
    name = settings.get("PYTORCH_TUNABLEOP_FILENAME", "tunableop_results.csv")
    if settings.get("PYTORCH_TUNABLEOP_ENABLED") != "1" or not name:
        return None
    import torch  # The fork server is started before the worker imports it.

    card = torch.cuda.current_device() if torch.cuda.is_initialized() else 0  # type: ignore[no-untyped-call]
    if "%d" in name:
        return Path(name.replace("%d", str(card), 1))
    stem, dot, suffix = name.rpartition(".")
    return Path(f"{stem}{card}.{suffix}" if dot else f"{name}{card}")
