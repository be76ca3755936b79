"""Install the toolchain and the precompiled headers into the user's cache."""

import argparse

from ..cache import cache_root, show_progress
from ..judge import Judge
from .common import add_settings_arguments, settings_from

EXAMPLE = "setup --target=cpu"
add_arguments = add_settings_arguments


def run(options: argparse.Namespace) -> int:
    with Judge(settings_from(options), show_progress) as judge:
        judge.set_up()
        print(f"The {judge.target.name} target ({judge.target.arch}) is set up in {cache_root()}.")
    return 0
