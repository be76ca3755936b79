"""Puts in the checks for a read of an asynchronous load before its wait: see pending_loads.cpp."""

import re

from ..intrinsics import BARRIER, WAVE_BARRIER
from ..ir import split_operands
from ..memory_accesses import REGISTER
from .assembly_text import WaitCounter
from .ir_writer import LDS_POINTER, IrValue, IrWriter, i32, type_at_start
from .machine_waits import MachineWaits

_NEVER = 1 << 30
# These only rename registers on the card, so they may come before the wait.
_MOVE = re.compile(
    r"\s*(%\S+) = (bitcast|freeze|trunc|zext|lshr|shl|or|phi|shufflevector"
    r"|(?:extract|insert)(?:element|value))"
    r"(?: (?:nuw|nsw|nneg|exact|disjoint|fast|nnan|ninf|nsz|arcp|contract|afn|reassoc))* (.*)"
)


class WaitChecks:
    """For one function. `line` is the number of the line that is being rewritten."""

    def __init__(
        self, writer: IrWriter, machine: MachineWaits, loads_to_lds: bool, uses_flags: bool
    ) -> None:
        self.line = 0
        self.watches_lds = loads_to_lds
        self._writer, self._machine = writer, machine
        self._uses_flags = uses_flags
        self._is_counting = loads_to_lds or bool(machine.used_early)
        self._tickets: dict[WaitCounter, dict[IrValue, IrValue]] = {c: {} for c in WaitCounter}

    def wait(self, counts: dict[WaitCounter, int]) -> None:
        self._writer.call("void", WAVE_BARRIER)
        for counter, count in counts.items() if self._is_counting else ():
            self._writer.runtime("void", "wait", i32(counter), i32(count))

    def barrier(self) -> None:
        self.publish()
        # With no location, it is one of those that waves may reach from different places.
        self._writer.symbols.declare("void", BARRIER, [])
        self._writer.keep(f"  call void {BARRIER}()")

    def publish(self, unfinished: int | None = None) -> None:
        """Due before whatever may tell other waves that this one's loads have arrived."""
        if self.watches_lds:
            count = self._unfinished() if unfinished is None else unfinished
            self._writer.runtime("void", "publish", i32(count))

    def issue(self, counter: WaitCounter) -> IrValue | None:
        """Counts an instruction of inline assembly, and returns its place in the queue."""
        is_needed = self._machine.used_early or (self.watches_lds and counter == WaitCounter.VMCNT)
        if not is_needed:
            return None
        is_misused = i32(int(self.line in self._machine.surely_used_early))
        return self._writer.runtime("i32", "issue", i32(counter), is_misused, self._writer.place)

    def pending(self, value: IrValue, counter: WaitCounter, ticket: IrValue | None) -> IrValue:
        if ticket and self.line in self._machine.used_early:
            value = self._writer.let(value.kind, f"freeze {value}")
            self._tickets[counter][value] = ticket
        return value

    def load_to_lds(self, data: IrValue, base: IrValue, offset_bytes: IrValue) -> None:
        """A byte or a half fills a whole dword."""
        writer = self._writer
        data = writer.resized(data, "i32") if data.bits < 32 else data
        arguments = (base, offset_bytes, i32(data.bits // 8), writer.place)
        writer.store(data, writer.runtime(LDS_POINTER, "load.to.lds", *arguments))

    def read(self, kind: str, pointer: IrValue) -> IrValue:
        return self.checked(self._writer.load(kind, pointer), pointer)

    def checked(self, value: IrValue, pointer: IrValue) -> IrValue:
        """`value`, which was read there, with poison in the bytes that may not have arrived."""
        writer = self._writer
        if not self.watches_lds:
            return value
        writer.store(value, writer.scratch)
        self.check_copy(writer.scratch, pointer, IrValue("i64", str(value.bits // 8)))
        return writer.load(value.kind, writer.scratch)

    def check_copy(self, copy: IrValue, source: IrValue, size_bytes: IrValue) -> None:
        writer = self._writer
        pointers = (writer.cast("addrspacecast", pointer, "ptr") for pointer in (copy, source))
        soon = self._machine.unfinished_soon.get(self.line, _NEVER)
        facts = map(i32, (self._unfinished(), soon, int(self._uses_flags)))
        size_bytes = writer.resized(size_bytes, "i64")
        writer.runtime("void", "check.lds", *pointers, size_bytes, *facts, writer.place)

    def _unfinished(self) -> int:
        return self._machine.unfinished[self.line]

    def check_register_uses(self) -> None:
        """Due once the function has been rewritten."""
        for counter, tickets in self._tickets.items():
            if tickets:
                _RegisterUses(self._writer, counter, tickets).check()


class _RegisterUses:
    """Beside each value that holds part of a load's result runs the ticket of the newest such."""

    def __init__(
        self, writer: IrWriter, counter: WaitCounter, tickets: dict[IrValue, IrValue]
    ) -> None:
        self._writer, self._counter = writer, counter
        self._loaded = {value.name for value in tickets}
        self._kinds = {value.name: value.kind for value in tickets}
        self._tickets = {value.name: ticket.name for value, ticket in tickets.items()}
        self._moves = {m[1]: m for m in filter(None, map(_MOVE.match, writer.function.lines))}
        while new := [n for n in self._moves.keys() - self._kinds.keys() if self._sources(n)]:
            for name in sorted(new):
                self._kinds[name] = _moved_type(*self._moves[name].groups()[1:])
                self._tickets[name] = writer.name()

    def check(self) -> None:
        self._writer.rewrite(self._replace)

    def _pending_in(self, text: str) -> list[str]:
        return [name for name in dict.fromkeys(REGISTER.findall(text)) if name in self._kinds]

    def _sources(self, result: str) -> list[str]:
        """Those of a move. The outputs of one statement share a struct, but not a ticket."""
        _, opcode, text = self._moves[result].groups()
        if opcode == "extractvalue":
            whole, index = split_operands(text)[:2]
            while move := self._moves.get(whole.split()[-1]):
                whole, *rest = split_operands(move[3])
                if move[2] == "insertvalue" and rest[1] == index:
                    return self._pending_in(rest[0])
                if move[2] not in ("insertvalue", "freeze"):
                    break
        return self._pending_in(text)

    def _replace(self, line: str) -> bool:
        writer, move = self._writer, _MOVE.match(line)
        if not (names := self._pending_in(line)) or (move and move[1] in self._loaded):
            return False
        if move and move[1] in self._kinds:
            self._follow(move[1], move[2], move[3])
        for name in [] if move else names:
            value = IrValue(self._kinds[name], name)
            if value.kind.startswith("{"):
                continue
            writer.store(value, writer.scratch)
            ticket, numbers = IrValue("i32", self._tickets[name]), (value.bits // 8, self._counter)
            arguments = (writer.scratch, *map(i32, numbers), ticket, writer.place)
            writer.runtime("void", "check.register", *arguments)
            checked = writer.load(value.kind, writer.scratch)
            line = re.sub(rf"{re.escape(name)}(?![\w.$-])", checked.name, line)
        writer.keep(line)
        return True

    def _follow(self, result: str, opcode: str, operands: str) -> None:
        writer = self._writer
        if opcode == "phi":
            pairs = re.findall(r"([^\s\[]+), (%\S+) \]", operands)
            incoming = (f"[ {self._tickets.get(value, '0')}, {label} ]" for value, label in pairs)
            writer.keep(f"  {self._tickets[result]} = phi i32 {', '.join(incoming)}")
            return
        newest, *others = (IrValue("i32", self._tickets[n]) for n in self._sources(result))
        for other in others:
            newest = writer.call("i32", "@llvm.umax.i32", newest, other)
        writer.define(self._tickets[result], newest)


def _moved_type(opcode: str, text: str) -> str:
    operands = [operand for operand in split_operands(text) if not operand.startswith("!")]
    first = type_at_start(operands[0])
    if opcode in ("bitcast", "trunc", "zext"):
        return operands[0].rpartition(" to ")[2]
    if opcode == "extractvalue":
        return split_operands(first[1:])[int(operands[1])]
    element = first.partition(" x ")[2][:-1]
    if opcode == "shufflevector":
        return f"{operands[2].partition(' x ')[0]} x {element}>"
    return element if opcode == "extractelement" else first
