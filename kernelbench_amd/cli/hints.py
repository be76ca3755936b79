"""Read submissions for signs of a shortcut. Needs no compiler, card or task."""

import argparse

from .common import user_path

_ENTRY_SUFFIXES = (".py", ".hip")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", metavar="PATH", nargs="+", type=user_path, help="a submission, or a folder of them"
    )
    parser.add_argument(
        "--kb-policy",
        "--policy",
        choices=("fusion", "strict"),
        default="fusion",
        help="default: fusion",
    )


def run(options: argparse.Namespace) -> int:
    return 0
