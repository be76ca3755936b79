"""Judge one file and, if it passes, make it a pip-installable PyTorch operator."""

import argparse
import json
import keyword
import os
import re
import shlex
import sys
from pathlib import Path

from ..errors import UsageError
from ..files.cache import show_progress
from ..files.text import one_line
from ..results import Status
from ..tasks.task import Task
from .common import user_path
from .one_file import add_file_arguments, chosen_settings, own_stdout, task_lookup, task_of_file

EXAMPLE = "package softmax.hip --out=softmax-package --name=fast_softmax"
_TORCHS_OWN = ("torch", "aten", "prim", "prims", "numpy", "triton", "kernelbench_amd")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file_arguments(parser)
    parser.add_argument("--out", metavar="DIR", type=user_path, required=True, help="a new folder")
    parser.add_argument("--name", help="what Python imports (default: the task's, as softmax_hip)")


def run(options: argparse.Namespace) -> int:
    from ..authoring.checker import Checker
    from ..authoring.verdict_text import verdict_text
    from ..submissions.single_file import require_a_submission

    settings, has_seed, thresholds = chosen_settings(options)
    if settings.backward:
        raise UsageError(
            "a package's operator has no backward pass. Leave out --backward, and to train with "
            "the kernels, import the submission itself."
        )
    require_a_submission(options.file)
    task, out = task_of_file(options, task_lookup(options)), options.out
    name = _name(options.name, task)
    _require_empty(out)
    with own_stdout() as stdout, Checker(settings, has_seed, show_progress) as checker:
        from ..authoring.signature import signature_of  # These import torch.
        from ..packaging.operator_facts import operator_facts
        from ..packaging.package_folder import write_package

        thresholds.require_times(settings, checker.target.name)
        checked = checker.check(options.file, task)
        result, submission = checked.result, checked.submission
        print(verdict_text(result, submission.files if submission else {}), file=stdout)
        problem = thresholds.missed_by(result) if result.status == Status.PASSED else result.status
        if problem or submission is None:
            show_progress(f"no package was written, as it has not passed ({problem}).")
            return 1
        signature = signature_of(task, settings, checker.target)
    call, convention = signature.real, json.loads(signature.convention)
    is_in_the_place_of_fn = (
        "functional" in convention and '"run"' not in submission.files[submission.entry]
    )
    if submission.is_bare_hip and (is_in_the_place_of_fn or convention.get("constructor")):
        raise UsageError(
            f"a bare .hip file for {task.id} needs the constructor's arguments, which an operator "
            "does not have. Call it from a ModelNew, and package that."
        )
    facts = operator_facts(task.id, call, submission.entry, submission.is_bare_hip)
    write_package(Path(os.path.realpath(out)), name, task, submission, result, settings, facts)
    print(f"\nWrote the package {name}. To install it:")
    print(f"    pip install {one_line(shlex.quote(os.path.join('.', out)))}")
    return 0


def _name(given: str | None, task: Task) -> str:
    if given is None:
        words = re.findall(r"[a-z0-9]+", task.name.lower())[:6]
        return re.sub(r"^(?=\d|hip$)", "kernel_", "_".join([*words, "hip"]))
    name = given.strip().replace("-", "_")
    is_taken = keyword.iskeyword(name) or name in (*_TORCHS_OWN, *sys.stdlib_module_names)
    if is_taken:
        raise UsageError(f"--name: Python or torch uses {name} already. Try {name}_hip.")
    if not re.fullmatch(r"[A-Za-z]([A-Za-z0-9_]{0,62}[A-Za-z0-9])?", name):
        raise UsageError(
            f"--name: {given!r} cannot be a module's name. Use letters, digits and _, as in "
            "fast_softmax."
        )
    return name


def _require_empty(out: Path) -> None:
    is_here = os.path.realpath(out) == os.getcwd()
    if is_here or (out.exists() and not (out.is_dir() and not any(out.iterdir()))):
        raise UsageError(f"--out: {out} is in use. Name a new folder, or delete that one.")
