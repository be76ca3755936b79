"""A result, as `check` prints it."""

import re
from collections.abc import Iterator, Mapping

from tabulate import tabulate

from ..evaluation.performance.counters import plain_name
from ..files.text import one_line, printable, shorten
from ..results import Result, Status
from ..runs.tables import for_terminal
from ..runs.workload_table import workloads_table
from .cost_text import cost_text

_RESOURCES = {
    "vgprs": "VGPRs",
    "agprs": "AGPRs",
    "sgprs": "SGPRs",
    "lds_bytes": "LDS bytes",
    "scratch_bytes_per_lane": "scratch bytes",
    "waves_per_simd": "waves/SIMD",
}
# As compilers and the sanitizer write a place, and as Python does.
_LINE = r'(?::|"?, line )(\d{1,9})\b'
_LINES_AROUND, _MOST_KERNELS, _MOST_FINDINGS = 2, 20, 10
_TELLING_RATIO = 1.1


def verdict_text(result: Result, files: Mapping[str, str]) -> str:
    """`files` are the submission's."""
    size = {"small": ", at a reduced size", "full": ", at full size"}.get(result.size or "", "")
    trials = f"{result.trials} trial{'s' * (result.trials != 1)}"
    passes = ", with its backward pass" * result.backward
    parts = [
        f"{result.status}: {result.submission} for {result.task}{passes}\n"
        f"{trials} on the {result.target} target ({result.arch} on {result.device}){size}, "
        f"with the seed {result.seed}, in {result.wall_s:.1f} s.{_types(result)}",
        result.reason,
        _source_lines(result, files),
        # The log of a crash is the end of its output.
        _section("Log", "" if result.log in result.output else result.log),
        _section("Output", result.output),
        _shapes(result),
        _speed(result),
        cost_text(result),
        _resources(result),
        _section("Notes", "\n".join(_notes(result))),
    ]
    return printable("\n\n".join(filter(None, parts)))


def comparison_text(first: Result, second: Result) -> str:
    statuses = f"The first is {first.status}, and the second is {second.status}."
    if not first.status == second.status == Status.PASSED:
        return statuses
    first_ms, second_ms = first.timed("candidate_ms"), second.timed("candidate_ms")
    if not (first_ms and second_ms):
        return f"Both passed. The cpu target takes no times{_by_estimates(first, second)}"
    times = f"Both passed. The first takes {first_ms:.4g} ms, and the second {second_ms:.4g} ms"
    lows, highs = (
        [r.timed(f"speedup_{end}") or 0 for r in (first, second)] for end in ("low", "high")
    )
    if max(lows) <= min(highs):
        return f"{times}, which is within the noise."
    faster, ratio = (
        ("first", second_ms / first_ms)
        if first_ms < second_ms
        else ("second", first_ms / second_ms)
    )
    return f"{times}, so the {faster} is {ratio:.3g} times as fast."


def _by_estimates(first: Result, second: Result) -> str:
    if not (first.estimated_ms and second.estimated_ms):
        return ", and not both have an estimate, so it cannot say which is faster."
    ratio = second.estimated_ms / first.estimated_ms
    faster, ratio = ("first", ratio) if ratio >= 1 else ("second", 1 / ratio)
    estimates = (
        f"the first at {first.estimated_ms:.3g} ms and the second at {second.estimated_ms:.3g} ms"
    )
    if ratio < _TELLING_RATIO:
        return f". It estimates {estimates}, which is too close to say which is faster."
    return f". It estimates {estimates}, so the {faster} may be {ratio:.3g} times as fast."


def _section(title: str, text: str) -> str:
    """Indented, so that no line of the submission's can pass for one of the judge's."""
    lines = (f"  {line}".rstrip() for line in printable(text).splitlines())
    return "\n".join([f"{title}:", *lines]) if text else ""


def _source_lines(result: Result, files: Mapping[str, str]) -> str:
    names = "|".join(map(re.escape, sorted(files, key=len, reverse=True)))
    place = re.compile(rf"(?<![\w.-])({names}){_LINE}")
    reason, _, hint = result.reason.partition(" Hint: ")
    # A traceback ends with the line that raised.
    places = [*place.findall(reason), *place.findall(result.log)[::-1], *place.findall(hint)]
    for name, number in places if files else ():
        lines, at = files[name].splitlines(), int(number)
        if 0 < at <= len(lines):
            shown = range(max(at - _LINES_AROUND, 1), min(at + _LINES_AROUND, len(lines)) + 1)
            quoted = (
                f"{'>' if n == at else ' '}{n:5} | {shorten(lines[n - 1], 200)}" for n in shown
            )
            return "\n".join([f"{name}:{at}", *map(str.rstrip, quoted)])
    return ""


def _types(result: Result) -> str:
    is_usual = result.types_text in (None, "float32 -> float32")
    return "" if is_usual else f"\nThe task's types are {one_line(str(result.types_text))}."


def _shapes(result: Result) -> str:
    if not result.workloads:
        return ""
    mean = (
        "A call's time or estimate below is the geometric mean over the timed shapes. The tables "
        "and the advice are for the one with the most work."
    )
    has_mean = result.status == Status.PASSED and len(result.workloads) > 1
    return for_terminal([workloads_table(result), *[mean] * has_mean]).rstrip()


def _speed(result: Result) -> str:
    times = (result.timed("candidate_ms"), result.timed("reference_ms"))
    if result.speedup is None or None in times:
        is_untimed = result.status == Status.PASSED and result.target == "cpu"
        return "The cpu target takes no times, so it gives no speedup." * is_untimed
    own = (
        "" if result.own_share is None else f" Its own kernels take {result.own_share:.0%} of that."
    )
    return (
        f"The speedup is {result.speedup:.3g}x over {result.baseline_name}'s {times[1]:.4g} ms. "
        f"It takes {times[0]:.4g} ms, measured by: {result.measured_by}.{own}"
    )


def _resources(result: Result) -> str:
    rows = [
        [
            one_line(plain_name(str(kernel.get("name")))[:60]),
            *(one_line(str(kernel.get(k, ""))) for k in _RESOURCES),
        ]
        for kernel in result.kernels[:_MOST_KERNELS]
    ]
    return tabulate(rows, ["kernel", *_RESOURCES.values()]) if rows else ""


def _notes(result: Result) -> Iterator[str]:
    # The reason has already quoted some.
    new = [each for each in result.findings if str(each.get("message")) not in result.reason]
    for finding in new[:_MOST_FINDINGS]:
        yield one_line(f"{finding.get('kind')}: {finding.get('message')}")
    if len(new) > _MOST_FINDINGS:
        yield f"The row has {len(new) - _MOST_FINDINGS} more, which --json prints."
    yield from (one_line(f"advice: {advice}") for advice in result.advice)
    yield from (one_line(f"not confined: {gap}") for gap in result.confinement_gaps)
