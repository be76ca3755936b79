"""What `serve` and `mcp` share."""

import argparse
import importlib.util
from dataclasses import asdict
from typing import TYPE_CHECKING

from ..errors import UsageError
from ..files.schema import Count, checked
from ..settings import Settings
from .one_file import SETTING_NAMES, add_task_arguments

if TYPE_CHECKING:
    from ..api import Evaluator


def add_serving_arguments(parser: argparse.ArgumentParser, *more_names: str) -> None:
    add_task_arguments(parser, *more_names, *SETTING_NAMES, "executor")
    text = "how many submissions to judge side by side on this machine (default: 1)"
    parser.add_argument("-n", "--workers", metavar="N", default=1, help=text)


def require_extra(extra: str, *modules: str) -> None:
    if not all(map(importlib.util.find_spec, modules)):
        raise UsageError(f"{extra} needs an extra: pip install 'kernelbench-amd[{extra}]'.")


def evaluator_for(options: argparse.Namespace, settings: Settings, has_seed: bool) -> "Evaluator":
    from ..api import Evaluator

    return Evaluator(
        workers=checked(Count, options.workers, "-n"),
        executor=options.kb_executor or "local",
        **asdict(settings) | ({} if has_seed else {"seed": None}),
    )
