"""One task, as a submitter sees it.

Every reply and verdict is archived under the name of its step. So a search resumes by running
again: the steps that it took before cost nothing.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..errors import HarnessError
from ..failures import Failure
from ..files.text import one_line
from ..results import Result, Status
from ..submissions.model_replies import answer_in
from ..submissions.submission import Submission, from_text
from ..tasks.task import Task
from .archive import Candidate
from .llm.chat import Message, ModelOptions, NoReply, PromptRefused, Reply, ReplyLost
from .llm.model import BudgetSpent
from .llm.secrets import redacted
from .search import Search

# A search can do without what these say, and has no use for their reasoning.
_ADVISERS = ("screener", "judge", "planner", "summarizer")


class Declined(Exception):
    """A submitter raises this, with the reason, for a task that it has nothing for."""


class Unfinished(Exception):
    """The next run takes the task up again."""

    def __init__(self, reason: str, is_fault: bool) -> None:
        super().__init__(reason)
        self.is_fault = is_fault


@dataclass(frozen=True)
class Answer:
    call: int | None
    text: str
    is_cut_off: bool = False
    reasoning_share: float = 0
    """Of its tokens, where the server kept the reasoning out of `text`."""
    is_filtered: bool = False
    output_tokens: int = 0


class Job:
    """docs/api.md names the members that are public."""

    def __init__(self, task: Task, search: Search) -> None:
        self.task = task
        self.search = search
        self.ran_out_at_tokens: int | None = None
        """If no attempt passed and some were cut off, the limit on their replies."""
        self._evaluations = itertools.count(1)
        search.archive.add_task(task)

    @property
    def task_id(self) -> str:
        return self.task.id

    @property
    def task_source(self) -> str:
        return self.task.source

    @property
    def is_timed(self) -> bool:
        return self.search.executor.where["target"] != "cpu"

    def say(self, message: str) -> None:
        self.search.progress(one_line(f"{self.task.id}: {redacted(message)}"))

    def evaluate(self, source: str) -> Result:
        result = self.judge(f"evaluation {next(self._evaluations)}", self.read(source)).result
        assert result is not None
        return result

    def read(self, source: str | Submission) -> Submission:
        """A model's reply loses its prose, so that errors name the lines that it is shown."""
        if isinstance(source, Submission):
            return source
        try:
            read = from_text(self.task.id, redacted(source))
        except Failure as failure:
            entry = f"{self.task.id}.py"
            return Submission(entry, {entry: "# " + failure.reason}, defect=failure.reason)
        return replace(read, files={p: text.strip("\n") + "\n" for p, text in read.files.items()})

    def judge(self, step: str, submission: Submission, **lineage: Any) -> Candidate:
        """`lineage` is more of the archive's columns."""
        search, key = self.search, (self.search.name, self.task, step, submission)
        if (candidate := search.archive.candidate(*key)) is None:
            try:
                result = search.evaluate(self.task, submission)
            except HarnessError as error:
                raise Unfinished(str(error), is_fault=True) from error
            if result.status == Status.HARNESS_ERROR:
                raise Unfinished(result.reason, is_fault=True)
            candidate = search.archive.add_candidate(*key, result, **lineage)
        elif candidate.result and candidate.result.is_self_reported:
            # A forged time would stay the best for good. The old verdict keeps its own step.
            return self.judge(f"{step}, timed again", submission, **lineage)
        if candidate.result and candidate.result.status == Status.INVALID_TASK:
            raise Declined(f"the task is invalid: {candidate.result.reason}")
        return candidate

    def skip(self, step: str, submission: Submission, why: str, **lineage: Any) -> Candidate:
        key = (self.search.name, self.task, step, submission)
        return self.search.archive.add_candidate(*key, None, skipped=why, **lineage)

    def has_asked(self, step: str) -> bool:
        return self.search.archive.call(self.search.name, self.task, step) is not None

    def ask(
        self,
        options: ModelOptions,
        step: str,
        role: str,
        prompt: str,
        earlier: Sequence[Message] = (),
    ) -> Answer:
        """`earlier` are the messages before `prompt`, which the archive has already."""
        archive, key = self.search.archive, (self.search.name, self.task, step)
        if archive.call(*key) is None:
            try:
                self._call(options, step, role, prompt, earlier)
            except BudgetSpent as spent:
                raise Unfinished(str(spent), is_fault=False) from None
            except NoReply as error:
                if not (isinstance(error, PromptRefused) and role in _ADVISERS):
                    raise Unfinished(f"{options.model} did not reply: {error}", True) from None
                self.say(f"{step}: going on without it, as {error}")
                return Answer(None, "")
        call = archive.call(*key)
        assert call is not None
        return Answer(
            call["id"],
            answer_in(call["reply"]) if role in _ADVISERS else call["reply"],
            bool(call["is_cut_off"]),
            call["reasoning_tokens"] / max(call["output_tokens"], 1),
            bool(call["is_filtered"]),
            call["output_tokens"],
        )

    def _call(
        self, options: ModelOptions, step: str, role: str, prompt: str, earlier: Sequence[Message]
    ) -> None:
        archive, key = self.search.archive, (self.search.name, self.task, step)
        model = self.search.model(options)

        def bill(reply: Reply) -> dict[str, Any]:
            tokens = {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens}
            return {
                "role": role,
                "model": options.model,
                "cost_usd": model.cost_usd(reply),
                **tokens,
            }

        def note(loss: ReplyLost) -> None:
            archive.add_lost_call(*key, reason=str(loss), **bill(loss.part))
            self.say(f"{step}: {loss}")

        reply = model.reply(prompt, earlier, note, lambda message: self.say(f"{step}: {message}"))
        archive.add_call(
            *key,
            prompt=prompt,
            reply=reply.text,
            is_cut_off=reply.is_cut_off,
            is_filtered=reply.is_filtered,
            reasoning_tokens=reply.reasoning_tokens,
            **bill(reply),
        )
        is_mostly_answer = len(answer_in(reply.text).strip()) > len(reply.text) / 2
        if reply.is_cut_off and (reply.reasoning_tokens or not is_mostly_answer):
            self.say(
                f"{step}: the reply ran out of tokens, and reasoning counts among them. "
                f"Raise max_reply_tokens from {options.max_reply_tokens}, "
                "or lower reasoning_effort."
            )
