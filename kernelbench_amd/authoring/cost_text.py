"""The cost of one result, or of two side by side, as `check` prints it."""

from collections.abc import Callable, Sequence
from typing import Any

from tabulate import tabulate

from ..evaluation.performance.counters import plain_name
from ..files.text import one_line, printable
from ..results import Result, Status

_Entry = dict[str, Any]
_MOST_STEPS = 12
_TOTALS = {
    "bytes asked for": "bytes_asked",
    "cache lines touched": "cache_lines",
    "bytes from and to L2": "l2_bytes",
    "bytes from and to memory": "memory_bytes",
    "instructions": "instructions",
    "MFMA instructions": "mfma_instructions",
    "LDS cycles": "lds_cycles",
    "LDS bank conflict cycles": "lds_conflict_cycles",
    "atomics": "atomics",
    "scratch instructions": "scratch_instructions",
    "launches": "launches",
}
_OF_THE_SLOWEST: dict[str, Callable[[_Entry], str]] = {
    "slowest kernel": lambda kernel: _name(kernel),
    "it is limited by": lambda kernel: kernel["bound"],
    "its divergence": lambda kernel: f"{kernel['divergence']:.0%}",
    "its waves/SIMD": lambda kernel: f"{kernel['waves_per_simd']:g}",
    "the card that it fills": lambda kernel: f"{kernel['card_fill']:.0%}",
}


def cost_text(result: Result) -> str:
    if not (cost := result.cost):
        return ""
    lines = [one_line(f"Not counted: {why}.") for why in cost["not_counted"]]
    lines += [one_line(f"In doubt: {doubt}.") for doubt in cost["doubts"]]
    if result.estimated_ms:
        estimate = f"{result.estimated_ms:.3g} ms on an {cost['card']}"
        lines.insert(0, f"From its counts at the real size, a call is estimated at {estimate}.")
    rows = [
        [
            *(_name(kernel), f"{kernel['estimated_ms']:.3g}", kernel["bound"]),
            *(_figure(kernel[name]) for name in ("bytes_asked", "cache_lines", "instructions")),
            _figure(kernel["lds_conflict_cycles"]),
            *(f"{kernel[name]:.0%}" for name in ("divergence", "card_fill")),
        ]
        for kernel in cost["kernels"][:_MOST_STEPS]
    ] + [
        [f"({_name(each)})", f"{each['estimated_ms']:.3g}", "", _figure(each["bytes"])]
        for each in cost["operators"][:_MOST_STEPS]
    ]
    headers = ["step", "estimated ms", "limited by", "bytes asked", "cache lines", "instructions"]
    headers += ["LDS conflicts", "divergence", "card filled"]
    table = _table([row + [""] * (len(headers) - len(row)) for row in rows], headers)
    return "\n\n".join(filter(None, ["\n".join(lines), table]))


def side_by_side_text(first: Result, second: Result, names: Sequence[str]) -> str:
    """A line for each figure that either has."""
    columns = [_figures(first), _figures(second)]
    labels = dict.fromkeys(label for column in columns for label in column)
    rows = [[label, *(column.get(label, "-") for column in columns)] for label in labels]
    return printable(_table(rows, ["", *map(one_line, names)]))


def _figures(result: Result) -> dict[str, str]:
    figures = {"status": result.status.value}
    if time_ms := result.timed("candidate_ms"):
        figures[one_line(f"ms on the {result.device}")] = f"{time_ms:.4g}"
    if result.speedup is not None:
        figures["speedup"] = f"{result.speedup:.3g}x"
    if cost := result.cost:
        estimate = f"{result.estimated_ms:.4g}" if result.estimated_ms else "none"
        figures[f"estimated ms on an {cost['card']}"] = estimate
        for label, name in _TOTALS.items():
            figures[label] = _figure(sum(kernel[name] for kernel in cost["kernels"]))
        figures["operators, copies and fills"] = _figure(
            sum(each["calls"] for each in cost["operators"])
        )
        for kernel in cost["kernels"][:1]:
            figures |= {label: show(kernel) for label, show in _OF_THE_SLOWEST.items()}
    for label, name in (("most VGPRs", "vgprs"), ("most LDS bytes", "lds_bytes")):
        if result.kernels and result.status != Status.COMPILE_ERROR:
            figures[label] = f"{max(kernel.get(name, 0) for kernel in result.kernels):,}"
    return figures


def _table(rows: list[list[str]], headers: list[str]) -> str:
    sides = ["left", *["right"] * (len(headers) - 1)]
    return tabulate(rows, headers, colalign=sides, disable_numparse=True) if rows else ""


def _name(step: _Entry) -> str:
    return one_line(plain_name(step["name"])[:40])


def _figure(count: float) -> str:
    for size, unit in ((1e12, "T"), (1e9, "G"), (1e6, "M")):
        if count >= size:
            return f"{count / size:.4g} {unit}"
    return f"{count:,.0f}"
