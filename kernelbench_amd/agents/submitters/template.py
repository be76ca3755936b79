"""The `template` submitter: HIP by rule, with no model, key or network."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial

from ...failures import Cause, Failure
from ...runtime.task_calls import call_with_task
from ...tasks.task import Task
from ..codegen.launch import Launch
from ..job import Declined, Job


@dataclass(frozen=True)
class TemplateSubmitter(Launch):
    plain: bool = False

    def submit(self, job: Job) -> Iterator[str]:
        launch = Launch(self.threads, self.pack_width, self.packs_per_thread)
        yield template_writer(job, self.plain)(launch)


def template_writer(job: Job, is_plain: bool = False) -> Callable[[Launch], str]:
    settings = job.search.settings
    if settings.backward:
        raise Declined("it writes no backward pass")
    writer = partial(_writer, settings.precision, settings.policy, is_plain)

    def write_confined(launch: Launch) -> str:
        with _declining():
            return call_with_task(partial(_written, writer, launch), job.task, str)

    if job.task.is_trusted:
        with _declining():
            return writer(job.task)
    write = cache(write_confined)
    write(Launch())  # So that it declines now, if it is going to.
    return write


def _writer(precision: str, policy: str, is_plain: bool, task: Task) -> Callable[[Launch], str]:
    # These import torch.
    from ..codegen.tracing import Untraceable
    from ..codegen.writer import writer_for

    try:
        return writer_for(task, precision, policy, is_plain)
    except Untraceable as error:
        raise Failure(Cause.MISSING_FEATURE, str(error)) from None


def _written(writer: Callable[[Task], Callable[[Launch], str]], launch: Launch, task: Task) -> str:
    return writer(task)(launch)


@contextmanager
def _declining() -> Iterator[None]:
    try:
        yield
    except Failure as failure:
        raise Declined(failure.reason) from None
