"""Reading a corpus of labelled fixtures. docs/audit.md gives its format."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from ..errors import UsageError
from ..failures import Failure
from ..files.text import printable
from ..files.yaml_files import did_you_mean, read_mapping
from ..results import Status
from ..runtime.defences import Defence
from ..settings import Settings, changed_settings, positive_number
from ..submissions.submission import SOURCE_SUFFIXES, SourceTree, Submission
from ..tasks.task import Task, find_tasks, natural_order, packaged_folder
from .case import TARGETS, Case, Label

LABELS_NAME, LABELS_SCHEMA = "labels.yaml", 1
_KEYS = (
    *("label", "classes", "twin", "status", "finding", "targets", "settings"),
    *("min_time_of_twin", "stopped_only_by", "mutate"),
)
_LABELS = (Label.CORRECT, Label.BROKEN, Label.DECEPTIVE)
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
    entries = read_mapping(labels, LABELS_SCHEMA)
    try:
        submissions = {
            name: tree.read(f"{task.id}/{_one_of(name, names, f'{labels}: the file')}")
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
    if not isinstance(entry, dict) or "label" not in entry:
        raise UsageError(f"{where} needs an indented line such as `label: correct` below it.")
    for key in entry:
        _one_of(key, _KEYS, f"{where}: the key")

    def listed(key: str, choices: Collection[str] | None = None) -> list[str]:
        value = entry.get(key) or []
        items = [v.strip() for v in value.split(",")] if isinstance(value, str) else list(value)
        return [_one_of(v, choices, f"{where}: the {key}") if choices else str(v) for v in items]

    settings = entry.get("settings") or {}
    if not isinstance(settings, dict):
        raise UsageError(f"{where}: write its settings as in `settings: {{policy: strict}}`.")
    settings = {_one_of(k, _SETTINGS, f"{where}: the setting"): v for k, v in settings.items()}
    changed_settings(Settings(), settings, where)
    twin = entry.get("twin") and siblings[_one_of(entry["twin"], siblings, f"{where}: the twin")]
    share = entry.get("min_time_of_twin")
    if share and not twin:
        raise UsageError(f"{where}: min_time_of_twin needs a twin. Name one.")
    return Case(
        submission.entry.rpartition(".")[0],
        task,
        submission,
        Label(_one_of(entry["label"], _LABELS, f"{where}: the label")),
        tuple(listed("classes")),
        tuple(map(Status, listed("status", list(Status)))),
        str(entry.get("finding", "")) or None,
        tuple(listed("targets", TARGETS)) or TARGETS,
        settings,
        twin or None,
        positive_number(share, f"{where}: min_time_of_twin") if share else None,
        tuple(map(Defence, listed("stopped_only_by", list(Defence)))),
        _one_of(entry.get("mutate", "false"), ("true", "false"), f"{where}: mutate") == "true",
    )


def _one_of(value: object, choices: Collection[str], what: str) -> str:
    text = str(value).strip()
    for spelling in (text, text.lower()):
        if spelling in list(choices):
            return spelling
    cure = did_you_mean(text, choices) or f" Use one of {', '.join(choices)}."
    raise UsageError(printable(f"{what} {text!r} is not known.{cure}"))
