"""One item for each case of an audit. It fails if the gate errs on it."""

import json
from collections.abc import Generator, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from kernelbench_amd.audit.audit_row import AuditRow, audit_digest
from kernelbench_amd.audit.case import Case
from kernelbench_amd.audit.verifiers import GATE
from kernelbench_amd.evaluation.worker import Worker
from kernelbench_amd.files.cache import Progress

from ..options import worker_count
from ..scoring.items import ItemFailure
from .audit_plan import AuditPlan

if TYPE_CHECKING:
    from kernelbench_amd.audit.auditor import Auditor

OUTCOMES_ATTRIBUTE = "kernelbench_audit_outcomes"
_COLLECTOR_NAME = "audit"


class AuditRun:
    """The hooks that the controller and each xdist worker share."""

    def __init__(self, plan: AuditPlan, progress: Progress) -> None:
        self.plan = plan
        self.earlier: list[AuditRow] = []
        self._progress = progress
        self._worker: Worker | None = None
        self._auditor: Auditor | None = None

    @property
    def worker(self) -> Worker:
        if self._worker is None:
            arguments = (self.plan.settings, self._progress, [self.plan.results], worker_count())
            self._worker = Worker(*arguments, keeps_off_cards=True)
        self._worker.settings = self.plan.settings
        return self._worker

    def outcomes_of(self, case: Case) -> list[AuditRow]:
        from kernelbench_amd.audit.auditor import Auditor  # It imports torch.

        digest = audit_digest(case, self.plan.settings)
        kept = [row for row in self.earlier if (row.case, row.digest) == (case.name, digest)]
        is_whole = {row.verifier for row in kept} >= set(self.plan.verifiers)
        if is_whole and all(row.status != "harness_error" for row in kept):
            return kept
        self._auditor = self._auditor or Auditor(self.worker, self.plan.verifiers)
        return self._auditor.audit(case)

    def close(self) -> None:
        if self._worker is not None:
            self._worker.close()
            self._worker = self._auditor = None

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if isinstance(collector, pytest.Session):
            name = _COLLECTOR_NAME
            report.result = [_Cases.from_parent(collector, name=name, nodeid=name, run=self)]
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[Any]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if call.excinfo and isinstance(call.excinfo.value, ItemFailure):
            report.longrepr = str(call.excinfo.value)
        if call.when == "call" and isinstance(item, _CaseItem):
            setattr(report, OUTCOMES_ATTRIBUTE, json.dumps(list(map(asdict, item.outcomes))))
        return report


class _Cases(pytest.Collector):
    def __init__(self, *, run: AuditRun, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._run = run

    def collect(self) -> Iterator[pytest.Item]:
        for case in self._run.plan.cases():
            # pytest would take `::` in a quoted piece of C++ for a level of the id.
            name = case.name.replace("::", ":")
            yield _CaseItem.from_parent(self, name=name, case=case, run=self._run)


class _CaseItem(pytest.Item):
    def __init__(self, *, case: Case, run: AuditRun, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.outcomes: list[AuditRow] = []
        self._case = case
        self._run = run
        self.extra_keyword_matches |= {*case.classes, *filter(None, [case.label])}

    def runtest(self) -> None:
        if self._run.plan.settings.target not in self._case.targets:
            reason = f"it can occur only on {' and '.join(self._case.targets)}"
            raise pytest.skip.Exception(reason, _use_item_location=True)
        self.outcomes = self._run.outcomes_of(self._case)
        for row in self.outcomes:
            if row.verifier == GATE and row.error:
                verdict = ": ".join(filter(None, [row.status, row.reason]))
                raise ItemFailure(
                    f"{row.error}: it is {row.label}, and got {verdict}\n{row.evidence}"
                )

    def reportinfo(self) -> tuple[Path, int, str]:
        return Path(self._case.submission.entry), 0, self.name
