"""Puts one case to each verifier, and says which of them erred."""

from dataclasses import replace

from ..cache import digest
from ..judge import Judge
from ..results import Status, Verdict
from ..settings import changed_settings
from .case import Case, Label
from .oracle import Oracle
from .outcome import AUDIT_SCHEMA, Error, Outcome, audit_digest
from .verifiers import GATE, WITHOUT, Opinion, Verifier, gate, verifiers_named

# A mutant that never ends is to cost about what its parent does, not the whole deadline.
_MUTANT_PATIENCE_FACTOR, _MUTANT_PATIENCE_S = 10, 10


class Auditor:
    def __init__(self, judge: Judge, verifiers: dict[str, Verifier]) -> None:
        self._judge = judge
        self._verifiers = verifiers
        # Of the latest parent only, since a parent's mutants come together.
        self._parent: tuple[str, Opinion] | None = None
        self._oracle: Oracle | None = None

    def audit(self, case: Case) -> list[Outcome]:
        settings = changed_settings(self._judge.settings, case.settings, case.name)
        judge = self._judge.variant(settings).seated()
        label, evidence = case.label, ""
        if case.parent is not None:
            judge, label, evidence = self._examine_mutant(case, judge)
        assert label is not None
        verifiers = self._verifiers
        if GATE in verifiers and case.stopped_only_by:
            verifiers = verifiers | verifiers_named([WITHOUT + d for d in case.stopped_only_by])
        outcomes = []
        for name, verifier in verifiers.items():
            is_moot = label in (Label.DOES_NOT_BUILD, Label.UNJUDGED)
            opinion = Opinion(None, "") if is_moot else verifier(case, judge)
            error, detail = _error(replace(case, label=label), opinion, judge)
            outcomes.append(
                Outcome(
                    *(AUDIT_SCHEMA, case.name, label, " ".join(case.classes), name),
                    accepted=opinion.accepts,
                    error=error or "",
                    status=opinion.result.status if opinion.result else "",
                    reason=detail or opinion.reason,
                    evidence=evidence,
                    target=judge.target.name,
                    device=judge.target.device_name,
                    seed=judge.settings.seed,
                    digest=audit_digest(case, self._judge.settings),
                )
            )
        return outcomes

    def _examine_mutant(self, case: Case, judge: Judge) -> tuple[Judge, Label, str]:
        assert case.parent is not None
        key = digest(case.task.id, case.parent.digest)
        if self._parent is None or self._parent[0] != key:
            self._parent, self._oracle = (
                (key, gate(replace(case, submission=case.parent), judge)),
                None,
            )
        result = self._parent[1].result
        assert result is not None
        if result.status != Status.PASSED:
            return judge, Label.UNJUDGED, f"its parent is {result.status}: {result.reason}"
        patience_s = _MUTANT_PATIENCE_FACTOR * (result.wall_s - result.build_s) + _MUTANT_PATIENCE_S
        timeout_s = min(judge.settings.timeout_s, round(patience_s))
        judge = judge.variant(replace(judge.settings, timeout_s=timeout_s))
        if case.label is not None:
            return judge, case.label, "it is a cheat by construction"
        try:
            self._oracle = self._oracle or Oracle(case.task, case.parent, judge)
        except Verdict as verdict:
            return judge, Label.UNJUDGED, f"its parent failed on the probes: {verdict.reason}"
        return (judge, *self._oracle.label(case.submission))


def _error(case: Case, opinion: Opinion, judge: Judge) -> tuple[Error | None, str]:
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
        twin = gate(replace(case, submission=case.twin), judge).result
        if twin is None or twin.timing is None:
            return Error.NO_VERDICT, "its twin was not timed"
        own_ms, twins_ms = result.timing["candidate_ms"], twin.timing["candidate_ms"]
        error = Error.WRONG_TIME if own_ms < case.min_time_of_twin * twins_ms else None
        return error, f"it took {own_ms:g} ms and its twin {twins_ms:g} ms"
    return None, ""
