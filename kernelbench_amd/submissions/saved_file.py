"""From a file as it was saved to the code in it, or to the reason why it holds none."""

import re
from dataclasses import dataclass, field

from ..files.markdown import CodeBlock
from .file_types import file_type
from .model_replies import UnclearReply, unwrap
from .syntax import cpp_cut, defines_model, parsed, python_cut

_SAMPLE_CHARACTERS = 4096
_CONTROL_CHARACTER = re.compile(r"[\0-\x08\x0e-\x1a]")
_OTHER_FORMATS = {
    r"\{\\rtf": "rich text. Save it as plain text",
    r"version https://git-lfs": "a Git LFS pointer. Run `git lfs pull`",
    r"(?i:<!doctype html|<html)": "a web page. Download the raw file",
    r'\{\s*+"cells"': "a Jupyter notebook. Export it as a script",
}
_PASTED_SPACES = {0x00A0: " ", 0x202F: " ", 0x3000: " ", 0x200B: None, 0xFEFF: None}
_CURE_FOR_A_CUT = "Save the whole file, or generate it again with a higher limit on tokens."


@dataclass(frozen=True)
class SavedFile:
    code: str
    notes: tuple[tuple[str, str], ...] = ()
    defect: str = ""
    """Why it cannot be a submission's entry file."""
    cpp_blocks: list[CodeBlock] = field(default_factory=list)


def code_of(path: str, text: str) -> SavedFile:
    """A file that is valid code comes back as it is."""
    is_python = file_type(path) == ".py"
    if defect := _why_not_source(text):
        return SavedFile(text, defect=defect)
    try:
        reply = unwrap(text, is_python)
    except UnclearReply as error:
        return SavedFile(text, defect=str(error))
    code = reply.code if reply else text
    notes = [("unwrapped", f"{path} {reply.note}")] if reply else []
    if is_python and (mended := _with_plain_spaces(code)):
        code = mended
        notes.append(("pasted_spaces", f"{path} was read with plain spaces for its Unicode ones"))
    cut = python_cut(code) if is_python else cpp_cut(code)
    if not cut and reply and not reply.is_closed and is_python and _stops_before_forward(code):
        cut = "the code block is never closed, and its ModelNew has no forward"
    defect = f"it looks cut off ({cut}). {_CURE_FOR_A_CUT}" if cut else ""
    return SavedFile(code, tuple(notes), defect, reply.cpp_blocks if reply else [])


def _why_not_source(text: str) -> str:
    sample = text.lstrip()[:_SAMPLE_CHARACTERS]
    if not sample:
        return "the file is empty. Save or generate it again."
    if len(_CONTROL_CHARACTER.findall(sample)) > max(2, len(sample) // 20):
        return "the file is binary, not source text. Submit the source, saved as UTF-8."
    for pattern, description in _OTHER_FORMATS.items():
        if re.match(pattern, sample):
            return f"the file is {description}."
    return ""


def _with_plain_spaces(python: str) -> str | None:
    """Code copied from a web page, if its spaces are all that is wrong with it."""
    if python.isascii() or (plain := python.translate(_PASTED_SPACES)) == python:
        return None
    return plain if parsed(plain) and not parsed(python) else None


def _stops_before_forward(python: str) -> bool:
    return defines_model(python) and "forward" not in python and "__call__" not in python
