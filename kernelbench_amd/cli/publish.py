"""Copy runs as rows only, with a credit line and none of the submissions' source."""

import argparse
import re

from ..errors import UsageError
from ..files.text import one_line
from ..runs.lookup import load_runs
from ..runs.metrics import with_noun
from ..runs.published import split_by_folder, write_published
from ..runs.storage import RESULTS_NAME
from ..runs.subset import Subset, TaskChooser
from .common import user_path
from .runs import RUN_HELP, add_tasks_argument, chosen_tasks

EXAMPLE = 'publish results/contest --out=public --split=2 --credit="Kernels by the entrants"'


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", metavar="RUN", nargs="+", help=RUN_HELP)
    parser.add_argument(
        "--out", required=True, type=user_path, metavar="DIR", help="gets a folder for each run"
    )
    parser.add_argument("--credit", metavar="TEXT", help="a line on whose the kernels are")
    parser.add_argument(
        "--split",
        type=_folder_number,
        metavar="N",
        help="make a run for each name that the Nth folder of a submission's path has",
    )
    add_tasks_argument(parser)


def run(options: argparse.Namespace) -> int:
    runs = load_runs(options.runs)
    if imported := [run.name for run in runs if run.is_imported]:
        raise UsageError(f"{imported[0]} is KernelBench's own run. Score its kernels here first.")
    if options.tasks:
        runs = Subset.of(runs, chosen_tasks(TaskChooser(runs), options), "").runs
    if options.split:
        runs = [part for run in runs for part in split_by_folder(run, options.split)]
    # Each has to be a folder directly inside, and not a hidden one.
    folders = [options.out / re.sub(r"^\.|/", "_", run.name) for run in runs]
    for run, folder in zip(runs, folders, strict=True):
        if not run.results:
            raise UsageError(f"{run.name} has no row yet. Score it, with --kb-resume.")
        if folders.count(folder) > 1:
            raise UsageError(f"two runs would go to {folder}. Publish each with its own --out.")
        if folder.exists():
            raise UsageError(f"{folder} exists already. Remove it, or give another --out.")
    if (options.out / RESULTS_NAME).exists():
        raise UsageError(f"{options.out} is a run itself. Give another --out.")
    for run, folder in zip(runs, folders, strict=True):
        write_published(run, folder, options.credit and one_line(options.credit))
    print(f"Wrote {with_noun(len(runs), 'run')} to {one_line(str(options.out))}, with no source.")
    return 0


def _folder_number(text: str) -> int:
    if not (text.isdecimal() and int(text)):
        raise argparse.ArgumentTypeError("give a number from 1, as 2 for TASK/MODEL/kernel.py")
    return int(text)
