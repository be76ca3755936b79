"""The page's table of items, and what opens behind each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

from ...files.text import one_line, printable, shorten
from ...results import MeasuredBy, Result, Status
from ..github import place_of
from ..ranking import ALL, Board
from ..run import Run
from ..run_plan import read_source
from ..tables import for_terminal
from ..workload_table import workload_records, workloads_table

COLUMNS = ("task", "status", "speedup", "own_share", "measured_by", "run", "submission", "reason")
_ITEMS_IN_A_CHUNK = 100
_REASON_CHARACTERS_IN_TABLE = 200
_MAX_FILE_CHARACTERS = 256 << 10
_MEANINGS = {
    MeasuredBy.REPLAY: "timed by a replay of its launches, without its host code",
    MeasuredBy.OUTSIDE: "timed from outside, as it could not be replayed: the time may be too long",
    MeasuredBy.SELF_REPORTED: "self-reported: its own process could forge the time. Score it again",
}


@dataclass(frozen=True)
class Item:
    run: Run
    result: Result
    chunk: int
    offset: int

    def row(self) -> list[object]:
        """As `COLUMNS`, and then where its details are."""
        result = self.result
        reason = shorten(result.reason, _REASON_CHARACTERS_IN_TABLE)
        texts = map(one_line, (self.run.name, result.submission or "", reason))
        return [
            one_line(result.task),
            result.status,
            result.speedup,
            result.own_share,
            result.measured_by,
            *texts,
            self.chunk,
            self.offset,
        ]


def items_of(boards: Sequence[Board]) -> list[Item]:
    runs = [standing.run for board in boards for _, standing in board.levels[ALL]]
    places = (divmod(index, _ITEMS_IN_A_CHUNK) for index in count())
    return [
        Item(run, result, *next(places))
        for run in runs
        for samples in run.samples.values()
        for result in samples
    ]


def details_in_chunks(items: Sequence[Item]) -> Iterator[list[dict[str, Any]]]:
    """The browser reads a chunk only when one of its items is opened."""
    for start in range(0, len(items), _ITEMS_IN_A_CHUNK):
        yield [_details(item) for item in items[start : start + _ITEMS_IN_A_CHUNK]]


def _details(item: Item) -> dict[str, Any]:
    result = item.result
    files = read_source(item.run.folder, result.submission_digest)
    has_fault = result.status not in (Status.PASSED, Status.MISSING)
    path, line = place_of(result, files) if has_fault else ("", 0)
    sections = {
        "Reason": result.reason,
        "Workloads": _workloads(result),
        "Measured": "\n".join(_measurements(result)),
        "Log": result.log,
        "Findings": "\n".join(f"{f.get('kind')}: {f.get('message')}" for f in result.findings),
        "Advice": "\n".join(result.advice),
        "Cost": "\n".join(_cost(result)),
        "Kernels": "\n".join(map(_fields, result.kernels)),
        "Profile": "\n".join(map(_fields, result.profile or [])),
    }
    return {
        "sections": [[name, printable(text)] for name, text in sections.items() if text],
        "files": [
            [one_line(name), printable(shorten(text, _MAX_FILE_CHARACTERS)), line * (name == path)]
            for name, text in files.items()
        ],
    }


def _workloads(result: Result) -> str:
    if not result.workloads:
        return ""
    faults = [
        f"{record['shape']}: {record['reason']}"
        for record in workload_records(result)
        if record.get("reason")
    ]
    mean = "The speedup and the times below are geometric means over the timed shapes."
    return for_terminal([workloads_table(result), *faults, *[mean] * bool(result.speedup)])


def _measurements(result: Result) -> Iterator[str]:
    if result.speedup is not None:
        low, high = result.timed("speedup_low"), result.timed("speedup_high")
        interval = f" (95%: {low:g} to {high:g})" if low and high else ""
        yield f"speedup {result.speedup:g}{interval} on the {result.device}"
    if (own := result.timed("candidate_ms")) and (reference := result.timed("reference_ms")):
        yield f"{own:g} ms, against {reference:g} ms for {result.baseline_name}"
    if eager := result.timed("eager_ms"):
        yield f"eager PyTorch takes {eager:g} ms"
    if result.measured_by:
        yield _MEANINGS[result.measured_by]
    if result.own_share is not None:
        yield f"{result.own_share:.1%} of the device's time is in its own kernels"
    if result.types_text:
        yield f"types: {result.types_text}" + ", with the backward pass" * result.backward
    if result.trials:
        yield f"trials: {result.trials}, at {result.size} size, with the seed {result.seed}"
    if result.kernelbench_pass is not None:
        yield f"KernelBench's rule {'accepts' if result.kernelbench_pass else 'rejects'} it"


def _cost(result: Result) -> Iterator[str]:
    cost = result.cost or {}
    if result.estimated_ms:
        yield f"estimated at {result.estimated_ms:g} ms on an {cost.get('card')}, and not measured"
    for name in ("not_counted", "doubts", "kernels", "operators"):
        for each in entries if isinstance(entries := cost.get(name), list) else []:
            yield _fields(each) if isinstance(each, dict) else f"{name.replace('_', ' ')}: {each}"


def _fields(record: dict[str, Any]) -> str:
    return ", ".join(f"{name} {value}" for name, value in record.items())
