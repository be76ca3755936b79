"""Taking the code out of a model's reply that was saved whole."""

import ast
import re
from dataclasses import dataclass, field

from ..files.markdown import CodeBlock, code_blocks, list_lines
from .cpp_text import bare_cpp
from .syntax import defines_model, defines_model_new, has_binding, parsed

_TAGS = "think|thinking|thought|reasoning"
_REASONING_START = re.compile(rf"\s*+<(?:{_TAGS})>", re.IGNORECASE)
_REASONING_END = re.compile(rf"</(?:{_TAGS})>(?:[ \t]*+(?![`~]))?", re.IGNORECASE)
_ANSWER_TAG = re.compile(r"^</?(?:answer|solution|code)>[ \t]*+$", re.IGNORECASE | re.MULTILINE)
_MARKUP = re.compile(rf"```|^[ \t]*+~~~|</?(?:{_TAGS})>|^<answer>", re.IGNORECASE | re.MULTILINE)
_PYTHON = ("python", "python3", "py")
_CPP = ("cpp", "c++", "cxx", "cc", "c", "hip", "cuda", "cu", "h", "hpp")


class UnclearReply(Exception):
    """No one block is the file. The message names the cause and the cure."""


@dataclass(frozen=True)
class UnwrappedReply:
    code: str
    """On the lines that it has in the saved file."""
    note: str
    is_closed: bool = True
    cpp_blocks: list[CodeBlock] = field(default_factory=list)
    """Those beside a Python block, which may load them as files."""


def unwrap(text: str, is_python: bool) -> UnwrappedReply | None:
    """None for a file that is code already, even if a string or a comment in it holds a fence."""
    if not _MARKUP.search(text) or _is_code(text, is_python):
        return None
    answer = _without_reasoning(text)
    blocks = [] if _is_code(answer, is_python) else _blocks(answer, is_python)
    if not blocks:
        if answer == text:
            return None
        if not answer.strip():
            raise UnclearReply("it holds a model's reasoning and no code. Generate it again.")
        return UnwrappedReply(
            answer, "is a model's reply, and was read without its reasoning and tags"
        )
    chosen = _choose(blocks, is_python)
    others = [block for block in blocks if block is not chosen]
    note = f"is Markdown, and was read as its code block at {list_lines([chosen])}"
    if others:
        note += f", not the one{'s' * (len(others) > 1)} at {list_lines(others)}"
    if not chosen.is_closed:
        note += ". The block is never closed, so it may be cut off"
    cpp_blocks = [block for block in others if is_python and _is_in(block, is_python=False)]
    return UnwrappedReply(chosen.in_place, note, chosen.is_closed, cpp_blocks)


def answer_in(reply: str) -> str:
    """What follows the reasoning that a model wrote between tags. Empty if that never ends."""
    try:
        return _without_reasoning(reply)
    except UnclearReply:
        return ""


def _is_code(text: str, is_python: bool) -> bool:
    if is_python:
        return parsed(text) is not None
    # In prose, `src/*.hip` opens no comment.
    return not _MARKUP.search(bare_cpp(text.replace("/*.", "")))


def _without_reasoning(text: str) -> str:
    """Drafts in the reasoning are no candidates. A chat template may have eaten the opening tag."""
    end = max((match.end() for match in _REASONING_END.finditer(text)), default=0)
    if not end and _REASONING_START.match(text):
        raise UnclearReply(
            "it is cut off inside the model's reasoning, before any answer. "
            "Generate it again with a higher limit on tokens."
        )
    return "\n" * text.count("\n", 0, end) + _ANSWER_TAG.sub("", text[end:])


def _blocks(answer: str, is_python: bool) -> list[CodeBlock]:
    """Empty if the fences are only part of a source file that is broken in some other way."""
    if not (blocks := _python_blocks(answer) if is_python else code_blocks(answer)):
        return []
    lines = answer.split("\n")
    first = blocks[0]
    lead = CodeBlock(0, lines=lines[: first.line - 1], is_closed=True)
    if is_python and any(parsed(lead.code + quote) for quote in ('"""', "'''")):
        return []
    if any(_has_entry(block, is_python) for block in blocks):
        return [block for block in blocks if block.code.strip()]
    if _has_entry(lead, is_python) and not first.language and _is_code(lead.code, is_python):
        # The prompt ended with the opening fence, so the first one here closes it.
        return [lead]
    return [] if _has_entry(CodeBlock(0, lines=lines), is_python) else blocks


