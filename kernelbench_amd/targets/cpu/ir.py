"""Just enough structure over LLVM's textual IR to rewrite it: functions, blocks and lines."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

SYMBOL = re.compile(r'@(?:"[^"]*"|[\w.$-]+)')
_LABEL = re.compile(r'("[^"]*"|[\w.$-]+):')
_BRANCH_TARGET = re.compile(r'label %("[^"]*"|[\w.$-]+)')
_CALL = re.compile(r"^\s*(?:(%\S+) = )?(?:\w*tail )?call (.*?)\s*(asm |[@%][^\s(]+(?=\())")
_CALL_DECORATION = re.compile(
    r"\b(?:fast|nnan|ninf|nsz|arcp|contract|afn|reassoc|noundef|nonnull|noalias|zeroext|signext"
    r"|fastcc|align \d+|(?:range|nofpclass|dereferenceable)\([^)]*\)) "
)
_OPERAND_ATTRIBUTES = re.compile(r" (?:noundef|nonnull|(?:range|nofpclass)\([^)]*\))")
_QUOTED_TYPE = re.compile(r'^(%"[^"]*") = type ', re.MULTILINE)
ENTRY_LABEL = "<entry>"


@dataclass
class Block:
    label: str
    lines: list[str]

    @property
    def successors(self) -> list[str]:
        return [label for line in self.lines for label in _BRANCH_TARGET.findall(line)]


@dataclass
class Function:
    name: str
    header: str
    blocks: list[Block]

    @property
    def is_kernel(self) -> bool:
        return " amdgpu_kernel " in self.header

    @property
    def lines(self) -> Iterator[str]:
        return (line for block in self.blocks for line in block.lines)

    @property
    def parameters(self) -> list[str]:
        return split_operands(self.header.partition(f"{self.name}(")[2])

    def render(self) -> list[str]:
        lines = [self.header]
        for block in self.blocks:
            lines += (
                block.lines if block.label == ENTRY_LABEL else [f"{block.label}:", *block.lines]
            )
        return [*lines, "}"]


@dataclass
class Module:
    top_level: list[str]
    """Every line outside a function: types, globals, declarations, attributes and metadata."""
    functions: list[Function]


@dataclass(frozen=True)
class Call:
    result: str | None
    result_type: str
    callee: str
    """`@name`, `%register`, or `asm`."""


def parse_module(text: str) -> Module:
    module = Module([], [])
    function = None
    for line in _with_plain_type_names(text).split("\n"):
        if not line.strip() or line.lstrip().startswith(";"):
            continue
        if function is None:
            if line.startswith("define "):
                function = Function(SYMBOL.findall(line)[0], line, [Block(ENTRY_LABEL, [])])
                module.functions.append(function)
            else:
                module.top_level.append(line)
        elif line == "}":
            function = None
        elif label := _LABEL.match(line):
            if not function.blocks[-1].lines:
                function.blocks.pop()
            function.blocks.append(Block(label[1], []))
        else:
            function.blocks[-1].lines.append(line)
    return module


def _with_plain_type_names(text: str) -> str:
    """A name such as %"struct.(anonymous namespace)::Shape" would mislead each later pattern."""
    plain = {name: f"%kb.type.{index}" for index, name in enumerate(_QUOTED_TYPE.findall(text))}
    return re.sub(r'%?"[^"\n]*"', lambda quoted: plain.get(quoted[0], quoted[0]), text)


def parse_call(line: str) -> Call | None:
    if "call " not in line or not (match := _CALL.match(line)):
        return None
    return Call(match[1], _CALL_DECORATION.sub("", match[2]), match[3].strip())


def call_operands(line: str, call: Call) -> list[str]:
    """Each as its type and its value."""
    operands = split_operands(line.partition(f"{call.callee}(")[2])
    return [_OPERAND_ATTRIBUTES.sub("", operand) for operand in operands]


def split_operands(text: str) -> list[str]:
    """Splits at outermost commas, and stops at a bracket that `text` did not open."""
    operands = []
    depth = start = 0
    end = len(text)
    for token in re.finditer(r'"[^"]*"|[(\[{<>}\]),]', text):
        if token[0] in "([{<":
            depth += 1
        elif token[0] in ")]}>":
            if depth == 0:
                end = token.start()
                break
            depth -= 1
        elif token[0] == "," and depth == 0:
            operands.append(text[start : token.start()].strip())
            start = token.end()
    last = text[start:end].strip()
    return [*operands, last] if last else operands


def leading_type(text: str) -> str:
    """The type at the start of `text`, such as `[4 x float]` of `[4 x float] undef`."""
    depth = 0
    for token in re.finditer(r'"[^"]*"|[(\[{<>}\]), ]', text):
        if token[0] in "([{<":
            depth += 1
        elif token[0] in ")]}>":
            depth -= 1
        elif token[0] in " ," and depth == 0:
            return text[: token.start()]
    return text


def string_constant(symbol: str, text: str) -> str:
    data = text.encode() + b"\0"
    escaped = "".join(f"\\{byte:02X}" for byte in data)
    return f'{symbol} = private constant [{len(data)} x i8] c"{escaped}"'
