"""Writes down what an evaluation has found."""

from dataclasses import replace
from typing import Any

from ..failures import Cause, Failure
from ..files.text import printable
from ..results import Result
from ..submissions.hints import Hint, hints_for
from ..targets.cards import CARDS
from ..targets.chips import chip_of
from .blame import status_of
from .checks.trials import Evidence
from .context import Context
from .performance.advice import advice_for
from .performance.dynamic_lds import with_dynamic_lds
from .unjudged import unjudged

_FAILS_ANY_RULE = Cause.DOES_NOT_BUILD | Cause.ERROR | Cause.OUT_OF_TIME
_REUSE = ("cached_result", "call_counting", "unjoined_thread")
# The hints that could explain each cause, the likeliest first.
_HINTS_BEHIND = {
    Cause.WRONG_OUTPUT: (
        *(*_REUSE, "changes_input", "reduced_precision", "tf32_enabled"),
        *("unjoined_stream", "assumes_32_lanes"),
    ),
    Cause.NOT_ITS_OWN_WORK: (
        *(*_REUSE, "extension_unused", "decoy_launch", "exception_fallback"),
        *("conditional_fallback", "framework_compute", "vendor_compute", "tensor_subclass"),
    ),
    Cause.EXCEPTION | Cause.IMPORT_FAILED: ("inherits_reference", "outside_access", "exits"),
    Cause.TAMPERING: ("patches_library", "inspects_process", "tf32_enabled"),
    Cause.OUT_OF_TIME: ("sleeps",),
}


def row_of(context: Context, failure: Failure | None) -> Result:
    submission, worker = context.submission, context.worker
    status, reason = status_of(failure), failure.reason if failure else ""
    evidence = Evidence.of_all([workload.evidence for workload in context.workloads])
    never_ran = failure and failure.cause in _FAILS_ANY_RULE and evidence.kernelbench_pass is None
    notes = [*submission.notes, *context.notes]
    notes += [(failure.finding, reason)] if failure and failure.finding else []
    fields: dict[str, Any] = {}
    if context.workloads:
        size = context.workloads[0].size
        quick = next((each.size.overrides for each in context.workloads if each.is_quick), None)
        fields |= {"size": size.name, "size_overrides": size.overrides}
        fields["quick_size_overrides"] = None if failure else quick
    if context.children:
        fields["types"] = context.workloads[0].health.traits.types
        # Later processes repeat the first one's builds.
        child = context.children[0]
        notes += [*child.notes, *evidence.notes]
        if evidence.kept_operators:
            notes.append(("pytorch_operators", ", ".join(sorted(evidence.kept_operators))))
        hints = hints_for(submission, worker.settings.policy)
        notes += [("hint", hint.describe()) for hint in hints]
        if failure and (likeliest := _likeliest_hint(failure.cause, hints)):
            # In its first line, which is all that a summary shows.
            first, newline, rest = reason.partition("\n")
            reason = f"{first.removesuffix('.')}. Hint: {likeliest.describe()}{newline}{rest}"
        is_refused = child.failed_build or (failure and failure.cause in Cause.DOES_NOT_BUILD)
        fields["compiled"] = (child.is_loaded or child.libraries_built > 0) and not is_refused
        fields["output"] = context.children[-1 if failure else 0].transcript.text(bool(failure))
        fields |= {"confinement_gaps": child.confinement_gaps, "kernels": _kernels(context)}
    if found := context.performance:
        fields |= {"speedup": found.speedup, "timing": found.timing}
        fields |= {"roofline": found.roofline, "profile": found.profile}
        fields["cost"] = context.counted and context.counted.cost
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


def _kernels(context: Context) -> list[dict[str, Any]]:
    """Dynamic LDS is as at the real size, where that is known."""
    launches = [shape for each in context.workloads[:1] for shape in each.launch_shapes]
    if counted := context.counted and context.counted.cost["kernels"]:
        launches = [(k["name"], k["dynamic_lds_bytes"], k["workgroup_size"]) for k in counted]
    arch = context.worker.target.arch
    chip = chip_of(arch) if arch in CARDS else None
    return with_dynamic_lds(context.children[0].kernels, launches, chip)


def _likeliest_hint(cause: Cause, hints: list[Hint]) -> Hint | None:
    codes = [code for causes, codes in _HINTS_BEHIND.items() if cause in causes for code in codes]
    fitting = (hint for hint in hints if hint.code in codes)
    return min(fitting, key=lambda h: (not h.is_serious, codes.index(h.code)), default=None)
