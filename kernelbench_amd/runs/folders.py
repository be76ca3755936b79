"""What every folder of results needs: one writer, nothing overwritten, and inert CSV cells."""

import contextlib
import csv
import io
import itertools
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from ..errors import HarnessError, UsageError
from ..files.cache import file_lock
from ..files.text import one_line


def claim(folder: Path, flag: str = "--kb-results") -> contextlib.ExitStack:
    """Makes the folder, and keeps other runs out of it until the result is closed."""

    def refuse_to_share() -> None:
        raise UsageError(
            f"another run is writing to {folder}. Wait for it, or give another {flag}."
        )

    lock = contextlib.ExitStack()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.enter_context(file_lock(folder / ".lock", refuse_to_share))
    except OSError as error:
        raise UsageError(
            f"{flag}: cannot write to {folder}: {error.strerror}. Choose another folder."
        ) from error
    return lock


@contextlib.contextmanager
def writing_to(folder: Path, cure: str) -> Iterator[None]:
    """A full disk is the machine's fault."""
    try:
        yield
    except OSError as error:
        raise HarnessError(f"cannot write to {folder}: {error.strerror}. {cure}") from error


def set_aside(paths: Sequence[Path], copies: bool = False) -> Path | None:
    """Moves those of `paths` that exist into a new folder beside them, which it returns."""
    if not (earlier := [path for path in paths if path.exists()]):
        return None
    folders = (earlier[0].parent / f"earlier-{number}" for number in itertools.count(1))
    folder = next(folder for folder in folders if not folder.exists())
    folder.mkdir()
    for path in earlier:
        (shutil.copyfile if copies else shutil.move)(path, folder / path.name)
    return folder


def csv_text(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = one_line(value)
    # A spreadsheet would run these as formulas, and file names and messages are the submitter's.
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
