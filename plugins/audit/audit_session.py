"""Starts an audit. Its controller picks the target, writes every row and prints the tables."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from kernelbench_amd.audit.audit_folder import AuditFolder, read_outcomes, summary_lines
from kernelbench_amd.audit.audit_row import AuditRow, audit_digest
from kernelbench_amd.errors import HarnessError, UsageError
from kernelbench_amd.files.cache import silent

from ..scoring.recorder import WORKER_INPUT_KEY, say
from .audit_items import OUTCOMES_ATTRIBUTE, AuditRun
from .audit_plan import AuditPlan


def start(config: pytest.Config) -> None:
    try:
        plan = AuditPlan.from_options(config)
    except (UsageError, HarnessError) as error:
        raise pytest.UsageError(str(error)) from None
    config.args = []
    config.option.noconftest = True
    if settled := getattr(config, "workerinput", {}).get(WORKER_INPUT_KEY):
        plan.settings = replace(plan.settings, seed=settled["seed"], target=settled["target"])
        run = AuditRun(plan, silent)
        run.earlier = read_outcomes(Path(settled["resume_from"])) if settled["resume_from"] else []
    else:
        run = AuditRun(plan, partial(say, config))
        config.pluginmanager.register(_Controller(config, run), "kernelbench-amd-audit-recorder")
    config.pluginmanager.register(run, "kernelbench-amd-audit")
    config.add_cleanup(run.close)


class _Controller:
    def __init__(self, config: pytest.Config, run: AuditRun) -> None:
        self._option = config.option
        self._run = run
        self._folder: AuditFolder | None = None
        self._title = "audit"

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        if self._option.collectonly:
            return
        plan = self._run.plan
        try:
            self._folder = AuditFolder(plan.results)
            target = self._run.worker.target
            plan.settings = replace(plan.settings, target=target.name)
            if self._option.kb_resume:
                self._resume(self._folder, target.device_name)
            self._run.worker.set_up()
        except (UsageError, HarnessError) as error:
            raise pytest.UsageError(str(error)) from None
        self._title = f"audit on the {target.name} target, {target.device_name}"
        if getattr(self._option, "numprocesses", None):
            self._run.close()

    def _resume(self, folder: AuditFolder, device: str) -> None:
        plan, earlier = self._run.plan, read_outcomes(folder.rows_path)
        if earlier and self._option.kb_seed is None:
            plan.settings = replace(plan.settings, seed=earlier[0].seed)
        wanted = {
            (case.name, audit_digest(case, plan.settings), plan.settings.seed, device)
            for case in plan.cases()
        }
        kept = [row for row in earlier if (row.case, row.digest, row.seed, row.device) in wanted]
        folder.continue_from(kept, loses_rows=len(kept) < len(earlier))
        self._run.earlier = kept

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        settings, folder = self._run.plan.settings, self._folder
        node.workerinput[WORKER_INPUT_KEY] = {
            "seed": settings.seed,
            "target": settings.target,
            "resume_from": str(folder.rows_path) if folder and self._run.earlier else None,
        }

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self._folder and (rows := json.loads(getattr(report, OUTCOMES_ATTRIBUTE, "[]"))):
            self._folder.add([AuditRow(**row) for row in rows])

    def pytest_sessionfinish(self) -> None:
        if self._folder:
            self._folder.finish()

    def pytest_terminal_summary(self, terminalreporter: Any, exitstatus: int) -> None:
        if not (self._folder and self._folder.outcomes):
            return
        terminalreporter.section(self._title)
        for line in summary_lines(list(self._folder.outcomes.values())):
            terminalreporter.line(line)
        terminalreporter.line(f"\nWrote {self._folder.csv_path}, with the seed {self._seed}.")
        if exitstatus == pytest.ExitCode.INTERRUPTED:
            terminalreporter.line("This audit is incomplete. Add --kb-resume to go on with it.")

    @property
    def _seed(self) -> int:
        return self._run.plan.settings.seed
