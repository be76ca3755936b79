"""Runs the checks in turn, within a budget of time, and keeps the report up to date."""

import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ..files.cache import Progress
from ..settings import Settings
from .check_list import BUDGET_S, MachineCheck
from .check_outcome import CheckOutcome, CheckState, failed, skipped
from .check_process import CheckProcess
from .report_file import ReportFile

_GOOD_ENOUGH = (CheckState.OK, CheckState.WARNING)


def run_checks(
    checks: Sequence[MachineCheck],
    settings: Settings,
    path: Path,
    budget_s: float,
    progress: Progress,
    show: Callable[[str, CheckOutcome], None],
) -> dict[str, CheckOutcome]:
    end_s, report = time.monotonic() + budget_s, ReportFile(path, settings)
    outcomes = {check.name: CheckOutcome(CheckState.NOT_STARTED) for check in checks}
    process = None
    with tempfile.TemporaryDirectory(prefix="doctor-", ignore_cleanup_errors=True) as folder:
        try:
            for number, check in enumerate(checks, start=1):
                started_s = time.monotonic()
                outcome = _outcome_without_running(check, outcomes, end_s - started_s)
                if outcome is None:
                    outcomes[check.name] = CheckOutcome(CheckState.STARTED)
                    report.write(outcomes)
                    progress(f"check {number} of {len(checks)}: {check.name}")
                    process = process or CheckProcess(settings, Path(folder), list(outcomes))
                    deadline_s = min(check.deadline_s * budget_s / BUDGET_S, end_s - started_s)
                    outcome = process.run(check, deadline_s, progress)
                duration_s = round(time.monotonic() - started_s, 1)
                outcomes[check.name] = replace(outcome, duration_s=duration_s)
                report.write(outcomes)
                show(check.name, outcomes[check.name])
                if process and outcome.state is CheckState.FAILED:
                    # After most errors of a card, the process that met one cannot use it again.
                    process.close()
                    process = None
        except BaseException:
            if process:
                process.kill()
            raise
        finally:
            if process:
                process.close()
    return outcomes


def _outcome_without_running(
    check: MachineCheck, outcomes: Mapping[str, CheckOutcome], left_s: float
) -> CheckOutcome | None:
    for need in check.needs:
        if outcomes[need].state is CheckState.SKIPPED:
            return outcomes[need]
        if outcomes[need].state not in _GOOD_ENOUGH:
            return skipped(f"it depends on the check `{need}`, which failed")
    if left_s <= 0:
        cure = f"Run it with --only={check.name}, or raise --budget."
        return failed("the time ran out before it could start", cure)
    return None
