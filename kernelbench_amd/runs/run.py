"""A finished or partial run, as the tables and pages see it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..results import Result, Status
from ..tasks.task import natural_order
from .run_plan import RunPlan

NO_ROW = "the run has no row for it"


@dataclass(frozen=True)
class Gaps:
    """What keeps a run from being a whole one."""

    no_rows: int
    harness_errors: int

    def __bool__(self) -> bool:
        return bool(self.no_rows or self.harness_errors)

    def __str__(self) -> str:
        counts = {"with no row": self.no_rows, "with a harness error": self.harness_errors}
        return " and ".join(f"{n} item{'s' * (n > 1)} {what}" for what, n in counts.items() if n)


@dataclass(frozen=True, eq=False)
class Run:
    name: str
    results: list[Result]
    folder: Path = Path()
    plan: RunPlan | None = None
    is_imported: bool = False
    """Whether the verdicts are KernelBench's own, which never met this gate."""

    @cached_property
    def samples(self) -> dict[str, list[Result]]:
        """By task. An item that was planned and has no row is `missing`."""
        planned = self.plan.submissions if self.plan else {}
        items: dict[tuple[str, str | None], Result] = {
            (task, path): absent(task, path)
            for task, paths in planned.items()
            for path in paths or (None,)
        }
        items |= {(result.task, result.submission): result for result in self.results}
        samples: dict[str, list[Result]] = {}
        for (task, _), result in items.items():
            samples.setdefault(task, []).append(result)
        for task, results in samples.items():
            samples[task] = [r for r in results if r.submission is not None] or results
        return {task: samples[task] for task in sorted(samples, key=natural_order)}

    @cached_property
    def is_timed(self) -> bool:
        return any(r.speedup is not None or r.target in ("rocm", "cuda") for r in self.results)

    def samples_of(self, task: str) -> list[Result]:
        """A task that only another run has is `missing`."""
        return self.samples.get(task) or [absent(task, None)]

    def gaps(self, tasks: Iterable[str]) -> Gaps:
        results = [result for task in tasks for result in self.samples_of(task)]
        return Gaps(
            sum(result.reason == NO_ROW for result in results),
            sum(result.status == Status.HARNESS_ERROR for result in results),
        )


def absent(task: str, submission: str | None) -> Result:
    return Result(task, submission, Status.MISSING, NO_ROW)


def level_of(task: str) -> str:
    return task.partition("/")[0]
