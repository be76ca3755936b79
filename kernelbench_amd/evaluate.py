"""The only road to a verdict."""

import time
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from . import __version__
from .errors import HarnessError
from .gate.health import Health, check_health
from .gate.reference import Reference, derived_seed
from .gate.shortcuts import unobservable_route
from .gate.size_blame import hard_coded_sizes, size_that_keeps
from .gate.trials import Record, Trials
from .judge import Judge
from .results import Result, Status, Verdict
from .sizing.shrink import TOLERABLE
from .sizing.sizes import Size, choose_size
from .submissions.submission import Submission
from .task_code import inheritance, is_out_of_memory
from .tasks import Task
from .text import describe_exception, printable
from .timing.lease import lease
from .worker import child
from .worker.candidate import Candidate

_SIZE_CAN_CAUSE = (Status.INCORRECT, Status.RUNTIME_ERROR, Status.SHORTCUT)
_SUBMISSIONS_FAULTS = (*_SIZE_CAN_CAUSE, Status.COMPILE_ERROR, Status.TIMEOUT)


def evaluate(task: Task, submission: Submission, judge: Judge) -> Result:
    """Never raises for a fault of the submission, the task or the machine: each is a status."""
    evaluation = _Evaluation(task, submission, judge)
    try:
        with warnings.catch_warnings(action="ignore"):
            evaluation.run()
    except Verdict as verdict:
        return evaluation.result(verdict.status, verdict.reason, verdict.log)
    except HarnessError as error:
        return evaluation.result(Status.HARNESS_ERROR, str(error))
    except Exception as error:
        if is_out_of_memory(error):
            reason = "judging it takes more memory than is free. Try --kb-size=small."
            return evaluation.result(Status.UNSUPPORTED, reason)
        reason = f"the judge failed: {describe_exception(error)}"
        return evaluation.result(Status.HARNESS_ERROR, reason, traceback.format_exc())
    return evaluation.result(Status.PASSED)


