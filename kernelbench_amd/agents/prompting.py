"""Fills in the prompts' templates. A user's folder may replace any of them."""

import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import jinja2

from ..errors import UsageError
from ..files.text import shorten
from ..results import Result, Status
from ..runs.workload_table import workloads_cell
from ..submissions.model_replies import answer_in
from ..submissions.submission import Submission
from ..targets.cards import CARDS, card_named
from ..tasks.shapes import may_declare_shapes
from .archive import Candidate
from .job import Answer, Job

PACKAGED_PROMPTS = Path(__file__).with_name("prompts")
_MAX_CODE_CHARACTERS, _MAX_LOG_CHARACTERS = 40_000, 3000
_OWN_TYPES = re.compile(r"\b(b?float(16|64)|float[48]_\w+|u?int8|half|double)\b")


def render(folder: Path | None, name: str, **values: object) -> str:
    if folder is not None and not folder.is_dir():
        raise UsageError(
            f"prompts: {folder} is not a folder. Copy {PACKAGED_PROMPTS} to start one."
        )
    try:
        return _templates(folder).get_template(f"{name}.md").render(values)
    except (jinja2.TemplateError, UnicodeError) as error:
        line = f", line {error.lineno}" if isinstance(error, jinja2.TemplateSyntaxError) else ""
        raise UsageError(
            f"the prompt {name}.md, or one that it includes{line}: {error}. It is a Jinja template "
            f"in UTF-8, and may use {', '.join(values)}."
        ) from error


@lru_cache(maxsize=4)
def _templates(folder: Path | None) -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader([*filter(None, [folder]), PACKAGED_PROMPTS], "utf-8-sig"),
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )


@dataclass(frozen=True)
class PromptFacts:
    """Where a kernel is judged, and by which rules."""

    target: str
    device: str
    arch: str
    policy: str
    precision: str
    backward: bool = False

    @classmethod
    def of(cls, result: Result) -> "PromptFacts":
        place = (result.target or "", result.device or "", result.arch or "")
        return cls(*place, result.policy or "", result.precision, result.backward)

    def values_for(self, task_source: str) -> dict[str, object]:
        card = CARDS.get(self.arch) if self.target == "cpu" else card_named(self.device)
        return {
            "task": task_source.strip(),
            "device": card.name if card else self.device,
            "arch": self.arch,
            "lanes": 32 if self.target == "cuda" else 64,
            "card": card,
            "policy": self.policy,
            "precision": self.precision,
            "backward": self.backward,
            "has_shapes": may_declare_shapes(task_source),
            "has_own_types": bool(_OWN_TYPES.search(task_source)),
        }


def task_values(job: Job) -> dict[str, object]:
    where, settings = job.search.executor.where, job.search.settings
    place = (where["target"], where["device"], where["arch"])
    return PromptFacts(*place, settings.policy, settings.precision, settings.backward).values_for(
        job.task_source
    )


def as_reply(submission: Submission) -> str:
    """Its entry file, whole, as a model is to write it."""
    code = submission.files[submission.entry].strip("\n")
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}{'cpp' if submission.is_bare_hip else 'python'}\n{code}\n{fence}"


def code_of(submission: Submission) -> str:
    others = [f"\n# {p}\n{text}" for p, text in submission.files.items() if p != submission.entry]
    whole = "".join([submission.files[submission.entry], *others])
    return shorten(whole.strip(), _MAX_CODE_CHARACTERS)


def shown(candidate: Candidate) -> dict[str, str]:
    """As the templates take an attempt."""
    outcome = feedback(candidate.result) if candidate.result else not_run(candidate.skipped)
    return {"code": code_of(candidate.submission), "feedback": outcome}


def not_run(why: str) -> str:
    return f"It was not run: {why}."


def feedback(result: Result) -> str:
    if result.status != Status.PASSED:
        return (
            f"{result.status}: {result.reason}\n{shorten(result.log, _MAX_LOG_CHARACTERS)}".strip()
        )
    lines = ["It is correct."]
    if result.speedup is not None:
        time_ms = result.timed("candidate_ms")
        lines.append(f"It takes {time_ms} ms, a speedup of {result.speedup:.3g} over PyTorch.")
    elif result.estimated_ms:
        lines.append("It was not timed. What follows is from counting its work in an emulator.")
    if result.speedup is not None and result.workloads:
        lines.append(
            f"Those are geometric means. By shape: {workloads_cell(result, only_listed=True)}."
        )
    if result.has_low_own_share:
        lines.append(
            f"Only {result.own_share:.0%} of its time on the device is in its own kernels. "
            "The rest is in PyTorch's operators, libraries, copies and fills."
        )
    return "\n".join([*lines, *result.advice])


def defect_of(answer: Answer) -> str:
    if answer.is_filtered:
        return "the provider's filter stopped the reply"
    return unusable(answer.text, answer.is_cut_off, answer.reasoning_share)


def unusable(reply: str, is_cut_off: bool, reasoning_share: float = 0) -> str:
    """Why a reply is not worth a trial, if it is not."""
    answer = answer_in(reply).strip()
    if not answer and is_cut_off:
        return "reasoning used up the limit on tokens before any answer began, so reason less"
    if not answer:
        has_reasoned = reasoning_share or reply.strip()
        return (
            "the reply was all reasoning, with no answer" if has_reasoned else "the reply was empty"
        )
    if not is_cut_off or answer.count("```") >= 2:
        return ""
    if max(reasoning_share, 1 - len(answer) / len(reply)) > 0.5:
        return (
            "the reply was cut off, as reasoning took most of the limit on tokens, so reason less"
        )
    return "the reply was cut off at the limit on tokens, so it has to be shorter"
