"""The `template` submitter: HIP by rule, with no model, key or network."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ...failures import Failure
from ..codegen.launch import Launch
from ..job import Declined, Job


@dataclass(frozen=True)
class TemplateSubmitter(Launch):
    plain: bool = False

    def submit(self, job: Job) -> Iterator[str]:
        yield template_writer(job, self.plain)(self)


def template_writer(job: Job, is_plain: bool = False) -> Callable[[Launch], str]:
    # These import torch.
    from ..codegen.tracing import Untraceable
    from ..codegen.writer import writer_for

    settings = job.search.settings
    try:
        return writer_for(job.task, settings.precision, settings.policy, is_plain)
    except Untraceable as error:
        raise Declined(str(error)) from None
    except Failure as failure:
        raise Declined(failure.reason) from None
