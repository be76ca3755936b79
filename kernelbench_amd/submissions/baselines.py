"""Finds the kernel that a task or the setting `baseline` names. It runs no code of the task's."""

import ast
import os
import pathlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..errors import UsageError
from ..failures import Cause, Failure
from ..files.text import one_line, shorten
from ..settings import PYTORCH_BASELINES, Settings
from ..tasks.task import Task, find_tasks
from .discovery import discover
from .manifest import is_manifest
from .single_file import tree_around
from .submission import Submission

CONSTANT = "BASELINE_KERNEL"
# All that its value may use.
_NAMES = {"os": os, "pathlib": pathlib, "Path": Path, "str": str}
_ATTRIBUTES = frozenset(
    {"path", "join", "dirname", "abspath", "realpath"}
    | {"Path", "parent", "resolve", "with_name", "with_suffix"}
)
_NODES = (ast.Call, ast.BinOp, ast.Add, ast.Div, ast.Constant, ast.Load)


@dataclass(frozen=True)
class KernelBaseline:
    submission: Submission
    is_the_tasks: bool

    def fault(self, problem: str, log: str = "") -> Failure:
        """It is never the fault of the submission that is being judged."""
        return _fault(self.is_the_tasks, f"the baseline {self.submission.entry} {problem}", log)


def baseline_of(task: Task, settings: Settings) -> KernelBaseline | Failure | None:
    """None if speedups are over PyTorch."""
    is_the_tasks = settings.baseline in PYTORCH_BASELINES
    try:
        if not is_the_tasks:
            submission = _named_by_setting(Path(settings.baseline), task)
        elif settings.task_baseline and (path := _named_by(task)):
            submission = _read(path, task)
        else:
            return None
    except (UsageError, Failure) as error:
        return _fault(is_the_tasks, f"the baseline cannot be read: {one_line(str(error))}")
    return KernelBaseline(submission, is_the_tasks)


def baseline_digest(task: Task, settings: Settings) -> str | None:
    baseline = baseline_of(task, settings)
    return baseline.submission.digest if isinstance(baseline, KernelBaseline) else None


def _fault(is_the_tasks: bool, problem: str, log: str = "") -> Failure:
    problem = problem.removesuffix(".")
    if is_the_tasks:
        cure = f"Mend the task's {CONSTANT}, or give --kb-baseline=eager."
        return Failure(Cause.BROKEN_TASK, f"{problem}. {cure}", log)
    return Failure(Cause.MACHINE_FAULT, f"{problem}. Mend it, or give another --kb-baseline.", log)


def _read(path: Path, task: Task) -> Submission:
    tree, entry = tree_around(path, task.path)
    return tree.read(entry)


def _named_by_setting(path: Path, task: Task) -> Submission:
    if not path.is_dir():
        return _read(path, task)
    tasks = [task]
    if any(is_manifest(each.name) for each in path.iterdir()):
        with suppress(UsageError):  # It names the other tasks too.
            tasks += [other for other in find_tasks(task.path.parent.parent) if other.id != task.id]
    try:
        folder = discover(path, tasks)
    except UsageError as error:
        if not str(error).startswith("--kernels: nothing"):
            raise
        entries = []
    else:
        entries = folder.samples.get(task.id, [])
    if len(entries) != 1:
        found = f"{' and '.join(entries[:2])}, which are both" if entries else "no kernel"
        raise UsageError(f"{path} holds {found} for {task.id}, and has to hold one")
    return folder.tree.read(entries[0])


def _named_by(task: Task) -> Path | None:
    try:
        statements = ast.parse(task.source).body if CONSTANT in task.source else []
    except (OSError, SyntaxError, ValueError, RecursionError):
        return None  # Loading it will say what is wrong.
    values = [value for statement in statements if (value := _assigned(statement))]
    if not values or (named := _evaluated(values[-1], task)) is None:
        return None
    path = task.path.parent / named
    # It could otherwise have any of this machine's source files quoted in a compiler's error.
    if not task.is_trusted and (task.text or task.path.parent not in path.resolve().parents):
        raise UsageError("an untrusted task may name only a file in its own folder")
    return path


def _assigned(statement: ast.stmt) -> ast.expr | None:
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return statement.value if name == CONSTANT else None
    return None


def _evaluated(expression: ast.expr, task: Task) -> str | None:
    names = {**_NAMES, "__file__": str(task.path)}

    def is_harmless(node: ast.AST) -> bool:
        if isinstance(node, ast.Attribute):
            return node.attr in _ATTRIBUTES
        return node.id in names if isinstance(node, ast.Name) else isinstance(node, _NODES)

    with suppress(TypeError, ValueError, AttributeError, ArithmeticError):
        if all(map(is_harmless, ast.walk(expression))):
            value = eval(compile(ast.Expression(expression), CONSTANT, "eval"), names)
            if value is None or (isinstance(value, str | Path) and str(value).isprintable()):
                return str(value) if value else None
    raise UsageError(
        f"in {task.path}, {CONSTANT} is {shorten(ast.unparse(expression), 100)}, which is no path. "
        'Write one from the task\'s folder, such as "kernels/relu.hip"'
    )
