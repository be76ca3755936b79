"""The `translate` submitter: a first working kernel, each retry seeing the last error."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from ...files.schema import Count
from ...results import Status
from ...submissions.submission import Submission
from ..archive import Candidate
from ..job import Job, Unfinished
from ..llm.chat import Message, ModelOptions, said_by
from ..prompting import defect_of, render, shown, task_values
from ..recall import lessons

# A server may count a few tokens fewer than the limit at which it stopped.
_NEAR_THE_LIMIT = 0.9


@dataclass(frozen=True, kw_only=True)
class Prompted(ModelOptions):
    attempts: Count = 5
    lessons_every: int = 20
    conversation: bool = False


@dataclass(frozen=True, kw_only=True)
class TranslateSubmitter(Prompted):
    samples: int = 1

    def submit(self, job: Job) -> Iterator[Submission]:
        job.search.model(self)
        for sample in range(self.samples):
            last = None
            try:
                for last in attempts_of(job, self, f"sample {sample}, "):  # noqa: B007
                    pass
            except Unfinished as stop:
                # A failure that a dead server kept it from mending would be a low score.
                yield from [last.submission] if last and not stop.is_fault else []
                raise
            assert last is not None
            yield last.submission


def attempts_of(job: Job, options: Prompted, prefix: str = "") -> Iterator[Candidate]:
    """It ends with the first that passes."""
    last, earlier = None, list[Message]()
    attempts_left, has_run_out = options.attempts, False
    for number in itertools.count(1):
        step = f"{prefix}attempt {number}"
        is_archived = job.has_asked(step)
        if last and options.conversation:
            prompt = render(options.prompts, "retry", feedback=shown(last)["feedback"])
        else:
            prompt = render(
                options.prompts,
                "translate",
                **task_values(job),
                lessons=lessons(job, options, options.lessons_every, [step]),
                last=last and shown(last),
            )
        answer = job.ask(options, step, "translator", prompt, earlier)
        if options.conversation:
            # Anthropic refuses an empty message.
            reply = answer.text if answer.text.strip() else "(nothing)"
            earlier += [said_by("user", prompt), said_by("assistant", reply)]
        submission = job.read(answer.text)
        lineage = {"call": answer.call, "parent": last and last.id, "generation": 0}
        if why := defect_of(answer):
            last = job.skip(step, submission, why, **lineage)
        else:
            last = job.judge(step, submission, **lineage)
        job.say(f"{step}: {last.result.status if last.result else last.skipped}")
        yield last
        if has_passed(last):
            return
        ran_out = answer.is_cut_off and last.result is None
        has_run_out |= ran_out
        # An attempt that an earlier, lower limit has cut off is given back.
        had_less_room = answer.output_tokens < _NEAR_THE_LIMIT * options.max_reply_tokens
        if not (ran_out and is_archived and had_less_room):
            attempts_left -= 1
        if not attempts_left:
            break
    if has_run_out:
        job.ran_out_at_tokens = options.max_reply_tokens


def has_passed(candidate: Candidate) -> bool:
    return bool(candidate.result and candidate.result.status == Status.PASSED)
