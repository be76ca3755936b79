"""Install the toolchain and the precompiled headers into the user's cache."""

import argparse

from ..evaluation.worker import Worker
from ..files.cache import cache_root, show_progress
from .common import add_settings_arguments, settings_from

EXAMPLE = "setup --target=cpu"
add_arguments = add_settings_arguments


def run(options: argparse.Namespace) -> int:
    from ..targets.base import Unit
    from ..targets.cpu.compiler import CpuCompiler

    with Worker(settings_from(options), show_progress) as worker:
        compiler = worker.target.compiler
        if isinstance(compiler, CpuCompiler):
            compiler.retry_pinned_headers(show_progress)
        worker.set_up()
        # A run leaves these until a source needs them or fails to compile.
        typical = Unit("main.cpp", "#include <torch/extension.h>", ())
        compiler.prepare([typical], "full", show_progress)
        print(
            f"The {worker.target.name} target ({worker.target.arch}) is set up in {cache_root()}."
        )
        if isinstance(compiler, CpuCompiler):
            print(f"It has {compiler.toolchain.headers}.")
    return 0
