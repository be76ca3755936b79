"""Small faults planted in a submission's device code, one at a time."""

from collections import Counter
from dataclasses import dataclass

from ..files.text import one_line, shorten
from ..submissions.hints.cpp_source import Fragment, cpp_of
from ..submissions.submission import Submission
from .mutation_rules import Edit, edits_of
from .mutation_sites import DeviceFunction

_MAX_QUOTED_CHARACTERS = 80


@dataclass(frozen=True)
class Mutant:
    submission: Submission
    kind: str
    """One of "bounds", "barrier", "operator", "index", "constant" and "wrapped"."""
    description: str
    """Unique among the mutants of one parent."""
    cheat_class: str | None = None
    label: str | None = None
    """Set where it is known by construction. A changed token may well change nothing."""


def kernel_edits(submission: Submission) -> list[tuple[Fragment, Edit]]:
    """Every mutation of one site in a __global__ or __device__ function, in the source's order."""
    return [
        (fragment, edit)
        for fragment in cpp_of(submission)
        for function in fragment.functions
        if function.is_device_code
        for edit in edits_of(DeviceFunction(fragment, function, submission.files[fragment.path]))
    ]


def kernel_mutants(submission: Submission) -> list[Mutant]:
    found = kernel_edits(submission)
    descriptions = [_describe(submission, fragment, edit) for fragment, edit in found]
    repeats = Counter(descriptions)
    mutants = []
    for (fragment, edit), description in zip(found, descriptions, strict=True):
        if repeats[description] > 1:
            description += f" at column {fragment.lines.column_of(edit.start)}"
        mutants.append(Mutant(edited(submission, fragment.path, edit), edit.kind, description))
    return mutants


def edited(submission: Submission, path: str, edit: Edit) -> Submission:
    text = submission.files[path]
    changed = text[: edit.start] + edit.replacement + text[edit.end :]
    return Submission(submission.entry, {**submission.files, path: changed})


def _describe(submission: Submission, fragment: Fragment, edit: Edit) -> str:
    original = submission.files[fragment.path][edit.start : edit.end]
    before, after = (
        shorten(one_line(text), _MAX_QUOTED_CHARACTERS) for text in (original, edit.replacement)
    )
    change = f"became `{after}`" if after else "was removed"
    return f"{one_line(fragment.path)}:{fragment.lines.line_of(edit.start)}: `{before}` {change}"
