"""Reads the instructions that touch memory, and traces their pointers back to where they began."""

import re
from dataclasses import dataclass
from functools import lru_cache

from .ir import SYMBOL, Function, leading_type, split_operands

_INSTRUCTION = re.compile(
    r"\s*(?:(?P<result>%\S+) = )?(?:"
    r"(?P<opcode>load|store|atomicrmw|cmpxchg)(?: atomic| weak| volatile)*(?: (?=[a-z_]+ ptr)\w+)? "
    r"|(?:\w*tail )?call void @llvm\.(?P<bulk>memcpy|memmove|memset)[\w.]*\()"
)
_POINTER = re.compile(
    r"ptr(?: addrspace\((\d+)\))? .*?"
    r'([%@](?:"[^"]*"|[\w.$-]+)|\b(?:null|undef|poison)\b'
    r"|\b(?:getelementptr|addrspacecast|inttoptr) .*\))"
)
REGISTER = re.compile(r"%[\w.$-]+")
_SCOPE = re.compile(r' syncscope\("[^"]*"\)')
_DEFINITION = re.compile(r"\s*(%\S+) = (\w+) (.*)")
_SCALAR_BYTES = {"half": 2, "bfloat": 2, "float": 4, "double": 8, "ptr": 8}


@dataclass(frozen=True)
class Access:
    operand: int
    pointer: str
    address_space: int
    size: str
    """Its bytes, as an operand of type i64 or, for a bulk operation, of the length's own type."""
    reads: bool
    writes: bool


@dataclass(frozen=True)
class Instruction:
    head: str
    opcode: str
    result: str | None
    operands: list[str]
    accesses: list[Access]

    @property
    def synchronises(self) -> bool:
        return bool(re.search(r"atomic|volatile|cmpxchg", self.head))

    def with_pointers(self, pointers: list[str]) -> str:
        operands = list(self.operands)
        for access, pointer in zip(self.accesses, pointers, strict=True):
            ordering = operands[access.operand].rpartition(access.pointer)[2]
            operands[access.operand] = f"ptr {pointer}{ordering}"
        return self.head + ", ".join(operands) + (")" if self.head.endswith("(") else "")


@lru_cache(1 << 16)
def parse_instruction(line: str) -> Instruction | None:
    if not (match := _INSTRUCTION.match(line)):
        return None
    operands = split_operands(_SCOPE.sub("", line[match.end() :]))
    operands = [operand for operand in operands if not operand.startswith("!")]
    opcode = match["opcode"] or match["bulk"]
    if match["bulk"]:
        size = f"{leading_type(operands[2])} {operands[2].split()[-1]}"
        roles = [(0, False, True)] if opcode == "memset" else [(1, True, False), (0, False, True)]
    else:
        is_update = opcode in ("atomicrmw", "cmpxchg")
        size = _size_of(leading_type(operands[1 if is_update else 0]))
        roles = [(0 if is_update else 1, opcode != "store", opcode != "load")]
    accesses = []
    for index, reads, writes in roles:
        space, pointer = _pointer_in(operands[index])
        accesses.append(Access(index, pointer, space, size, reads, writes))
    return Instruction(match[0], opcode, match["result"], operands, accesses)


class Origins:
    """An access is judged by the array that its pointer came from, not the one that it lands in."""

    def __init__(self, function: Function) -> None:
        matches = filter(None, map(_DEFINITION.match, function.lines))
        self._definitions = {match[1]: (match[2], match[3]) for match in matches}
        self._by_value = {p.split()[-1] for p in function.parameters if " byref(" in p}
        self._origins: dict[str, str | None] = {}

    def of(self, pointer: str) -> str | None:
        """The one argument, variable or loaded value that `pointer` is an offset from, if any."""
        found: set[str | None] = set()
        seen, pending = {pointer}, [pointer]
        while pending and len(found) < 2:
            value = pending.pop()
            if value in self._origins:
                found.add(self._origins[value])
            elif sources := self._sources(value):
                pending += set(sources) - seen
                seen.update(sources)
            else:
                found.add(value if value[0] in "%@" else None)
        self._origins[pointer] = found.pop() if len(found) == 1 else None
        return self._origins[pointer]

    def is_private(self, origin: str | None) -> bool:
        return self.opcode(origin or "") == "alloca" or origin in self._by_value

    def copied_from(self, value: str) -> set[str]:
        """The registers that `value` may hold unchanged, itself among them."""
        found, pending = {value}, [value]
        while pending:
            opcode, rest = self._definitions.get(pending.pop(), ("", ""))
            if opcode in ("phi", "select", "bitcast", "freeze", "extractvalue"):
                pending += set(REGISTER.findall(rest)) - found
                found.update(pending)
        return found

    def opcode(self, value: str) -> str:
        return self._definitions.get(value, ("", ""))[0]

    def definition(self, value: str) -> str:
        return self._definitions.get(value, ("", ""))[1]

    def _sources(self, value: str) -> list[str]:
        if value[0] not in "%@":
            return SYMBOL.findall(value)[:1]
        opcode, rest = self._definitions.get(value, ("", ""))
        if opcode == "phi":
            pairs = split_operands(rest[rest.index("[") :])
            return [split_operands(pair[1:])[0] for pair in pairs if pair.startswith("[")]
        positions = {"getelementptr": [1], "select": [1, 2], "addrspacecast": [0], "freeze": [0]}
        operands = split_operands(rest) if opcode in positions else []
        return [
            _pointer_in(re.sub(r" to ptr( addrspace\(\d+\))?$", "", operands[index]))[1]
            for index in positions.get(opcode, [])
        ]


def _pointer_in(operand: str) -> tuple[int, str]:
    match = _POINTER.match(operand)
    assert match is not None, operand
    return int(match[1] or 0), match[2]


def _size_of(kind: str) -> str:
    if match := re.fullmatch(r"(?:<(\d+) x )?(?:i(\d+)|(half|bfloat|float|double|ptr))>?", kind):
        bits = int(match[2]) if match[2] else 8 * _SCALAR_BYTES[match[3]]
        return f"i64 {-(-int(match[1] or 1) * bits // 8)}"
    return f"i64 ptrtoint (ptr getelementptr ({kind}, ptr null, i32 1) to i64)"
