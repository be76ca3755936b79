"""Runs a submission again under profilers, each in a process of its own."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...errors import HarnessError
from ...failures import Cause, Failure
from ...files.text import one_line, shorten
from ...runtime.callee import CallResult
from ...runtime.child_process import ChildProcess
from ...runtime.defences import Defence
from ...runtime.replies import Claims
from ...submissions.submission import Submission
from ...tasks.loading import inheritance
from ...tasks.sizing.sizes import Size
from ...tasks.task import Task
from ..checks.distributions import OWN
from ..checks.health import check_health
from ..checks.pairing import paired
from ..checks.reference import Draw, Reference, derived_seed
from ..worker import Worker
from .counter_tool import matching_rocprofv3
from .counters import Counters, counter_command, plain_name, read_counters

KernelProfile = dict[str, Any]
_CALLS = 3
_NAME_LENGTH = 200
# A tool that has hung once is likely to hang for every submission, and it holds the card meanwhile.
_hung_tools: set[Path] = set()


class Profiler:
    def __init__(self, task: Task, size: Size, submission: Submission, worker: Worker) -> None:
        self.notes: list[tuple[str, str]] = []
        """What failed. The submission has passed, so that is the profiler's fault."""
        self._task = task
        self._size = size
        self._submission = submission
        # A profiler does to the process much of what the defences look for.
        settings = replace(worker.settings, timeout_s=worker.settings.profile_timeout_s)
        self._worker = worker.variant(settings, without=list(Defence))

    def run(self) -> list[KernelProfile]:
        kernels, target = self._times(), self._worker.target
        if target.counter_tool:
            counted = self.counters(target.counter_tool)
            for kernel in kernels:
                kernel["counters"] = counted.pop(plain_name(kernel["name"]), None)
            kernels += [{"name": name, "counters": found} for name, found in counted.items()]
        return [{**k, "name": shorten(one_line(k["name"]), _NAME_LENGTH)} for k in kernels]

    def counters(self, rocprofv3: Path) -> dict[str, Counters]:
        """For each of the submission's own kernels."""
        with self._forgiving("counters"):
            tool = matching_rocprofv3(rocprofv3)
            if tool in _hung_tools:
                raise HarnessError(
                    f"{tool} hung earlier in this run, so it is not tried again. Check that it "
                    "can run `python -c 'import torch'`, or raise the setting profile_timeout_s"
                )
            try:
                found = self._counted_by(tool)
            except (Failure, HarnessError) as error:
                is_late = isinstance(error, Failure) and error.cause is Cause.OUT_OF_TIME
                if is_late or isinstance(error.__cause__, TimeoutError):
                    _hung_tools.add(tool)
                raise
            if found:
                return found
            raise HarnessError("rocprofv3 wrote none")
        return {}

    def _counted_by(self, tool: Path) -> dict[str, Counters]:
        with self._called(counter_command(tool)) as (child, _):
            started_s = time.monotonic()
            scratch = child.leave()
            # It writes its files as the process exits, and may hang there too.
            if time.monotonic() - started_s > self._worker.settings.timeout_s / 2:
                _hung_tools.add(tool)
            return read_counters(scratch, {plain_name(str(k["name"])) for k in child.kernels})

    def _times(self) -> list[KernelProfile]:
        with self._forgiving("kernel times"), self._called(()) as (_, answer):
            if times := answer.report.kernel_times:
                return [{"name": n, "launches": c, "ms": round(ms, 5)} for n, c, ms in times]
            raise HarnessError("the trace was empty, as it is with some releases of ROCm")
        return []

    @contextmanager
    def _called(self, launcher: Sequence[str]) -> Iterator[tuple[ChildProcess, CallResult[Claims]]]:
        worker, task, size = self._worker, self._task, self._size
        target, settings = worker.target, worker.settings
        seed = derived_seed(settings.seed, task.id)
        health = check_health(task, size, target, settings)
        with worker.start_child(self._submission, size, launcher=launcher) as child:
            child.load(*inheritance(task, size.overrides), patience_s=settings.timeout_s)
            reference = Reference(task, size, target.torch_device, seed, settings.precision)
            with paired(target, reference, child, health):
                for number in range(1, _CALLS + 1):
                    draw = Draw(OWN, derived_seed(seed, "profile", number), number)
                    expected = reference.run(reference.inputs(draw), draw)
                    inputs = reference.inputs(draw)
                    inputs += reference.parameters() if self._submission.is_bare_hip else []
                    is_profiled = number == _CALLS and not launcher
                    answer = child.call(
                        inputs, expected, number, "profiled" if is_profiled else "plain"
                    )
                yield child, answer

    @contextmanager
    def _forgiving(self, what: str) -> Iterator[None]:
        try:
            yield
        except (Failure, HarnessError) as error:
            if isinstance(error, Failure) and error.cause is Cause.CARD_FAILED:
                raise
            why = str(error).replace("--kb-timeout", "the setting profile_timeout_s")
            self.notes.append(("profile", f"no {what}, through no fault of the kernel's: {why}"))
