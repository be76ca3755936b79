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


def add_if_free(parser: pytest.Parser, flag: str) -> None:
    if is_free(parser, flag):
        destination = PLAIN_FLAGS[flag].removeprefix("--").replace("-", "_")
        parser.getgroup(GROUP).addoption(flag, dest=destination, help=argparse.SUPPRESS)


def may_hold_submissions(config: pytest.Config, value: str) -> bool:
    """Whether --kernels names a path, and no conftest.py outside that path defines the flag."""
    path = (config.invocation_params.dir / os.path.expanduser(value)).resolve()
    if not (value and os.path.exists(path)):
        return False
    submitted = path if path.is_dir() else path.parent
    outside = (file for file in _first_conftests(config) if not file.is_relative_to(submitted))
    return not any(map(_defines_kernels, outside))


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
