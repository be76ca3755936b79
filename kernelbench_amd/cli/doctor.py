"""Build and run a known kernel, and say what is missing and how to get it."""

import argparse
import uuid
from dataclasses import replace

from ..build.toolchain.prerequisites import missing_prerequisites
from ..evaluation.worker import Worker
from ..files.cache import cache_root, show_progress
from ..results import Result, Status
from ..submissions.submission import Submission
from ..tasks.task import find_tasks
from .common import add_settings_arguments, settings_from

EXAMPLE = "doctor --target=rocm"
add_arguments = add_settings_arguments
_KNOWN_TASK = "level1/19_ReLU"


def run(options: argparse.Namespace) -> int:
    import torch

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
        target = worker.target
        _report("ok", f"using the {target.name} target: {target.arch} on {target.device_name}")
        if target.is_gpu:
            _report_cards(worker)
        result = _judge_known_kernel(worker)
    for gap in result.confinement_gaps:
        _report("WARNING", f"submissions are not fully confined: {gap}")
    if result.status != Status.PASSED:
        _report("FAILED", f"a known kernel got {result.status}: {result.reason}\n{result.log}")
        return 1
    confined = "" if result.confinement_gaps else ", fully confined"
    _report("ok", f"a known kernel was built and passed {result.trials} trials{confined}")
    return 0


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
    from ..build.builder import KNOWN_KERNEL
    from ..evaluation.pipeline import evaluate

    # A build from the cache would prove nothing about the compiler.
    source = f"{KNOWN_KERNEL.read_text()}// {uuid.uuid4()}\n"
    task = next(task for task in find_tasks() if task.id == _KNOWN_TASK)
    return evaluate(task, Submission(KNOWN_KERNEL.name, {KNOWN_KERNEL.name: source}), worker)


def _report(state: str, message: str) -> None:
    print(f"{state:8} {message}".rstrip(), flush=True)
