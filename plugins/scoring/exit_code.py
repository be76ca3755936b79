"""What a whole run tells CI: its exit code under thresholds, and GitHub's annotations."""

from collections.abc import Iterator
from contextlib import suppress

import pytest

from kernelbench_amd.failures import Failure
from kernelbench_amd.results import Result, Status
from kernelbench_amd.runs import github
from kernelbench_amd.runs.run import Run
from kernelbench_amd.runs.tables import Block
from kernelbench_amd.runs.thresholds import check_thresholds

from .items import failure_message
from .plan import ScoringPlan

_TOLERATED_BY_THRESHOLDS = (
    *(Status.INCORRECT, Status.SHORTCUT, Status.COMPILE_ERROR),
    *(Status.RUNTIME_ERROR, Status.TIMEOUT),
)
_ENDED_NORMALLY = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)


def apply_thresholds(
    session: pytest.Session, plan: ScoringPlan, results: list[Result]
) -> list[str]:
    """Sets the exit code, and returns the lines that explain it."""
    if not plan.thresholds or session.exitstatus not in _ENDED_NORMALLY:
        return []
    if session.shouldfail or session.shouldstop:
        return ["The thresholds were not checked, as the run stopped early."]
    checks = check_thresholds(results, plan.thresholds)
    lines = [sentence for _, sentence in checks]
    tolerated = sum(result.status in _TOLERATED_BY_THRESHOLDS for result in results)
    others = len(_failures(plan, results)) - tolerated
    if not all(is_met for is_met, _ in checks):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
    elif tolerated and not others and session.testsfailed <= tolerated:
        session.exitstatus = pytest.ExitCode.OK
        lines.append("The thresholds allow for the failures, so the exit code is 0.")
    return lines


def tell_github(plan: ScoringPlan, run: Run, threshold_lines: list[str]) -> Iterator[str]:
    """Writes the step summary, and gives the lines to print."""
    if not github.is_in_actions() and not github.step_summary_path():
        return
    # These import numpy.
    from kernelbench_amd.runs.leaderboard_tables import blocks_of
    from kernelbench_amd.runs.ranking import rank_runs

    failures = _failures(plan, run.results)
    blocks: list[Block] = [*blocks_of(rank_runs([run])), *threshold_lines]
    try:
        github.add_to_step_summary([*blocks, *github.failure_blocks(failures)])
    except OSError as error:
        yield f"The step summary could not be written: {error.strerror}."
    failures.sort(key=lambda failure: failure[0].submission is None)
    for result, message in failures[: github.MAX_ANNOTATIONS] if github.is_in_actions() else ():
        files = {}
        with suppress(Failure):
            files = (
                dict(plan.folder.tree.read(result.submission).files) if result.submission else {}
            )
        yield github.annotation(result, message, plan.folder.tree.root, files)


def _failures(plan: ScoringPlan, results: list[Result]) -> list[tuple[Result, str]]:
    return [(result, text) for result in results if (text := failure_message(result, plan))]
