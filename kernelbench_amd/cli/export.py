"""Write archives as SFT and RL records, in JSONL, with a data card."""

import argparse
import shlex

from ..errors import UsageError
from ..executors import EXECUTORS
from ..files.cache import show_progress
from ..files.text import one_line
from .common import add_settings_arguments, settings_from, user_path

EXAMPLE = "export searched --repairs --out=data -n 4"
_UNFINISHED, _MOST_REPAIRS = 2, 100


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
    parser.add_argument(
        "--repairs",
        nargs="?",
        type=_count,
        const=1,
        default=0,
        metavar="N",
        help="judge mutants of each kernel that passed, until N (default: 1) have failed",
    )
    parser.add_argument(
        "--seed", type=int, default=0, metavar="S", help="chooses the mutants; default: 0"
    )
    parser.add_argument(
        "-n", type=int, default=1, metavar="N", help="workers that judge the mutants"
    )
    parser.add_argument("--kb-executor", "--executor", choices=EXECUTORS, default="local")
    add_settings_arguments(parser)


def _count(text: str) -> int:
    if not (text.isdecimal() and int(text) <= _MOST_REPAIRS):
        raise argparse.ArgumentTypeError(
            f"give a number up to {_MOST_REPAIRS}, not {text!r}. An ARCHIVE goes before this flag."
        )
    return int(text)


def run(options: argparse.Namespace) -> int:
    from ..training.exporting import Export, export
    from ..training.repairs import RepairPlan

    repairs = None
    if options.repairs:
        workers = options.kb_executor, max(options.n, 1)
        repairs = RepairPlan(options.repairs, options.seed, settings_from(options), *workers)
    elif options.seed or options.kb_target or options.kb_config:
        raise UsageError("--seed, --target and --config are for judging mutants. Add --repairs.")
    plan = Export(
        options.archives,
        options.out,
        options.include,
        options.fastest,
        not options.no_lessons,
        options.prompts,
        repairs,
    )
    tally = export(plan, show_progress)
    print(*tally.lines(), sep="\n")
    if tally.mutants and tally.mutants.unfinished:
        print("Run it again to go on.")
        return _UNFINISHED
    if not (repairs or tally.repairs):
        show_progress("to make repairs from mutants of the kernels that passed, add --repairs")
    command = shlex.join(["kernelbench-amd", "train", "sft", f"--data={options.out}"])
    print(one_line(f"Next: {command}"))
    return 0
