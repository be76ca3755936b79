"""Reads the text of AMD's assembly: a statement's template, or what the compiler wrote."""

import ast
import operator
import re
from dataclasses import dataclass
from enum import IntEnum

_COMMENT = re.compile(r"/\*.*?\*/|(?:;|//)[^\n]*", re.DOTALL)
_TOKEN = re.compile(r"(?:\[[^\]]*\]|\([^)]*\)|[^\s,\[(])+")
_LOOSE_SPACE = re.compile(r"(?<=:)\s+|(?<=[\d)])\s*(?=[+*/]|<<|- )|(?<=[-+*/<])\s+")
_FLAGS = re.compile(r"offen|idxen|lds|sc[01]|nt|[gs]lc|clamp|row_(?:half_)?mirror")
_NAMED_COUNT = re.compile(r"([a-z]+cnt)(?:_sat)?\s*(\(.*?\))[\s&,]*(?=[a-z]+cnt|$)")
_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.LShift: lambda a, b: a << b % 64,
    ast.RShift: operator.rshift,
}


class WaitCounter(IntEnum):
    """Mirrored by runtime/pending_loads.cpp."""

    VMCNT = 0
    LGKMCNT = 1


@dataclass(frozen=True)
class AssemblyLine:
    text: str
    mnemonic: str
    """Without the suffix that only picks an encoding."""
    operands: list[str]
    modifiers: dict[str, str]

    @classmethod
    def parse(cls, text: str) -> "AssemblyLine":
        mnemonic, rest = re.split(r"(?=[\s(])|$", text, maxsplit=1)
        operands, modifiers = [], {}
        for token in _TOKEN.findall(_LOOSE_SPACE.sub("", rest)):
            if _FLAGS.fullmatch(token) or re.match(r"\w+:", token):
                modifiers[token.partition(":")[0]] = token.partition(":")[2]
            else:
                operands.append(token)
        return cls(
            text, re.sub(r"_(?:e32|e64|dpp|sdwa)$", "", mnemonic.lower()), operands, modifiers
        )

    @property
    def counter(self) -> WaitCounter | None:
        """The one that counts it until it has finished."""
        if re.match(r"(?:t?buffer|global|flat|scratch)_(?:load|store|atomic)", self.mnemonic):
            return WaitCounter.VMCNT
        return WaitCounter.LGKMCNT if self.mnemonic.startswith("ds_") else None

    @property
    def loads_to_lds(self) -> bool:
        return "_load_lds_" in self.mnemonic or "lds" in self.modifiers

    @property
    def returns_data(self) -> bool:
        """Of a memory instruction: whether its first operand is a destination."""
        if "_atomic_" in self.mnemonic:
            return not self.modifiers.keys().isdisjoint({"sc0", "glc"})
        returns = re.search("_load_|_read|_rtn_|permute|swizzle", self.mnemonic)
        return bool(returns) and not self.loads_to_lds

    @property
    def waits(self) -> dict[WaitCounter, int]:
        """How many instructions each counter may leave unfinished."""
        if self.mnemonic != "s_waitcnt":
            return {}
        if not (named := _NAMED_COUNT.findall(self.text[9:])):
            return decode_wait(integer(self.text[9:]))
        return {WaitCounter[n.upper()]: integer(count) for n, count in named if n != "expcnt"}

    def number(self, modifier: str, default: int = 0) -> int:
        return integer(self.modifiers[modifier]) if modifier in self.modifiers else default

    def numbers(self, modifier: str, default: int = 0) -> list[int]:
        """Of a list such as `op_sel:[0,1]`, filled up to four."""
        items = filter(None, self.modifiers.get(modifier, "").strip("[]").split(","))
        return [*map(integer, items), *[default] * 4][:4]


def instructions_in(text: str) -> list[str]:
    return list(filter(None, (" ".join(s.split()) for s in _COMMENT.sub("", text).splitlines())))


def decode_wait(bits: int) -> dict[WaitCounter, int]:
    """The operand of S_WAITCNT. A field with all of its bits set waits for nothing."""
    vector, lds = bits & 15 | bits >> 10 & 48, bits >> 8 & 15
    counts = ((WaitCounter.VMCNT, vector, 63), (WaitCounter.LGKMCNT, lds, 15))
    return {counter: count for counter, count, largest in counts if count < largest}


def integer(expression: str) -> int:
    """Raises ValueError for anything but arithmetic on whole numbers."""

    def value(node: ast.expr) -> int:
        if isinstance(node, ast.Constant) and isinstance(node.value, int):
            return node.value
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
            return -value(node.operand)
        if isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
            return int(_OPERATORS[type(node.op)](value(node.left), value(node.right)))
        raise ValueError(expression)

    try:
        return value(ast.parse(expression.strip(), mode="eval").body)
    except (SyntaxError, ZeroDivisionError, RecursionError) as error:
        raise ValueError(expression) from error
