"""What a run is to do, worked out from the options before anything is judged."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Annotated

import pytest

from kernelbench_amd.errors import UsageError
from kernelbench_amd.executors import EXECUTORS
from kernelbench_amd.files.schema import checked, one_of
from kernelbench_amd.results import Status
from kernelbench_amd.runs.thresholds import ItemThresholds, Thresholds
from kernelbench_amd.settings import Settings, settings_in, settings_with
from kernelbench_amd.submissions.discovery import Folder, discover, source_files
from kernelbench_amd.submissions.naming import TaskNames
from kernelbench_amd.submissions.single_file import require_a_submission, tree_around
from kernelbench_amd.submissions.submission import SourceTree
from kernelbench_amd.submissions.task_lookup import TaskLookup
from kernelbench_amd.tasks.task import OPTIONAL_LEVELS, Task, find_tasks, packaged_tasks

from ..options import path_option, settings_flags

_Executor = Annotated[str, one_of(*EXECUTORS)]


@dataclass
class ScoringPlan:
    tasks: list[Task]
    folder: Folder
    settings: Settings
    thresholds: Thresholds
    results: Path
    item_thresholds: ItemThresholds
    require_all: bool
    executor: str
    absent: dict[str, tuple[Status, str]] = field(default_factory=dict)
    """Why a submitter has nothing for a task."""

    @property
    def generated(self) -> Path:
        return self.results / "kernels"

    def read_generated(self) -> None:
        if self.generated.is_dir() and source_files(self.generated):
            self.folder = discover(self.generated, self.tasks)
        else:
            self.folder = _empty(self.generated)

    @classmethod
    def from_options(cls, config: pytest.Config) -> "ScoringPlan":
        path = partial(path_option, config)
        kernels = path("--kernels")
        in_file = settings_in(path("--kb-config"))
        settings = settings_with(in_file, settings_flags(config))
        tasks = find_tasks(levels := path("--levels"))
        if kernels and not levels:
            tasks += _optional_tasks(kernels)
        if kernels and kernels.is_file():
            lookup = TaskLookup(tasks, has_optional_levels=not levels)
            (tasks, folder), name = _one_file(kernels, lookup, config.option.kb_task), kernels.stem
        elif config.option.kb_task is not None:
            raise UsageError("--kb-task is for one file. In a folder, choose tasks with -k.")
        elif kernels:
            folder, name = discover(kernels, tasks), kernels.resolve().name
        else:
            folder, name = _empty(Path()), Path(config.option.kb_submitter).name
        plan = cls(
            tasks,
            folder,
            settings,
            Thresholds(in_file.get("min_correct_rate"), in_file.get("min_fast_p", {})),
            path("--kb-results") or config.invocation_params.dir / "results" / name,
            ItemThresholds.of(
                config.option.kb_min_speedup, config.option.kb_min_own_share, in_file
            ),
            config.option.kb_require_all,
            _executor(config),
        )
        if not kernels:
            plan.read_generated()
        return plan


def _optional_tasks(kernels: Path) -> list[Task]:
    """A folder of KernelBench's kernels may be called production too, so a file must name one."""
    tasks = []
    for level in (level for level in OPTIONAL_LEVELS if (kernels / level).is_dir()):
        names = TaskNames(of_level := packaged_tasks(level))
        paths = (PurePosixPath(level, path) for path in source_files(kernels / level))
        tasks += of_level if any(map(names.match, paths)) else []
    return tasks


def _one_file(path: Path, lookup: TaskLookup, named: str | None) -> tuple[list[Task], Folder]:
    """Its run has no other task, so that none is missing."""
    require_a_submission(path)
    task = lookup.by_id_or_path(named) if named else lookup.of_file(path, ", or give --kb-task=ID")
    tree, entry = tree_around(path, task.path)
    return [task], Folder(tree, {task.id: [entry]}, {}, {})


def _empty(root: Path) -> Folder:
    return Folder(SourceTree(root, []), {}, {}, {})


def _executor(config: pytest.Config) -> str:
    given = config.option.kb_executor
    name = "local" if given is None else checked(_Executor, given, "--kb-executor")
    if name == "ray" and getattr(config.option, "numprocesses", None):
        raise UsageError("--kb-executor=ray uses every core and card that Ray has. Drop -n.")
    return str(name)
