"""Writes down what an evaluation has found."""

from dataclasses import replace
from typing import Any

from ..failures import Cause, Failure
from ..files.text import printable
from ..results import Result
from ..submissions.hints import hints_for
from .blame import status_of
from .checks.trials import Evidence
from .context import Context
from .performance.advice import advice_for
from .unjudged import unjudged

_FAILS_ANY_RULE = Cause.DOES_NOT_BUILD | Cause.ERROR | Cause.OUT_OF_TIME


def row_of(context: Context, failure: Failure | None) -> Result:
    submission, worker = context.submission, context.worker
    status, reason = status_of(failure), failure.reason if failure else ""
    evidence = Evidence.of_all([workload.evidence for workload in context.workloads])
    never_ran = failure and failure.cause in _FAILS_ANY_RULE and evidence.kernelbench_pass is None
    notes = [*submission.notes, *context.attempt.notes, *context.notes]
    notes += [(failure.finding, reason)] if failure and failure.finding else []
    fields: dict[str, Any] = {}
    if context.workloads:
        size = context.workloads[0].size
        quick = next((each.size.overrides for each in context.workloads if each.is_quick), None)
        fields |= {"size": size.name, "size_overrides": size.overrides}
        fields["quick_size_overrides"] = None if failure else quick
    if context.children:
        # Later processes repeat the first one's builds.
        child = context.children[0]
        notes += [*child.notes, *evidence.notes]
        if evidence.kept_operators:
            notes.append(("pytorch_operators", ", ".join(sorted(evidence.kept_operators))))
        notes += [("hint", h.describe()) for h in hints_for(submission, worker.settings.policy)]
        is_refused = child.failed_build or (failure and failure.cause in Cause.DOES_NOT_BUILD)
        fields["compiled"] = (child.is_loaded or child.libraries_built > 0) and not is_refused
        fields |= {"confinement_gaps": child.confinement_gaps, "kernels": child.kernels}
    if found := context.performance:
        fields |= {"speedup": found.speedup, "timing": found.timing}
        fields |= {"roofline": found.roofline, "profile": found.profile}
    result = replace(
        unjudged(
            context.task, submission.entry, status, reason, worker.settings, worker.target.where
        ),
        log=printable(failure.log) if failure else "",
        trials=evidence.trials,
        kernelbench_pass=False if never_ran else evidence.kernelbench_pass,
        environment=evidence.environment,
        findings=[{"kind": kind, "message": printable(text)} for kind, text in notes],
        submission_digest=submission.digest,
        build_s=round(context.attempt.builds.build_s, 3),
        **fields,
    )
    return replace(result, advice=advice_for(result)) if context.performance else result
