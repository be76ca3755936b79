"""Build and run a known kernel, and say what is missing and how to get it."""

import argparse
import uuid
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from ..build.toolchain.prerequisites import missing_prerequisites
from ..doctor.check_list import BUDGET_S, CHECKS, checks_for
from ..doctor.check_outcome import SHARING_CURE, CheckOutcome, CheckState, findings_of
from ..doctor.full_run import run_checks
from ..doctor.testbed import unbuilt_known_kernel
from ..errors import UsageError
from ..evaluation.worker import Worker
from ..files.cache import cache_root, show_progress
from ..files.schema import checked, one_of
from ..files.text import printable, shorten
from ..results import Result, Status
from ..settings import positive_number
from ..tasks.task import find_tasks
from .common import add_settings_arguments, settings_from, user_path

EXAMPLE = "doctor --target=rocm --full"
_KNOWN_TASK = "level1/19_ReLU"
_DEFAULT_OUT = Path("kernelbench-amd-doctor.json")
_MAX_SHOWN_CHARACTERS = 1500


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings_arguments(parser)
    parser.add_argument(
        "--full",
        action="store_true",
        help="check all that the judge needs of a card, and write a file for a bug report",
    )
    full = parser.add_argument_group("with --full")
    full.add_argument("--out", metavar="FILE", type=user_path, help=f"default: {_DEFAULT_OUT}")
    names = [check.name for check in CHECKS]
    full.add_argument(
        "--only",
        action="append",
        metavar="CHECK",
        help=f"run this check and those that it needs; repeat it for more: {', '.join(names)}",
    )
    full.add_argument(
        "--budget",
        metavar="SECONDS",
        help=f"for the whole run; each check's deadline grows with it (default: {BUDGET_S:g})",
    )


def run(options: argparse.Namespace) -> int:
    if options.full:
        return _run_full(options)
    for name in ("out", "only", "budget"):
        if getattr(options, name) is not None:
            raise UsageError(f"--{name} bears only on the full check. Add --full.")
    return _run_brief(options)


def _run_full(options: argparse.Namespace) -> int:
    known = Annotated[str, one_of(*(check.name for check in CHECKS))]
    checks = checks_for([checked(known, name, "--only") for name in options.only or ()])
    path = options.out or _DEFAULT_OUT
    budget_s = BUDGET_S if options.budget is None else positive_number(options.budget, "--budget")
    settings = settings_from(options)
    show_progress(printable(f"writing to {path} after each check"))
    try:
        outcomes = run_checks(checks, settings, path, budget_s, _show_step, _show_outcome)
    except KeyboardInterrupt:
        print(printable(f"The report so far is {path}. --only runs just the checks that it names."))
        raise
    counts = Counter(outcome.state for outcome in outcomes.values())
    tally = ", ".join(f"{counts[state]} {state}" for state in CheckState if counts[state])
    print(printable(f"{tally}. The report, with each check's log, is {path}."))
    return 1 if counts[CheckState.FAILED] else 0


def _show_step(message: str) -> None:
    show_progress(printable(message))


def _show_outcome(name: str, outcome: CheckOutcome) -> None:
    is_bad = outcome.state in (CheckState.FAILED, CheckState.WARNING)
    summary = printable(shorten(outcome.summary, _MAX_SHOWN_CHARACTERS))
    _report(outcome.state.upper() if is_bad else outcome.state, f"{name}: {summary}")
    if outcome.cure:
        _report("", f"Cure: {printable(outcome.cure)}")


def _run_brief(options: argparse.Namespace) -> int:
    import torch

    from ..doctor.checks.installation import described
    from ..targets.selection import obstacle

    _report("ok", f"torch {torch.__version__}; the cache is {cache_root()}")
    for name in ("rocm", "cuda"):
        problem = obstacle(name)
        _report(
            "absent" if problem else "ok", f"{name} target: {problem or 'a card and a compiler'}"
        )
    if missing := missing_prerequisites():
        for problem in missing:
            _report("MISSING", problem)
        return 1
    with Worker(replace(settings_from(options), size="small"), show_progress) as worker:
        _report("ok", f"using {described(worker.target)}")
        if not _report_known_kernel(_judge_known_kernel(worker)):
            return 1
        if worker.target.is_gpu:
            _report_cards(worker)
    return 0


def _report_known_kernel(result: Result) -> bool:
    for gap in result.confinement_gaps:
        _report("WARNING", f"submissions are not fully confined: {gap}")
    for reason in findings_of(result, "host_copies"):
        _report("WARNING", f"{reason.removesuffix('.')}. {SHARING_CURE}")
    if result.status != Status.PASSED:
        _report("FAILED", f"a known kernel got {result.status}: {result.reason}\n{result.log}")
        return False
    confined = "" if result.confinement_gaps else ", fully confined"
    _report("ok", f"a known kernel was built and passed {result.trials} trials{confined}")
    return True


def _report_cards(worker: Worker) -> None:
    from ..evaluation.performance.ceilings import measure_ceilings, published_ceilings
    from ..targets.visibility import visible_cards

    cards = visible_cards(worker.target)
    _report("ok", f"cards that a run would use: {', '.join(str(card.uuid) for card in cards)}")
    target = worker.on_card().target
    for ceilings in filter(None, (published_ceilings(target), measure_ceilings(target))):
        rates = ", ".join(f"{name} {rate:g}" for name, rate in ceilings.tflops.items())
        _report("ok", f"{ceilings.source}: {ceilings.memory_tb_per_s:g} TB/s; TFLOP/s {rates}")


def _judge_known_kernel(worker: Worker) -> Result:
    from ..evaluation.pipeline import evaluate

    task = next(task for task in find_tasks() if task.id == _KNOWN_TASK)
    return evaluate(task, unbuilt_known_kernel(mark=uuid.uuid4()), worker)


def _report(state: str, message: str) -> None:
    print(f"{state:8} {message}".rstrip(), flush=True)
