"""Writes the IR that takes the place of a function's lines, one line at a time."""

import itertools
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ..intrinsics import EMULATED
from ..ir import ENTRY_LABEL, SYMBOL, Block, Function, Module, leading_type, string_constant
from ..source_places import SourcePlaces, location_of

GLOBAL_POINTER, LDS_POINTER = "ptr addrspace(1)", "ptr addrspace(3)"
_POINTER = re.compile(r"ptr(?: addrspace\(\d+\))?")
_ATTRIBUTES = re.compile(
    r"(?: (?:no(?:undef|nnull|alias)|read(?:only|none)|writeonly|inreg|signext|zeroext|align \d+"
    r'|(?:range|nofpclass|captures|dereferenceable\w*|elementtype)\((?:"[^"]*"|[^)])*\)))*'
)
_FLOAT_BITS = {"half": 16, "bfloat": 16, "float": 32, "double": 64}
_LEAST_SCRATCH_BYTES = 16


class NotEmulated(Exception):
    """The line that is being rewritten needs what the message names."""


@dataclass(frozen=True)
class IrValue:
    kind: str
    name: str

    @classmethod
    def parse(cls, operand: str) -> "IrValue":
        kind = type_at_start(operand)
        return cls(kind, _ATTRIBUTES.sub("", operand.removeprefix(kind), count=1).strip())

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"

    @property
    def bits(self) -> int:
        return bits_of(self.kind)

    @property
    def is_pointer(self) -> bool:
        return self.kind.startswith("ptr")


SCRATCH = IrValue("ptr", "%fp.scratch")


def i32(number: int) -> IrValue:
    return IrValue("i32", str(number))


def type_at_start(text: str) -> str:
    pointer = _POINTER.match(text)
    return pointer[0] if pointer else leading_type(text)


def bits_of(kind: str) -> int:
    """As on the card, where a pointer to LDS has 32."""
    if vector := re.fullmatch(r"<(\d+) x (.*)>", kind):
        return int(vector[1]) * bits_of(vector[2])
    if kind.startswith("ptr"):
        return 32 if kind == LDS_POINTER else 64
    return _FLOAT_BITS.get(kind) or int(kind.removeprefix("i"))


class Symbols:
    """What the new lines need outside their functions."""

    def __init__(self, module: Module) -> None:
        self.places = SourcePlaces(module)
        self._top_level = module.top_level
        declarations = (line for line in module.top_level if line.startswith("declare "))
        self._declared = {SYMBOL.findall(line)[0] for line in declarations}
        self._strings: dict[str, str] = {}

    def declare(self, result: str, callee: str, parameters: list[str]) -> None:
        if callee not in self._declared:
            self._declared.add(callee)
            self._top_level.append(f"declare {result} {callee}({', '.join(parameters)})")

    def string(self, text: str) -> IrValue:
        if text not in self._strings:
            self._strings[text] = f"@fp.text.{len(self._strings)}"
            self._top_level.append(string_constant(self._strings[text], text))
        return IrValue("ptr", self._strings[text])


