"""`--kb-submitter`: the submissions are generated into the results folder before any is scored."""

import os
import subprocess
import sys

import pytest

from kernelbench_amd.cache import Progress
from kernelbench_amd.errors import UsageError
from kernelbench_amd.tasks import Task

from .collection import COLLECTOR_NAME
from .options import path_option
from .plan import Plan


def generate_for(config: pytest.Config, plan: Plan, progress: Progress) -> None:
    from kernelbench_amd.agents.generation import Generation, generate
    from kernelbench_amd.agents.registry import options_from

    option = config.option
    generation = Generation(
        option.kb_submitter,
        options_from(path_option(config, "--kb-config"), option.kb_option or []),
        plan.settings,
        plan.generated,
        path_option(config, "--kb-archive"),
        plan.executor,
        getattr(option, "numprocesses", None) or 1,
    )
    summary = generate(generation, plan.tasks, _chosen(config, plan), progress)
    for line in summary.lines():
        progress(line)
    plan.absent = summary.absent
    plan.read_generated()


def _chosen(config: pytest.Config, plan: Plan) -> list[Task]:
    """Only pytest knows what `-k` selects, and it says so only once the items exist."""
    option = config.option
    if not option.keyword and not option.file_or_dir:
        return plan.tasks
    levels = path_option(config, "--levels")
    command = [
        *(sys.executable, "-P", "-m", "pytest", "-c", os.devnull, "--collect-only", "-q"),
        *("-p", "no:cacheprovider", f"--rootdir={config.rootpath}", f"--kb-results={os.devnull}"),
        *(f"--kb-submitter={option.kb_submitter}", *([f"--levels={levels}"] if levels else [])),
        *("-k", option.keyword, *(item_id.partition("[")[0] for item_id in option.file_or_dir)),
    ]
    environment = {**os.environ, "PYTEST_ADDOPTS": ""}
    listed = subprocess.run(command, capture_output=True, text=True, env=environment)
    if listed.returncode not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
        raise UsageError(listed.stderr.strip().removeprefix("ERROR: "))
    ids = set(listed.stdout.splitlines())
    return [task for task in plan.tasks if f"{COLLECTOR_NAME}::{task.id}" in ids]
