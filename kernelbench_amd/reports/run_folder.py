"""A run's folder: results.jsonl is the record, and leaderboard.csv is made from it."""

import json
from collections.abc import Iterable
from pathlib import Path

from ..cache import write_atomically
from ..results import Result, read_results
from ..tasks import natural_order
from .files import claim, csv_text, set_aside

RESULTS_NAME, LEADERBOARD_NAME = "results.jsonl", "leaderboard.csv"
_TIMING_COLUMNS = ("reference_ms", "reference_iqr_ms", "candidate_ms", "candidate_iqr_ms")
_COLUMNS = (
    *("schema", "task", "submission", "status", "compiled", "kernelbench_pass", "speedup"),
    *(*_TIMING_COLUMNS, "target", "device", "arch", "size", "policy"),
    *("precision", "seed", "reason"),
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
        self._lock = claim(folder)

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
        self.set_aside = set_aside([self.results_path, self.leaderboard_path]) or self.set_aside


def leaderboard_csv(results: Iterable[Result]) -> str:
    return csv_text(_COLUMNS, (result.to_row() | (result.timing or {}) for result in results))


def _json_line(result: Result) -> str:
    return json.dumps(result.to_row()) + "\n"


def _row_order(result: Result) -> tuple[list[int | str], list[int | str]]:
    return natural_order(result.task), natural_order(result.submission or "")
