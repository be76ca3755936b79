"""Running compilers."""

import re
import signal
import subprocess
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from ...errors import HarnessError
from ...files.text import shorten

_T = TypeVar("_T")
Command = Sequence[str | Path]
# clang's driver has no way to precompile a header for one of HIP's two passes.
PRECOMPILING_FLAGS = (
    *("-fuse-cuid=none", "-S", "-emit-llvm"),
    *("-Xclang", "-emit-pch", "-Xclang", "-fpch-instantiate-templates"),
)
_ERROR_COUNT = re.compile(r"^\d+ errors? (?:generated|detected)", re.MULTILINE)
_known_errors = b""


class CompileFailure(Exception):
    """A compiler or linker refused its input; the message is its output."""


class Unsupported(Exception):
    """The source may be sound, but this target cannot build it; the message says why."""


def for_clang_itself(*words: str | Path) -> list[str]:
    return [part for word in words for part in ("-Xclang", str(word))]


def expect_errors(earlier_output: str) -> None:
    """From now on, a compiler that repeats every one of these errors is not waited for.

    With torch's full headers, it reports them in a tenth of a second and then works for three more.
    """
    global _known_errors
    errors, *count = _ERROR_COUNT.split(earlier_output, maxsplit=1)
    _known_errors = errors.encode() if count and "error" in errors else b""


def run_compiler(command: Command, folder: Path | None = None) -> str:
    """The compiler's output."""
    try:
        outcome = subprocess.Popen(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
    except OSError as error:
        raise HarnessError(
            f"cannot run {command[0]}: {error.strerror}. `kernelbench-amd doctor` says what is "
            "missing."
        ) from error
    with outcome:
        assert outcome.stdout is not None
        said = b""
        while len(said) < len(_known_errors) and (line := outcome.stdout.readline()):
            said += line
        if said and said == _known_errors:
            outcome.kill()
            raise CompileFailure(said.decode(errors="replace"))
        output = (said + outcome.stdout.read()).decode(errors="replace")
    # A source can crash a compiler, and only something outside it kills one.
    # hipcc starts clang through a shell, which adds the signal's number to 128.
    ended_by = outcome.returncode - 128 if outcome.returncode > 0 else -outcome.returncode
    if ended_by in (signal.SIGKILL, signal.SIGTERM):
        raise HarnessError(
            f"{command[0]} was ended by signal {ended_by}. If the machine is short of "
            f"memory, run fewer workers.\n{shorten(output, 2000)}"
        )
    if outcome.returncode:
        raise CompileFailure(output)
    return output


def run_for_setup(command: Command) -> str:
    """For our own sources, whose failure is the machine's fault and never a submission's."""
    try:
        return run_compiler(command)
    except CompileFailure as failure:
        raise HarnessError(
            "the judge's own support code does not build here. `kernelbench-amd doctor` says what "
            f"is missing. The compiler said:\n{shorten(str(failure), 3000)}"
        ) from failure


def side_by_side(jobs: Sequence[Callable[[], _T]]) -> list[_T]:
    """Of several failures, raises the one that is first in `jobs`."""
    with ThreadPoolExecutor(max_workers=4) as pool:
        futures = [pool.submit(job) for job in jobs]
        return [future.result() for future in futures]
