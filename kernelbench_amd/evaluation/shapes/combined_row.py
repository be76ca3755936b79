"""Makes one row from the rows of a task's shapes."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from ...files.text import printable
from ...results import MeasuredBy, Result, Status, positive
from ...tasks.shapes import shape_text
from .shape_health import TRIVIAL, is_trivial
from .shape_run import Origin, ShapeRun
from .sweep import OF_ONE_SHAPE, Judged, Sweep, ends_the_sweep

_OF_AN_ENTRY = (
    *("status", "reason", "size", "size_overrides", "trials", "speedup", "timing", "roofline"),
    *("estimated_ms", "findings"),
)
_OF_ONE_SHAPE = ("hard_coded_size", "below_roofline", TRIVIAL)


def combined_row(sweep: Sweep) -> Result:
    listed, rows = sweep.of(Origin.LISTED), [row for _, row in sweep.judged]
    deciding = _deciding(sweep)
    row = _failed(*deciding) if deciding else _passed(listed)
    own = (each for each in row.findings if each["kind"] != TRIVIAL)
    findings = [*(own if deciding else _of_all(sweep)), *_about_shapes(sweep, deciding)]
    shown = sweep.of(Origin.LISTED, Origin.DRAWN, Origin.IN_TURN)
    shown += [deciding] if deciding and deciding not in shown else []
    entries = [_entry(*pair) for pair in shown]
    if sweep.is_partial:
        entries[0]["origin"] = "chosen"
    unjudged = [] if sweep.is_partial else sweep.declared.listed[len(listed) :]
    entries += [_entry(ShapeRun(Origin.LISTED, shape), None) for shape in unjudged]
    by_kernelbench = {each.kernelbench_pass for _, each in listed} - {None}
    return replace(
        row,
        workloads=entries,
        trials=sum(each.trials for each in rows),
        kernelbench_pass=all(by_kernelbench) if by_kernelbench else None,
        findings=list({repr(finding): finding for finding in findings}.values()),
        build_s=rows[-1].build_s,
    )


def _deciding(sweep: Sweep) -> Judged | None:
    """The shape whose status is the row's, unless it has passed."""
    if fault := sweep.smallest_fault:
        return fault
    if ends_the_sweep(*sweep.judged[-1]):
        return sweep.judged[-1]
    listed = sweep.of(Origin.LISTED)
    for run, row in sweep.judged:
        # Were a small one left out, a kernel could dodge it by calling what the target lacks.
        is_required = run.is_listed or (run.size and row.status == Status.UNSUPPORTED)
        if is_required and row.status != Status.PASSED:
            return run, row
    if all(is_trivial(row) for _, row in listed):
        run, row = listed[0]
        why = next(str(each["message"]) for each in row.findings if each["kind"] == TRIVIAL)
        return run, replace(row, status=Status.INVALID_TASK, reason=why, findings=[])
    return None


def _failed(run: ShapeRun, row: Result) -> Result:
    # These have nothing to do with the shape, or have named it already.
    if row.status in (Status.COMPILE_ERROR, Status.HARNESS_ERROR) or run.turns:
        return row
    where = _label(run)
    # A fault that samples have found names the real size itself.
    if row.size_overrides and row.status in OF_ONE_SHAPE and not row.reason.startswith("at "):
        where += f", reduced to {shape_text(row.size_overrides)}"
    return replace(row, reason=printable(f"at {where}: ") + row.reason)


def _passed(listed: Sequence[Judged]) -> Result:
    """The advice, the kernels and the counts are those of the timed shape with the most work."""
    timed = [row for run, row in listed if run.shape.is_timed and not is_trivial(row)]
    timed = timed or [row for _, row in listed if not is_trivial(row)]
    row = max(timed, key=lambda row: (row.roofline or {}).get("floor_ms") or 0)
    if len(timed) == 1:
        return row
    row = replace(row, roofline=_means([each.roofline for each in timed], row.roofline))
    if any(each.size == "small" for each in timed):
        row = replace(row, size="small")
    if row.cost:
        costs = [each.cost or {} for each in timed]
        doubts = list(dict.fromkeys(doubt for cost in costs for doubt in cost.get("doubts", [])))
        estimate_ms = _mean([each.estimated_ms for each in timed])
        row = replace(row, cost=row.cost | {"estimated_ms": estimate_ms, "doubts": doubts})
    if not (timing := _means([each.timing for each in timed], row.timing)):
        return row
    if any(each.measured_by is MeasuredBy.OUTSIDE for each in timed):
        timing |= {"measured_by": MeasuredBy.OUTSIDE.value, "clock": "wall"}
    timing["own_share"] = min(each.own_share or 0.0 for each in timed)
    return replace(row, timing=timing, speedup=_mean([each.speedup for each in timed]))


def _means(
    records: Sequence[dict[str, Any] | None], usual: dict[str, Any] | None
) -> dict[str, Any] | None:
    """The geometric mean of each figure, so that every ratio of two of them still holds."""
    if usual is None:
        return None
    merged = dict(usual)
    for name, value in usual.items():
        values = [(record or {}).get(name) for record in records]
        if isinstance(value, list):
            merged[name] = list(map(_mean, zip(*(each or [] for each in values), strict=False)))
        elif type(value) in (int, float):
            mean = _mean(values) or 0
            merged[name] = round(mean) if type(value) is int else mean
    return merged


def _mean(values: Sequence[Any]) -> float | None:
    if not all(map(positive, values)):
        return None
    return float(f"{statistics.geometric_mean(values):.6g}")


def _of_all(sweep: Sweep) -> Iterator[dict[str, Any]]:
    """What was checked at each real size would fill a page, so that stays in its own entry."""
    for run, row in sweep.judged:
        where = "calls on several shapes in turn" if run.turns else _label(run)
        if row.status != Status.PASSED:
            yield _finding("not_checked", f"{where}: it could not be judged, as {row.reason}")
        for finding in row.findings:
            kind = finding["kind"]
            if kind == "not_checked" or (run.is_listed and kind in _OF_ONE_SHAPE):
                yield _finding(kind, f"{where}: {finding['message']}")
            elif run.is_listed and kind != "real_size":
                yield finding


def _about_shapes(sweep: Sweep, deciding: Judged | None) -> Iterator[dict[str, Any]]:
    if sweep.is_partial:
        yield _finding("one_shape", f"only {_label(sweep.judged[0][0])} was judged")
    elif deciding and (first := sweep.first_fault) and not deciding[0].turns:
        yield _finding("failing_shape", _story(sweep, first[0], deciding[0]))


def _finding(kind: str, message: str) -> dict[str, Any]:
    return {"kind": kind, "message": printable(message)}


def _story(sweep: Sweep, first: ShapeRun, smallest: ShapeRun) -> str:
    story = f"it failed at the {first.origin} shape {_label(first)}"
    if smallest is not first:
        story += f", and the smallest shape found to fail is {_label(smallest)}"
    if smallest.is_listed:
        choice = str([run for run, _ in sweep.judged].index(smallest) + 1)
    else:
        choice = shape_text(
            {name: smallest.shape.constants[name] for name in sweep.declared.ranged}, ","
        )
    return f"{story}. To judge that alone, add --kb-shape={choice}"


def _label(run: ShapeRun) -> str:
    return run.shape.describe() or "the task's own shape"


def _entry(run: ShapeRun, row: Result | None) -> dict[str, Any]:
    entry = {"name": printable(run.shape.name) or None, "origin": run.origin.value}
    figures = {name: getattr(row, name, None) for name in _OF_AN_ENTRY}
    return {**entry, "shape": run.shape.shown(), **figures, "status": row and row.status.value}
