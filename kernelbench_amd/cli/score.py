"""Score a folder or a file with pytest, reading no pytest configuration from anywhere."""

import argparse
import os
import re
import sys
from typing import NoReturn

from ..flags import SWITCHES, VALUED

EXAMPLE = "score my-kernels -n 4 --kb-results=results/mine"
_NOT_HERE = ("--kernels", "--kb-submitter", "--kb-archive", "--kb-audit")
# As `check` takes them. Other plugins of pytest's have --timeout and --profile.
_PLAIN = re.compile(
    r"^--(task|target|size|shape|seed|policy|precision|baseline|backward|config)(?==|$)"
)
_PYTESTS = {
    "-k WORDS": "score only the items whose ids match, as in -k ReLU",
    "-n N": "judge in N processes side by side",
    "--junitxml=FILE": "also write the results for a CI system",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    valued = {f"{flag}={placeholder}": text for flag, (placeholder, text) in VALUED.items()}
    flags = [
        pair for pair in (valued | SWITCHES | _PYTESTS).items() if not pair[0].startswith(_NOT_HERE)
    ]
    parser.epilog = "\n".join(["each OPTION is one of:", *(f"  {f}\n      {t}" for f, t in flags)])
    parser.add_argument("kernels", metavar="PATH", help="a folder of submissions, or one file")
    parser.add_argument(
        "pytest_arguments",
        metavar="OPTION",
        nargs=argparse.REMAINDER,
        help="those below, or any other of pytest's",
    )


def run(options: argparse.Namespace) -> NoReturn:
    run_pytest([f"--kb-kernels={options.kernels}", *options.pytest_arguments])


def run_pytest(arguments: list[str]) -> NoReturn:
    command = [
        # -P keeps the working folder, which may be the submitter's, off the import path.
        *(sys.executable, "-P", "-m", "pytest", "-c", os.devnull, "--rootdir=.", "--noconftest"),
        # No test module is run, and rewriting those of other plugins can take seconds.
        "--assert=plain",
        *(_PLAIN.sub(r"--kb-\1", word) for word in arguments),
    ]
    # The variable does the same for xdist's workers.
    os.execve(sys.executable, command, {**os.environ, "PYTHONSAFEPATH": "1"})
