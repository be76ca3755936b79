"""Copies of runs that hold verdicts and figures, and nothing of a submission's text.

Text of any kind may quote a line or name a path. So the fields that stay are listed, and a field
that is added to rows later is left out until it is listed too.
"""

import os
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from ..errors import UsageError
from ..results import NO_FILE_REASON, Result, Status, mapping
from .meanings import OUTCOME_MEANINGS
from .run import Run
from .run_plan import RunPlan
from .storage import RunFolder

_KEPT = (
    *("task", "submission", "status", "compiled", "trials", "kernelbench_pass", "types"),
    *("target", "device", "arch", "size", "size_overrides", "quick_size_overrides", "seed"),
    *("policy", "precision", "tf32", "baseline", "backward", "speedup", "timing", "roofline"),
    *("task_digest", "submission_digest", "settings_digest", "baseline_digest", "version"),
    *("build_s", "wall_s"),
)
_KEPT_OF_A_SHAPE = (
    *("name", "origin", "shape", "status", "size", "size_overrides", "trials", "speedup"),
    *("timing", "roofline", "estimated_ms"),
)
_WRONG_VALUES = re.compile(
    r"trial \d+, on [\w' ]{1,30} inputs: [\d,]+ of [\d,]+ elements are wrong"
)
_LEFT_OUT = "its text is not published"


def split_by_folder(run: Run, number: int) -> list[Run]:
    """A run for each name that the paths' folder of that number has, from 1. Each has all tasks."""

    def owner_of(path: str) -> str | None:
        folders = PurePosixPath(path).parent.parts
        return folders[number - 1] if number <= len(folders) else None

    paths: dict[str, dict[str, list[str]]] = defaultdict(lambda: {task: [] for task in run.samples})
    for item in (item for samples in run.samples.values() for item in samples):
        if item.submission is not None:
            if (owner := owner_of(item.submission)) is None:
                raise UsageError(
                    f"--split: {item.submission} lies in fewer than {number} folders. Give a "
                    "lower number, or leave its task out with --tasks."
                )
            paths[owner][item.task].append(item.submission)
    if not paths:
        raise UsageError(f"--split: {run.name} has no submission. Leave the flag out.")
    plan, parts = run.plan or RunPlan({}, {}), []
    for name, own in paths.items():
        results = [result for result in run.results if result.submission in own[result.task]]
        results += [Result(t, None, Status.MISSING, NO_FILE_REASON) for t in own if not own[t]]
        unmatched = {path: why for path, why in plan.unmatched.items() if owner_of(path) == name}
        parts.append(Run(name, results, plan=replace(plan, submissions=own, unmatched=unmatched)))
    return parts


def write_published(run: Run, folder: Path, credit: str | None) -> None:
    plan = run.plan or RunPlan({}, {})
    plan = replace(
        plan,
        settings=_without_paths(plan.settings),
        unmatched=dict.fromkeys(plan.unmatched, "it matches no task"),
        credit=credit or plan.credit,
    )
    copy = RunFolder(folder, plan, "--out")
    copy.continue_from(list(map(_without_text, run.results)), loses_rows=False)
    copy.finish()


def _without_text(result: Result) -> Result:
    fields = {name: getattr(result, name) for name in _KEPT}
    fields["baseline"] = os.path.basename(result.baseline)
    if result.environment:
        variables = _without_paths(mapping(result.environment.get("variables")))
        fields["environment"] = _without_paths(result.environment) | {"variables": variables}
    if cost := result.cost:
        fields["cost"] = {name: cost.get(name) for name in ("card", "estimated_ms")}
        fields["cost"]["doubts"] = [_LEFT_OUT] * bool(cost.get("doubts"))
    kinds = dict.fromkeys(str(finding.get("kind")) for finding in result.findings)
    return Result(
        **fields,
        reason=_reason_of(result),
        findings=[{"kind": kind, "message": _LEFT_OUT} for kind in kinds],
        workloads=[
            {name: each.get(name) for name in _KEPT_OF_A_SHAPE} for each in result.workloads
        ],
        confinement_gaps=[gap if "/" not in gap else _LEFT_OUT for gap in result.confinement_gaps],
    )


def _reason_of(result: Result) -> str:
    if result.status == Status.PASSED:
        return ""
    if result.status == Status.MISSING:
        return NO_FILE_REASON
    counted = result.status == Status.INCORRECT and _WRONG_VALUES.match(result.reason)
    return counted[0] if counted else OUTCOME_MEANINGS[result.status]


def _without_paths(record: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in record.items() if "/" not in str(value)}
