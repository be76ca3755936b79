"""The hooks of a scoring run, in the controller and in each xdist worker."""

import json
import os
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from kernelbench_amd.errors import HarnessError, UsageError
from kernelbench_amd.files.cache import silent
from kernelbench_amd.results import has_lost_card, read_results

from .items import COLLECTOR_NAME, ItemFailure, KernelItem, Kernels, item_names
from .plan import ScoringPlan
from .recorder import ROW_ATTRIBUTE, WORKER_INPUT_KEY, Recorder
from .scorer import Scorer


def start(config: pytest.Config) -> None:
    try:
        plan = ScoringPlan.from_options(config)
    except (UsageError, HarnessError) as error:
        raise pytest.UsageError(str(error)) from None
    wanted_ids = _wanted_ids(config, plan)
    config.args = []
    config.option.noconftest = True
    if getattr(config.option, "maxschedchunk", 0) is None:
        # Items take from no time to minutes, so xdist's long runs of them leave workers idle.
        config.option.maxschedchunk = 1
    if settled := getattr(config, "workerinput", {}).get(WORKER_INPUT_KEY):
        scorer = Scorer(plan, silent)
        plan.absent = settled["absent"]
        scorer.settle(settled["seed"], settled["where"])
        if settled["resume_from"]:
            scorer.may_reuse(read_results(Path(settled["resume_from"])))
    else:
        recorder = Recorder(config, plan)
        scorer = recorder.scorer
        config.pluginmanager.register(recorder, "kernelbench-amd-recorder")
    config.pluginmanager.register(_Scoring(scorer, wanted_ids), "kernelbench-amd-scoring")
    config.add_cleanup(scorer.close)


def _wanted_ids(config: pytest.Config, plan: ScoringPlan) -> list[str]:
    """Item ids given as arguments, as pytest prints them for a failure."""
    arguments: list[str] = config.option.file_or_dir or []
    known = [f"{COLLECTOR_NAME}::{name}" for name in item_names(plan)]
    for argument in arguments:
        if not any(_selects(argument, item_id) for item_id in known):
            raise pytest.UsageError(
                f"{argument!r} is not the id of an item, and with --kernels no tests are run. "
                "Use -k to choose tasks, and quote a path that has spaces."
            )
    return arguments


def _selects(argument: str, item_id: str) -> bool:
    return argument in (item_id, item_id.partition("[")[0])


class _Scoring:
    def __init__(self, scorer: Scorer, wanted_ids: list[str]) -> None:
        self._scorer = scorer
        self._wanted_ids = wanted_ids

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if isinstance(collector, pytest.Session):
            kernels = Kernels.from_parent(
                collector, name=COLLECTOR_NAME, nodeid=COLLECTOR_NAME, scorer=self._scorer
            )
            report.result = [kernels]
        return report

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        if wanted := self._wanted_ids:
            items[:] = [item for item in items if any(_selects(w, item.nodeid) for w in wanted)]

    def pytest_runtest_teardown(self, item: pytest.Item) -> None:
        """A worker that has lost its card would fail item after item. xdist starts another."""
        result = item.result if isinstance(item, KernelItem) else None
        is_worker = hasattr(item.config, "workerinput")
        if result and is_worker and has_lost_card(result):
            os._exit(1)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[Any]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if call.excinfo and isinstance(call.excinfo.value, ItemFailure):
            report.longrepr = str(call.excinfo.value)
        if call.when == "setup" and isinstance(item, KernelItem) and item.result:
            # xdist carries this to the controller. It could not carry a name that is not UTF-8.
            setattr(report, ROW_ATTRIBUTE, json.dumps(item.result.to_row()))
        return report
