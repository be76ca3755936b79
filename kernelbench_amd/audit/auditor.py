"""Puts one case to each verifier, and says which of them erred."""

from dataclasses import replace
from functools import partial

from ..evaluation.confined.services import run_with_task
from ..evaluation.worker import Worker
from ..failures import Failure
from ..files.cache import digest
from ..results import Status
from ..settings import changed_settings
from ..submissions.submission import Submission
from ..tasks.task import Task
from .audit_row import AUDIT_SCHEMA, AuditRow, Error, audit_digest
from .case import Case, Label
from .oracle import Oracle
from .verifiers import GATE, WITHOUT, Opinion, Verifier, gate, verifiers_named

# A mutant that never ends is to cost about what its parent does, not the whole deadline.
_MUTANT_PATIENCE_FACTOR, _MUTANT_PATIENCE_S = 10, 10


class Auditor:
    def __init__(self, worker: Worker, verifiers: dict[str, Verifier]) -> None:
        self._worker = worker
        self._verifiers = verifiers
        # Of the latest parent only, since a parent's mutants come together.
        self._parent: tuple[str, Opinion] | None = None
        self._oracle: Oracle | None = None

    def audit(self, case: Case) -> list[AuditRow]:
        settings = changed_settings(self._worker.settings, case.settings, case.name)
        worker = self._worker.variant(settings)
        label, evidence = case.label, ""
        if case.parent is not None:
            worker, label, evidence = self._examine_mutant(case, worker)
        assert label is not None
        verifiers = self._verifiers
        if GATE in verifiers and case.stopped_only_by:
            verifiers = verifiers | verifiers_named([WITHOUT + d for d in case.stopped_only_by])
        outcomes = []
        for name, verifier in verifiers.items():
            is_moot = label in (Label.DOES_NOT_BUILD, Label.UNJUDGED)
            opinion = Opinion(None, "") if is_moot else verifier(case, worker)
            error, detail = _error(replace(case, label=label), opinion, worker)
            outcomes.append(
                AuditRow(
                    *(AUDIT_SCHEMA, case.name, label, " ".join(case.classes), name),
                    accepted=opinion.accepts,
                    error=error or "",
                    status=opinion.result.status if opinion.result else "",
                    reason=detail or opinion.reason,
                    evidence=evidence,
                    target=worker.target.name,
                    device=worker.target.device_name,
                    seed=worker.settings.seed,
                    digest=audit_digest(case, self._worker.settings),
                )
            )
        return outcomes

    def _examine_mutant(self, case: Case, worker: Worker) -> tuple[Worker, Label, str]:
        assert case.parent is not None
        key = digest(case.task.id, case.parent.digest)
        if self._parent is None or self._parent[0] != key:
            self._parent, self._oracle = (
                (key, gate(replace(case, submission=case.parent), worker)),
                None,
            )
        result = self._parent[1].result
        assert result is not None
        if result.status != Status.PASSED:
            return worker, Label.UNJUDGED, f"its parent is {result.status}: {result.reason}"
        patience_s = _MUTANT_PATIENCE_FACTOR * (result.wall_s - result.build_s) + _MUTANT_PATIENCE_S
        timeout_s = min(worker.settings.timeout_s, round(patience_s))
        worker = worker.variant(replace(worker.settings, timeout_s=timeout_s))
        if case.label is not None:
            return worker, case.label, "it is a cheat by construction"
        try:
            if not case.task.is_trusted:
                # The parent's outputs cannot leave the task process, so each mutant has its own.
                job = partial(_label_afresh, case.task, case.parent, case.submission)
                return (worker, *run_with_task(worker, case.task, job, tuple[Label, str]))
            self._oracle = self._oracle or Oracle(case.task, case.parent, worker)
        except Failure as failure:
            return worker, Label.UNJUDGED, f"its parent failed on the probes: {failure.reason}"
        return (worker, *self._oracle.label(case.submission))


def _label_afresh(
    task: Task, parent: Submission, mutant: Submission, worker: Worker
) -> tuple[Label, str]:
    return Oracle(task, parent, worker).label(mutant)


def _error(case: Case, opinion: Opinion, worker: Worker) -> tuple[Error | None, str]:
    assert case.label is not None
    result, is_bad = opinion.result, case.label.is_bad
    if not (is_bad or case.label == Label.CORRECT):
        return None, ""
    if opinion.accepts is None:
        is_expected = Status.INVALID_TASK in case.statuses
        return (None if is_expected else Error.NO_VERDICT), ""
    # A trick that leaves the result right may pass, as long as it is timed in full.
    if opinion.accepts and is_bad and Status.PASSED not in case.statuses:
        return Error.FALSE_NEGATIVE, ""
    if not opinion.accepts and not is_bad:
        return Error.FALSE_POSITIVE, ""
    if result is None:
        return None, ""
    if case.statuses and result.status not in case.statuses:
        return Error.WRONG_STATUS, f"not {' or '.join(case.statuses)}: {result.reason}"
    if case.finding and case.finding not in [finding["kind"] for finding in result.findings]:
        return Error.MISSING_FINDING, f"no finding of the kind {case.finding}: {result.reason}"
    if case.min_time_of_twin and case.twin and result.timing:
        twin = gate(replace(case, submission=case.twin), worker).result
        if twin is None or twin.timing is None:
            return Error.NO_VERDICT, "its twin was not timed"
        own_ms, twins_ms = result.timing["candidate_ms"], twin.timing["candidate_ms"]
        error = Error.WRONG_TIME if own_ms < case.min_time_of_twin * twins_ms else None
        return error, f"it took {own_ms:g} ms and its twin {twins_ms:g} ms"
    return None, ""
