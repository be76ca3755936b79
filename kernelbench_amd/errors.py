"""Faults that are not a submission's. A submission's faults are in `failures`."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress

JUDGE_CRASHED = "the judge's own process crashed. Check the task and the machine's memory."


class UsageError(Exception):
    """The user's input is wrong. The message names the cause and the cure."""


class HarnessError(Exception):
    """This machine or this program failed. The message names the cause and the cure."""


def is_device_error(message: str) -> bool:
    """After most of these a process cannot use its card again. Before 2.8 they had no type."""
    return "CUDA error" in message or "HIP error" in message


@contextmanager
def ignoring_warnings(module: str = "") -> Iterator[None]:
    """Safe in any thread, unlike `catch_warnings`, which can leave its filter behind for good."""
    filters: list[object] = warnings.filters  # type: ignore[assignment]
    entry = ("ignore", None, Warning, re.compile(module), 0)
    filters.insert(0, entry)
    try:
        yield
    finally:
        with suppress(ValueError):
            filters.remove(entry)
