"""The little that must be known of Python and C++ to tell code from prose, and whole from cut."""

import ast
import codeop
import re
import warnings

_MODEL = re.compile(r"^(?:class[ \t]+ModelNew\b|ModelNew[ \t]*=)", re.MULTILINE)
_BINDING = re.compile(r"^[ \t]*+PYBIND11_MODULE\b", re.MULTILINE)
_DEFINITION = re.compile(r"^[ \t]*+(?:class|def)[ \t]", re.MULTILINE)
_PARSER_ERRORS = (SyntaxError, ValueError, RecursionError, MemoryError, OverflowError)
# Each alternative also matches when it is left open, so that no text is scanned twice.
_CPP_COMMENT_OR_LITERAL = re.compile(
    r"""//(?:\\\n|[^\n])*+
      | /\*.*?(?:\*/|(?P<open_comment>\Z))
      | R"(?P<delimiter>\w{0,16})\(.*?(?:\)(?P=delimiter)"|\Z)
      | "(?:\\.|[^"\\\n])*+"?
      | '(?:\\.|[^'\\\n])'""",
    re.DOTALL | re.VERBOSE,
)
_DIRECTIVE = re.compile(r"^[ \t]*+#(?:\\\n|[^\n])*+", re.MULTILINE)
_LOCAL_INCLUDE = re.compile(r'#[ \t]*+include[ \t]*+"')


def defines_model(python: str) -> bool:
    return _MODEL.search(python) is not None


def has_binding(cpp: str) -> bool:
    return _BINDING.search(cpp) is not None


def parsed(python: str) -> ast.Module | None:
    outcome = _parse(python)
    return outcome if isinstance(outcome, ast.Module) else None


def bare_cpp(cpp: str) -> str:
    """The code on its own lines, without comments and literals."""
    return _CPP_COMMENT_OR_LITERAL.sub(lambda match: " " + "\n" * match[0].count("\n"), cpp)


def python_cut(python: str) -> str | None:
    """The error, if it is one that more text at the end could mend."""
    error = _parse(python)
    if not isinstance(error, SyntaxError) or error.lineno is None:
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
    for match in _CPP_COMMENT_OR_LITERAL.finditer(cpp):
        if match["open_comment"] is not None:
            return f"the comment on line {_line_at(cpp, match.start())} is never closed"
    code = _DIRECTIVE.sub(lambda match: "\n" * match[0].count("\n"), bare_cpp(cpp))
    depth = outermost = 0
    for bracket in re.finditer(r"[{}()]", code):
        outermost = outermost if depth else bracket.start()
        depth = depth + 1 if bracket[0] in "{(" else max(depth - 1, 0)
    may_be_bound = "PYBIND11_MODULE" in cpp or _LOCAL_INCLUDE.search(cpp)
    ends_well = code.rstrip("; \t\n").endswith("}") or _defines_braces(cpp)
    if not depth or (may_be_bound and ends_well):
        return None
    return f"the `{code[outermost]}` on line {_line_at(code, outermost)} is never closed"


def _line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def _parse(python: str) -> ast.Module | Exception:
    # C++ in a Python string is full of escapes that Python warns of.
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.parse(python)
        except _PARSER_ERRORS as error:
            return error


def _wants_more(python: str) -> bool:
    with warnings.catch_warnings(action="ignore"):
        try:
            return codeop.compile_command(python, symbol="exec") is None
        except _PARSER_ERRORS:
            return False


def _defines_braces(cpp: str) -> bool:
    return any(line.count("{") != line.count("}") for line in _DIRECTIVE.findall(cpp))
