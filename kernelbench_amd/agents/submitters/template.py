"""The `template` submitter: HIP by rule, with no model, key or network."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from functools import cache, partial

from ...failures import Cause, Failure
from ...runtime.task_calls import call_with_task
from ...tasks.task import Task
from ..codegen.tuning import Tuning
from ..job import Declined, Job

_Write = Callable[[Tuning], str]


@dataclass(frozen=True)
class TemplateSubmitter(Tuning):
    plain: bool = False

    def submit(self, job: Job) -> Iterator[str]:
        tuning = Tuning(**{field.name: getattr(self, field.name) for field in fields(Tuning)})
        yield template_writer(job, self.plain)(tuning)


def template_writer(job: Job, is_plain: bool = False) -> _Write:
    """What it returns raises `Declined` if there is nothing to write."""
    settings = job.search.settings
    if settings.backward:
        raise Declined("it writes no backward pass")
    writer: Callable[[Task], _Write] = partial(
        _writer, settings.precision, settings.policy, is_plain
    )
    if job.task.is_trusted:
        writer = cache(writer)

    @cache
    def write(tuning: Tuning) -> str:
        written = partial(_written, writer, tuning)
        try:
            return (
                written(job.task) if job.task.is_trusted else call_with_task(written, job.task, str)
            )
        except Failure as failure:
            raise Declined(failure.reason) from None

    return write


def _writer(precision: str, policy: str, is_plain: bool, task: Task) -> _Write:
    from ..codegen.writer import writer_for  # It imports torch.

    return writer_for(task, precision, policy, is_plain)


def _written(writer: Callable[[Task], _Write], tuning: Tuning, task: Task) -> str:
    from ..codegen.tracer import Untraceable  # It imports torch.

    try:
        return writer(task)(tuning)
    except Untraceable as error:
        raise Failure(Cause.MISSING_FEATURE, str(error)) from None
