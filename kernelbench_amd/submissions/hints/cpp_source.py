"""Finding a submission's C++, in its own files and inside Python strings."""

import ast
import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from ..submission import Submission
from ..syntax import parse
from .cpp_tokens import Token, TokenKind, tokenise
from .python_text import strings_in_place

_LOOKS_LIKE_CPP = re.compile(
    r"__global__|__device__|<<<|#[ \t]*(?:include|define)\b|[;{][ \t]*+(?:$|//)|;\s*+\}", re.M
)
_OPENERS = {")": "(", "]": "[", "}": "{"}
_ATTRIBUTES = frozenset({"__launch_bounds__", "__attribute__", "__align__", "alignas", "decltype"})


class Lines:
    def __init__(self, text: str) -> None:
        self._starts = [0, *(match.end() for match in re.finditer(r"\r\n?|\n", text))]

    def line_of(self, offset: int) -> int:
        return bisect_right(self._starts, offset)

    def column_of(self, offset: int) -> int:
        return offset - self._starts[self.line_of(offset) - 1] + 1


@dataclass(frozen=True)
class CppFunction:
    """A definition. The ranges are of indices into its fragment's tokens."""

    name: Token
    qualifiers: frozenset[str]
    """The words before its name, such as `__global__` and the return type."""
    parameters: range
    body: range

    @property
    def is_device_code(self) -> bool:
        return not self.qualifiers.isdisjoint(("__global__", "__device__"))


@dataclass(frozen=True)
class Fragment:
    """One C++ file, or one Python string of C++. It need not be complete or correct."""

    path: str
    lines: Lines
    tokens: list[Token]
    directives: list[Token]
    """The tokens of the preprocessor's lines, which `tokens` leaves out."""

    def text_at(self, index: int) -> str:
        return self.tokens[index].text if 0 <= index < len(self.tokens) else ""

    def texts(self, indices: range) -> list[str]:
        return [token.text for token in self.tokens[indices.start : indices.stop]]

    def closer(self, index: int) -> int:
        """The index of the bracket that closes the one at `index`, or the fragment's end."""
        return self._closers.get(index, len(self.tokens))

    def statement_end(self, index: int) -> int:
        """The index after the block or the simple statement that starts at `index`."""
        while index < len(self.tokens) and (text := self.text_at(index)) not in (";", "}"):
            if text == "{":
                return self.closer(index) + 1
            index = self.closer(index) + 1 if text in ("(", "[") else index + 1
        return index + 1

    @cached_property
    def _closers(self) -> dict[int, int]:
        closers = {}
        unclosed: dict[str, list[int]] = {opener: [] for opener in _OPENERS.values()}
        for index, token in enumerate(self.tokens):
            if token.text in unclosed:
                unclosed[token.text].append(index)
            elif token.text in _OPENERS and unclosed[_OPENERS[token.text]]:
                closers[unclosed[_OPENERS[token.text]].pop()] = index
        return closers

    @cached_property
    def functions(self) -> list[CppFunction]:
        found = []
        index = header_start = angle_depth = 0
        last_name: int | None = None
        signature: tuple[int, int] | None = None
        while index < len(self.tokens):
            kind, text, _ = self.tokens[index]
            if kind is TokenKind.NAME and not angle_depth and text not in _ATTRIBUTES:
                last_name = index
            elif text in ("<", ">", ">>", ">>>"):
                angle_depth = max(0, angle_depth + (1 if text == "<" else -len(text)))
            elif text == "(":
                if last_name is not None and self.text_at(index - 1) not in _ATTRIBUTES:
                    signature = (last_name, index)
                index = self.closer(index)
            elif text in ("{", "}", ";"):
                if text == "{" and signature:
                    name, opener = signature
                    qualifiers = frozenset(self.texts(range(header_start, name)))
                    parameters = range(opener + 1, self.closer(opener))
                    body = range(index + 1, self.closer(index))
                    found.append(CppFunction(self.tokens[name], qualifiers, parameters, body))
                    index = body.stop
                header_start, angle_depth, last_name, signature = index + 1, 0, None, None
            index += 1
        return found


def cpp_of(submission: Submission) -> Iterator[Fragment]:
    """In order of path and position. A Python file that does not parse has none."""
    for path, text in sorted(submission.files.items()):
        if not is_python(path):
            yield cpp_file(path, text)
            continue
        try:
            module = parse(text)
        except SyntaxError:
            continue
        yield from embedded_cpp(path, text, module)


def is_python(path: str) -> bool:
    return path.lower().endswith(".py")


def cpp_file(path: str, text: str) -> Fragment:
    return Fragment(path, Lines(text), *tokenise(text))


def embedded_cpp(path: str, text: str, module: ast.Module) -> list[Fragment]:
    lines = Lines(text)
    return [
        Fragment(path, lines, *tokenise(content, offset))
        for offset, content in sorted(strings_in_place(text, module))
        if _LOOKS_LIKE_CPP.search(content)
    ]
