"""Run labelled fixtures or mutants through verifiers, and count their errors."""

import argparse
from typing import NoReturn

from .score import run_pytest

EXAMPLE = "audit --verifier=gate -n 4"
_FLAGS = {
    "corpus": ("DIR", "holds tasks/ and fixtures/ (default: the packaged corpus)"),
    "mutants": ("N", "audit N mutants instead: of the corpus's seeds, or of --kernels=DIR"),
    "verifier": (
        "NAME",
        "gate, hints, kernelbench, screener, gate-without-<defence> or NAME=COMMAND",
    ),
    "option": ("KEY=VALUE", "for the screener, such as model=gemini:gemini-2.5-flash"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It also takes pytest's options, such as --kb-target, --kb-results, -k and -n."
    parser.allow_abbrev = False
    for name, (placeholder, text) in _FLAGS.items():
        flags = (f"--kb-{name}", f"--{name}")
        parser.add_argument(*flags, dest=name, metavar=placeholder, help=text, action="append")
    parser.set_defaults(pytest_arguments=[])


def run(options: argparse.Namespace) -> NoReturn:
    own = [f"--kb-{name}={value}" for name in _FLAGS for value in getattr(options, name) or []]
    run_pytest(["--kb-audit", *own, *options.pytest_arguments])
