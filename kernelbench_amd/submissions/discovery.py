"""Matching the files under `--kernels` to tasks."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ..errors import UsageError
from ..results import Verdict
from ..tasks import Task, natural_order
from ..text import printable
from ..yaml_files import did_you_mean, read_mapping
from .naming import TaskNames
from .submission import SOURCE_SUFFIXES, SourceTree

MANIFEST_SCHEMA = 1
MAX_FILES = 200_000
_MANIFEST_NAMES = ("submission.yaml", "submission.yml")
_ENTRY_SUFFIXES = (".py", ".hip")
_NAMING_HELP = (
    "Name each file after its task, as in level1/19_ReLU.py, level1/19_ReLU.hip, "
    "level1_19_ReLU/mine/kernel.py or level_1_problem_19_sample_0_kernel.py, "
    "or map files to tasks in a submission.yaml."
)


@dataclass(frozen=True)
class Folder:
    tree: SourceTree
    samples: dict[str, list[str]]
    """The entry files for each task id."""
    unmatched: list[str]
    """Files that could be submissions and will not be scored."""


def discover(kernels: Path, tasks: Sequence[Task]) -> Folder:
    root = kernels.resolve()
    if not root.is_dir():
        problem = "is a file" if root.exists() else "does not exist"
        siblings = [path.name for path in root.parent.glob("*") if path.is_dir()]
        raise UsageError(
            f"--kernels: {kernels} {problem}. Give the folder that holds the submissions."
            + did_you_mean(root.name, siblings)
        )
    paths = sorted(source_files(root), key=natural_order)
    tree = SourceTree(root, paths)
    entries = [path for path in paths if path.lower().endswith(_ENTRY_SUFFIXES)]
    mapped = _read_manifest(root, tasks, set(entries))
    entries = [path for path in entries if PurePosixPath(path).name != "__init__.py"]
    names = TaskNames(tasks)
    samples = defaultdict(list)
    for path in entries:
        # The folder's own name counts, so that --kernels can point at one level or one task.
        task = mapped.get(path) or names.match(PurePosixPath(root.parent.name, root.name, path))
        if task:
            samples[task.id].append(path)
    chosen, needed = {}, set()
    for task_id, candidates in samples.items():
        chosen[task_id], files = _choose_entries(tree, candidates, set(mapped))
        needed |= files
    unmatched = [path for path in entries if path not in needed]
    if not chosen:
        seen = f"Its files include {', '.join(unmatched[:3])}." if unmatched else ""
        raise UsageError(
            printable(f"--kernels: nothing in {kernels} matches a task. {_NAMING_HELP} {seen}")
        )
    return Folder(tree, chosen, unmatched)


def source_files(root: Path) -> Iterator[str]:
    file_count = 0
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = [
            name
            for name in subfolders
            if not name.startswith((".", "__")) and not Path(folder, name, "pyvenv.cfg").exists()
        ]
        file_count += len(names)
        if file_count > MAX_FILES:
            raise UsageError(
                f"--kernels: {root} holds more than {MAX_FILES:,} files. Score it in parts."
            )
        for name in names:
            path = Path(folder, name)
            # A link's target must be source too, or a link could hand over any of the user's files.
            suffixes = {path.suffix.lower(), Path(os.path.realpath(path)).suffix.lower()}
            if not name.startswith(".") and suffixes <= SOURCE_SUFFIXES and path.is_file():
                yield path.relative_to(root).as_posix()


def _choose_entries(
    tree: SourceTree, candidates: list[str], mapped: set[str]
) -> tuple[list[str], set[str]]:
    """The files that are submissions, not their helpers, and all the files that those use."""
    uses, defines_model = {}, {}
    for path in candidates:
        try:
            files = tree.read(path).files
        except Verdict:
            files = {path: ""}  # Its item will say what is wrong.
        uses[path] = set(files)
        defines_model[path] = bool(re.search(r"\bModelNew\b", files[path]))
    helpers = {
        used
        for path in candidates
        if defines_model[path] or path in mapped
        for used in uses[path] - {path}
    }
    # A task's own folder often holds a copy of the reference or a script beside the kernel.
    folders_with_a_model = {PurePosixPath(path).parent for path in uses if defines_model[path]}

    def is_entry(path: str) -> bool:
        if path in mapped or defines_model[path]:
            return True
        file = PurePosixPath(path)
        is_bystander = (
            file.suffix == ".py"
            and file.parent in folders_with_a_model
            and not re.search(r"\d|^kernel", file.stem)
        )
        return path not in helpers and not is_bystander

    entries = list(filter(is_entry, candidates))
    return entries, {used for path in entries for used in uses[path]}


def _read_manifest(root: Path, tasks: Sequence[Task], entries: set[str]) -> dict[str, Task]:
    manifests = [root / name for name in _MANIFEST_NAMES if (root / name).is_file()]
    if not manifests:
        return {}
    manifest = manifests[0]
    if len(manifests) > 1 or root not in manifest.resolve().parents:
        raise UsageError(f"{root} must hold one submission.yaml, and not a link to one elsewhere.")
    by_id = {task.id: task for task in tasks}
    names = TaskNames(tasks)
    mapped: dict[str, Task] = {}
    for key, value in read_mapping(manifest, MANIFEST_SCHEMA).items():
        task_id = str(key).strip().replace("\\", "/").removesuffix(".py")
        task = by_id.get(task_id) or names.match(PurePosixPath(f"{task_id}.py"))
        if task is None:
            raise UsageError(
                f"{manifest}: {key!r} is not a task.{did_you_mean(key, by_id)} "
                "Write lines such as `level1/19_ReLU: my_relu.py`."
            )
        for listed in value if isinstance(value, list) else [value]:
            path = os.path.normpath(str(listed).strip().replace("\\", "/"))
            if path not in entries:
                raise UsageError(
                    f"{manifest}: {listed!r}, given for {task.id}, is not a .py or .hip file "
                    f"inside {root}.{printable(did_you_mean(path, entries))}"
                )
            if mapped.setdefault(path, task) != task:
                raise UsageError(f"{manifest}: {listed!r} is given for two tasks. Keep one.")
    return mapped
