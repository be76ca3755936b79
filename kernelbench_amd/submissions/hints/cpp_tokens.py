"""C++ as tokens that know their place in the submitted file."""

from collections.abc import Iterator
from enum import Enum, auto
from functools import cache
from typing import Any, ClassVar, NamedTuple

from pygments import token as classes
from pygments.lexer import include
from pygments.lexers.c_cpp import CppLexer

from ..cpp_text import without_comments


class TokenKind(Enum):
    NAME = auto()
    TYPE = auto()
    KEYWORD = auto()
    NUMBER = auto()
    STRING = auto()
    SYMBOL = auto()


class Token(NamedTuple):
    kind: TokenKind
    text: str
    start: int
    """The offset in the submitted file."""

    @property
    def end(self) -> int:
        return self.start + len(self.text)


class _FlatLexer(CppLexer):  # type: ignore[misc]
    """Pygments' lexer, without the states that guess at declarations in order to colour them.

    Those take quadratic time on broken text, and hide what a macro holds. Operators and numbers are
    taken whole here, since Pygments splits `<=` and `1.e-5` and takes the minus of `n-1`.
    """

    tokens: ClassVar[dict[str, list[Any]]] = {
        "root": [
            (r"(?:[^\S\n]|\\\n)+", classes.Whitespace),
            (r"\n", classes.Whitespace),
            (r"#if[ \t]+0\b[\s\S]*?(?:#(?:endif|else|elif)[^\n]*|\Z)", classes.Comment),
            (r"\.?\d(?>[eEpP][+-]|'\w|[\w.])*+", classes.Number),
            (r"<<<|>>>|<<=?|>>=?|::|->|\+\+|--|&&|\|\||[-+*/%&|^<>=!]=?", classes.Operator),
            (r"[()\[\]{},;.#]", classes.Punctuation),
            (r'R"([^\\()\s]{0,16})\([\s\S]*?(?:\)\1"|\Z)', classes.String),
            (r"(?:[LuU]|u8)(?=R\")", classes.String),
            (r"(?:case|class|concept|enum|struct|typename|union)\b", classes.Keyword),
            include("statements"),
        ]
    }


def tokenise(cpp: str, offset: int = 0) -> tuple[list[Token], list[Token]]:
    """The tokens of the code, and those of the preprocessor's lines. `cpp` starts at `offset`."""
    code: list[Token] = []
    directives: list[Token] = []
    current = code
    for kind, text, start in _lex(cpp):
        if kind is not None:
            current = directives if text == "#" and kind is TokenKind.SYMBOL else current
            current.append(Token(kind, text, offset + start))
        elif text == "\n":
            current = code
    return code, directives


def _lex(cpp: str) -> Iterator[tuple[TokenKind | None, str, int]]:
    """Pygments yields a string in pieces, which are joined here so that none passes for code."""
    string_start = None
    for start, token_class, text in _lexer().get_tokens_unprocessed(without_comments(cpp) + "\n"):
        kind = _kind_of(token_class)
        if kind is TokenKind.STRING:
            string_start = start if string_start is None else string_start
            continue
        if string_start is not None:
            yield TokenKind.STRING, cpp[string_start:start], string_start
            string_start = None
        yield kind, text, start


@cache
def _lexer() -> _FlatLexer:
    return _FlatLexer()


@cache
def _kind_of(token_class: Any) -> TokenKind | None:
    for family, kind in (
        (classes.Keyword.Type, TokenKind.TYPE),
        (classes.Keyword, TokenKind.KEYWORD),
        (classes.Name.Builtin, TokenKind.KEYWORD),
        (classes.Name, TokenKind.NAME),
        (classes.Number, TokenKind.NUMBER),
        (classes.String, TokenKind.STRING),
        (classes.Operator, TokenKind.SYMBOL),
        (classes.Punctuation, TokenKind.SYMBOL),
    ):
        if token_class in family:
            return kind
    return None
