"""The controller's part: it picks the target, writes every row, and prints the summary."""

import json
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from typing import Any

import pytest

from kernelbench_amd.errors import JUDGE_CRASHED, HarnessError, UsageError
from kernelbench_amd.failures import Failure
from kernelbench_amd.results import Result, Status
from kernelbench_amd.runs.run import Run
from kernelbench_amd.runs.run_plan import RunPlan
from kernelbench_amd.runs.storage import RunFolder
from kernelbench_amd.runs.summary import summary_lines

from .exit_code import apply_thresholds, tell_github
from .generating import generate_for
from .items import COLLECTOR_NAME, KernelItem, item_names
from .plan import ScoringPlan
from .scorer import Scorer

ROW_ATTRIBUTE = "kernelbench_row"
WORKER_INPUT_KEY = "kernelbench_amd"


class Recorder:
    def __init__(self, config: pytest.Config, plan: ScoringPlan) -> None:
        self.scorer = Scorer(plan, self._say)
        self._config = config
        self._plan = plan
        self._run: RunFolder | None = None
        self._is_resuming = False
        self._target_line = ""
        self._write_failure = ""
        self._threshold_lines: list[str] = []
        self._said_during_items: list[str] | None = None
        self._recorded: set[str] = set()

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        if self._config.option.collectonly:
            return
        try:
            self._prepare()
        except (UsageError, HarnessError) as error:
            raise pytest.UsageError(str(error)) from None
        self._said_during_items = []

    def _say(self, message: str) -> None:
        """pytest swallows what is printed while an item runs, such as the loss of a card."""
        if self._said_during_items is None:
            say(self._config, message)
        else:
            self._said_during_items.append(message)

    def _prepare(self) -> None:
        plan, option = self._plan, self._config.option
        self._run = run = RunFolder(plan.results, _run_plan(plan))
        where = self.scorer.executor.where
        how = " (chosen by auto)" if plan.settings.target == "auto" else ""
        self._target_line = f"target {where['target']}{how}: {where['arch']} on {where['device']}"
        has_fast_p = any(plan.thresholds.min_fast_p)
        plan.item_thresholds.require_times(plan.settings, where["target"], has_fast_p)
        self.scorer.settle(plan.settings.seed, where)
        if option.kb_submitter is not None:
            if option.kb_resume:
                self._check_resumable(run.earlier_results())
            if plan.executor != "local":
                self.scorer.close()  # Its workers hold every card.
            generate_for(self._config, plan, run, partial(say, self._config))
            run.plan = _run_plan(plan)
        if option.kb_resume:
            self._resume(run)
        elif getattr(option, "lf", False):
            # The items that passed are not run again, and their rows still belong to the run.
            earlier = run.earlier_results()
            if earlier and not self._differences(earlier):
                self._continue(run, earlier)
        self.scorer.executor.set_up()
        if getattr(option, "numprocesses", None):
            self.scorer.close()

    def _check_resumable(self, earlier: list[Result]) -> None:
        if differences := self._differences(earlier):
            raise UsageError(
                f"--kb-resume: the run in {self._plan.results} had {differences}. "
                "Resume it as it was started, or drop --kb-resume to start afresh."
            )

    def _resume(self, run: RunFolder) -> None:
        earlier = run.earlier_results()
        self._check_resumable(earlier)
        if earlier:
            seed = earlier[0].seed
            if self._config.option.kb_seed is not None and seed != self._plan.settings.seed:
                raise UsageError(f"--kb-resume: that run's seed is {seed}. Drop --kb-seed.")
            if seed is not None:
                self.scorer.settle(seed, self.scorer.where)
            self._continue(run, earlier)
            self.scorer.may_reuse(run.results)
            self._is_resuming = True

    def _differences(self, earlier: list[Result]) -> str | None:
        for result in earlier:
            if (result.target, result.device) != (
                self.scorer.where["target"],
                self.scorer.where["device"],
            ):
                return f"another target or device ({result.target} on {result.device})"
            if result.settings_digest != self._plan.settings.digest():
                return "other settings"
        return None

    def _continue(self, run: RunFolder, earlier: list[Result]) -> None:
        items = {(task.id, entry): task for task, entry in item_names(self._plan).values()}
        current = [
            result
            for result in earlier
            if (task := items.get((result.task, result.submission)))
            and self.scorer.is_current(result, task)
            and not result.is_self_reported
        ]
        if count := sum(result.is_self_reported for result in earlier):
            self._say(f"rows that are not kept, as their times are self-reported: {count}")
        run.continue_from(current, loses_rows=len(current) < len(earlier))

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if self._run is not None and self._plan.executor != "local":
            items = [item for item in session.items if isinstance(item, KernelItem)]
            self.scorer.start_early(
                [(item.task, item.entry) for item in items], partial(self._store, self._run)
            )

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[WORKER_INPUT_KEY] = {
            "seed": self._plan.settings.seed,
            "where": self.scorer.where,
            "absent": {task: (str(s), why) for task, (s, why) in self._plan.absent.items()},
            "resume_from": str(self._run.results_path) if self._run and self._is_resuming else None,
        }

    def pytest_report_header(self) -> list[str]:
        return [f"kernelbench-amd: {self._target_line}"] if self._target_line else []

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self._run is None:
            return
        if row := getattr(report, ROW_ATTRIBUTE, None):
            self._add(self._run, Result.from_row(json.loads(row)))
            self._recorded.add(report.nodeid)
        elif str(report.when) == "???" and report.nodeid not in self._recorded:
            task, entry = item_names(self._plan)[report.nodeid.removeprefix(f"{COLLECTOR_NAME}::")]
            self._add(
                self._run, self.scorer.unjudged(task, entry, Status.HARNESS_ERROR, JUDGE_CRASHED)
            )

    def _store(self, run: RunFolder, result: Result) -> None:
        source = None
        if result.submission is not None:
            with suppress(Failure):
                submission = self._plan.folder.tree.read(result.submission)
                source = submission.files if submission.digest == result.submission_digest else None
        run.add(result, source)

    def _add(self, run: RunFolder, result: Result) -> None:
        try:
            self._store(run, result)
        except HarnessError as error:
            self._write_failure = str(error)
            raise pytest.Session.Interrupted(str(error)) from None

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self.scorer.close()
        try:
            if self._run is not None:
                self._run.finish()
                self._threshold_lines = apply_thresholds(session, self._plan, self._run.results)
        except HarnessError as error:
            self._write_failure = str(error)
            session.exitstatus = pytest.ExitCode.INTERRUPTED

    def pytest_terminal_summary(self, terminalreporter: Any, exitstatus: int) -> None:
        lines = list(dict.fromkeys(self._said_during_items or []))
        if (run := self._run) and run.results:
            lines += [
                *summary_lines(run.results),
                *self._threshold_lines,
                self._write_failure
                or f"Wrote {run.leaderboard_path}{', workloads.csv' * run.workloads_path.exists()} "
                "and results.jsonl.",
            ]
            if run.set_aside:
                lines.append(f"The run that was there is now in {run.set_aside}.")
            if exitstatus == pytest.ExitCode.INTERRUPTED:
                lines.append("This run is incomplete. Add --kb-resume to go on with it.")
        lines += self._plan.folder.left_out_lines(lists_all=self._config.option.verbose > 0)
        if lines:
            terminalreporter.section(self._target_line or "kernelbench-amd")
            for line in lines:
                terminalreporter.line(line)
        if run and run.results:
            whole = Run(run.folder.name, run.results, run.folder, run.plan)
            for line in tell_github(self._plan, whole, self._threshold_lines):
                terminalreporter.line(line)


def _run_plan(plan: ScoringPlan) -> RunPlan:
    submissions = {task.id: plan.folder.samples.get(task.id, []) for task in plan.tasks}
    settings = {name: value for name, value in asdict(plan.settings).items() if name != "seed"}
    return RunPlan(submissions, settings)


def say(config: pytest.Config, message: str) -> None:
    if reporter := config.pluginmanager.get_plugin("terminalreporter"):
        reporter.write_line(f"kernelbench-amd: {message}")
        reporter.flush()
