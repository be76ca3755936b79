"""The fields that every row has. An item that never reached a worker has no others."""

from collections.abc import Mapping

from .. import __version__
from ..files.cache import digest
from ..files.text import printable
from ..results import KERNEL_BASELINE, Result, Status
from ..settings import PYTORCH_BASELINES, Settings
from ..tasks.task import Task


def unjudged(
    task: Task,
    entry: str | None,
    status: Status,
    reason: str,
    settings: Settings,
    where: Mapping[str, str],
) -> Result:
    return Result(
        task.id,
        entry,
        status,
        printable(reason),
        target=where["target"],
        device=where["device"],
        arch=where["arch"],
        seed=settings.seed,
        policy=settings.policy,
        precision=settings.precision,
        tf32=settings.tf32,
        baseline=settings.baseline if settings.baseline in PYTORCH_BASELINES else KERNEL_BASELINE,
        backward=settings.backward,
        task_digest=_digest_of(task),
        settings_digest=settings.digest(),
        version=__version__,
    )


def _digest_of(task: Task) -> str | None:
    """Whichever of its shapes is being judged."""
    try:
        return digest(task.source)
    except OSError:
        return None
