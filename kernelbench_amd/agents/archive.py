"""Every model call and candidate of every search, in SQLite. docs/generating.md has the tables."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

from ..errors import HarnessError, UsageError
from ..results import Result
from ..submissions.submission import Submission
from ..tasks.task import Task

ARCHIVE_SCHEMA = 1
_APPLICATION_ID = int.from_bytes(b"KBAM")
_PATIENCE_S = 120
_MODEL = "(SELECT model FROM calls WHERE calls.id = candidates.call) AS model"


@dataclass(frozen=True)
class Candidate:
    id: int
    submission: Submission
    result: Result | None
    skipped: str
    """Why it has no result."""
    parent: int
    """0 for none."""
    model: str | None
    """The one that wrote it, where that was through a call of ours."""


@dataclass(frozen=True)
class Spending:
    calls: int = 0
    tokens: int = 0
    usd: float = 0.0

    def __str__(self) -> str:
        return f"{self.tokens:,} tokens" + (f", ${self.usd:,.4f}" if self.usd else "")


class Archive:
    """Any number of threads and processes may write. Each write is on disk when it returns."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with self._connected() as database:
                self._create_or_check(database)
        except (HarnessError, OSError) as error:
            raise UsageError(
                f"{path} cannot be an archive ({error.__cause__ or error}). Choose another file."
            ) from error

    def extend(self) -> None:
        """Adds what an older archive lacks. Only a search needs it, so `export` writes nothing."""
        with self._connected() as database:
            database.execute("BEGIN IMMEDIATE")
            if not database.execute("PRAGMA table_info(lost_calls)").fetchall():
                _define(database, since="ALTER TABLE")
            database.execute("COMMIT")

    def add_task(self, task: Task) -> None:
        self._insert("tasks", {"digest": task.digest, "id": task.id, "source": task.source})

    def add_call(self, search: str, task: Task, step: str, **columns: Any) -> None:
        self._insert("calls", {"search": search, "task": task.digest, "step": step, **columns})

    def add_lost_call(self, search: str, task: Task, step: str, **columns: Any) -> None:
        self._insert("lost_calls", {"search": search, "task": task.digest, "step": step, **columns})

    def call(self, search: str, task: Task, step: str) -> sqlite3.Row | None:
        query = "SELECT * FROM calls WHERE search = ? AND task = ? AND step = ?"
        return next(iter(self.rows(query, search, task.digest, step)), None)

    def spent(self, search: str) -> tuple[Spending, Spending]:
        """On replies, and on calls that were lost."""
        totals = "COUNT(*), IFNULL(SUM(input_tokens + output_tokens), 0), TOTAL(cost_usd)"
        replied, lost = (
            Spending(*self.rows(f"SELECT {totals} FROM {table} WHERE search = ?", search)[0])
            for table in ("calls", "lost_calls")
        )
        return replied, lost

    def add_candidate(
        self,
        search: str,
        task: Task,
        step: str,
        submission: Submission,
        result: Result | None,
        **columns: Any,
    ) -> Candidate:
        key = {"search": search, "task": task.digest, "step": step, "digest": submission.digest}
        columns |= {"entry": submission.entry, "files": json.dumps(dict(submission.files))}
        if result is not None:
            columns |= {"status": result.status.value, "speedup": result.speedup}
            columns |= {"device": result.device, "result": json.dumps(result.to_row())}
        self._insert("candidates", key | columns)
        stored = self.candidate(search, task, step, submission)
        assert stored is not None
        return stored

    def candidate(
        self, search: str, task: Task, step: str, submission: Submission
    ) -> Candidate | None:
        where = "search = ? AND task = ? AND step = ? AND digest = ?"
        found = self.candidates(where, search, task.digest, step, submission.digest)
        return found[0] if found else None

    def candidates(self, where: str, *values: object) -> list[Candidate]:
        return [
            Candidate(
                row["id"],
                Submission(row["entry"], json.loads(row["files"])),
                row["result"] and Result.from_row(json.loads(row["result"])),
                row["skipped"] or "",
                row["parent"] or 0,
                row["model"],
            )
            for row in self.rows(f"SELECT *, {_MODEL} FROM candidates WHERE {where}", *values)
        ]

    def candidates_by_task(self) -> dict[str, list[int]]:
        """Their ids, under each task's digest. No index leads with the task."""
        found = defaultdict(list)
        for task, number in self.rows("SELECT task, id FROM candidates ORDER BY id"):
            found[task].append(number)
        return found

    def candidates_numbered(self, ids: Sequence[int]) -> list[Candidate]:
        return self.candidates("id IN (SELECT value FROM json_each(?))", json.dumps(ids))

    def add_lessons(self, text: str, last_candidate: int) -> None:
        self._insert("lessons", {"text": text, "last_candidate": last_candidate})

    def lessons(self) -> tuple[str, int]:
        """The newest, and the last candidate that they drew on."""
        newest = self.rows("SELECT text, last_candidate FROM lessons ORDER BY id DESC LIMIT 1")
        return (newest[0][0], newest[0][1]) if newest else ("", 0)

    def rows(self, query: str, *values: object) -> list[sqlite3.Row]:
        with self._connected() as database:
            return database.execute(query, list(map(_storable, values))).fetchall()

    def _insert(self, table: str, columns: Mapping[str, object]) -> None:
        names, marks = ", ".join(columns), ", ".join("?" * len(columns))
        query = f"INSERT INTO {table} ({names}) VALUES ({marks}) ON CONFLICT DO NOTHING"
        self.rows(query, *columns.values())

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        # SQLite's default journal, as its write-ahead log does not work on a network file system.
        try:
            with closing(sqlite3.connect(self.path, _PATIENCE_S, isolation_level=None)) as database:
                database.row_factory = sqlite3.Row
                yield database
        except sqlite3.DatabaseError as error:
            raise HarnessError(
                f"the archive {self.path} failed: {error}. Check the disk, then run again to go on."
            ) from error

    def _create_or_check(self, database: sqlite3.Connection) -> None:
        def identity() -> tuple[int, ...]:
            queries = ("PRAGMA application_id", "PRAGMA user_version", "PRAGMA schema_version")
            return tuple(database.execute(query).fetchone()[0] for query in queries)

        if not all(identity()):
            database.execute("BEGIN IMMEDIATE")
            if not any(identity()):
                _define(database, since="CREATE TABLE")
                database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
                database.execute(f"PRAGMA user_version = {ARCHIVE_SCHEMA}")
            database.execute("COMMIT")
        application, schema, _ = identity()
        if application != _APPLICATION_ID:
            raise UsageError(f"{self.path} is some other program's database. Choose another file.")
        if schema != ARCHIVE_SCHEMA:
            raise UsageError(f"{self.path} has schema {schema}. Upgrade kernelbench-amd.")


def _define(database: sqlite3.Connection, since: str) -> None:
    """Runs archive.sql, from the first statement that starts with `since`."""
    script = resources.files(__package__).joinpath("archive.sql").read_text("utf-8")
    for statement in script[script.index(since) :].split(";"):
        database.execute(statement)


def _storable(value: object) -> object:
    """A reply may hold half a surrogate pair, which SQLite refuses."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else value
