"""Has the linker count an extension's calls to vendor libraries and to ATen's own kernels."""

import re
from collections.abc import Sequence
from pathlib import Path

from .commands import run_compiler

_VENDOR = re.compile(
    r"(?:(?:hip|roc|cu)_?(?:blas|fft|sparse|solver|tensor)|miopen|cudnn|cblas_)\w+"
    r"|[sdcz]ge(?:mm|mv)_",
    re.IGNORECASE,
)
_HOUSEKEEPING = re.compile(
    r"create|destroy|[sg]et|init|find|query|status|version|descriptor|plan|workspace", re.IGNORECASE
)
_BACKENDS = re.compile(r"native|cpu|cuda|hip|composite\w+")
# These switch off the operator counter.
_COUNTER_SWITCHES = frozenset(
    {"enableRecordFunction", "clearCallbacks", "clearGlobalCallbacks"}
    | {"removeCallback", "disableCallback"}
)


def is_vendor_function(symbol: str) -> bool:
    return bool(_VENDOR.fullmatch(symbol)) and not _HOUSEKEEPING.search(symbol)


def aten_function(symbol: str) -> str | None:
    """The name in a symbol such as at::native::NAME, or at::_ops::NAME::redispatch."""
    match _function_path(symbol):
        case ["at", backend, name] if _BACKENDS.fullmatch(backend):
            return name
        case ["at", "_ops", name, "redispatch"]:
            return name
    return None


def is_counter_switch(symbol: str) -> bool:
    return _function_path(symbol) in (["at", name] for name in _COUNTER_SWITCHES)


def direct_call_arguments(objects: Sequence[Path], native: Path, library: Path) -> list[str]:
    """What to add to the command that links `objects` into `library`."""
    listing = run_compiler(["nm", "--undefined-only", *objects])
    watched = sorted(
        symbol
        for symbol in set(re.findall(r"^\s+[Uw] (\w+)$", listing, re.MULTILINE | re.ASCII))
        if is_vendor_function(symbol) or aten_function(symbol) or is_counter_switch(symbol)
    )
    if not watched:
        return []
    source = library.with_suffix(".S")
    lines = [f'#include "{native / "direct_calls.S"}"', *(f"watch {name}" for name in watched)]
    source.write_text("\n".join(lines) + "\n")
    return [str(source), *(f"-Wl,--wrap={name}" for name in watched)]


def _function_path(symbol: str) -> list[str]:
    """The parts of a mangled, qualified name. Empty for a variable, which has no parameters."""
    if not symbol.startswith("_ZN"):
        return []
    parts, rest = [], symbol[3:]
    while length := re.match(r"\d+", rest):
        end = length.end() + int(length[0])
        parts.append(rest[length.end() : end])
        rest = rest[end:]
    return parts if rest.startswith("E") and len(rest) > 1 else []
