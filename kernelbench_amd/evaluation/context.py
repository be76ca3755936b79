"""One attempt at judging a submission: its phases, whose fault a failure is, and the row."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from .. import __version__
from ..files.text import printable
from ..results import Result, Status, Verdict
from ..runtime.child_process import ChildProcess
from ..runtime.defences import Defence
from ..runtime.tensors.global_state import DTYPES
from ..submissions.hints import hints_for
from ..submissions.submission import Submission
from ..tasks.loading import inheritance
from ..tasks.sizing.shrink import TOLERABLE
from ..tasks.sizing.sizes import Size, choose_size
from ..tasks.task import Task
from .checks.dry_run import DryRun, dry_run
from .checks.health import check_health
from .checks.shortcuts import triton_obstacle, unobservable_route
from .checks.size_blame import constants_behind, hard_coded_sizes, size_that_keeps
from .checks.trials import Evidence
from .checks.two_sizes import TwoSizes
from .performance.advice import advice_for
from .performance.performance import Performance, performance_of
from .worker import Worker

_SIZE_CAN_CAUSE = (Status.INCORRECT, Status.RUNTIME_ERROR, Status.SHORTCUT)
_FAIL_ANY_RULE = (Status.COMPILE_ERROR, Status.RUNTIME_ERROR, Status.TIMEOUT)
_SUBMISSIONS_FAULTS = (*_SIZE_CAN_CAUSE, Status.COMPILE_ERROR, Status.TIMEOUT)


class Attempt:
    def __init__(self, task: Task, submission: Submission, worker: Worker) -> None:
        self._task = task
        self._submission = submission
        self._worker = worker
        self._size: Size | None = None
        self._quick_size: Size | None = None
        self._candidate: ChildProcess | None = None
        self._record = Evidence()
        self._performance: Performance | None = None
        self._is_loaded = False
        self._earlier_build_s = 0.0
        self._notes: list[tuple[str, str]] = []

    def run(self) -> None:
        if self._submission.defect:
            # A compiler would take long to refuse it, and would not say why.
            raise Verdict(Status.COMPILE_ERROR, self._submission.defect)
        size = choose_size(self._task, self._worker.settings.size, self._worker.target)
        try:
            self._judge_at(size)
        except Verdict as verdict:
            if verdict.status not in _SIZE_CAN_CAUSE or verdict.finding:
                raise
            size, keep = self._size_for_retry(verdict, size)
            self._judge_at(size, keep)
        task, submission = self._task, self._submission
        self._performance = performance_of(task, size, submission, self._record, self._worker)
        self._notes += self._performance.notes

    def _judge_at(self, size: Size, keep: Collection[str] = ()) -> None:
        worker = self._worker
        self._earlier_build_s += self._candidate.build_s if self._candidate else 0
        self._size, self._candidate = size, None
        sizes = TwoSizes(self._task, size, keep, worker.target, worker.settings, worker.defences)
        try:
            sizes.examine(self._loaded)
        finally:
            self._record, self._quick_size = sizes.record, sizes.quick
        if problem := self._dry_run(size).problem:
            self._notes.append(("full_size", problem))

    def _dry_run(self, size: Size) -> DryRun:
        worker = self._worker
        if not size.overrides or worker.target.is_gpu or Defence.SANITIZER not in worker.defences:
            return DryRun()
        training = check_health(self._task, size, worker.target, worker.settings).training
        if self._record.kept_operators:
            # Working out an operator's shape imports this, which would take each process seconds.
            worker.sandbox.preload("torch._dynamo")
        with worker.candidate(self._submission, size.trace) as candidate:
            return dry_run(self._task, candidate, training, DTYPES[worker.settings.precision])

    @contextmanager
    def _loaded(self, size: Size) -> Iterator[ChildProcess]:
        with (
            self._worker.candidate(self._submission, size.trace) as candidate,
            self._exact_blame(candidate, size),
        ):
            # Later processes repeat the first one's builds, from the cache.
            self._candidate = self._candidate or candidate
            candidate.load(*inheritance(self._task, size.overrides))
            self._is_loaded = True
            yield candidate

    @contextmanager
    def _exact_blame(self, candidate: ChildProcess, size: Size) -> Iterator[None]:
        """Replaces a failure by its cause, where that is a failed build or the target's limits."""
        try:
            yield
        except Verdict as verdict:
            if verdict.status not in _SUBMISSIONS_FAULTS or verdict.finding:
                raise
            if candidate.failed_build:
                raise candidate.failed_build from None
            is_emulated = not self._worker.target.is_gpu
            obstacle = triton_obstacle(candidate, verdict, is_on_card=not is_emulated)
            if route := obstacle or unobservable_route(candidate):
                raise Verdict(Status.UNSUPPORTED, route) from None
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
            if excuse := self._worker.target.excuse(verdict, code, candidate.refusal):
                raise Verdict(Status.UNSUPPORTED, excuse, f"Here, {verdict.reason}") from None
            raise

    def _size_for_retry(self, verdict: Verdict, failed: Size) -> tuple[Size, set[str]]:
        """With the constants that it keeps. Raises the final verdict if there is to be no retry."""
        task, submission = self._task, self._submission
        certain = hard_coded_sizes(task, failed, submission)
        # A workgroup's size may be the length of an axis, and then the first trial goes wrong.
        suspects = certain
        if not certain and self._record.trials <= 1:
            suspects = hard_coded_sizes(task, failed, submission, in_launches_too=True)
        numbers = ", ".join(map(str, suspects))
        size = size_that_keeps(task, suspects, submission) if suspects else None
        if size is None and not certain:
            raise verdict
        if size is None:
            if verdict.status == Status.SHORTCUT and self._dry_run(failed).launches == 0:
                raise verdict
            raise Verdict(
                Status.UNSUPPORTED,
                f"it fails at reduced size, and its source hard-codes {numbers}, which was "
                "reduced. A GPU can judge it, with --kb-size=full.",
                f"At reduced size, {verdict.reason}",
            )
        message = f"it failed at the usual reduced size, and was judged at one that keeps {numbers}"
        self._notes.append(("hard_coded_size", message))
        return size, constants_behind(task, suspects)

    def result(self, status: Status, reason: str = "", log: str = "", finding: str = "") -> Result:
        self._notes += [(finding, reason)] if finding else []
        settings, target, record = self._worker.settings, self._worker.target, self._record
        never_ran = record.kernelbench_pass is None and status in _FAIL_ANY_RULE
        result = Result(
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
            quick_size_overrides=self._quick_size.overrides if self._quick_size else None,
            seed=settings.seed,
            policy=settings.policy,
            precision=settings.precision,
            tf32=settings.tf32,
            trials=record.trials,
            kernelbench_pass=False if never_ran else record.kernelbench_pass,
            baseline=settings.baseline,
            environment=record.surroundings,
            task_digest=self._task.digest,
            submission_digest=self._submission.digest,
            settings_digest=settings.digest(),
            version=__version__,
            **self._candidate_fields(status),
        )
        if (found := self._performance) is None:
            return result
        result = replace(
            result,
            speedup=found.speedup,
            timing=found.timing,
            roofline=found.roofline,
            profile=found.profile,
        )
        return replace(result, advice=advice_for(result))

    def _candidate_fields(self, status: Status) -> dict[str, Any]:
        if (candidate := self._candidate) is None:
            return {"findings": _findings(self._submission.notes)}
        notes = [*self._submission.notes, *self._notes, *candidate.notes, *self._record.notes]
        if kept := self._record.kept_operators:
            notes.append(("pytorch_operators", ", ".join(sorted(kept))))
        if candidate.exchange.copies_through_host:
            message = "device memory could not be shared, so tensors were copied through the host"
            notes.append(("host_copies", message))
        hints = hints_for(self._submission, self._worker.settings.policy)
        notes += [("hint", hint.describe()) for hint in hints]
        is_built = self._is_loaded or candidate.libraries_built > 0
        return {
            "compiled": is_built and not candidate.failed_build and status != Status.COMPILE_ERROR,
            "findings": _findings(notes),
            "confinement_gaps": candidate.confinement_gaps,
            "kernels": candidate.kernels,
            "build_s": round(self._earlier_build_s + candidate.build_s, 3),
        }


def _findings(notes: Iterable[tuple[str, str]]) -> list[dict[str, str]]:
    return [{"kind": kind, "message": printable(text)} for kind, text in notes]
