"""What a run's folder holds beside its rows: the plan in run.json, and the judged sources."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import UsageError
from ..files.schema import having, record_of
from ..files.stored import read_record, write_record

PLAN_NAME, SOURCES_NAME = "run.json", "sources"
# Made once, since that takes far longer than to read a source.
_parse_source = having(files=dict[str, str])


@dataclass(frozen=True)
class RunPlan:
    """Without it, a run that was cut short would look like a whole one on fewer tasks."""

    submissions: Mapping[str, Sequence[str]]
    """For every task, whether or not `-k` chose it."""
    settings: Mapping[str, Any]
    unmatched: Mapping[str, str] = field(default_factory=dict)
    """The files that look like submissions and became no item, each with a sentence on why."""
    headers_digest: str | None = None
    """Of the files under `include_paths`, as they were for every row."""
    judge_digest: str | None = None
    """Of this program's code, if the same code gave every row. A version has many commits."""
    credit: str | None = None
    """Whose the submissions are, in a published copy."""


def write_plan(folder: Path, plan: RunPlan) -> None:
    write_record(folder / PLAN_NAME, asdict(plan))


def read_plan(folder: Path) -> RunPlan | None:
    if not (path := folder / PLAN_NAME).is_file():
        return None
    return read_record(path, partial(record_of, RunPlan), "Delete it, and the rows are read alone.")


def write_source(folder: Path, digest: str, files: Mapping[str, str]) -> None:
    if not (path := folder / SOURCES_NAME / f"{digest}.json").exists():
        path.parent.mkdir(exist_ok=True)
        write_record(path, {"files": files})


def read_source(folder: Path, digest: str | None) -> dict[str, str]:
    """Empty if it was not kept. A run that was set aside shares its parent's."""
    if not digest or not re.fullmatch(r"[0-9a-f]+", digest):
        return {}
    for owner in (folder, folder.parent):
        path = owner / SOURCES_NAME / f"{digest}.json"
        with suppress(OSError, UsageError):
            # A link in somebody else's run could put any file of ours on a published page.
            if path.is_file() and not path.is_symlink():
                return dict(read_record(path, _parse_source, "")["files"])
    return {}
