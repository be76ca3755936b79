"""A second build of a source's kernels for a card, with the barriers of staggered_barriers.h."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ..build.toolchain.commands import Command, CompileFailure, run_compiler, side_by_side
from ..build.toolchain.device_code import STAGGERED_SUFFIX
from ..submissions.cpp_text import masked_cpp
from .base import Unit

STAGGERED_HEADER = "staggered_barriers.h"
KERNEL_START = "KB_KERNEL_START"
_MAY_NEED_BARRIERS = re.compile(
    r"__shared__|__syncthreads|__threadfence|s_barrier|cooperative_groups|hipcub|rocprim"
)
# A directive is passed over, as the next brace after a macro's __global__ may be anything's.
_DIRECTIVE_OR_KERNEL_HEAD = re.compile(
    r"^[ \t]*+#(?>\\\n|[^\n])*+|(?P<head>\b__global__\b[^{};#]{0,4000}+\{)", re.MULTILINE
)


def with_kernel_starts(cpp: str) -> str:
    """With the macro at the start of each kernel's body, and every line where it was."""
    matches = _DIRECTIVE_OR_KERNEL_HEAD.finditer(masked_cpp(cpp))
    ends = [match.end() for match in matches if match["head"]]
    parts = (cpp[start:end] for start, end in zip([0, *ends], [*ends, len(cpp)], strict=True))
    return f" {KERNEL_START} ".join(parts)


def beside_staggered_build(
    build: Callable[[], str], unit: Unit, command: Command, stem: Path
) -> str:
    """Gives what `build` gives. `command` lacks only its output, which stays empty if it fails.

    It runs in a copy of the current folder, beside that one, whose kernels have the macro.
    """
    if not _MAY_NEED_BARRIERS.search(unit.text):
        return build()
    output, copy = stem.with_suffix(STAGGERED_SUFFIX), stem.with_suffix(".marked")

    def build_staggered() -> str:
        for path in filter(Path.is_file, Path().rglob("*")):
            (copy / path).parent.mkdir(parents=True, exist_ok=True)
            (copy / path).write_text(with_kernel_starts(path.read_text()))
        with suppress(CompileFailure):
            return run_compiler([*command, "-o", output], copy)
        output.write_bytes(b"")
        return ""

    return side_by_side([build, build_staggered])[0]
