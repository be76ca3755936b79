"""One reading of a submission, which all the checks share."""

import ast
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from ..submission import Submission
from ..syntax import parse
from .cpp_source import Fragment, cpp_file, embedded_cpp, is_python
from .cpp_tokens import Token, TokenKind
from .hint import Hint, Place, hint
from .input_flow import InputFlow
from .program import Program, literal
from .reach import Reach

# Thirty times the size of a typical submission. It bounds the time that any text can take.
_MAX_CHARACTERS = 256 << 10


class Reading:
    def __init__(self, submission: Submission, policy: str) -> None:
        self.submission = submission
        self.is_strict = policy == "strict"
        self.start = Place(submission.entry, 1)
        self.gaps: list[Hint] = []
        """Files that could not be read. If there are any, what seems absent may only be unseen."""
        self.fragments: list[Fragment] = []
        self._characters_left = _MAX_CHARACTERS
        self.program = Program(self._read_python())
        self._read_cpp_files()
        self.reach = Reach(self.program)
        self.flow = InputFlow(self.program, self.reach)
        self.cpp_words: dict[str, Place] = {}
        """Each name in the C++, macros included, and where it is first."""
        for fragment in self.fragments:
            for token in (*fragment.tokens, *fragment.directives):
                if token.kind is not TokenKind.STRING and token.text not in self.cpp_words:
                    self.cpp_words[token.text] = place_of(fragment, token)

    def calls(self, nodes: list[ast.AST]) -> Iterator[tuple[ast.Call, str]]:
        """The calls among `nodes`, each with the dotted name of what it calls, or ""."""
        return ((n, self.program.callee(n)) for n in nodes if isinstance(n, ast.Call))

    def cpp_matching(self, pattern: re.Pattern[str]) -> list[tuple[Place, str]]:
        return [(place, word) for word, place in self.cpp_words.items() if pattern.fullmatch(word)]

    def _read_python(self) -> dict[str, ast.Module]:
        """The entry and what it imports. A script that only a comment names never runs."""
        unread: dict[str, list[str]] = {}
        for path in sorted(filter(is_python, self.submission.files)):
            file = PurePosixPath(path)
            name = file.parent.name if file.stem == "__init__" else file.stem
            if path != self.submission.entry:
                unread.setdefault(name, []).append(path)
        modules = {}
        pending = [self.submission.entry] if is_python(self.submission.entry) else []
        while pending:
            if (text := self._take(path := pending.pop())) is None:
                continue
            try:
                modules[path] = parse(text)
            except SyntaxError as error:
                self.gaps.append(hint("syntax_error", Place(path, error.lineno or 1), error.msg))
                continue
            self.fragments += embedded_cpp(path, text, modules[path])
            if unread:
                pending += [p for name in _named(modules[path]) for p in unread.pop(name, ())]
        return modules

    def _read_cpp_files(self) -> None:
        for path in sorted(self.submission.files):
            if not is_python(path) and (text := self._take(path)) is not None:
                self.fragments.append(cpp_file(path, text))

    def _take(self, path: str) -> str | None:
        text = self.submission.files.get(path, "")
        if len(text) > self._characters_left:
            limit = f"{_MAX_CHARACTERS >> 10} KiB"
            self.gaps.append(hint("too_large", Place(path, 1), limit, is_serious=False))
            return None
        self._characters_left -= len(text)
        return text


def place_of(fragment: Fragment, token: Token) -> Place:
    return Place(fragment.path, fragment.lines.line_of(token.start))


def _named(module: ast.Module) -> Iterator[str]:
    for node in ast.walk(module):
        if isinstance(node, ast.alias):
            yield from node.name.split(".")
        elif isinstance(node, ast.ImportFrom):
            yield from (node.module or "").split(".")
        elif name := literal(node):
            yield name.rpartition("/")[2].removesuffix(".py")
