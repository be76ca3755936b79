"""What a run's folder holds beside its rows: the plan in run.json, and the judged sources."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ..errors import UsageError
from ..files.cache import write_atomically
from ..files.text import read_text

PLAN_NAME, SOURCES_NAME = "run.json", "sources"
_PLAN_SCHEMA = _SOURCE_SCHEMA = 1


@dataclass(frozen=True)
class RunPlan:
    """Without it, a run that was cut short would look like a whole one on fewer tasks."""

    submissions: Mapping[str, Sequence[str]]
    """For every task, whether or not `-k` chose it."""
    settings: Mapping[str, Any]


def write_plan(folder: Path, plan: RunPlan) -> None:
    text = json.dumps({"schema": _PLAN_SCHEMA, **asdict(plan)}, indent=1)
    write_atomically(folder / PLAN_NAME, f"{text}\n".encode())


def read_plan(folder: Path) -> RunPlan | None:
    if not (path := folder / PLAN_NAME).is_file():
        return None
    try:
        content = json.loads(read_text(path))
        if content["schema"] != _PLAN_SCHEMA:
            raise UsageError(f"{path} has schema {content['schema']}. Upgrade kernelbench-amd.")
        submissions = {
            task: list(map(str, paths)) for task, paths in content["submissions"].items()
        }
        return RunPlan(submissions, dict(content["settings"]))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise UsageError(
            f"{path} is damaged ({error}). Delete it, and the rows are read alone."
        ) from error


def write_source(folder: Path, digest: str, files: Mapping[str, str]) -> None:
    if not (path := folder / SOURCES_NAME / f"{digest}.json").exists():
        path.parent.mkdir(exist_ok=True)
        write_atomically(path, json.dumps({"schema": _SOURCE_SCHEMA, "files": files}).encode())


def read_source(folder: Path, digest: str | None) -> dict[str, str]:
    """Empty if it was not kept. A run that was set aside shares its parent's."""
    if not digest or not re.fullmatch(r"[0-9a-f]+", digest):
        return {}
    for owner in (folder, folder.parent):
        path = owner / SOURCES_NAME / f"{digest}.json"
        try:
            # A link in somebody else's run could put any file of ours on a published page.
            if path.is_file() and not path.is_symlink():
                files = json.loads(read_text(path))["files"]
                return {name: str(text) for name, text in files.items()}
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            continue
    return {}