class _Evaluation:
    def __init__(self, task: Task, submission: Submission, judge: Judge) -> None:
        self._task = task
        self._submission = submission
        self._judge = judge
        self._started = time.monotonic()
        self._size: Size | None = None
        self._candidate: Candidate | None = None
        self._record = Record()
        self._is_loaded = False
        self._findings: list[dict[str, str]] = []
        self._confinement_gaps: list[str] = []

    def run(self) -> None:
        size = choose_size(self._task, self._judge.settings.size, self._judge.target)
        try:
            self._judge_at(size)
        except Verdict as verdict:
            if verdict.status not in _SIZE_CAN_CAUSE:
                raise
            if not (suspects := hard_coded_sizes(self._task, size, self._submission)):
                raise
            self._judge_at(self._size_for_retry(verdict, suspects))

    def _judge_at(self, size: Size) -> None:
        judge, task = self._judge, self._task
        self._size, self._record = size, Record()
        health = check_health(task, size, judge.target, judge.settings)
        if health.problem:
            raise Verdict(Status.INVALID_TASK, health.problem)
        with self._started_candidate(size) as candidate, self._exact_blame(candidate, size):
            candidate.load(*inheritance(task, size.overrides))
            self._is_loaded = True
            self._run_trials(candidate, size, health)

    def _run_trials(self, candidate: Candidate, size: Size, health: Health) -> None:
        judge = self._judge
        # Samples of one task get the same inputs, so that they can be compared.
        seed = derived_seed(judge.settings.seed, self._task.id)
        reference = Reference(self._task, size, judge.target.torch_device, seed)
        with lease(judge.target), reference.on_device():
            try:
                Trials(reference, candidate, health, judge.settings, seed, self._record).run()
            finally:
                candidate.stop()

    @contextmanager
    def _started_candidate(self, size: Size) -> Iterator[Candidate]:
        judge, compiler = self._judge, self._judge.target.compiler
        compiler.prepare([], "lean", judge.progress)
        # The task's own tensors are not the submission's spending.
        limit_bytes = int(judge.settings.memory_limit_gib * 2**30) + size.trace.moved_bytes
        with judge.sandbox.job(
            child.main,
            memory_limit_bytes=limit_bytes,
            readable=compiler.readable,
            devices=judge.target.device_files,
        ) as job:
            self._confinement_gaps = job.confinement_gaps
            self._candidate = Candidate(
                job, self._submission, judge.builder, judge.target, judge.settings
            )
            yield self._candidate

    @contextmanager
    def _exact_blame(self, candidate: Candidate, size: Size) -> Iterator[None]:
        """Replaces a failure by its cause, where that is a failed build or the target's limits."""
        try:
            yield
        except Verdict as verdict:
            if verdict.status not in _SUBMISSIONS_FAULTS:
                raise
            if candidate.failed_build:
                raise candidate.failed_build from None
            if route := unobservable_route(candidate):
                raise Verdict(Status.UNSUPPORTED, route) from None
            is_emulated = not self._judge.target.is_gpu
            if (
                verdict.status == Status.TIMEOUT
                and is_emulated
                and not TOLERABLE.admits(size.trace)
            ):
                reason = (
                    "at this size the task is too heavy for the emulator to finish in time. "
                    "A GPU can judge it, and so may a longer --kb-timeout."
                )
                raise Verdict(Status.UNSUPPORTED, reason) from None
            code = self._submission.live_code
            if excuse := self._judge.target.excuse(verdict, code, candidate.refusal):
                raise Verdict(Status.UNSUPPORTED, excuse, f"Here, {verdict.reason}") from None
            raise

    def _size_for_retry(self, verdict: Verdict, suspects: list[int]) -> Size:
        numbers = ", ".join(map(str, suspects))
        size = size_that_keeps(self._task, suspects, self._submission)
        if size is None:
            raise Verdict(
                Status.UNSUPPORTED,
                f"it fails at reduced size, and its source hard-codes {numbers}, which was "
                "reduced. A GPU can judge it, with --kb-size=full.",
                f"At reduced size, {verdict.reason}",
            )
        message = f"it failed at the usual reduced size, and was judged at one that keeps {numbers}"
        self._findings.append({"kind": "hard_coded_size", "message": message})
        return size

    def result(self, status: Status, reason: str = "", log: str = "") -> Result:
        settings, target, record = self._judge.settings, self._judge.target, self._record
        is_timed = status == Status.PASSED and target.is_gpu
        return Result(
            task=self._task.id,
            submission=self._submission.entry,
            status=status,
            reason=printable(reason),
            log=printable(log),
            target=target.name,
            device=target.device_name,
            arch=target.arch,
            size=self._size.name if self._size else None,
            size_overrides=self._size.overrides if self._size else {},
            seed=settings.seed,
            policy=settings.policy,
            tf32=settings.tf32,
            trials=record.trials,
            kernelbench_pass=record.kernelbench_pass,
            speedup=round(record.samples.speedup, 4) if is_timed else None,
            timing=record.samples.summary() if is_timed else None,
            confinement_gaps=self._confinement_gaps,
            task_digest=self._task.digest,
            submission_digest=self._submission.digest,
            settings_digest=settings.digest(),
            wall_s=round(time.monotonic() - self._started, 3),
            version=__version__,
            **self._candidate_fields(status),
        )

    def _candidate_fields(self, status: Status) -> dict[str, Any]:
        if (candidate := self._candidate) is None:
            return {}
        findings = list(self._findings)
        if kept := self._record.kept_operators:
            findings.append({"kind": "pytorch_operators", "message": printable(", ".join(kept))})
        if candidate.exchange.copies_through_host:
            message = "device memory could not be shared, so tensors were copied through the host"
            findings.append({"kind": "host_copies", "message": message})
        is_built = self._is_loaded or candidate.libraries_built > 0
        return {
            "compiled": is_built and not candidate.failed_build and status != Status.COMPILE_ERROR,
            "findings": findings,
            "kernels": candidate.kernels,
            "build_s": round(candidate.build_s, 3),
        }
