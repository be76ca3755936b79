"""The `template` submitter: HIP by rule, with no model, key or network."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ...errors import UsageError
from ...failures import Failure
from ..codegen.launch import CHOICES, Launch
from ..job import Declined, Job


@dataclass(frozen=True)
class TemplateSubmitter(Launch):
    plain: bool = False

    def __post_init__(self) -> None:
        for name, values in CHOICES.items():
            if getattr(self, name) not in values:
                raise UsageError(f"the option {name} must be one of {str(values)[1:-1]}.")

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
