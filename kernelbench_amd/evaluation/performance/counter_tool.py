"""Which rocprofv3 can run this torch.

rocprofv3 preloads the rocprofiler-sdk of its own install. If torch then loads another copy, or
another install's compiler library, the process aborts or hangs.
"""

import re
from pathlib import Path

from ...errors import HarnessError

_SDK, _RUNTIME = "librocprofiler-sdk.so", "libamdhip64.so"


def matching_rocprofv3(usual: Path) -> Path:
    """The one that came with the ROCm that this process has loaded, or else the `usual` one."""
    sdk = _loaded(_SDK)
    if library := sdk or _loaded(_RUNTIME):
        # Debian has one more folder below lib.
        folder = library.parent if library.parent.name.startswith("lib") else library.parent.parent
        if (own := folder.parent / "bin/rocprofv3").is_file():
            return own
    if not usual.is_file():
        raise HarnessError(f"{usual} is not installed. Install ROCm's package rocprofiler-sdk")
    if sdk and not any(copy.exists() and copy.samefile(sdk) for copy in _sdk_files_of(usual)):
        raise HarnessError(
            f"torch loads its own rocprofiler-sdk ({sdk}), and {usual} would abort or hang with "
            "a second one. Install a torch that uses the same ROCm as rocprofv3, such as the one "
            "in AMD's rocm/pytorch image, or AMD's wheels of both torch and ROCm"
        )
    return usual


def _loaded(name: str) -> Path | None:
    maps = Path("/proc/self/maps").read_text(errors="replace")
    found = re.search(rf"(?m) (/.*/{re.escape(name)}[.\d]*(-\w+)?)$", maps)
    return Path(found[1]) if found else None


def _sdk_files_of(rocprofv3: Path) -> list[Path]:
    root = rocprofv3.resolve().parent.parent
    return [*root.glob(f"lib*/{_SDK}*"), *root.glob(f"lib/*/{_SDK}*")]
