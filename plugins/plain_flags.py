"""Adds --kernels and --levels, unless the suite at hand has flags of those names.

Its conftest.py cannot simply be asked, as one in a submitted folder must never run.
"""

import argparse
import glob
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pytest

from .options import GROUP, PLAIN_FLAGS

_NO_VALUE = ""


def given_in(arguments: list[str]) -> dict[str, str]:
    """Each plain flag that is there, with its value if it has one."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, fromfile_prefix_chars="@")
    for flag in PLAIN_FLAGS:
        parser.add_argument(flag, dest=flag, nargs="?", const=_NO_VALUE, default=argparse.SUPPRESS)
    return vars(parser.parse_known_args(arguments)[0])


def is_free(parser: pytest.Parser, flag: str) -> bool:
    """Whether no plugin or conftest.py that is loaded so far has it."""
    with suppress(pytest.UsageError):
        return f"{flag}=0" in parser.parse_known_and_unknown_args([f"{flag}=0"])[1]
    return False


def add_if_free(parser: pytest.Parser, flag: str, parsed: object = None) -> None:
    """Beside our own spelling, which `parsed` shows, it can only be meant for the other suite."""
    if is_free(parser, flag):
        name = PLAIN_FLAGS[flag].removeprefix("--").replace("-", "_")
        destination = name if getattr(parsed, name, None) is None else f"{name}_ignored"
        parser.getgroup(GROUP).addoption(flag, dest=destination, help=argparse.SUPPRESS)


def existing_path(config: pytest.Config, value: str | None) -> Path | None:
    path = config.invocation_params.dir / os.path.expanduser(value or "")
    return path.resolve() if value and os.path.exists(path) else None


def is_defined_outside(config: pytest.Config, path: Path) -> bool:
    """Whether a conftest.py that does not lie with the submissions at `path` defines --kernels."""
    submitted = path if path.is_dir() else path.parent
    outside = (file for file in _first_conftests(config) if not file.is_relative_to(submitted))
    return any(map(_defines_kernels, outside))


def _first_conftests(config: pytest.Config) -> Iterator[Path]:
    """Those that pytest loads before it has read its command line."""
    here, root = config.invocation_params.dir, config.rootpath
    named = [here / word.partition("::")[0] for word in config.known_args_namespace.file_or_dir]
    usual = [
        path
        for pattern in config.getini("testpaths")
        for path in map(Path, glob.glob(str(root / pattern)))
    ]
    for start in (path.resolve() for path in (*named, *usual, here)):
        above = (folder for folder in start.parents if folder.is_relative_to(root))
        for folder in (*above, start, *start.glob("test*/")):
            yield folder / "conftest.py"


def _defines_kernels(conftest: Path) -> bool:
    with suppress(OSError):
        return bool(re.search(rb"""addoption\([^)]*?["']--kernels["']""", conftest.read_bytes()))
    return False
