"""The integers that a submission's C++ gives names to."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from .cpp_source import Fragment
from .cpp_tokens import Token
from .hint import Place
from .reading import place_of

_INTEGER = re.compile(r"(0x[0-9a-f]{1,16}|\d{1,20})[ul]*", re.I)


class Constant(NamedTuple):
    value: int
    place: Place


def integer(text: str) -> int | None:
    match = _INTEGER.fullmatch(text)
    return int(match[1], 16 if "x" in text.lower() else 10) if match else None


def constants_of(fragments: list[Fragment]) -> dict[str, Constant]:
    """Leaves out a name with several values, such as one that `#ifdef` chooses between."""
    found: dict[str, Constant] = {}
    unsure = set()
    for fragment in fragments:
        for name, text in (*_macros(fragment), *_declarations(fragment)):
            if (value := integer(text)) is not None:
                found.setdefault(name.text, Constant(value, place_of(fragment, name)))
            if value is None or found[name.text].value != value:
                unsure.add(name.text)
    return {name: constant for name, constant in found.items() if name not in unsure}


def _macros(fragment: Fragment) -> Iterator[tuple[Token, str]]:
    lines: list[list[Token]] = []
    for token in fragment.directives:
        if token.text == "#":
            lines.append([])
        else:
            lines[-1].append(token)
    for line in lines:
        if len(line) > 2 and line[0].text == "define":
            yield line[1], " ".join(t.text for t in line[2:] if t.text not in ("(", ")"))


def _declarations(fragment: Fragment) -> Iterator[tuple[Token, str]]:
    for index, token in enumerate(fragment.tokens):
        qualifiers = fragment.texts(range(max(index - 3, 0), index))
        if fragment.text_at(index + 1) == "=" and {"const", "constexpr"} & {*qualifiers}:
            is_alone = fragment.text_at(index + 3) in (";", ",")
            yield token, fragment.text_at(index + 2) if is_alone else ""
