"""Fills in the prompts' templates. A user's folder may replace any of them."""

from pathlib import Path

import jinja2

from ..archive import Candidate
from ..errors import UsageError
from ..results import Result, Status
from ..submissions.submission import Submission
from ..targets.cards import CARDS, card_named
from ..text import shorten
from .job import Answer, Job

PACKAGED_PROMPTS = Path(__file__).with_name("prompts")
_MAX_CODE_CHARACTERS, _MAX_LOG_CHARACTERS = 40_000, 3000


def render(folder: Path | None, name: str, **values: object) -> str:
    if folder is not None and not folder.is_dir():
        raise UsageError(
            f"prompts: {folder} is not a folder. Copy {PACKAGED_PROMPTS} to start one."
        )
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([*filter(None, [folder]), PACKAGED_PROMPTS], "utf-8-sig"),
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    try:
        return environment.get_template(f"{name}.md").render(values)
    except (jinja2.TemplateError, UnicodeError) as error:
        line = f", line {error.lineno}" if isinstance(error, jinja2.TemplateSyntaxError) else ""
        raise UsageError(
            f"the prompt {name}.md, or one that it includes{line}: {error}. It is a Jinja template "
            f"in UTF-8, and may use {', '.join(values)}."
        ) from error


def task_values(job: Job) -> dict[str, object]:
    where, settings = job.search.executor.where, job.search.settings
    card = CARDS[where["arch"]] if where["target"] == "cpu" else card_named(where["device"])
    return {
        "task": job.task_source.strip(),
        "device": card.name if card else where["device"],
        "arch": where["arch"],
        "lanes": 32 if where["target"] == "cuda" else 64,
        "card": card,
        "policy": settings.policy,
        "precision": settings.precision,
    }


def code_of(submission: Submission) -> str:
    others = [f"\n# {p}\n{text}" for p, text in submission.files.items() if p != submission.entry]
    whole = "".join([submission.files[submission.entry], *others])
    return shorten(whole.strip(), _MAX_CODE_CHARACTERS)


def shown(candidate: Candidate) -> dict[str, str]:
    """As the templates take an attempt."""
    result = candidate.result
    outcome = feedback(result) if result else f"It was not run: {candidate.skipped}."
    return {"code": code_of(candidate.submission), "feedback": outcome}


def feedback(result: Result) -> str:
    if result.status != Status.PASSED:
        return (
            f"{result.status}: {result.reason}\n{shorten(result.log, _MAX_LOG_CHARACTERS)}".strip()
        )
    lines = ["It is correct."]
    if result.speedup is not None:
        time_ms = result.timed("candidate_ms")
        lines.append(f"It takes {time_ms} ms, a speedup of {result.speedup:.3g} over PyTorch.")
    return "\n".join([*lines, *result.advice])


def unusable(answer: Answer) -> str:
    """Why a reply is not worth a trial, if it is not."""
    if answer.is_cut_off and answer.text.count("```") < 2:
        return "the reply was cut off at the limit on tokens, so it has to be shorter"
    return "" if answer.text.strip() else "the reply was empty"
