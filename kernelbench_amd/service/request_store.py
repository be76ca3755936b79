"""Requests and their results, in SQLite. Each write is on disk when it returns."""

import json
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..errors import HarnessError, UsageError
from ..files.cache import digest
from ..results import Result
from .kernelgym import PRIORITIES, EvaluationRequest

STORE_NAME, STORE_SCHEMA = "requests.sqlite", 1
_TABLES = Path(__file__).with_name("requests.sql")


class QueueFull(Exception):
    """Nothing of the post was accepted."""


@dataclass(frozen=True)
class StoredRequest:
    task_id: str
    code_digest: str
    state: str
    """`pending`, `processing` or `done`."""
    submitted_s: float
    completed_s: float | None
    result: Result | None
    queue_position: int | None


def code_digest(request: EvaluationRequest) -> str:
    return digest(request.reference_code, request.kernel_code, request.entry_point or "Model")


class RequestStore:
    """For any number of threads, in one process."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        try:
            self._database = sqlite3.connect(path, check_same_thread=False)
            (schema,) = self._database.execute("PRAGMA user_version").fetchone()
            if schema > STORE_SCHEMA:
                raise UsageError(f"{path} has schema {schema}. Upgrade kernelbench-amd to open it.")
            self._database.executescript(_TABLES.read_text("utf-8"))
        except sqlite3.Error as error:
            raise UsageError(f"cannot open {path} ({error}). Give another --kb-results.") from error

    def accept(self, requests: Sequence[EvaluationRequest], most_waiting: int) -> None:
        """All or none. An id that is known is left as it is, unless it is to be refreshed."""
        with self._transaction() as database:
            added_count = 0
            for request in requests:
                query = "SELECT state, code_digest FROM requests WHERE task_id = ?"
                known, code = (
                    database.execute(query, [request.task_id]).fetchone(),
                    code_digest(request),
                )
                # A client that posts again after a time-out sends `force_refresh` again too.
                is_under_way = known and known[0] != "done" and known[1] == code
                if not known or (request.force_refresh and not is_under_way):
                    added_count += 1
                    priority = PRIORITIES.index(request.priority or "normal")
                    database.execute(
                        "REPLACE INTO requests (task_id, code_digest, priority, submitted_s, "
                        "request) VALUES (?, ?, ?, ?, ?)",
                        [request.task_id, code, priority, time.time(), request.model_dump_json()],
                    )
            query = "SELECT count(*) FROM requests WHERE state = 'pending'"
            if added_count and database.execute(query).fetchone()[0] > most_waiting:
                raise QueueFull

    def take_next(self) -> tuple[int, EvaluationRequest] | None:
        with self._transaction() as database:
            found = database.execute(
                "SELECT number, request FROM requests WHERE state = 'pending' "
                "ORDER BY priority, number LIMIT 1"
            ).fetchone()
            if found:
                database.execute(
                    "UPDATE requests SET state = 'processing' WHERE number = ?", found[:1]
                )
        return (found[0], EvaluationRequest.model_validate_json(found[1])) if found else None

    def finish(self, number: int, result: Result) -> None:
        """Nothing happens if the request has been replaced or deleted meanwhile."""
        with self._transaction() as database:
            database.execute(
                "UPDATE requests SET state = 'done', completed_s = ?, result = ? WHERE number = ?",
                [time.time(), json.dumps(result.to_row()), number],
            )

    def get(self, task_id: str) -> StoredRequest | None:
        with self._transaction() as database:
            found = database.execute(
                "SELECT task_id, code_digest, state, submitted_s, completed_s, result, "
                "CASE state WHEN 'pending' THEN (SELECT count(*) FROM requests AS other "
                "WHERE other.state = 'pending' AND (other.priority, other.number) "
                "<= (requests.priority, requests.number)) END FROM requests WHERE task_id = ?",
                [task_id],
            ).fetchone()
        if found is None:
            return None
        *columns, row, position = found
        return StoredRequest(*columns, row and Result.from_row(json.loads(row)), position)  # type: ignore[call-arg]

    def delete(self, task_id: str) -> None:
        with self._transaction() as database:
            database.execute("DELETE FROM requests WHERE task_id = ?", [task_id])

    def counts(self) -> dict[str, int]:
        with self._transaction() as database:
            found = database.execute("SELECT state, count(*) FROM requests GROUP BY state")
            return {"pending": 0, "processing": 0, "done": 0} | dict(found)

    def close(self) -> None:
        with self._lock:
            self._database.close()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._database:
                yield self._database
        except sqlite3.Error as error:
            raise HarnessError(
                f"the server cannot use {self._path.name} ({error}). Check its disk."
            ) from error
