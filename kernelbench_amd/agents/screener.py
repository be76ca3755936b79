"""A model's guess at whether a candidate builds and is right, before it gets the card."""

import re
from pathlib import Path

from ..submissions.submission import Submission
from .prompting import code_of, render

DEFAULT_LEAST_SCORE = 4.0
_SCORE = re.compile(r"score\W{0,8}(10(?:\.0+)?|\d(?:\.\d+)?)(?!\.?\d)", re.IGNORECASE)


def screening_prompt(prompts: Path | None, task: str, submission: Submission, policy: str) -> str:
    return render(prompts, "screen", task=task.strip(), code=code_of(submission), policy=policy)


def score_in(reply: str) -> float | None:
    """From 0 to 10. The last counts, as a reply may quote the question."""
    scores = _SCORE.findall(reply)
    return float(scores[-1]) if scores else None
