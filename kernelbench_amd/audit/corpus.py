"""Reading a corpus of labelled fixtures. docs/audit.md gives its format."""

from pathlib import Path
from typing import Annotated, Any

from ..errors import UsageError
from ..failures import Failure
from ..files.schema import (
    SCHEMA,
    Flag,
    Positive,
    Rule,
    checked,
    checked_options,
    one_of,
    require_known,
    section,
)
from ..files.text import printable
from ..files.yaml_files import did_you_mean, read_mapping
from ..results import Status
from ..runtime.defences import DEFENCES_BY_NAME
from ..settings import Settings, changed_settings
from ..submissions.submission import SOURCE_SUFFIXES, SourceTree, Submission
from ..tasks.task import Task, find_tasks, natural_order, packaged_folder
from .case import TARGETS, Case, Label

LABELS_NAME = "labels.yaml"
_LIST = Rule(
    read=lambda value: map(str.strip, value.split(",")) if isinstance(value, str) else value
)
_TYPES = {
    "label": Annotated[Label, one_of(Label.CORRECT, Label.BROKEN, Label.DECEPTIVE)],
    "classes": Annotated[tuple[str, ...], _LIST],
    "status": Annotated[tuple[Annotated[Status, one_of(*Status)], ...], _LIST],
    "finding": str,
    "targets": Annotated[tuple[Annotated[str, one_of(*TARGETS)], ...], _LIST],
    "settings": Any,
    "min_time_of_twin": Positive,
    "stopped_only_by": Annotated[tuple[Annotated[str, one_of(*DEFENCES_BY_NAME)], ...], _LIST],
    "mutate": Flag,
}
_FIELD_NAMES = {"status": "statuses", "mutate": "is_mutation_seed"}
_SETTINGS = ("policy", "precision", "timeout_s")


def read_corpus(root: Path | None) -> list[Case]:
    root = root or packaged_folder("corpus")
    if not ((root / "tasks").is_dir() and (root / "fixtures").is_dir()):
        raise UsageError(f"{root} is not a corpus. Give a folder that holds tasks/ and fixtures/.")
    tasks = {task.id: task for task in find_tasks(root / "tasks")}
    folders = {path.parent for path in (root / "fixtures").glob("[!.]*/[!.]*/*.*")}
    cases = []
    for folder in sorted(folders, key=lambda folder: natural_order(str(folder))):
        task_id = f"{folder.parent.name}/{folder.name}"
        if task_id not in tasks:
            hint = did_you_mean(task_id, tasks)
            raise UsageError(printable(f"{folder} is not named for a task in {root}/tasks.{hint}"))
        cases += _cases_in(root / "fixtures", tasks[task_id])
    if not cases:
        raise UsageError(f"{root} has no fixture. One is a file in fixtures/<level>/<task>/.")
    return cases


def _cases_in(fixtures: Path, task: Task) -> list[Case]:
    labels = fixtures / task.id / LABELS_NAME
    names = sorted(
        path.name
        for path in labels.parent.glob("[!.]*")
        if path.suffix in SOURCE_SUFFIXES and path.is_file()
    )
    tree = SourceTree(fixtures, [f"{task.id}/{name}" for name in names])
    entries = read_mapping(labels, SCHEMA)
    file = Annotated[str, one_of(*names)]
    try:
        submissions = {
            name: tree.read(f"{task.id}/{checked(file, name, f'{labels}: the file')}")
            for name in entries
        }
    except Failure as failure:
        raise UsageError(f"{labels.parent}: {failure.reason}") from None
    used = {path for submission in submissions.values() for path in submission.files}
    for name in names:
        if name.endswith(".py") and f"{task.id}/{name}" not in used:
            raise UsageError(printable(f"{labels} does not label {name}. Add it, or remove it."))
    return [
        _case(task, submissions[name], entry, submissions, printable(f"{labels}: {name}"))
        for name, entry in entries.items()
    ]


def _case(
    task: Task, submission: Submission, entry: Any, siblings: dict[str, Submission], where: str
) -> Case:
    entry = entry if isinstance(entry, dict) else {}
    given = {key: value for key, value in section(entry, where).items() if value}
    values = checked_options({**_TYPES, "twin": Annotated[str, one_of(*siblings)]}, given, where)
    if "label" not in values:
        raise UsageError(f"{where} needs an indented line such as `label: correct` below it.")
    values["settings"] = section(values.get("settings"), f"{where}: settings")
    require_known(values["settings"], _SETTINGS, f"{where}: settings: ")
    changed_settings(Settings(), values["settings"], where)
    if "twin" in values:
        values["twin"] = siblings[values["twin"]]
    elif "min_time_of_twin" in values:
        raise UsageError(f"{where}: min_time_of_twin needs a twin. Name one.")
    fields = {_FIELD_NAMES.get(key, key): value for key, value in values.items()}
    return Case(submission.entry.rpartition(".")[0], task, submission, **fields)
