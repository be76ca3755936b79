"""The controller's part: it picks the target, writes every row, and prints the summary."""

import json
from functools import partial
from typing import Any

import pytest

from kernelbench_amd.errors import HarnessError, UsageError
from kernelbench_amd.reports.run_folder import RunFolder
from kernelbench_amd.reports.summary import summary_lines
from kernelbench_amd.results import Result, Status

from .collection import COLLECTOR_NAME, item_names
from .plan import Plan
from .scoring import Scorer

ROW_ATTRIBUTE = "kernelbench_row"
WORKER_INPUT_KEY = "kernelbench_amd"


class Recorder:
    def __init__(self, config: pytest.Config, plan: Plan) -> None:
        self.scorer = Scorer(plan, partial(say, config))
        self._config = config
        self._plan = plan
        self._run: RunFolder | None = None
        self._is_resuming = False
        self._target_line = ""

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        if self._config.option.collectonly:
            return
        try:
            self._prepare()
        except (UsageError, HarnessError) as error:
            raise pytest.UsageError(str(error)) from None

    def _prepare(self) -> None:
        plan, option = self._plan, self._config.option
        self._run = run = RunFolder(plan.results)
        judge = self.scorer.judge
        target = judge.target
        how = " (chosen by auto)" if plan.settings.target == "auto" else ""
        self._target_line = f"target {target.name}{how}: {target.arch} on {target.device_name}"
        if plan.min_speedup and not target.is_gpu:
            raise UsageError(
                "--kb-min-speedup needs a GPU, and the cpu target takes no times. "
                "Drop the flag, or run on a machine with a card."
            )
        where = {"target": target.name, "device": target.device_name, "arch": target.arch}
        self.scorer.settle(plan.settings.seed, where)
        if option.kb_resume:
            self._resume(run)
        elif getattr(option, "lf", False):
            # The items that passed are not run again, and their rows still belong to the run.
            earlier = run.earlier_results()
            if earlier and not self._differences(earlier):
                self._continue(run, earlier)
        judge.set_up()
        if getattr(option, "numprocesses", None):
            self.scorer.close()

    def _resume(self, run: RunFolder) -> None:
        earlier = run.earlier_results()
        if differences := self._differences(earlier):
            raise UsageError(
                f"--kb-resume: the run in {run.folder} had {differences}. Resume it as it was "
                "started, or drop --kb-resume to start afresh."
            )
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
        ]
        run.continue_from(current, loses_rows=len(current) < len(earlier))

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[WORKER_INPUT_KEY] = {
            "seed": self._plan.settings.seed,
            "where": self.scorer.where,
            "resume_from": str(self._run.results_path) if self._run and self._is_resuming else None,
        }

    def pytest_report_header(self) -> list[str]:
        return [f"kernelbench-amd: {self._target_line}"] if self._target_line else []

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self._run is None:
            return
        if row := getattr(report, ROW_ATTRIBUTE, None):
            self._run.add(Result.from_row(json.loads(row)))
        elif str(report.when) == "???":
            task, entry = item_names(self._plan)[report.nodeid.removeprefix(f"{COLLECTOR_NAME}::")]
            reason = "the judge's own process crashed. Check the task and the machine's memory."
            self._run.add(self.scorer.unjudged(task, entry, Status.HARNESS_ERROR, reason))

    def pytest_sessionfinish(self) -> None:
        if self._run is not None:
            self._run.finish()

    def pytest_terminal_summary(self, terminalreporter: Any, exitstatus: int) -> None:
        lines = []
        if (run := self._run) and run.results:
            lines = [
                *summary_lines(run.results),
                f"Wrote {run.leaderboard_path} and results.jsonl.",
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


def say(config: pytest.Config, message: str) -> None:
    if reporter := config.pluginmanager.get_plugin("terminalreporter"):
        reporter.write_line(f"kernelbench-amd: {message}")
        reporter.flush()
