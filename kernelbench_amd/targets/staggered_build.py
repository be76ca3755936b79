"""A second build of a source's kernels for a card, with the barriers of staggered_barriers.h."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ..build.toolchain.commands import Command, CompileFailure, run_compiler, side_by_side
from ..build.toolchain.device_code import STAGGERED_SUFFIX
from .base import Unit

STAGGERED_HEADER = "staggered_barriers.h"
_MAY_HAVE_BARRIERS = re.compile(r"__syncthreads|s_barrier|cooperative_groups|hipcub|rocprim")


def beside_staggered_build(
    build: Callable[[], str], unit: Unit, command: Command, stem: Path
) -> str:
    """Gives what `build` gives. `command` lacks only its output, which stays empty if it fails."""
    if not _MAY_HAVE_BARRIERS.search(unit.text):
        return build()
    output = stem.with_suffix(STAGGERED_SUFFIX)

    def build_staggered() -> str:
        with suppress(CompileFailure):
            return run_compiler([*command, "-o", output])
        output.write_bytes(b"")
        return ""

    return side_by_side([build, build_staggered])[0]
