"""The registers of one statement of inline assembly, as its instructions read and write them."""

import re
import struct

from ..intrinsics import PREFIX
from ..ir import split_operands
from .assembly_text import AssemblyLine, instructions_in, integer
from .ir_writer import IrValue, IrWriter, NotEmulated, bits_of
from .lds_addresses import address_of, pointer_to
from .memory_builtins import M0

_STATEMENT = re.compile(r' asm [\w ]*"([^"]*)", "([^"]*)"\((.*)')
_REFERENCE = re.compile(r"\$(?:(\d+)|\{(\d+)(?::\w)?\})")
_FIXED_REGISTER = re.compile(r"(?<![\w:])[vsa](?:\d+\b|\[)")
_IMMEDIATE = re.compile(r"[inIJABC]|D[AB]")
# These keep their values from one statement to the next.
_SPECIAL = {"m0": M0, "vcc": ("%fp.vcc", "i64"), "scc": ("%fp.scc", "i1")}
_FLOAT_FORMATS = {16: "<e", 32: "<f", 64: "<d"}
TRUE = IrValue("i1", "true")


class Statement:
    def __init__(self, writer: IrWriter, line: str, result_type: str) -> None:
        match = _STATEMENT.search(line)
        assert match is not None
        self.writer = writer
        self.active: IrValue | None = None
        """Whether this lane's bit of EXEC is set, once the statement has written EXEC."""
        self.constraints = [c for c in match[2].split(",") if c]
        self._result_type = result_type
        self._registers: dict[str, IrValue] = {}
        self._outputs: dict[str, str] = {}
        self._outputs_in_memory: dict[str, IrValue] = {}
        self._scalars: set[str] = set()
        self._immediates: dict[str, str] = {}
        self._bind(list(map(IrValue.parse, split_operands(match[3]))))
        template = re.sub(r"\\([0-9A-F]{2})", lambda code: chr(int(code[1], 16)), match[1])
        template = template.replace("$|", "|")
        self.lines = [
            AssemblyLine.parse(_REFERENCE.sub(self._spelled, text))
            for text in instructions_in(template)
        ]

    def _bind(self, arguments: list[IrValue]) -> None:
        kind = self._result_type
        results = split_operands(kind[1:]) if kind.startswith("{") else [kind]
        for number, constraint in enumerate(c for c in self.constraints if c[0] != "~"):
            name = f"${number}"
            if constraint.startswith("=") and "*" not in constraint:
                self._outputs[name] = results.pop(0)
                continue
            value = arguments.pop(0)
            if "*" in constraint:
                self._outputs_in_memory |= {name: value} if constraint[0] == "=" else {}
            elif _IMMEDIATE.fullmatch(constraint) and value.name.lstrip("-").isdigit():
                self._immediates[name] = value.name
            elif constraint.strip("{}") in _SPECIAL:
                self.write(constraint.strip("{}"), value)
            else:
                name = f"${constraint}" if constraint.isdigit() else name
                self._registers[name] = value
                if self.constraints[int(name[1:])].lstrip("=&") == "s" and value.name[0] == "%":
                    self._scalars.add(name)

    def _spelled(self, reference: re.Match[str]) -> str:
        name = f"${reference[1] or reference[2]}"
        return self._immediates.get(name, name)

    def check_registers(self) -> None:
        for line in self.lines:
            if _FIXED_REGISTER.search(" ".join(line.operands)):
                raise NotEmulated(f"inline assembly on fixed registers ({line.text[:40]})")

    def holds_pointer(self, operand: str) -> IrValue | None:
        value = self._registers.get(operand)
        return value if value and value.is_pointer else None

    def bits(self, operand: str) -> int:
        return bits_of(self._outputs.get(operand) or self._registers[operand].kind)

    def read(self, operand: str, kind: str) -> IrValue:
        """Raises ValueError for an operand that it does not know."""
        writer = self.writer
        if operand in _SPECIAL:
            value = writer.load(_SPECIAL[operand][1], writer.variable(*_SPECIAL[operand]))
        elif operand == "exec":
            value = self.ballot(TRUE)
        elif operand in self._outputs and operand not in self._registers:
            value = IrValue(kind, "zeroinitializer")
        elif operand in self._registers:
            value = self._registers[operand]
            value = address_of(writer, value) if value.is_pointer else value
            # A scalar register has one value for the wave, which is that of its first lane.
            if operand in self._scalars and value.bits == 32:
                self._scalars.remove(operand)
                value = self._registers[operand] = self.first_lane(writer.resized(value, "i32"))
        else:
            value = _constant(operand, bits_of(kind))
        return writer.resized(value, kind)

    def write(self, operand: str, value: IrValue, is_masked: bool = False) -> None:
        """If it is masked, a lane that is switched off keeps the old value."""
        writer = self.writer
        value = address_of(writer, value) if value.is_pointer else value
        if is_masked and self.active:
            value = writer.select(self.active, value, self.read(operand, value.kind))
        if operand in _SPECIAL:
            name, kind = _SPECIAL[operand]
            writer.store(writer.resized(value, kind), writer.variable(name, kind))
        elif operand == "exec":
            self.active = self.own_bit(value)
        elif operand.startswith("$"):
            self._registers[operand] = value
            self._scalars.discard(operand)
        else:
            raise ValueError(operand)

    def first_lane(self, value: IrValue) -> IrValue:
        return self.writer.call("i32", f"{PREFIX}readfirstlane.i32", value)

    def ballot(self, vote: IrValue) -> IrValue:
        vote = self.writer.binary("and", vote, self.active) if self.active else vote
        return self.writer.call("i64", f"{PREFIX}ballot.i64", vote)

    def own_bit(self, mask: IrValue) -> IrValue:
        return self.writer.call("i1", f"{PREFIX}inverse.ballot.i64", mask)

    def finish(self) -> IrValue | None:
        """The statement's result."""
        writer = self.writer
        if self.active:
            with writer.only_if(writer.binary("xor", self.active, 1)):
                writer.stop("inline assembly that leaves lanes switched off")
        for name, pointer in self._outputs_in_memory.items():
            if name in self._registers:
                writer.store(self._registers[name], pointer)
        outputs = [self._output(name, kind) for name, kind in self._outputs.items()]
        if not self._result_type.startswith("{"):
            return outputs[0] if outputs else None
        whole = IrValue(self._result_type, "poison")
        for index, output in enumerate(outputs):
            whole = writer.let(whole.kind, f"insertvalue {whole}, {output}, {index}")
        return whole

    def _output(self, name: str, kind: str) -> IrValue:
        if name not in self._registers:
            register = self.constraints[int(name[1:])].partition("{")[2].rstrip("}")
            if register and register not in _SPECIAL:
                raise NotEmulated(f"inline assembly on fixed registers ({register})")
            # An output that nothing writes may hold anything, so it is NaN.
            self._registers[name] = self.read(register or "-1", f"i{bits_of(kind)}")
        if (value := self._registers[name]).kind == kind:
            return value
        value = address_of(self.writer, value) if value.is_pointer else value
        if kind.startswith("ptr"):
            return pointer_to(self.writer, value, kind)
        return self.writer.resized(value, kind)


def _constant(text: str, bits: int) -> IrValue:
    """A number with a point is a float of that size, and any other is taken as its bits."""
    if re.fullmatch(r"-?\d*\.\d*(?:e[-+]?\d+)?", text):
        number = int.from_bytes(struct.pack(_FLOAT_FORMATS[bits], float(text)), "little")
    else:
        number = integer(text) % (1 << bits)
    return IrValue(f"i{bits}", str(number))
