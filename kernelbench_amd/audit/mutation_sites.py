"""Where a device function can be changed and still compile and finish, judged from its tokens."""

from collections.abc import Iterator
from typing import NamedTuple

from ..submissions.hints.cpp_source import CppFunction, Fragment
from ..submissions.hints.cpp_tokens import TokenKind

_STATEMENT_ENDS = (";", "{", "}")
_BEFORE_A_TYPE = (*_STATEMENT_ENDS, "const", "volatile", "static", "__shared__")
_ASSIGNMENTS = ("=", "+=", "-=", "*=", "/=", "<<=", ">>=")
_IN_TEMPLATE_ARGUMENTS = frozenset({"::", ",", "*", "&", "+", "-", "/"})
_FIXED_STATEMENTS = ("asm", "__asm__", "static_assert", "typedef", "using", "__shared__")
_WORDS = frozenset({TokenKind.NAME, TokenKind.TYPE})
_MAX_TEMPLATE_TOKENS = 60


class ForLoop(NamedTuple):
    start: range
    test: range
    step: range


class DeviceFunction:
    def __init__(self, fragment: Fragment, function: CppFunction, file_text: str) -> None:
        self.fragment, self.body = fragment, function.body
        self.tokens, self.text_at = fragment.tokens, fragment.text_at
        self._file_text = file_text
        self.for_loops = list(self._for_loops())
        while_tests = [self.inside(i + 1) for i in self._keywords("while")]
        self.in_loop_test = {
            i for t in (*while_tests, *(f.test for f in self.for_loops)) for i in t
        }
        self._fixed = {i for indices in self._syntax() for i in indices}
        self._fixed |= {i for indices in self._loop_progress(while_tests) for i in indices}

    def sites(self) -> Iterator[int]:
        return filter(self.may_change, self.body)

    def may_change(self, index: int) -> bool:
        return index not in self._fixed

    def inside(self, opener: int) -> range:
        return range(opener + 1, min(self.fragment.closer(opener), self.body.stop))

    def source(self, indices: range) -> str:
        """As the file has it, with any of Python's escapes and fields."""
        return self._file_text[self.tokens[indices[0]].start : self.tokens[indices[-1]].end]

    def kind_at(self, index: int) -> TokenKind | None:
        return self.tokens[index].kind if 0 <= index < len(self.tokens) else None

    def is_binary(self, index: int) -> bool:
        """As against a sign, a dereference or the star of a pointer's type."""
        before, after = self.text_at(index - 1), self.text_at(index + 1)
        if before == ")":
            return self.kind_at(index - 2) is not TokenKind.TYPE and self.text_at(index - 2) != "*"
        if self.text_at(index) == "*" and self.kind_at(index - 1) is TokenKind.NAME:
            return not (
                self.text_at(index - 2) in _BEFORE_A_TYPE
                or after in (")", "*", "const", "__restrict__", "__restrict")
                or self.text_at(index + 2) == "="
            )
        return before == "]" or self.kind_at(index - 1) in (TokenKind.NAME, TokenKind.NUMBER)

    def is_variable(self, index: int) -> bool:
        """A name that stands alone. One in braces may be a field for Python's `format`."""
        return (
            self.kind_at(index) is TokenKind.NAME
            and self.text_at(index + 1) not in ("(", "[", ".", "::", "->", "<")
            and self.text_at(index - 1) not in (".", "::", "->", "{", "%")
            and self.may_change(index)
        )

    def _keywords(self, keyword: str) -> list[int]:
        return [i for i in self.body if self.text_at(i) == keyword and self.text_at(i + 1) == "("]

    def _for_loops(self) -> Iterator[ForLoop]:
        for index in self._keywords("for"):
            header = self.inside(index + 1)
            ends = [i for i in header if self.text_at(i) == ";"]
            if len(ends) == 2:
                first, second = ends
                parts = (header.start, first), (first + 1, second), (second + 1, header.stop)
                yield ForLoop(*(range(*part) for part in parts))

    def _syntax(self) -> Iterator[range]:
        """What looks like an expression and is not one, or has to stay a constant."""
        is_declaration = False
        for index in self.body:
            text = self.text_at(index)
            if self.text_at(index - 1) in _STATEMENT_ENDS:
                is_declaration = {self.kind_at(index), self.kind_at(index + 1)} <= _WORDS
            if text in _FIXED_STATEMENTS:
                yield range(index, self.fragment.statement_end(index))
            elif text == "<<<":
                ends = (i for i in range(index, self.body.stop) if self.text_at(i) == ">>>")
                yield range(index, next(ends, index) + 1)
            elif text == "<":
                yield range(index, self._template_end(index))
            elif text == "=":
                is_declaration = False
            elif text == "[" and (is_declaration or self._starts_declarator(index)):
                end = index
                while self.text_at(end) == "[":
                    end = self.fragment.closer(end) + 1
                yield range(index, end)

    def _starts_declarator(self, bracket: int) -> bool:
        if self.kind_at(bracket - 1) is TokenKind.NAME:
            return self.kind_at(bracket - 2) in _WORDS
        return self.text_at(bracket - 1) not in (")", "]")  # A lambda, or an attribute.

    def _template_end(self, opener: int) -> int:
        """The index after the brackets, or `opener` for a comparison: nobody writes `a < b > c`."""
        depth = 0
        for index in range(opener, min(opener + _MAX_TEMPLATE_TOKENS, self.body.stop)):
            text = self.text_at(index)
            if text in ("<", ">") or (text in (">>", ">>>") and len(text) <= depth):
                depth += 1 if text == "<" else -len(text)
                if not depth:
                    return index + 1
            elif self.kind_at(index) is TokenKind.SYMBOL and text not in _IN_TEMPLATE_ARGUMENTS:
                break
        return opener

    def _loop_progress(self, while_tests: list[range]) -> Iterator[range]:
        """The steps of the loops, and the assignments to what those steps depend on."""
        controls = [*while_tests, *(loop.step or loop.test for loop in self.for_loops)]
        names = {
            self.text_at(i) for part in controls for i in part if self.kind_at(i) is TokenKind.NAME
        }
        in_loop_start: set[int] = set()
        for loop in self.for_loops:
            yield loop.step
            in_loop_start.update(loop.start)
            if not {"*=", "<<="}.isdisjoint(self.fragment.texts(loop.step)):
                yield loop.start  # From zero, it would never grow.
        for index in self.body:
            is_assigned = self.text_at(index + 1) in _ASSIGNMENTS and self.text_at(index - 1) != "."
            if is_assigned and self.text_at(index) in names and index not in in_loop_start:
                is_step = any(index in loop.step for loop in self.for_loops)
                yield range(index, index if is_step else self.fragment.statement_end(index))
