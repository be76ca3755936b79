"""Mutants that read as an author's own mistakes, for a model to learn to mend.

The auditor's edits leave marks, such as `if (true)` or a lone `;`. A model would learn to look for
those, so each such edit is rewritten as an author would have it, or else is not used.
"""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, zip_longest
from random import Random

from ..submissions.submission import Submission
from .mutation import Mutant, edited, kernel_edits
from .mutation_rules import Edit

_LINE_END = r"[ \t]*(?://.*)?\n"
_COMMENT_LINES = re.compile(r"(?:^[ \t]*//.*\n)*\Z", re.MULTILINE)
_BLANK_LINE = re.compile(r"[ \t]*\n")
_PLUS_ONE = r"([uUlL]*) \+ 1(?=\]?\Z)"
_NUMBER_PLUS_ONE = re.compile(rf"([\[=]\s*)(-?\d+){_PLUS_ONE}")
_TERM_PLUS_ONE = re.compile(rf"\s*([-+])\s*(\d+){_PLUS_ONE}")
# A constant with this many digits is one that an author could have got wrong.
_LONG_CONSTANT = re.compile(r"\d*\.\d{4,}[fF]?")


def disguised_mutants(submission: Submission, random: Random) -> Iterator[Mutant]:
    """In a random order, in which the kinds take turns, as arithmetic has by far the most sites."""
    by_kind = defaultdict(list)
    for fragment, edit in kernel_edits(submission):
        by_kind[edit.kind].append((fragment, edit))
    families = [random.sample(edits, len(edits)) for edits in by_kind.values()]
    random.shuffle(families)
    for fragment, edit in filter(None, chain.from_iterable(zip_longest(*families))):
        if natural := _natural(submission.files[fragment.path], edit):
            place = f"line {fragment.lines.line_of(edit.start)}"
            yield Mutant(edited(submission, fragment.path, natural), edit.kind, place)


def _natural(text: str, edit: Edit) -> Edit | None:
    new = edit.replacement
    if edit.kind == "barrier":
        rest = re.compile(f";{_LINE_END}").match(text, edit.end)
        return rest and _as_statement(text, edit.start, rest.end(), "", edit.kind)
    if edit.kind == "constant":
        return _in_its_spelling(text, edit)
    if new in ("true", "false"):
        return _without_guard(text, edit)
    if new.removesuffix("]").endswith(" + 1"):
        return _folded(edit)
    if new.startswith("+ 1"):  # As in `i + 1 < n`, but not `0 + 1 < n` or `i+ 1 <n`.
        return edit if re.search(r"([A-Za-z_]\w*|[)\]]) \Z", text[: edit.start]) else None
    # Nobody writes `i <= 1 + n`, or keeps the brackets of a call that is gone.
    return edit if new and not new.endswith(("1 +", " ")) else None


def _in_its_spelling(text: str, edit: Edit) -> Edit | None:
    """A `1.0f` would stand out where all else is written like `0.f`."""
    original = text[edit.start : edit.end]
    if original[0].isalpha():  # An extreme becomes zero, which has no sign.
        zero = re.search(r"\b0\.0?f\b", text)
        has_sign = re.search(r"[=(,{?:n]\s*-\Z", text[: edit.start]) is not None
        return Edit(edit.start - has_sign, edit.end, zero[0] if zero else "0.0f", edit.kind)
    if re.fullmatch(r"0\.0*[fF]?", original):
        return edit._replace(replacement=f"1{original[1:]}")
    return edit if _LONG_CONSTANT.fullmatch(original) else None


def _folded(edit: Edit) -> Edit:
    """`[0 + 1]` is written `[1]`, and `[i - 1 + 1]` is written `[i]`."""

    def term(match: re.Match[str]) -> str:
        number = int(match[1] + match[2]) + 1
        return f" {match[1]} {abs(number)}{match[3]}" if number else ""

    new = _NUMBER_PLUS_ONE.sub(lambda m: f"{m[1]}{int(m[2]) + 1}{m[3]}", edit.replacement)
    return edit._replace(replacement=_TERM_PLUS_ONE.sub(term, new))


def _without_guard(text: str, edit: Edit) -> Edit | None:
    """A guard that never holds goes with its statement. One that always does leaves that bare."""
    line_start = text.rfind("\n", 0, edit.start) + 1
    if not (opening := re.fullmatch(r"([ \t]*)if\s*\(\s*", text[line_start : edit.start])):
        return None
    indent = opening[1]
    forms = (
        rf"\s*\{{+{_LINE_END}((?:{indent}[ \t].*\n|[ \t]*\n)+){indent}\}}+",
        r"\s*\{+([^{}\n]+)\}+",
        r"\s*([^{};\n]+;)",
    )
    rest = re.compile(rf"\s*\)(?:{'|'.join(forms)}){_LINE_END}(?!\s*else\b)").match(text, edit.end)
    if not rest:
        return None
    body = textwrap.dedent(next(filter(None, rest.groups()))).rstrip() + "\n"
    kept = textwrap.indent(body, indent) if edit.replacement == "true" else ""
    return _as_statement(text, line_start + len(indent), rest.end(), kept, edit.kind)


def _as_statement(text: str, start: int, end: int, lines: str, kind: str) -> Edit | None:
    """Replaces a statement that has its lines to itself, and the comment that speaks of it."""
    line_start = text.rfind("\n", 0, start) + 1
    comment = _COMMENT_LINES.search(text, max(text.rfind(";", 0, line_start) - 200, 0), line_start)
    assert comment is not None
    before = re.sub(r"//.*", "", text[: comment.start()]).rstrip()
    empties_a_block = not lines and before.endswith("{") and text[end:].lstrip().startswith("}")
    if text[line_start:start].strip() or not before.endswith((";", "{", "}")) or empties_a_block:
        return None
    is_after_a_gap = re.search(r"[\n{][ \t]*\n\Z", text[: comment.start()])
    if not lines and is_after_a_gap and (blank := _BLANK_LINE.match(text, end)):
        end = blank.end()
    return Edit(comment.start(), end, lines, kind)
