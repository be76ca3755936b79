"""Where an evolution's candidates come from: a model, or the template's tuning."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from ..files.schema import Count
from ..submissions.submission import Submission
from .archive import Candidate
from .codegen.tuning import Tuning
from .job import Declined, Job
from .prompting import code_of, defect_of, render, shown, task_values
from .recall import lessons, similar_kernels
from .screener import DEFAULT_LEAST_SCORE
from .submitters.template import template_writer
from .submitters.translate import Prompted
from .threads import side_by_side


@dataclass(frozen=True, kw_only=True)
class Evolving(Prompted):
    """docs/generating.md describes each field."""

    generations: Count = 5
    population: Count = 4
    proposals: Literal["model", "template"] = "model"
    start: str | None = None
    similar: int = 2
    screener: bool = True
    min_screener_score: float = DEFAULT_LEAST_SCORE
    judge: bool = False
    plan: bool = False
    noise: float = 0.03
    use_estimate: bool = False


@dataclass(frozen=True)
class Proposal:
    step: str
    submission: Submission
    call: int | None = None
    defect: str = ""


class ModelProposals:
    def __init__(self, job: Job, options: Evolving) -> None:
        self._job = job
        self._options = options

    def generation(
        self, steps: Sequence[str], best: Candidate | None, failures: Sequence[Candidate]
    ) -> list[Proposal]:
        job, options = self._job, self._options
        values = task_values(job) | {
            "best": best and shown(best),
            "failures": list(map(shown, failures)),
            "similar": [code_of(c.submission) for c in similar_kernels(job, options.similar)],
            "lessons": lessons(job, options, options.lessons_every, steps),
            "bottleneck": "",
        }
        if options.judge and best and best.result:
            measured = {
                name: getattr(best.result, name)
                for name in ("roofline", "profile", "kernels", "cost")
            }
            prompt = render(options.prompts, "judge", **values, **measured)
            # One opinion for each best kernel is enough.
            step = f"bottleneck of {best.submission.digest}"
            values["bottleneck"] = job.ask(options, step, "judge", prompt).text.strip()

        def propose(step: str) -> Proposal:
            plan = ""
            if options.plan and best:
                prompt = render(options.prompts, "plan", **values)
                plan = job.ask(options, f"plan of {step}", "planner", prompt).text.strip()
            prompt = render(options.prompts, "optimise", **values, plan=plan)
            answer = job.ask(options, step, "optimizer", prompt)
            return Proposal(step, job.read(answer.text), answer.call, defect_of(answer))

        return side_by_side(propose, steps)


class TemplateProposals:
    """A hill climb: the untried tunings nearest to the best so far."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._write = template_writer(job)
        self.first = job.read(self._write(Tuning()))
        self.tunings = {self.first.digest: Tuning()}
        """By the digest of the submission that each gave."""

    def generation(
        self, steps: Sequence[str], best: Candidate | None, failures: Sequence[Candidate]
    ) -> list[Proposal]:
        centre = self.tunings.get(best.submission.digest if best else "", Tuning())
        return [Proposal(*pair) for pair in zip(steps, self._untried(centre), strict=False)]

    def _untried(self, centre: Tuning) -> Iterator[Submission]:
        """A choice that this task's kernels do not depend on leads nowhere."""
        pending, reached = deque([centre]), set()
        while pending:
            with suppress(Declined):
                tuning = pending.popleft()
                submission = self._job.read(self._write(tuning))
                if (digest := submission.digest) in reached:
                    continue
                reached.add(digest)
                # The estimate takes a library to be near the card's peak, and it often is not.
                pending += (
                    neighbour
                    for neighbour in tuning.neighbours()
                    if self._job.is_timed or neighbour.products == tuning.products
                )
                if digest not in self.tunings:
                    self.tunings[digest] = tuning
                    yield submission
