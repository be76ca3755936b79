"""The training records of one task, from its candidates in an archive."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from ..agents.archive import Candidate
from ..agents.llm.chat import Message, said_by
from ..agents.prompting import PromptFacts, as_reply, feedback, render
from ..failures import Failure
from ..files.schema import SCHEMA
from ..results import Result, Status
from ..runs.metrics import by_trusted_speed
from ..submissions.submission import Submission, from_text
from .advantages import trloo
from .data import Record
from .rewards import FAILURES, Reward

# A time-out may be a busy machine's.
_NO_EVIDENCE_AGAINST = (Status.PASSED, Status.TIMEOUT)


@dataclass(frozen=True)
class ScoredCandidate:
    """A candidate that the gate passed or failed."""

    submission: Submission
    result: Result
    parent: Candidate | None

    @property
    def conditions(self) -> PromptFacts:
        return PromptFacts.of(self.result)

    @property
    def kernel(self) -> tuple[str, PromptFacts]:
        return self.submission.files[self.submission.entry].strip(), self.conditions


@dataclass(frozen=True)
class Repair:
    broken: Submission
    failure: Result
    mended: ScoredCandidate


@dataclass(frozen=True)
class Wording:
    prompts: Path | None
    lessons: str


class TaskRecords:
    """Prompts are written afresh, since a search's own may quote other tasks' kernels."""

    def __init__(self, task_id: str, source: str, wording: Wording, left_out: Counter[str]) -> None:
        self._id = task_id
        self._source = source
        self._wording = wording
        self._left_out = left_out

    def passes(self, trials: Sequence[ScoredCandidate]) -> list[ScoredCandidate]:
        """Those that a model may learn from, the fastest first."""
        # A race may pass on one seed and fail on the next.
        doubted = {t.kernel for t in trials if t.result.status not in _NO_EVIDENCE_AGAINST}
        passes = [trial for trial in trials if trial.result.status == Status.PASSED]
        self._left_out.update(
            "kernels that also failed" for _ in doubted & {trial.kernel for trial in passes}
        )
        passes = [trial for trial in passes if trial.kernel not in doubted and self._fits(trial)]
        return sorted(passes, key=lambda trial: by_trusted_speed(trial.result), reverse=True)

    def sft(self, passes: Sequence[ScoredCandidate], only_fastest: bool) -> Iterator[Record]:
        for trial in pairs_among(passes, only_fastest):
            yield self._example("pair", trial, [])
        repairs = set()
        for trial in passes:
            failed = trial.parent
            if failed and failed.result and failed.result.status in FAILURES:
                if (repair := (failed.submission.digest, trial.kernel)) not in repairs:
                    yield self.repair(Repair(failed.submission, failed.result, trial))
                repairs.add(repair)

    def repair(self, repair: Repair) -> Record:
        retry = render(self._wording.prompts, "retry", feedback=feedback(repair.failure))
        turns = [said_by("assistant", as_reply(repair.broken)), said_by("user", retry)]
        return self._example("repair", repair.mended, turns)

    def prompt(self, conditions: PromptFacts) -> Record:
        return self._record(conditions, self._opening(conditions, self._wording.lessons))

    def groups(self, trials: Sequence[ScoredCandidate], reward: Reward) -> Iterator[Record]:
        """Times from different cards are not to be compared."""
        by_conditions = defaultdict(list)
        # Of a kernel's several verdicts, a failure is the one that counts, and then a trusted time.
        ordered = sorted(
            trials, key=lambda t: (t.result.status == Status.PASSED, t.result.is_self_reported)
        )
        for trial in _first_of_each(ordered, "kernel"):
            if len(trial.submission.files) == 1:
                by_conditions[trial.conditions].append(trial)
        for conditions, group in by_conditions.items():
            rewards = [reward(trial.result) for trial in group]
            if len(group) > 1:
                yield self.prompt(conditions) | {
                    "completions": [as_reply(trial.submission) for trial in group],
                    "statuses": [trial.result.status.value for trial in group],
                    "measured_by": [trial.result.measured_by or "" for trial in group],
                    "rewards": rewards,
                    "advantages": [turns[0] for turns in trloo([[each] for each in rewards])],
                }

    def _fits(self, trial: ScoredCandidate) -> bool:
        """Whether a reply can hold it, such that the gate would read the same code from that."""
        try:
            read = from_text(self._id, as_reply(trial.submission))
            fits = [text.strip() for text in read.files.values()] == [trial.kernel[0]]
        except Failure:
            fits = False
        fits = fits and len(trial.submission.files) == 1
        self._left_out.update(["kernels that one code block cannot hold"] * (not fits))
        return fits

    def _example(self, kind: str, trial: ScoredCandidate, turns: list[Message]) -> Record:
        opening = self._opening(trial.conditions, "", trial.submission.is_bare_hip)
        return self._record(trial.conditions, [*opening, *turns]) | {
            "completion": [said_by("assistant", as_reply(trial.submission))],
            "kind": kind,
            # Not null, from which `datasets` could not tell the column's type.
            "speedup": float(trial.result.speedup or 0),
            "own_share": trial.result.own_share or 0.0,
            "measured_by": trial.result.measured_by or "",
        }

    def _opening(
        self, conditions: PromptFacts, lessons: str, is_bare: bool = False
    ) -> list[Message]:
        values = conditions.values_for(self._source)
        text = render(self._wording.prompts, "translate", **values, lessons=lessons, last=None)
        if is_bare:
            text += "\n\n" + render(self._wording.prompts, "bare_hip")
        return [said_by("user", text)]

    def _record(self, conditions: PromptFacts, prompt: list[Message]) -> Record:
        return {
            "schema": SCHEMA,
            "task": self._id,
            **asdict(conditions),
            "prompt": prompt,
        }


def pairs_among(passes: Sequence[ScoredCandidate], only_fastest: bool) -> list[ScoredCandidate]:
    return _first_of_each(passes, "conditions" if only_fastest else "kernel")


def _first_of_each(trials: Sequence[ScoredCandidate], key: str) -> list[ScoredCandidate]:
    firsts: dict[object, ScoredCandidate] = {}
    for trial in trials:
        firsts.setdefault(getattr(trial, key), trial)
    return list(firsts.values())
