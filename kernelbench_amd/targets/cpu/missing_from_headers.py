"""Whether a failed build may be the fault of the set of ROCm's headers that is installed."""

import re
from pathlib import Path

from ...build.toolchain.first_error import FirstError
from ...build.toolchain.rocm_headers import HeaderSet
from ...files.text import shorten
from ..rocm_libraries import rocm_provides

_INSTALLED = re.compile(r"(?:hip|hipcub|rocprim|thrust)(?:/|\.hpp$)|(?:hipcub|rocprim)::")
# Debian's hipBLASLt is repacked, so a header that it lacks may still be in AMD's.
_BLAS_HEADER = re.compile(r"(?:roc|hip)blas(?:/|\.h$)")
_LATER_THAN_THE_PIN = "hip/cooperative_groups/"
# In a message, a quoted line or a path: what may come from ROCm's headers.
_OF_ROCM = re.compile(
    r"(?i:hip|roc|thrust|atomic|warp|lane)|cooperative_groups|\bmake_|\bh2?[a-z]+\d*'|"
    r"\b__(?!(?:global|device|host|shared|restrict|forceinline)__)\w"
)


def may_be_in_rocm(name: str, headers: HeaderSet, torch_include: Path) -> bool:
    """`name` is a header or a symbol that was not found."""
    if _INSTALLED.match(name) and not name.startswith(_LATER_THAN_THE_PIN):
        return headers.series != headers.pinned_series
    if _BLAS_HEADER.match(name):
        return not headers.has_blas
    return rocm_provides(name, torch_include)


def doubt_about(output: str, headers: HeaderSet) -> str | None:
    """Why the compiler's `output` does not show that the pinned headers would refuse the source.

    An older series may lack anything. A later one has only dropped or changed names of its own.
    """
    if headers.series == headers.pinned_series:
        return None
    if headers.series > headers.pinned_series and not _OF_ROCM.search(output):
        return None
    message = shorten(FirstError.parse(output, lambda _: "").message, 200)
    return (
        f"it does not compile with the headers of {headers.name} ({message}), which set-up fell "
        f"back to, and it may with those of {headers.pinned_name}. Run `kernelbench-amd setup` to "
        "try for those again"
    )
