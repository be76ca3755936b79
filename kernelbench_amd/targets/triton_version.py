"""Whether the installed Triton is one that a target can follow."""

import importlib.util
from functools import cache
from importlib.metadata import PackageNotFoundError, version

# runtime/triton_interpreter.py relies on its internals.
TRITON_SERIES = "3.9"


@cache
def can_judge_triton(is_on_card: bool) -> bool:
    if is_on_card:
        # Not by its version: the one that comes with torch for ROCm has another package name.
        return importlib.util.find_spec("triton") is not None
    try:
        return version("triton").startswith(f"{TRITON_SERIES}.")
    except PackageNotFoundError:
        return False
