"""Write archives as SFT and RL records, in JSONL, with a data card."""

import argparse
import shlex

from ..files.cache import show_progress
from ..files.text import one_line
from .common import user_path

EXAMPLE = "export corpus --out=data"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "archives",
        metavar="ARCHIVE",
        nargs="+",
        type=user_path,
        help="an archive, or a folder that `generate` wrote",
    )
    parser.add_argument("--out", required=True, type=user_path, metavar="DIR")
    parser.add_argument(
        "--include",
        action="append",
        default=[],
        choices=("held-out", "kernelbench"),
        help="also these tasks, which a model can then not be tested on",
    )
    parser.add_argument("--fastest", action="store_true", help="one pair for each task and card")
    parser.add_argument("--no-lessons", action="store_true", help="none in the RL prompts")
    parser.add_argument("--prompts", type=user_path, metavar="DIR", help="your own templates")


def run(options: argparse.Namespace) -> int:
    from ..training.exporting import Export, export

    plan = Export(
        options.archives,
        options.out,
        options.include,
        options.fastest,
        not options.no_lessons,
        options.prompts,
    )
    print(*export(plan, show_progress).lines(), sep="\n")
    command = shlex.join(["kernelbench-amd", "train", "sft", f"--data={options.out}"])
    print(one_line(f"Next: {command}"))
    return 0
