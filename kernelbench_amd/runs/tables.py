"""Tables and sentences for a terminal or for Markdown. Whatever is in them stays text."""

import html
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tabulate import tabulate

from ..files.text import one_line, printable

# An underscore inside a word is plain. The last three would make links and mentions.
_MARKUP = re.compile(
    r"[\\`*\[\]|~#$]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=\d)[.)](?= )|@|:(?=\S)|(?<=www)\.", re.I
)


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Table:
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int
    """The others hold numbers."""


Block = Heading | Table | str


def for_terminal(blocks: Iterable[Block]) -> str:
    lines: list[str] = []
    for block in blocks:
        if isinstance(block, Heading):
            lines += [""] if lines and lines[-1] else []
            lines += [one_line(block.text), ""]
        elif isinstance(block, Table):
            rows = [list(map(one_line, row)) for row in block.rows]
            lines += [_layout(block, block.headers, rows, "simple"), ""]
        else:
            lines.append(one_line(block))
    # Two cells could together spell a command for a CI runner.
    return printable("\n".join(lines).rstrip()) + "\n"


def for_markdown(blocks: Iterable[Block]) -> str:
    parts = []
    for block in blocks:
        if isinstance(block, Heading):
            parts.append(f"### {_escaped(block.text)}")
        elif isinstance(block, Table):
            rows = [list(map(_escaped, row)) for row in block.rows]
            parts.append(_layout(block, block.headers, rows, "pipe"))
        else:
            parts.append(_escaped(block))
    return "\n\n".join(parts) + "\n"


def _layout(table: Table, headers: Sequence[str], rows: list[list[str]], style: str) -> str:
    sides = ["left" if index < table.text_columns else "right" for index in range(len(headers))]
    return tabulate(rows, headers, style, disable_numparse=True, colalign=sides if rows else None)


def _escaped(text: str) -> str:
    return html.escape(_MARKUP.sub(r"\\\g<0>", one_line(text)), quote=False)
