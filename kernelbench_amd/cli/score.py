"""Score a folder with pytest, reading no pytest configuration from it or from anywhere else."""

import argparse
import os
import sys
from typing import NoReturn

EXAMPLE = "score my-kernels -n 4 --kb-results=results/mine"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kernels", metavar="DIR", help="the folder of submissions")
    parser.add_argument(
        "pytest_arguments",
        metavar="OPTION",
        nargs=argparse.REMAINDER,
        help="options for pytest, such as --levels=DIR, --kb-target=cpu, -k ReLU or -n 4",
    )


def run(options: argparse.Namespace) -> NoReturn:
    run_pytest([f"--kernels={options.kernels}", *options.pytest_arguments])


def run_pytest(arguments: list[str]) -> NoReturn:
    command = [
        # -P keeps the working folder, which may be the submitter's, off the import path.
        *(sys.executable, "-P", "-m", "pytest", "-c", os.devnull, "--rootdir=.", "--noconftest"),
        # No test module is run, and rewriting those of other plugins can take seconds.
        "--assert=plain",
        *arguments,
    ]
    # The variable does the same for xdist's workers.
    os.execve(sys.executable, command, {**os.environ, "PYTHONSAFEPATH": "1"})
