"""A run's folder: results.jsonl is the record, and leaderboard.csv is made from it."""

import contextlib
import csv
import io
import itertools
import json
from collections.abc import Iterable
from pathlib import Path

from ..cache import file_lock, write_atomically
from ..errors import UsageError
from ..results import Result, read_results
from ..tasks import natural_order
from ..text import one_line

RESULTS_NAME, LEADERBOARD_NAME = "results.jsonl", "leaderboard.csv"
_TIMING_COLUMNS = ("reference_ms", "reference_iqr_ms", "candidate_ms", "candidate_iqr_ms")
_COLUMNS = (
    *("schema", "task", "submission", "status", "compiled", "kernelbench_pass", "speedup"),
    *(*_TIMING_COLUMNS, "target", "device", "arch", "size", "policy", "seed", "reason"),
)


class RunFolder:
    def __init__(self, folder: Path) -> None:
        """Takes the folder for this run, and changes nothing in it yet."""
        self.folder = folder
        self.results_path = folder / RESULTS_NAME
        self.leaderboard_path = folder / LEADERBOARD_NAME
        self.set_aside: Path | None = None
        """Where an earlier run's rows went, if there was one."""
        self._rows: dict[tuple[str, str | None], Result] = {}
        self._is_started = False
        self._lock = contextlib.ExitStack()
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._lock.enter_context(file_lock(folder / ".lock", self._refuse_to_share))
        except OSError as error:
            raise UsageError(
                f"--kb-results: cannot write to {folder}: {error.strerror}. Choose another folder."
            ) from error

    @property
    def results(self) -> list[Result]:
        return sorted(self._rows.values(), key=_row_order)

    def earlier_results(self) -> list[Result]:
        return read_results(self.results_path) if self.results_path.exists() else []

    def continue_from(self, earlier: list[Result], loses_rows: bool) -> None:
        """Keeps these rows of the earlier run. A new row replaces the old one for its item."""
        if loses_rows:
            self._set_earlier_run_aside()
        self._rows = {(result.task, result.submission): result for result in earlier}
        self._is_started = True
        if earlier:
            self._rewrite()  # An interruption may have left half a line to append to.

    def add(self, result: Result) -> None:
        if not self._is_started:
            self._set_earlier_run_aside()
            self._is_started = True
        key = (result.task, result.submission)
        if self._rows.get(key) != result:
            self._rows[key] = result
            with self.results_path.open("a", encoding="utf-8") as file:
                file.write(_json_line(result))

    def finish(self) -> None:
        if self._rows:
            self._rewrite()
            write_atomically(self.leaderboard_path, leaderboard_csv(self.results).encode())
        self._lock.close()

    def _rewrite(self) -> None:
        write_atomically(self.results_path, "".join(map(_json_line, self.results)).encode())

    def _set_earlier_run_aside(self) -> None:
        earlier = [path for path in (self.results_path, self.leaderboard_path) if path.exists()]
        if earlier:
            folders = (self.folder / f"earlier-{number}" for number in itertools.count(1))
            self.set_aside = next(folder for folder in folders if not folder.exists())
            self.set_aside.mkdir()
            for path in earlier:
                path.rename(self.set_aside / path.name)

    def _refuse_to_share(self) -> None:
        raise UsageError(
            f"another run is writing to {self.folder}. Wait for it, or give another --kb-results."
        )


def leaderboard_csv(results: Iterable[Result]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_COLUMNS)
    for result in results:
        row = result.to_row() | (result.timing or {})
        writer.writerow(_cell(row.get(column)) for column in _COLUMNS)
    return text.getvalue()


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = one_line(value)
    # A spreadsheet would run these as formulas, and file names and messages are the submitter's.
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text


def _json_line(result: Result) -> str:
    return json.dumps(result.to_row()) + "\n"


def _row_order(result: Result) -> tuple[list[int | str], list[int | str]]:
    return natural_order(result.task), natural_order(result.submission or "")
