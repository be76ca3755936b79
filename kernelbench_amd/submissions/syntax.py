"""The little that must be known of Python and C++ to tell code from prose, and whole from cut."""

import ast
import codeop
import re
import threading
from contextlib import suppress

from ..errors import ignoring_warnings
from .cpp_text import bare_cpp, open_comment_offset

_MODEL = re.compile(r"^(?:class[ \t]+ModelNew\b|ModelNew[ \t]*=)", re.MULTILINE)
_REFERENCES_NAME = re.compile(r"^(?:class[ \t]+Model\b|Model[ \t]*=)", re.MULTILINE)
_KERNEL = re.compile(r"__global__|\btriton\b|\bcpp_extension\b|\bload_inline\b|(?<![\w.])load\(")
_BINDING = re.compile(r"^[ \t]*+(?:PYBIND11_MODULE|TORCH_LIBRARY(?:_[A-Z]+)?)\b", re.MULTILINE)
_RUN = re.compile(r"^(?:def[ \t]+run\(|run[ \t]*=|from .* import .*\brun\b)", re.MULTILINE)
_DEFINITION = re.compile(r"^[ \t]*+(?:class|def)[ \t]", re.MULTILINE)
_PARSER_ERRORS = (ValueError, RecursionError, MemoryError, OverflowError)
_FILE_NAME = "<submitted>"
# Python 3.11 keeps one count of recursion for all threads that build a syntax tree.
_parsing = threading.Lock()
_DIRECTIVE = re.compile(r"^[ \t]*+#(?>\\\n|[^\n])*+", re.MULTILINE)
_LOCAL_INCLUDE = re.compile(r'#[ \t]*+include[ \t]*+"')


def defines_model(python: str) -> bool:
    """A class called Model with no kernel in sight is the task, quoted."""
    return defines_model_new(python) or (has_references_name(python) and mentions_kernel(python))


def defines_model_new(python: str) -> bool:
    return _MODEL.search(python) is not None


def defines_run(python: str) -> bool:
    """That is the entry point of a Python file for a task with named axes."""
    return _RUN.search(python) is not None


def has_references_name(python: str) -> bool:
    return _REFERENCES_NAME.search(python) is not None


def mentions_kernel(code: str) -> bool:
    return _KERNEL.search(code) is not None


def has_binding(cpp: str) -> bool:
    return _BINDING.search(cpp) is not None


def parsed(python: str) -> ast.Module | None:
    with suppress(SyntaxError):
        return parse(python)
    return None


def python_cut(python: str) -> str | None:
    """The error, if it is one that more text at the end could mend."""
    try:
        parse(python)
        return None
    except SyntaxError as caught:
        error = caught
    if error.lineno is None:
        return None
    *_, rest = python.split("\n", error.lineno - 1)
    ends_inside_that_line = "\n" not in rest and error.lineno > 1
    # A bracket that was forgotten in the middle also leaves the parser wanting more.
    is_forgotten_bracket = "never closed" in error.msg and _DEFINITION.search(rest, 1)
    if ends_inside_that_line or (not is_forgotten_bracket and _wants_more(python)):
        return f"SyntaxError on line {error.lineno}: {error.msg}"
    return None


def cpp_cut(cpp: str) -> str | None:
    """What is left open at the end. That alone is too little, as macros unbalance valid code."""
    if (offset := open_comment_offset(cpp)) is not None:
        return f"the comment on line {_line_at(cpp, offset)} is never closed"
    code = _DIRECTIVE.sub(lambda match: "\n" * match[0].count("\n"), bare_cpp(cpp))
    depth = outermost = 0
    for bracket in re.finditer(r"[{}()]", code):
        outermost = outermost if depth else bracket.start()
        depth = depth + 1 if bracket[0] in "{(" else max(depth - 1, 0)
    may_be_bound = "PYBIND11_MODULE" in cpp or "TORCH_LIBRARY" in cpp or _LOCAL_INCLUDE.search(cpp)
    ends_well = code.rstrip("; \t\n").endswith("}") or _defines_braces(cpp)
    if not depth or (may_be_bound and ends_well):
        return None
    return f"the `{code[outermost]}` on line {_line_at(code, outermost)} is never closed"


def _line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def parse(python: str) -> ast.Module:
    """Raises `SyntaxError`, also for text that Python refuses in some other way."""
    try:
        # C++ in a Python string is full of escapes that Python warns of.
        with _parsing, ignoring_warnings(_FILE_NAME):
            return ast.parse(python, _FILE_NAME)
    except _PARSER_ERRORS as error:
        raise SyntaxError(str(error) or "too deeply nested") from error


def _wants_more(python: str) -> bool:
    try:
        # Not compile_command, which changes the warning filters of every thread.
        with ignoring_warnings(_FILE_NAME):
            codeop.Compile()(f"{python}\n", _FILE_NAME, "exec")
    except (SyntaxError, *_PARSER_ERRORS) as error:
        return getattr(error, "msg", "") == "incomplete input"
    return True


def _defines_braces(cpp: str) -> bool:
    return any(line.count("{") != line.count("}") for line in _DIRECTIVE.findall(cpp))
