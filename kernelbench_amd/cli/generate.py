"""Have a submitter write kernels for the tasks, into a folder that can be scored."""

import argparse
import shlex

from ..agents.generation import Generation, generate
from ..agents.registry import DEFAULT_SUBMITTER, options_from
from ..executors import EXECUTORS
from ..files.cache import show_progress
from ..files.text import one_line
from ..flags import VALUED
from ..tasks.task import find_tasks, tasks_named
from .common import (
    add_option_argument,
    add_settings_arguments,
    levels_from,
    settings_file_of,
    settings_from,
    user_path,
)

EXAMPLE = "generate level2/ --submitter=template --out=generated"
_UNFINISHED = 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", metavar="NAME", nargs="*", help="only ids that contain a NAME")
    parser.add_argument(
        "--kb-submitter",
        "--submitter",
        default=DEFAULT_SUBMITTER,
        metavar="NAME",
        help="template (the default), translate, evolve, command, folder, or one of your own",
    )
    add_option_argument(
        parser, "for the submitter, such as model=gemini:gemini-2.5-flash", "--kb-option"
    )
    parser.add_argument(
        "--out", required=True, type=user_path, metavar="DIR", help="the same DIR resumes"
    )
    parser.add_argument(
        "--levels", type=user_path, metavar="DIR", help="default: the packaged tasks"
    )
    parser.add_argument(
        "--kb-archive", "--archive", type=user_path, metavar="FILE", help="default: in DIR"
    )
    parser.add_argument("--kb-executor", "--executor", choices=EXECUTORS, default="local")
    parser.add_argument("--verify", action="store_true", help="judge each sample into the archive")
    parser.add_argument("-n", type=int, default=1, metavar="N", help="tasks and workers at once")
    parser.add_argument("--kb-size", "--size", metavar="auto|full|small", help="default: auto")
    for flag in ("--kb-policy", "--kb-precision"):
        metavar, text = VALUED[flag]
        parser.add_argument(flag, flag.replace("kb-", ""), metavar=metavar, help=text)
    add_settings_arguments(parser)


def run(options: argparse.Namespace) -> int:
    tasks = find_tasks(levels_from(options))
    plan = Generation(
        options.kb_submitter,
        options_from(settings_file_of(options), options.kb_option),
        settings_from(options),
        options.out,
        options.kb_archive,
        options.kb_executor,
        max(options.n, 1),
        options.verify,
    )
    summary = generate(plan, tasks, tasks_named(tasks, options.names), show_progress)
    print(*summary.lines(), sep="\n")
    if summary.unfinished:
        print("Once that is mended, run it again to go on.")
        return _UNFINISHED
    given = {"--levels": options.levels, "--kb-config": options.kb_config}
    given |= {"--kb-policy": options.kb_policy, "--kb-precision": options.kb_precision}
    flags = [f"{flag}={value}" for flag, value in given.items() if value]
    if summary.written:
        print(
            one_line(f"Next: {shlex.join(['kernelbench-amd', 'score', str(options.out), *flags])}")
        )
    return 0
