"""Parsing untrusted Python, and reading its strings without moving a character."""

import ast
import re
from collections.abc import Iterator

_LITERAL_OR_COMMENT = re.compile(
    r"""#[^\r\n]*|([A-Za-z]{0,2})('''|\"\"\"|'|")((?>\\.|(?!\2).)*+)\2""", re.DOTALL
)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_BRACES = re.compile(r"\{\{|\}\}|\{(?>[^{}]|\{[^{}]*+\})*+\}")
_ESCAPED = {"n": " \n", "t": "  ", "r": "  ", "\n": "  ", "\\": " \\", '"': ' "', "'": " '"}
FIELD = "$"
"""Stands for each character of an f-string's field. C++ lexers take a run of them for a name."""


def strings_in_place(text: str, module: ast.Module) -> Iterator[tuple[int, str]]:
    """The offset and the content of each string but docstrings, padded to the length of its source.

    Quotes and escapes become spaces, so that an offset in the content is an offset in the file.
    """
    positions = _Positions(text)
    pending: list[ast.AST] = [module]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.JoinedStr) or is_string(node):
            assert isinstance(node, ast.expr) and node.end_lineno and node.end_col_offset
            start = positions.offset(node.lineno, node.col_offset)
            end = positions.offset(node.end_lineno, node.end_col_offset)
            yield start, _content(text[start:end])
        elif not (isinstance(node, ast.Expr) and is_string(node.value)):
            pending += reversed(list(ast.iter_child_nodes(node)))


def is_string(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


class _Positions:
    """The syntax tree counts columns in bytes of UTF-8."""

    def __init__(self, text: str) -> None:
        data = text.encode()
        self._line_starts = [0, *(match.end() for match in re.finditer(rb"\r\n?|\n", data))]
        self._characters = (
            range(len(text) + 1)
            if text.isascii()
            else [*(index for index, char in enumerate(text) for _ in char.encode()), len(text)]
        )

    def offset(self, line: int, column: int) -> int:
        return self._characters[self._line_starts[line - 1] + column]


def _content(source: str) -> str:
    """`source` may be several literals in a row, with comments between them."""
    pieces, length = [], 0
    for literal in _LITERAL_OR_COMMENT.finditer(source):
        if not literal[2]:
            continue
        prefix, body = literal[1].lower(), literal[3]
        if "f" in prefix:
            body = _BRACES.sub(_without_fields, body)
        if "r" not in prefix:
            body = _ESCAPE.sub(lambda escape: _ESCAPED.get(escape[1], escape[0]), body)
        pieces += [" " * (literal.start(3) - length), body]
        length = literal.end(3)
    return "".join(pieces)


def _without_fields(braces: re.Match[str]) -> str:
    return f"{braces[0][0]} " if braces[0] in ("{{", "}}") else FIELD * len(braces[0])