class IrWriter:
    """Each new instruction gets the source location of the line that it stands for."""

    def __init__(self, function: Function, symbols: Symbols) -> None:
        self.function = function
        self.symbols = symbols
        self._numbers = itertools.count()
        self._blocks: list[Block] = []
        self._variables: dict[str, str] = {}
        self._scratch_bytes = _LEAST_SCRATCH_BYTES
        self._location: str | None = None

    def rewrite(self, replace: Callable[[str], bool]) -> None:
        """`replace` either writes what stands for a line, or returns False to keep it."""
        self._blocks, ends = [], {}
        entry = str(sum(bool(re.search(r"%\d+$", p)) for p in self.function.parameters))
        for block in self.function.blocks:
            self._blocks.append(Block(block.label, []))
            for line in block.lines:
                self._location = location_of(line)
                if not self._tries(replace, line):
                    self.keep(line)
            if self._blocks[-1].label != block.label:
                ends[entry if block.label == ENTRY_LABEL else block.label] = self._blocks[-1].label
        for block in self._blocks if ends else []:
            block.lines = [_with_incoming(line, ends) for line in block.lines]
        first = self._blocks[0].lines
        others = [line for line in first if line.split()[0] not in self._variables]
        first[:] = [*self._variables.values(), *others]
        self.function.blocks = self._blocks

    def _tries(self, replace: Callable[[str], bool], line: str) -> bool:
        block_count, line_count = len(self._blocks), len(self._blocks[-1].lines)
        try:
            return replace(line)
        except NotEmulated as feature:
            del self._blocks[block_count:], self._blocks[-1].lines[line_count:]
            self.stop(str(feature))
            if result := re.match(r"\s*(%\S+) = (?:\w*tail )?call (.*?) (?:asm |@)", line):
                kind = re.sub(r"^(?:(?!ptr|half|bfloat|float|double)[a-z]+ )*", "", result[2])
                self.keep(f"  {result[1]} = freeze {kind} poison")
            return True

    def keep(self, line: str) -> None:
        self._blocks[-1].lines.append(line)

    def do(self, instruction: str) -> None:
        self.keep(f"  {instruction}" + (f", !dbg {self._location}" if self._location else ""))

    def name(self) -> str:
        return f"%fp.{next(self._numbers)}"

    def let(self, kind: str, instruction: str) -> IrValue:
        value = IrValue(kind, self.name())
        self.do(f"{value.name} = {instruction}")
        return value

    def define(self, name: str | None, value: IrValue | None) -> None:
        """Gives a replaced line's result its value."""
        if name and value:
            self.do(f"{name} = freeze {value}")

    def binary(self, opcode: str, a: IrValue, b: IrValue | int) -> IrValue:
        kind = "i1" if opcode.startswith(("icmp", "fcmp")) else a.kind
        return self.let(kind, f"{opcode} {a}, {b if isinstance(b, int) else b.name}")

    def select(self, condition: IrValue, a: IrValue, b: IrValue) -> IrValue:
        return self.let(a.kind, f"select {condition}, {a}, {b}")

    def cast(self, opcode: str, value: IrValue, kind: str) -> IrValue:
        return value if value.kind == kind else self.let(kind, f"{opcode} {value} to {kind}")

    def resized(self, value: IrValue, kind: str) -> IrValue:
        """The same bits as another type, cut short or filled with zeros."""
        if value.bits != bits_of(kind):
            opcode = "zext" if value.bits < bits_of(kind) else "trunc"
            whole = self.cast("bitcast", value, f"i{value.bits}")
            value = self.cast(opcode, whole, f"i{bits_of(kind)}")
        return self.cast("bitcast", value, kind)

    def part(self, value: IrValue, index: int, kind: str) -> IrValue:
        """Of the pieces of that type which `value` is made of, from its lowest bits up."""
        whole = self.resized(value, f"i{max(value.bits, (index + 1) * bits_of(kind))}")
        shifted = self.binary("lshr", whole, index * bits_of(kind)) if index else whole
        return self.resized(shifted, kind)

    def joined(self, *parts: IrValue) -> IrValue:
        whole = IrValue(f"<{len(parts)} x {parts[0].kind}>", "poison")
        for index, part in enumerate(parts):
            whole = self.let(whole.kind, f"insertelement {whole}, {part}, i32 {index}")
        return whole

    def advanced(self, pointer: IrValue, offset_bytes: IrValue) -> IrValue:
        return self.let(pointer.kind, f"getelementptr i8, {pointer}, {offset_bytes}")

    def load(self, kind: str, pointer: IrValue, is_volatile: bool = False) -> IrValue:
        return self.let(kind, f"load{' volatile' * is_volatile} {kind}, {pointer}, align 1")

    def store(self, value: IrValue, pointer: IrValue, is_volatile: bool = False) -> None:
        if pointer == SCRATCH:
            self._scratch_bytes = max(self._scratch_bytes, value.bits // 8)
            pointer = self.scratch
        self.do(f"store{' volatile' * is_volatile} {value}, {pointer}, align 1")

    def call(self, kind: str, callee: str, *arguments: IrValue) -> IrValue:
        self.symbols.declare(kind, callee, [argument.kind for argument in arguments])
        instruction = f"call {kind} {callee}({', '.join(map(str, arguments))})"
        if kind != "void":
            return self.let(kind, instruction)
        self.do(instruction)
        return IrValue(kind, "")

    def runtime(self, kind: str, name: str, *arguments: IrValue) -> IrValue:
        return self.call(kind, EMULATED + name, *arguments)

    def stop(self, feature: str) -> None:
        self.do(f"call void @kb_unsupported({self.symbols.string(feature)})")

    def variable(self, name: str, kind: str) -> IrValue:
        """Private memory that lasts as long as the function runs."""
        self._variables[name] = f"  {name} = alloca {kind}, align 16"
        return IrValue("ptr", name)

    @property
    def scratch(self) -> IrValue:
        return self.variable(SCRATCH.name, f"[{self._scratch_bytes} x i8]")

    @property
    def place(self) -> IrValue:
        """The line of the submission, for the sanitizer's reports."""
        locations = (self._location, location_of(self.function.header))
        places = map(self.symbols.places.own_place, locations)
        return self.symbols.string(next(filter(None, places), ""))

    @contextmanager
    def only_if(self, condition: IrValue | None) -> Iterator[None]:
        """What is computed inside can leave only through memory. None always holds."""
        if condition is None:
            yield
            return
        inside, after = self.name(), self.name()
        self.do(f"br {condition}, label {inside}, label {after}")
        self._blocks.append(Block(inside[1:], []))
        yield
        self.do(f"br label {after}")
        self._blocks.append(Block(after[1:], []))


def _with_incoming(line: str, ends: dict[str, str]) -> str:
    if " = phi " not in line:
        return line
    return re.sub(r", %(\S+) \]", lambda label: f", %{ends.get(label[1], label[1])} ]", line)
