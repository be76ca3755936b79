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
from ..submissions.submission import Submission, from_text
from ..tasks.task import Task
from .archive import Candidate
from .llm.chat import Message, ModelOptions, NoReply
from .llm.model import BudgetSpent
from .llm.secrets import redacted
from .search import Search


class Declined(Exception):
    """A submitter raises this, with the reason, for a task that it has nothing for."""


class Unfinished(Exception):
    """The next run takes the task up again."""

    def __init__(self, reason: str, is_fault: bool) -> None:
        super().__init__(reason)
        self.is_fault = is_fault


@dataclass(frozen=True)
class Answer:
    call: int
    text: str
    is_cut_off: bool


class Job:
    """docs/api.md names the members that are public."""

    def __init__(self, task: Task, search: Search) -> None:
        self.task = task
        self.search = search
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
        if (call := archive.call(*key)) is None:
            model = self.search.model(options)
            try:
                reply = model.reply(prompt, earlier)
            except BudgetSpent as spent:
                raise Unfinished(str(spent), is_fault=False) from None
            except NoReply as error:
                raise Unfinished(f"{options.model} did not reply: {error}", True) from None
            archive.add_call(
                *key,
                role=role,
                model=options.model,
                prompt=prompt,
                reply=reply.text,
                is_cut_off=reply.is_cut_off,
                input_tokens=reply.input_tokens,
                output_tokens=reply.output_tokens,
                cost_usd=model.cost_usd(reply),
            )
            call = archive.call(*key)
        assert call is not None
        return Answer(call["id"], call["reply"], bool(call["is_cut_off"]))
