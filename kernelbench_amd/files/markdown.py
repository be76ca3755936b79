"""The code blocks of a model's reply. More lenient than CommonMark, because replies are."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

_FENCE = re.compile(r"([ \t]*+)(`{3,}+|~{3,}+)([^`]*)")
_FENCE_AFTER_PROSE = re.compile(r"()[^`]*+(?>`{1,2}+[^`]++)*+(`{3,}+)([A-Za-z][\w+]*+)\s*")
_LANGUAGE = re.compile(r"[a-z][a-z0-9+]*")
_TRIPLE_QUOTE = re.compile(r"\"\"\"|'''")
_SHOWN_LINES = 6


@dataclass
class CodeBlock:
    line: int
    """The number of the line that opens it, or 0 if the reply starts inside it."""
    language: str = ""
    caption: str = ""
    """The last line of prose before it and the rest of its opening line, where a name may be."""
    indent: int = 0
    fence: str = "```"
    lines: list[str] = field(default_factory=list)
    is_closed: bool = False

    @property
    def code(self) -> str:
        return "\n".join(self.lines) + ("\n" if self.is_closed else "")

    @property
    def in_place(self) -> str:
        """The code on the lines that it has in the reply, so that errors point into that."""
        return "\n" * self.line + self.code


def list_lines(blocks: Sequence[CodeBlock]) -> str:
    """Where the blocks open, for a message."""
    numbers = [str(max(block.line, 1)) for block in blocks[:_SHOWN_LINES]]
    if len(blocks) > _SHOWN_LINES:
        numbers.append(f"{len(blocks) - _SHOWN_LINES} more")
    *first, last = numbers
    return f"lines {', '.join(first)} and {last}" if first else f"line {last}"


def code_blocks(text: str, honours_strings: bool = False) -> list[CodeBlock]:
    """With `honours_strings`, a fence inside Python's triple quotes does not end its block."""
    blocks: list[CodeBlock] = []
    block, prose, open_quote = None, "", ""
    for number, line in enumerate(text.split("\n"), start=1):
        fence = _FENCE.fullmatch(line)
        if block is None:
            if fence := fence or _FENCE_AFTER_PROSE.fullmatch(line):
                blocks.append(block := _opened(number, fence, prose))
            prose = "" if fence else line.strip() or prose
        elif fence and not open_quote and _is_of_the_same_rank(fence, block):
            if fence[3][:1].isalpha():
                # The writer started again without closing.
                blocks.append(block := _opened(number, fence, ""))
            else:
                block.is_closed, block = True, None
        else:
            code = line[min(block.indent, len(line) - len(line.lstrip())) :]
            if honours_strings:
                open_quote = _quote_left_open(code, open_quote)
            if not open_quote and _ends_in_a_fence(code):
                block.lines.append(code.removesuffix("```"))
                block.is_closed, block = True, None
            else:
                block.lines.append(code)
    return blocks


def _opened(number: int, fence: re.Match[str], prose: str) -> CodeBlock:
    language = _LANGUAGE.search(fence[3].lower())
    caption = f"{prose} {fence.string}"
    return CodeBlock(number, language[0] if language else "", caption, len(fence[1]), fence[2])


def _is_of_the_same_rank(fence: re.Match[str], block: CodeBlock) -> bool:
    return fence[2].startswith(block.fence) and len(fence[1]) < block.indent + 4


def _ends_in_a_fence(code: str) -> bool:
    is_comment = code.lstrip().startswith(("#", "//", "*", "`"))
    return code.endswith("```") and code.count("`") == 3 and not is_comment


def _quote_left_open(line: str, open_quote: str) -> str:
    for quote in _TRIPLE_QUOTE.findall(line):
        if open_quote in ("", quote):
            open_quote = "" if open_quote else quote
    return open_quote
