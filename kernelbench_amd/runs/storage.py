"""A run's folder: results.jsonl is the record, and leaderboard.csv is made from it."""

import threading
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

from ..files.cache import write_atomically
from ..files.stored import append_lines, write_lines
from ..results import Result, read_results
from ..tasks.task import natural_order
from .folders import claim, csv_text, set_aside, writing_to
from .run_plan import PLAN_NAME, RunPlan, write_plan, write_source
from .workload_table import WORKLOAD_COLUMNS, workload_records, workloads_cell

RESULTS_NAME, LEADERBOARD_NAME = "results.jsonl", "leaderboard.csv"
WORKLOADS_NAME = "workloads.csv"
_TIMING_COLUMNS = (
    *("speedup_low", "speedup_high", "clock", "reference_ms", "reference_iqr_ms", "candidate_ms"),
    *("candidate_iqr_ms", "candidate_device_ms", "candidate_wall_ms"),
)
_ROOFLINE_COLUMNS = ("flops", "bytes", "bound", "share")
_COLUMNS = (
    *("schema", "task", "submission", "status", "compiled", "kernelbench_pass", "speedup"),
    *(*_TIMING_COLUMNS, *_ROOFLINE_COLUMNS, "target", "device", "arch", "size", "policy"),
    *("precision", "baseline", "seed", "reason", "measured_by", "own_share", "estimated_ms"),
    *("backward", "types", "workloads"),
)


class RunFolder:
    def __init__(self, folder: Path, plan: RunPlan, flag: str = "--kb-results") -> None:
        """Takes the folder for this run, and changes nothing in it yet."""
        self.folder = folder
        self.plan = plan
        self.results_path = folder / RESULTS_NAME
        self.leaderboard_path = folder / LEADERBOARD_NAME
        self.set_aside: Path | None = None
        """Where an earlier run's rows went, if there was one."""
        self.workloads_path = folder / WORKLOADS_NAME
        self._tables = [self.leaderboard_path, self.workloads_path]
        self._files = [self.results_path, *self._tables, folder / PLAN_NAME]
        self._rows: dict[tuple[str, str | None], Result] = {}
        self._is_started = False
        self._adding = threading.Lock()
        self._writing = partial(
            writing_to, folder, "The rows so far are kept. Make room, then add --kb-resume."
        )
        self._lock = claim(folder, flag)

    @property
    def results(self) -> list[Result]:
        return sorted(self._rows.values(), key=_row_order)

    def earlier_results(self) -> list[Result]:
        return read_results(self.results_path) if self.results_path.exists() else []

    def continue_from(self, earlier: list[Result], loses_rows: bool) -> None:
        """Keeps these rows of the earlier run. A new row replaces the old one for its item."""
        self._rows = {(result.task, result.submission): result for result in earlier}
        self._is_started = True
        with self._writing():
            if loses_rows:
                # A copy, so that the rows to keep are in their place at every moment.
                self.set_aside = set_aside(self._files, copies=True)
                for path in self._tables:
                    path.unlink(missing_ok=True)
            self._rewrite()  # An interruption may have left half a line to append to.
            write_plan(self.folder, self.plan)  # Last, as it vouches for the rows' headers.

    def set_aside_now(self, generated: Path) -> None:
        """An earlier run goes together with the kernels that were generated for it."""
        with self._writing():
            self.set_aside = set_aside([*self._files, generated])

    def add(self, result: Result, source: Mapping[str, str] | None = None) -> None:
        key = (result.task, result.submission)
        with self._adding, self._writing():
            if not self._is_started:
                self.set_aside = set_aside(self._files) or self.set_aside
                write_plan(self.folder, self.plan)
                self._is_started = True
            if source and result.submission_digest:
                write_source(self.folder, result.submission_digest, source)
            if self._rows.get(key) != result:
                append_lines(self.results_path, [result.to_row()])
                self._rows[key] = result

    def finish(self) -> None:
        with self._lock, self._adding, self._writing():
            if self._rows:
                self._rewrite()
                write_atomically(self.leaderboard_path, leaderboard_csv(self.results).encode())
            if records := [each for result in self.results for each in workload_records(result)]:
                write_atomically(self.workloads_path, csv_text(WORKLOAD_COLUMNS, records).encode())

    def _rewrite(self) -> None:
        write_lines(self.results_path, map(Result.to_row, self.results))


def leaderboard_csv(results: Iterable[Result]) -> str:
    rows = (
        flat_row(result) | {"types": result.types_text, "workloads": workloads_cell(result)}
        for result in results
    )
    return csv_text(_COLUMNS, rows)


def flat_row(result: Result) -> dict[str, object]:
    """With a column for each figure of the timing and the roofline, and one for the estimate."""
    figures = (result.timing or {}) | (result.roofline or {}) | result.measurement()
    return result.to_row() | figures | {"estimated_ms": result.estimated_ms}


def _row_order(result: Result) -> tuple[list[int | str], list[int | str]]:
    return natural_order(result.task), natural_order(result.submission or "")
