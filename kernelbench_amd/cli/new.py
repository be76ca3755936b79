"""Write a starter for a task: a .hip or .py file that builds, with its arithmetic left to do."""

import argparse
import os
import shlex

from ..errors import UsageError
from ..files.text import one_line
from ..submissions.file_types import ENTRY_SUFFIXES
from .common import user_path
from .one_file import add_task_arguments, chosen_settings, task_lookup

EXAMPLE = "new level1/23_Softmax --out=softmax.hip"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "task", metavar="TASK", help="an id, such as level1/19, or a task's file or folder"
    )
    parser.add_argument(
        "--out", metavar="FILE", type=user_path, required=True, help="it ends in .hip or .py"
    )
    add_task_arguments(parser, "levels", "target", "size", "precision", "backward")


def run(options: argparse.Namespace) -> int:
    settings, lookup, out = chosen_settings(options)[0], task_lookup(options), options.out
    task = lookup.by_id_or_path(options.task)
    if out.suffix.lower() not in ENTRY_SUFFIXES:
        raise UsageError(f"--out: {out} has to end in .hip or .py, as in --out=kernel.hip.")
    if os.path.lexists(out):
        raise UsageError(f"--out: {out} is there already. Choose another name, or delete it.")
    from ..authoring.starter import starter  # It imports torch.

    is_known = lookup.has(task)
    text = starter(task, settings, out.suffix.lower() == ".py", task.id if is_known else None)
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with out.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise UsageError(f"cannot write {out}: {error.strerror}. Choose another --out.") from error
    flags = {
        "--task": None if is_known and lookup.by_name(out) in (None, task) else options.task,
        "--levels": options.levels,
        "--kb-config": options.kb_config,
        "--kb-precision": options.kb_precision,
    }
    words = [str(out), *(f"{flag}={value}" for flag, value in flags.items() if value)]
    words += ["--backward"] * options.kb_backward
    print(
        one_line(f"Wrote {out}. It builds, and writes zeros until you replace its TODO. Then run:")
    )
    print(f"    kernelbench-amd check {one_line(shlex.join(words))}")
    return 0
