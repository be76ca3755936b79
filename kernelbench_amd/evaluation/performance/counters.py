"""Asking rocprofv3 for hardware counters, and reading what it writes."""

import csv
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from statistics import fmean

Counters = dict[str, float]
# One pass has 8 slots for SQ, 4 for TCC and 2 for GRBM. rocprofv3 fails on a larger set.
_COUNTERS = (
    *("SQ_WAVES", "SQ_WAVE_CYCLES", "SQ_WAIT_INST_ANY", "SQ_BUSY_CYCLES", "SQ_INSTS_VALU"),
    *("SQ_INSTS_MFMA", "SQ_LDS_BANK_CONFLICT", "TCC_HIT_sum", "TCC_MISS_sum", "GRBM_GUI_ACTIVE"),
)
_FOLDER = "counters"
_MAX_FILE_BYTES = 256 << 20


def counter_command(rocprofv3: Path) -> list[str]:
    # Since ROCm 7 the default format is SQLite. $HOME is the job's own folder.
    return [
        str(rocprofv3),
        "--pmc",
        *_COUNTERS,
        "--output-format",
        "csv",
        "-d",
        f"~/{_FOLDER}",
        "--",
    ]


def plain_name(kernel: str) -> str:
    """Tools differ in whether they print the return type, the parameters and a suffix."""
    name = kernel.replace("(anonymous namespace)::", "").removeprefix("void ")
    return name.partition("(")[0].removesuffix(".kd").strip()


def read_counters(scratch: Path, kernels: Collection[str]) -> dict[str, Counters]:
    """Each counter's mean over a kernel's launches. The submission could write there too."""
    values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in _rows(scratch):
        with suppress(KeyError, ValueError, TypeError, AttributeError):
            kernel, value = plain_name(row["kernel_name"]), float(row["counter_value"])
            if kernel in kernels and row["counter_name"] in _COUNTERS and 0 <= value < 2**80:
                values[kernel][row["counter_name"]].append(value)
    return {
        kernel: {name: round(fmean(found), 1) for name, found in counters.items()}
        for kernel, counters in values.items()
    }


def _rows(scratch: Path) -> Iterator[dict[str, str]]:
    for path in (scratch / _FOLDER).rglob("*counter_collection.csv"):
        is_plain = path.resolve().is_relative_to(scratch) and path.is_file()
        if is_plain and path.stat().st_size <= _MAX_FILE_BYTES:
            with path.open(errors="replace", newline="") as file, suppress(csv.Error):
                # The columns' letter case differs between releases.
                columns = [name.lower() for name in next(csv.reader(file), [])]
                yield from csv.DictReader(file, columns)
