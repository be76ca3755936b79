"""One attempt at judging a submission: its phases, whose fault a failure is, and the row."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from . import __version__
from .defences import Defence
from .gate.health import check_health
from .gate.rehearsal import Rehearsal, rehearse
from .gate.shortcuts import triton_obstacle, unobservable_route
from .gate.size_blame import constants_behind, hard_coded_sizes, size_that_keeps
from .gate.trials import Record
from .gate.two_sizes import TwoSizes
from .hints import hints_for
from .judge import Judge
from .profiling.advice import advice_for
from .profiling.performance import Performance, performance_of
from .results import Result, Status, Verdict
from .sizing.shrink import TOLERABLE
from .sizing.sizes import Size, choose_size
from .submissions.submission import Submission
from .task_code import inheritance
from .tasks import Task
from .tensors.global_state import DTYPES
from .text import printable
from .worker.candidate import Candidate

_SIZE_CAN_CAUSE = (Status.INCORRECT, Status.RUNTIME_ERROR, Status.SHORTCUT)
_FAIL_ANY_RULE = (Status.COMPILE_ERROR, Status.RUNTIME_ERROR, Status.TIMEOUT)
_SUBMISSIONS_FAULTS = (*_SIZE_CAN_CAUSE, Status.COMPILE_ERROR, Status.TIMEOUT)


class Attempt:
    def __init__(self, task: Task, submission: Submission, judge: Judge) -> None:
        self._task = task
        self._submission = submission
        self._judge = judge
        self._size: Size | None = None
        self._quick_size: Size | None = None
        self._candidate: Candidate | None = None
        self._record = Record()
        self._performance: Performance | None = None
        self._is_loaded = False
        self._earlier_build_s = 0.0
        self._notes: list[tuple[str, str]] = []

    def run(self) -> None:
        if self._submission.defect:
            # A compiler would take long to refuse it, and would not say why.
            raise Verdict(Status.COMPILE_ERROR, self._submission.defect)
        size = choose_size(self._task, self._judge.settings.size, self._judge.target)
        try:
            self._judge_at(size)
        except Verdict as verdict:
            if verdict.status not in _SIZE_CAN_CAUSE or verdict.finding:
                raise
            size, keep = self._size_for_retry(verdict, size)
            self._judge_at(size, keep)
        task, submission = self._task, self._submission
        self._performance = performance_of(task, size, submission, self._record, self._judge)
        self._notes += self._performance.notes

    def _judge_at(self, size: Size, keep: Collection[str] = ()) -> None:
        judge = self._judge
        self._earlier_build_s += self._candidate.build_s if self._candidate else 0
        self._size, self._candidate = size, None
        sizes = TwoSizes(self._task, size, keep, judge.target, judge.settings, judge.defences)
        try:
            sizes.examine(self._loaded)
        finally:
            self._record, self._quick_size = sizes.record, sizes.quick
        if problem := self._rehearsal(size).problem:
            self._notes.append(("full_size", problem))

    def _rehearsal(self, size: Size) -> Rehearsal:
        judge = self._judge
        if not size.overrides or judge.target.is_gpu or Defence.SANITIZER not in judge.defences:
            return Rehearsal()
        training = check_health(self._task, size, judge.target, judge.settings).training
        if self._record.kept_operators:
            # Working out an operator's shape imports this, which would take each process seconds.
            judge.sandbox.preload("torch._dynamo")
        with judge.candidate(self._submission, size.trace.moved_bytes) as candidate:
            return rehearse(self._task, candidate, training, DTYPES[judge.settings.precision])

    @contextmanager
    def _loaded(self, size: Size) -> Iterator[Candidate]:
        with (
            self._judge.candidate(self._submission, size.trace.moved_bytes) as candidate,
            self._exact_blame(candidate, size),
        ):
            # Later processes repeat the first one's builds, from the cache.
            self._candidate = self._candidate or candidate
            candidate.load(*inheritance(self._task, size.overrides))
            self._is_loaded = True
            yield candidate

    @contextmanager
    def _exact_blame(self, candidate: Candidate, size: Size) -> Iterator[None]:
        """Replaces a failure by its cause, where that is a failed build or the target's limits."""
        try:
            yield
        except Verdict as verdict:
            if verdict.status not in _SUBMISSIONS_FAULTS or verdict.finding:
                raise
            if candidate.failed_build:
                raise candidate.failed_build from None
            is_emulated = not self._judge.target.is_gpu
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
            if excuse := self._judge.target.excuse(verdict, code, candidate.refusal):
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
            if verdict.status == Status.SHORTCUT and self._rehearsal(failed).launches == 0:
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
        settings, target, record = self._judge.settings, self._judge.target, self._record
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
        hints = hints_for(self._submission, self._judge.settings.policy)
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
