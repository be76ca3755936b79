"""Has the linker count an extension's calls to functions whose work a plan cannot hold."""

import re
from collections.abc import Sequence
from pathlib import Path

from .commands import run_compiler

_VENDOR = re.compile(
    r"(?:(?:hip|roc|cu)_?(?:blas|fft|sparse|solver|tensor)|miopen|cudnn)\w+", re.IGNORECASE
)
_HOUSEKEEPING = re.compile(
    r"create|destroy|[sg]et|init|find|query|status|version|descriptor|plan|workspace", re.IGNORECASE
)
# The runtime's functions that start or change work, and that no hook follows.
_UNFOLLOWED = re.compile(
    r"(?:__)?(?:hip|cuda)(?:CreateTextureObject|Memcpy3D|Memset3D|RegisterManagedVar).*"
)
_CHANGES_A_GRAPH = re.compile(r"(?:hip|cuda)Graph(?:Add|Clone|\w*(?:SetParams|Update)).*")
# With these the host waits inside torch's own library, where no hook is.
_WAITS_IN_TORCH = re.compile(r"_ZNK?(?:3c10|5torch)\w*(?:synchronize|Stream\w*5query)E\w*")


def is_vendor_function(symbol: str) -> bool:
    return bool(_VENDOR.fullmatch(symbol)) and not _HOUSEKEEPING.search(symbol)


def direct_call_arguments(
    objects: Sequence[Path], native: Path, library: Path, is_emulated: bool = False
) -> list[str]:
    """What to add to the command that links `objects` into `library`.

    The emulator's graphs and libraries tell of their own work.
    """
    listing = run_compiler(["nm", "--undefined-only", *objects])
    watched = sorted(
        symbol
        for symbol in set(re.findall(r"^\s+[Uw] (\w+)$", listing, re.MULTILINE | re.ASCII))
        if (not is_emulated and (is_vendor_function(symbol) or _CHANGES_A_GRAPH.fullmatch(symbol)))
        or _UNFOLLOWED.fullmatch(symbol)
        or _WAITS_IN_TORCH.fullmatch(symbol)
    )
    if not watched:
        return []
    source = library.with_suffix(".S")
    lines = [f'#include "{native / "direct_calls.S"}"', *(f"watch {name}" for name in watched)]
    source.write_text("\n".join(lines) + "\n")
    return [str(source), *(f"-Wl,--wrap={name}" for name in watched)]
