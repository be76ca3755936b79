"""The `evolve` submitter: generations of candidates, each bred from the fastest so far."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ...files.cache import digest
from ...results import Result
from ...runs.changes import is_clearly_faster
from ...submissions.source_text import live_code
from ...submissions.submission import Submission
from ..archive import Candidate
from ..codegen.tuning import Tuning
from ..job import Declined, Job, Unfinished
from ..proposals import Evolving, ModelProposals, Proposal, TemplateProposals
from ..screener import score_in, screening_prompt
from ..threads import side_by_side
from .folder import samples_in
from .template import template_writer
from .translate import attempts_of, has_passed

_FAILURES_SHOWN = 2


@dataclass(frozen=True, kw_only=True)
class EvolveSubmitter(Evolving):
    def submit(self, job: Job) -> Iterator[Submission]:
        evolution = _Evolution(job, self)
        try:
            evolution.run()
        except Unfinished as stop:
            yield from evolution.entry(may_fail=not stop.is_fault)
            raise
        yield from evolution.entry(may_fail=True)


class _Evolution:
    def __init__(self, job: Job, options: Evolving) -> None:
        self._job = job
        self._options = options
        self._has_model = options.proposals == "model"
        self._best: Candidate | None = None
        self._failures: list[Candidate] = []
        self._seen: set[str] = set()
        self._source = ModelProposals(job, options) if self._has_model else TemplateProposals(job)

    def entry(self, may_fail: bool) -> list[Submission]:
        """With no pass, the last failure, so that the score says what went wrong."""
        candidates = [self._best] if self._best else self._failures[-1:] * may_fail
        return [candidate.submission for candidate in candidates]

    def run(self) -> None:
        job, options = self._job, self._options
        if self._has_model:
            job.search.model(options)
        for candidate in self._founders():
            self._seen.add(_essence(candidate.submission))
            self._weigh([candidate])
        self._report(0)
        # With nothing to compare by, the first kernel that passes is the last.
        can_compare = job.is_timed or options.use_estimate
        population = options.population if can_compare or self._has_model else 1
        for generation in range(1, options.generations + 1):
            if self._best and not can_compare:
                break
            steps = [f"generation {generation}, candidate {n + 1}" for n in range(population)]
            proposals = self._source.generation(
                steps, self._best, self._failures[-_FAILURES_SHOWN:]
            )
            self._weigh(self._tried(proposals, generation))
            self._report(generation)

    def _founders(self) -> Iterator[Candidate]:
        job, start = self._job, self._options.start
        given: list[Submission] = []
        if start == "template" and self._has_model:
            with suppress(Declined):
                given = [job.read(template_writer(job)(Tuning()))]
        elif start is not None and start != "template":
            given = samples_in(Path(start).expanduser(), job)
            if not given:
                raise Declined(f"{start} has nothing for it")
        if isinstance(self._source, TemplateProposals) and self._source.first not in given:
            given.append(self._source.first)
        for number, submission in enumerate(given):
            yield job.judge(f"start {number}", submission, generation=0)
        if not given and self._has_model:
            yield from attempts_of(job, self._options)

    def _tried(self, proposals: list[Proposal], generation: int) -> list[Candidate]:
        job, least = self._job, self._options.min_screener_score
        proposals = list(map(self._unless_seen, proposals))
        scores = side_by_side(self._screen, proposals)
        # A screener that likes nothing must not starve the search.
        least = min(least, max((score for score in scores if score is not None), default=0))

        def try_one(position: int) -> Candidate:
            proposal, score = proposals[position], scores[position]
            parent = self._best.id if self._best else None
            lineage = {
                "generation": generation,
                "parent": parent,
                "call": proposal.call,
                "screener_score": score,
            }
            is_doubted = score is not None and score < least
            if why := proposal.defect or (f"the screener gave it {score:g}" if is_doubted else ""):
                return job.skip(proposal.step, proposal.submission, why, **lineage)
            return job.judge(proposal.step, proposal.submission, **lineage)

        return side_by_side(try_one, range(len(proposals)))

    def _unless_seen(self, proposal: Proposal) -> Proposal:
        if proposal.defect:
            return proposal
        if (essence := _essence(proposal.submission)) in self._seen:
            return replace(proposal, defect="it repeats an earlier candidate")
        self._seen.add(essence)
        return proposal

    def _screen(self, proposal: Proposal) -> float | None:
        job, options = self._job, self._options
        if proposal.defect or not (self._has_model and options.screener):
            return None
        policy = job.search.settings.policy
        prompt = screening_prompt(options.prompts, job.task_source, proposal.submission, policy)
        return score_in(job.ask(options, f"screening of {proposal.step}", "screener", prompt).text)

    def _weigh(self, candidates: list[Candidate]) -> None:
        failures = [candidate for candidate in candidates if not has_passed(candidate)]
        # One that ran teaches more, so it comes last and is shown.
        self._failures += sorted(failures, key=lambda candidate: candidate.result is not None)
        held, noise = self._best and self._best.result, self._options.noise
        passes = [
            (c, c.result)
            for c in candidates
            if c.result and has_passed(c) and not (held and _takes_as_long(c.result, held, noise))
        ]
        if not passes:
            return
        challenger, result = max(passes, key=lambda pair: self._speed(pair[1]))
        is_likely_faster = held and self._speed(result) > self._speed(held) * (1 + noise)
        is_estimated = result.speedup is None
        if not held or (
            is_likely_faster if is_estimated else is_clearly_faster(result, held, noise)
        ):
            self._best = challenger

    def _speed(self, result: Result) -> float:
        if self._options.use_estimate and result.sure_estimate_ms:
            return 1 / result.sure_estimate_ms
        return result.speedup or 0

    def _report(self, generation: int) -> None:
        result = self._best and self._best.result
        if not result:
            standing = "nothing passes yet"
        elif self._options.use_estimate and result.estimated_ms:
            standing = f"the best is estimated at {result.estimated_ms} ms"
        elif result.speedup is None:
            standing = "a kernel passes"
        else:
            time_ms = result.timed("candidate_ms")
            standing = f"the best takes {time_ms} ms on the {result.device} ({result.speedup:.3g}x)"
        if self._best and isinstance(self._source, TemplateProposals):
            tuning = self._source.tunings.get(self._best.submission.digest)
            standing += f", with {tuning}" if tuning else ""
        if result or generation:
            self._job.say(f"generation {generation}: {standing}")


def _takes_as_long(result: Result, held: Result, noise: float) -> bool:
    """A speedup also rises when the reference happens to be slow, as some libraries' calls are."""
    time_ms, held_ms = result.timed("candidate_ms"), held.timed("candidate_ms")
    return bool(time_ms and held_ms and time_ms * (1 + noise) >= held_ms)


def _essence(submission: Submission) -> str:
    """The same for two that differ only in comments and spacing."""
    return digest(
        sorted("".join(live_code(path, text).split()) for path, text in submission.files.items())
    )
