"""Makes repairs from kernels that passed: a mutant that the judge fails, and then its parent."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from random import Random

from ..agents.prompting import PromptFacts
from ..agents.threads import as_finished
from ..audit.disguise import disguised_mutants
from ..executors import open_executor
from ..files.cache import Progress
from ..files.text import one_line
from ..results import Result, Status
from ..settings import Settings
from ..submissions.submission import Submission
from ..tasks.task import Task
from .mutant_verdicts import MutantVerdicts, NoVerdict
from .records import Repair, ScoredCandidate
from .rewards import FAILURES

# A mutation may be harmless, or lie in code that the task never runs.
_MUTANTS_FOR_A_REPAIR = 6


@dataclass(frozen=True)
class RepairPlan:
    count: int
    """For each kernel, at most."""
    seed: int
    settings: Settings
    executor: str = "local"
    workers: int = 1


@dataclass(frozen=True)
class PassingKernel:
    archive: Path
    task: Task
    submission: Submission
    settings: Settings


@dataclass
class MutantTally:
    statuses: Counter[str] = field(default_factory=Counter)
    judged_now: int = 0
    """Evaluations, of mutants and of parents, whose verdicts were not kept already."""
    left_out: Counter[str] = field(default_factory=Counter)
    unfinished: list[str] = field(default_factory=list)
    """For each kernel at which the machine failed, the reason."""

    def lines(self) -> list[str]:
        counts = ", ".join(f"{count} {status}" for status, count in self.statuses.most_common())
        return [
            f"Mutants: {counts or 'none'}. That took {self.judged_now} new evaluations.",
            *(
                one_line(f"Unfinished: {len(self.unfinished)} kernels, as {reason}")
                for reason in self.unfinished[:1]
            ),
        ]


def settings_for(plan: RepairPlan, passed: Result) -> Settings:
    """A kernel is held to the rules that it was written for."""
    rules = {name: getattr(passed, name) for name in ("precision", "tf32", "backward")}
    return replace(plan.settings, policy=passed.policy or plan.settings.policy, **rules)


def make_repairs(
    plan: RepairPlan,
    kernels: Sequence[PassingKernel],
    archives: Sequence[Path],
    out: Path,
    progress: Progress,
) -> tuple[list[list[Repair]], MutantTally]:
    """The repairs of each kernel. They follow from the seed, whatever the number of workers."""
    hidden = (out, *archives)
    start = partial(
        open_executor, plan.executor, plan.settings, progress, hidden, plan.workers, is_apart=True
    )
    found: list[list[Repair]] = [[] for _ in kernels]
    tally = MutantTally()
    with closing(MutantVerdicts(archives, start, progress)) as verdicts:
        outcomes = as_finished(partial(_repairs_of, plan, verdicts), kernels, plan.workers)
        for count, (position, outcome) in enumerate(outcomes, start=1):
            if isinstance(outcome, BaseException):
                raise outcome
            found[position], own = outcome
            tally.statuses += own.statuses
            tally.left_out += own.left_out
            tally.unfinished += own.unfinished
            if verdicts.judged or own.unfinished:
                said = ", ".join([f"{len(found[position])} made", *own.unfinished])
                progress(one_line(f"{count}/{len(kernels)} {kernels[position].task.id}: {said}"))
        tally.judged_now = verdicts.judged
    tally.left_out = Counter(dict(sorted(tally.left_out.items())))
    return found, tally


def _repairs_of(
    plan: RepairPlan, verdicts: MutantVerdicts, kernel: PassingKernel
) -> tuple[list[Repair], MutantTally]:
    judge = partial(verdicts.of, kernel.archive, kernel.task, settings=kernel.settings)
    random = Random(f"{plan.seed}/{kernel.task.digest}/{kernel.submission.digest}")
    mutants = disguised_mutants(kernel.submission, random)
    repairs, tally = list[Repair](), MutantTally()
    try:
        for mutant in islice(mutants, plan.count * _MUTANTS_FOR_A_REPAIR):
            failed = judge(mutant.submission, mutation=f"{mutant.kind} at {mutant.description}")
            tally.statuses[failed.status.value] += 1
            if failed.status == Status.INVALID_TASK:
                tally.left_out["repairs for tasks that are now invalid"] += 1
                return repairs, tally
            if failed.status not in FAILURES:
                continue
            # Only if the parent passes here and now is the failure the mutation's doing.
            passed = judge(kernel.submission, mutation="", like=failed)
            if passed.status != Status.PASSED:
                cure = "If the search had a settings file, give it to --config"
                tally.left_out[f"repairs of kernels that are now {passed.status}. {cure}"] += 1
                return repairs, tally
            if PromptFacts.of(passed) != PromptFacts.of(failed):
                continue  # An earlier export judged the mutant on another card, and then stopped.
            mended = ScoredCandidate(kernel.submission, passed, None)
            repairs.append(Repair(mutant.submission, failed, mended))
            if len(repairs) == plan.count:
                break
    except NoVerdict as error:
        tally.unfinished.append(str(error))
    if not (repairs or tally.unfinished):
        why = "none of whose mutants failed" if tally.statuses else "with no HIP to mutate"
        tally.left_out[f"repairs of kernels {why}"] += 1
    return repairs, tally
