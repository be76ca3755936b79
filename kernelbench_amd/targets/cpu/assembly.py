"""The inline assembly that can be emulated: what only waits, hints or hides a value."""

import re
from dataclasses import dataclass

from .ir import Call, leading_type

_STATEMENT = re.compile(r' asm [\w ]*"([^"]*)", "([^"]*)"\((.*)')
_COMMENT = re.compile(r"/\*.*?\*/|(?:;|//)[^\n]*", re.DOTALL)
# Memory is always ready and coherent here, and nothing is timed.
_COMPUTES_NOTHING = frozenset(
    {"s_barrier", "s_waitcnt", "s_nop", "v_nop", "s_sleep", "s_setprio"}
    | {"buffer_inv", "buffer_wbl2", "s_dcache_inv", "s_dcache_wb", "s_icache_inv"}
)


@dataclass(frozen=True)
class Assembly:
    instructions: list[str]
    constraints: list[str]
    operand_text: str

    @classmethod
    def parse(cls, line: str) -> "Assembly":
        match = _STATEMENT.search(line)
        assert match is not None
        template = re.sub(r"\\([0-9A-F]{2})", lambda code: chr(int(code[1], 16)), match[1])
        lines = (" ".join(line.split()) for line in _COMMENT.sub("", template).splitlines())
        return cls(list(filter(None, lines)), match[2].split(","), match[3])

    @property
    def mnemonics(self) -> list[str]:
        return [instruction.split()[0].lower() for instruction in self.instructions]

    @property
    def obstacle(self) -> str | None:
        """What in it cannot be emulated, if anything."""
        for mnemonic, instruction in zip(self.mnemonics, self.instructions, strict=True):
            if mnemonic not in _COMPUTES_NOTHING:
                return instruction[:40]
        if not set(self._results) <= set(self.constraints):
            return "an output that nothing writes"
        return None

    def pass_through(self, call: Call, operands: list[str]) -> list[str]:
        """Lines that give each output the value of the input that is tied to it, as by "+v"."""
        # An output has an operand only if it is in memory.
        with_operands = [c for c in self.constraints if not re.match(r"~|=(?!&?\*)", c)]
        values = [operands[with_operands.index(number)] for number in self._results]
        if len(values) < 2:
            return [f"  {call.result} = freeze {value}" for value in values]
        kind, lines, so_far = leading_type(call.result_type), [], "poison"
        for index, value in enumerate(values):
            name = f"%kb.output.{str(call.result)[1:]}.{index}"
            lines.append(f"  {name} = insertvalue {kind} {so_far}, {value}, {index}")
            so_far = name
        return [*lines, f"  {call.result} = freeze {kind} {so_far}"]

    @property
    def _results(self) -> list[str]:
        """The numbers of the outputs in registers, as a tied input's constraint names them."""
        return [str(n) for n, c in enumerate(self.constraints) if re.match(r"=(?!&?\*)", c)]
