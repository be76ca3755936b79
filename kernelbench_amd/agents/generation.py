"""Runs a submitter over tasks, into a folder that `--kernels` reads."""

import traceback
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ..errors import HarnessError, UsageError
from ..executors import Executor, open_executor
from ..files.cache import Progress
from ..files.text import describe_exception, one_line, shorten
from ..results import Status
from ..runs.folders import claim
from ..runs.metrics import with_noun
from ..settings import Settings
from ..submissions.listing import ARCHIVE_NAME
from ..submissions.submission import Submission
from ..tasks.task import Task
from .archive import Archive, Spending
from .job import Declined, Job, Unfinished
from .llm.chat import OPERATIONAL_OPTIONS, ModelOptions
from .llm.secrets import redacted
from .output import Output
from .registry import Submitter, load_submitter
from .search import Search
from .threads import as_finished

_Outcome = tuple[list[Submission], dict[str, object]]


@dataclass(frozen=True)
class Generation:
    submitter: str
    options: Mapping[str, str]
    settings: Settings
    out: Path
    archive: Path | None = None
    executor: str = "local"
    workers: int = 1
    verifies: bool = False
    """Whether each sample is judged, so that the archive has its verdict."""


@dataclass
class GenerationSummary:
    written: int = 0
    declined: int = 0
    verified: int | None = None
    ran_out_of_tokens: int = 0
    unfinished: dict[str, str] = field(default_factory=dict)
    replied: Spending = field(default_factory=Spending)
    lost: Spending = field(default_factory=Spending)

    def lines(self) -> list[str]:
        unfinished = len(self.unfinished)
        lines = [f"{self.written} written, {self.declined} declined, {unfinished} unfinished."]
        if self.verified is not None:
            lines.append(f"A kernel passed for {with_noun(self.verified, 'task')}.")
        if self.ran_out_of_tokens:
            lines.append(
                f"Replies ran out of tokens in {with_noun(self.ran_out_of_tokens, 'task')} where "
                "no attempt passed. Raise max_reply_tokens and resume, to get those attempts back."
            )
        if self.replied.calls:
            calls = with_noun(self.replied.calls, "call")
            lines.append(f"The model has had {calls}: {self.replied}.")
        if self.lost.calls:
            calls = with_noun(self.lost.calls, "lost call")
            lines.append(f"The budget also counts {calls}: about {self.lost}.")
        reasons = list(dict.fromkeys(self.unfinished.values()))[:3]
        return lines + [f"Unfinished: {reason}" for reason in reasons]


def generate(
    plan: Generation, tasks: Sequence[Task], chosen: Sequence[Task], progress: Progress
) -> GenerationSummary:
    submitter = load_submitter(plan.submitter, plan.options)
    with claim(plan.out, "--out"):
        output = Output(plan.out, _identity(plan))
        archive = Archive(plan.archive or plan.out / ARCHIVE_NAME)
        judging = partial(_open_judges, plan, output, archive, progress)
        search = Search(output.search_name, tasks, archive, plan.settings, progress, judging)
        if output.has_used_judges:
            _ = search.executor  # Refuses another card, even with nothing left to do.
        reply_tokens = submitter.max_reply_tokens if isinstance(submitter, ModelOptions) else 0
        left = [task for task in chosen if not output.is_done(task, plan.verifies, reply_tokens)]
        if done := len(chosen) - len(left):
            progress(f"{done} of {len(chosen)} tasks are done already")
        threads = max(plan.workers, getattr(submitter, "concurrency", 1))
        outcomes = as_finished(
            lambda task: _run(submitter, Job(task, search), plan.verifies), left, threads
        )
        with closing(search):
            for count, (position, outcome) in enumerate(outcomes, start=done + 1):
                if isinstance(outcome, BaseException):
                    raise outcome
                samples, remarks = outcome
                output.put(left[position], samples, **remarks)
                said = [f"{len(samples)} written"] * bool(samples)
                said += [f"{k}: {v}" for k, v in remarks.items() if isinstance(v, str)]
                progress(one_line(f"{count}/{len(chosen)} {left[position].id}: {', '.join(said)}"))
        return _summary(output, chosen, *archive.spent(search.name))


def _open_judges(
    plan: Generation, output: Output, archive: Archive, progress: Progress
) -> Executor:
    hidden = (plan.out, archive.path)
    workers = open_executor(
        plan.executor, plan.settings, progress, hidden, plan.workers, is_apart=True
    )
    try:
        output.settle_judges(workers.where)
    except BaseException:
        workers.close()
        raise
    if workers.where["target"] == "cpu":
        progress("there is no GPU, so this search takes no times")
    return workers


def _identity(plan: Generation) -> dict[str, object]:
    options = {k: redacted(v) for k, v in plan.options.items() if k not in OPERATIONAL_OPTIONS}
    settings = {name: getattr(plan.settings, name) for name in ("policy", "precision", "size")}
    return {"submitter": plan.submitter, "options": options, "settings": settings}


def _run(submitter: Submitter, job: Job, verifies: bool) -> _Outcome:
    samples: list[Submission] = []
    remarks: dict[str, object] = {}
    try:
        given = submitter.submit(job)
        for source in [given] if isinstance(given, str) else given or ():
            samples.append(job.read(source))
        if not samples:
            remarks = {"declined": "it gave no source"}
        elif verifies:
            judged = [job.judge(f"check of sample {n}", s).result for n, s in enumerate(samples)]
            remarks = {"verdicts": ", ".join(result.status for result in judged if result)}
    except Declined as declined:
        remarks = {"declined": _said(str(declined))}
    except Unfinished as unfinished:
        remarks = {"unfinished": _said(str(unfinished)), "is_fault": unfinished.is_fault}
    except (UsageError, HarnessError):
        raise
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{Path(frame.filename).name}:{frame.lineno}"
        reason = f"the submitter failed at {where}: {describe_exception(error)}"
        remarks = {"unfinished": _said(reason), "is_fault": True}
    job.search.stop_if_closed()
    if job.ran_out_at_tokens:
        remarks["ran_out_at_tokens"] = job.ran_out_at_tokens
    for number, sample in enumerate(samples):
        where = "search = ? AND task = ? AND digest = ?"
        if not job.search.archive.candidates(
            where, job.search.name, job.task.digest, sample.digest
        ):
            job.skip(f"sample {number}", sample, "it was submitted without a trial")
    return samples, remarks


def _said(text: str) -> str:
    return shorten(one_line(redacted(text)), 600)


def _summary(
    output: Output, tasks: Sequence[Task], replied: Spending, lost: Spending
) -> GenerationSummary:
    summary = GenerationSummary(replied=replied, lost=lost)
    for task in tasks:
        outcome = output.outcome(task)
        summary.written += bool(outcome["files"])
        summary.ran_out_of_tokens += "ran_out_at_tokens" in outcome
        if "verdicts" in outcome:
            summary.verified = (summary.verified or 0) + (Status.PASSED in outcome["verdicts"])
        if "unfinished" in outcome:
            summary.unfinished[task.id] = outcome["unfinished"]
        elif not outcome["files"]:
            summary.declined += 1
    return summary
