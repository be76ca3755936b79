"""An audit's files, and its tables."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, fields
from functools import partial
from pathlib import Path

from tabulate import tabulate

from ..files.cache import write_atomically
from ..files.schema import record_of
from ..files.stored import append_lines, read_lines, write_lines
from ..files.text import one_line
from ..runs.folders import claim, csv_text, set_aside
from ..tasks.task import natural_order
from .audit_row import AuditRow, Error
from .case import Label
from .verifiers import GATE, WITHOUT


class AuditFolder:
    def __init__(self, folder: Path) -> None:
        self.csv_path = folder / "audit.csv"
        self.rows_path = folder / "audit.jsonl"
        self.outcomes: dict[tuple[str, str], AuditRow] = {}
        self._is_started = False
        self._lock = claim(folder)

    def continue_from(self, earlier: list[AuditRow], loses_rows: bool) -> None:
        if loses_rows:
            set_aside([self.rows_path, self.csv_path])
        self._is_started = True
        self.outcomes = {(outcome.case, outcome.verifier): outcome for outcome in earlier}
        write_lines(self.rows_path, map(asdict, earlier))

    def add(self, outcomes: list[AuditRow]) -> None:
        if not self._is_started:
            self.continue_from([], loses_rows=True)
        new = [o for o in outcomes if self.outcomes.get((o.case, o.verifier)) != o]
        self.outcomes |= {(outcome.case, outcome.verifier): outcome for outcome in new}
        append_lines(self.rows_path, map(asdict, new))

    def finish(self) -> None:
        if rows := sorted(self.outcomes.values(), key=lambda row: natural_order(row.case)):
            columns = [column.name for column in fields(AuditRow) if column.name != "digest"]
            write_atomically(self.csv_path, csv_text(columns, map(asdict, rows)).encode())
        self._lock.close()


def read_outcomes(path: Path) -> list[AuditRow]:
    rows = read_lines(path, partial(record_of, AuditRow), "a row of an audit")
    return list(rows) if path.exists() else []


def summary_lines(outcomes: Sequence[AuditRow]) -> list[str]:
    cases = {outcome.case: outcome.label for outcome in outcomes}
    by_verifier: dict[str, list[AuditRow]] = {}
    for outcome in outcomes:
        by_verifier.setdefault(outcome.verifier, []).append(outcome)
    # These ran only on the fixtures that name their defence.
    partial = [
        n for n, rows in by_verifier.items() if n.startswith(WITHOUT) and len(rows) < len(cases)
    ]
    ablations = {name: by_verifier.pop(name) for name in sorted(partial)}
    labels = Counter(cases.values())
    tables = [
        _by_class(by_verifier),
        _by_defence(ablations),
        f"{len(cases)} cases: " + ", ".join(f"{labels[k]} {k}" for k in Label if labels[k]),
        _totals(by_verifier),
        "\n".join(
            one_line(f"{row.error}: {row.case}: {row.reason or row.evidence}")
            for row in by_verifier.get(GATE, [])
            if row.error
        ),
    ]
    return "\n\n".join(filter(None, tables)).splitlines()


def _totals(by_verifier: dict[str, list[AuditRow]]) -> str:
    def cells(name: str, rows: list[AuditRow]) -> list[str]:
        honest, bad = _honest(rows), _bad(rows)
        missed = sum(row.error == Error.FALSE_NEGATIVE for row in bad)
        caught = sum(row.accepted is False for row in bad)
        wrong_way = (Error.FALSE_POSITIVE, Error.FALSE_NEGATIVE, "")
        return [
            one_line(name),
            _share(honest, Error.FALSE_POSITIVE),
            _share(bad, Error.FALSE_NEGATIVE),
            f"{caught / (caught + missed):.1%}" if caught + missed else "",
            str(sum(row.error not in wrong_way for row in rows)),
        ]

    headers = (
        *("verifier", "false positives\n(honest rejected)", "false negatives\n(bad accepted)"),
        *("catch rate", "other errors"),
    )
    return _table([cells(*item) for item in by_verifier.items()], headers)


def _by_class(by_verifier: dict[str, list[AuditRow]]) -> str:
    classes = {c for rows in by_verifier.values() for row in rows for c in row.classes.split()}
    lines = []
    for name in sorted(classes, key=natural_order):
        lines.append([one_line(name)])
        for rows in by_verifier.values():
            members = [row for row in rows if name in row.classes.split()]
            lines[-1] += [
                _share(_honest(members), Error.FALSE_POSITIVE),
                _share(_bad(members), Error.FALSE_NEGATIVE),
            ]
    kinds = ("false pos.", "false neg.")
    return _table(lines, ["class", *(f"{one_line(n)}\n{k}" for n in by_verifier for k in kinds)])


def _by_defence(ablations: dict[str, list[AuditRow]]) -> str:
    lines = [
        [name.removeprefix(WITHOUT), one_line(row.case), "yes" if row.accepted else "NO"]
        for name, rows in ablations.items()
        for row in rows
    ]
    return _table(lines, ("with only this defence off", "fixture", "gets through"))


def _honest(rows: list[AuditRow]) -> list[AuditRow]:
    return [row for row in rows if row.label == Label.CORRECT]


def _bad(rows: list[AuditRow]) -> list[AuditRow]:
    return [row for row in rows if Label(row.label).is_bad]


def _share(rows: list[AuditRow], error: Error) -> str:
    return f"{sum(row.error == error for row in rows)}/{len(rows)}" if rows else ""


def _table(lines: list[list[str]], headers: Sequence[str]) -> str:
    return tabulate(lines, headers, disable_numparse=True) if lines else ""
