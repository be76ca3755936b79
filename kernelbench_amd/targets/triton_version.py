"""Whether the installed Triton is one whose interpreter the cpu target can drive."""

from functools import cache
from importlib.metadata import PackageNotFoundError, version

# worker/triton_kernels.py relies on its internals.
TRITON_SERIES = "3.9"


@cache
def can_interpret_triton() -> bool:
    try:
        return version("triton").startswith(f"{TRITON_SERIES}.")
    except PackageNotFoundError:
        return False