def _python_blocks(answer: str) -> list[CodeBlock]:
    """A fence after open quotes is in a docstring, or ends a fragment. Only parsing tells which."""
    blocks = code_blocks(answer, honours_strings=True)
    with_fences = [block.code for block in blocks if "```" in block.code or "~~~" in block.code]
    return blocks if all(map(parsed, with_fences)) else code_blocks(answer)


def _has_entry(block: CodeBlock, is_python: bool) -> bool:
    if defines_model(block.code):
        return is_python
    return not is_python and block.language not in _PYTHON and has_binding(block.code)


def _is_in(block: CodeBlock, is_python: bool) -> bool:
    if block.language:
        return block.language in (_PYTHON if is_python else _CPP)
    looks_like_cpp = "#include" in block.code or "__global__" in block.code
    return is_python == (not looks_like_cpp or "import " in block.code)


def _choose(blocks: list[CodeBlock], is_python: bool) -> CodeBlock:
    entry = "ModelNew" if is_python else "PYBIND11_MODULE"
    # A reply may repeat its code word for word as the final answer.
    distinct = {block.code.strip(): block for block in blocks if _has_entry(block, is_python)}
    candidates = list(distinct.values())
    candidates = [block for block in candidates if defines_model_new(block.code)] or candidates
    if len(candidates) > 1:
        raise UnclearReply(
            f"it is Markdown, and the code blocks at {list_lines(candidates)} each have a {entry}. "
            "Keep one, or save each as a sample of its own."
        )
    in_language = [block for block in blocks if _is_in(block, is_python)]
    if candidates:
        _refuse_if_split(candidates[0], in_language, is_python)
        return candidates[0]
    if not blocks[-1].is_closed and blocks[-1].code.strip():
        raise UnclearReply(
            f"it is cut off: the code block at {list_lines(blocks[-1:])} is never closed, and no "
            f"block has a {entry}. Generate it again with a higher limit on tokens."
        )
    if len(in_language) == 1 and not any(defines_model(block.code) for block in blocks):
        return in_language[0]
    if misnamed := [block for block in blocks if _has_entry(block, not is_python)]:
        language, suffix = ("HIP", ".hip") if is_python else ("Python", ".py")
        raise UnclearReply(
            f"it is Markdown, and its code at {list_lines(misnamed)} is {language}. "
            f"End the file's name with {suffix}."
        )
    raise UnclearReply(
        f"it is Markdown, and no code block has a {entry} (see {list_lines(blocks)}). "
        "Save the whole program as one file."
    )


def _refuse_if_split(chosen: CodeBlock, blocks: list[CodeBlock], is_python: bool) -> None:
    """Joining the parts would be a guess, as any of them may be a draft."""
    others = [block for block in blocks if block is not chosen]
    if is_python:
        needed = _undefined_names(chosen.code) if others else set()
        # A quoted task defines constants that the submission gets anyway.
        others = [block for block in others if "def get_inputs" not in block.code]
        parts = [block for block in others if needed & _top_level_names(block.code)]
    else:
        is_whole = "__global__" in chosen.code or '#include "' in chosen.code
        parts = [block for block in others if not is_whole and "__global__" in block.code]
    if parts:
        where = list_lines(sorted([chosen, *parts], key=lambda block: block.line))
        raise UnclearReply(
            f"it is Markdown, and its program is split over the code blocks at {where}. "
            "Join them into one file."
        )


def _undefined_names(python: str) -> set[str]:
    read: set[str] = set()
    bound: set[str] = set()
    for node in ast.walk(module) if (module := parsed(python)) else ():
        if isinstance(node, ast.Name):
            (read if isinstance(node.ctx, ast.Load) else bound).add(node.id)
        elif isinstance(node, ast.alias):
            bound.add(node.asname or node.name)
        elif isinstance(node, ast.arg):
            bound.add(node.arg)
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            bound.add(node.name)
    return read - bound


def _top_level_names(python: str) -> set[str]:
    found = re.findall(r"^(?:(?:def|class) (\w++)|(\w++) ?=)", python, re.MULTILINE)
    return {defined or assigned for defined, assigned in found}
