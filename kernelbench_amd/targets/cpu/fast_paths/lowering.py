"""The pass that comes before all others, on AMD's own IR.

Its loads, stores and atomics are ordinary ones with their source lines, so the sanitizer and the
other passes need know nothing about buffers, loads to LDS or assembly.
"""

import re
from collections.abc import Callable
from functools import cached_property

from ..intrinsics import BARRIER, PREFIX
from ..ir import Call, Module, parse_call, parse_module, split_operands
from ..memory_accesses import REGISTER, Instruction, parse_instruction
from .assembly_arithmetic import AluInstruction
from .assembly_memory import MemoryInstruction
from .assembly_mfma import lower_mfma
from .assembly_operands import Statement
from .assembly_text import AssemblyLine, decode_wait
from .buffer_accesses import with_descriptors_as_numbers
from .early_reads import WaitChecks
from .ir_writer import IrValue, IrWriter, NotEmulated, Symbols, type_at_start
from .lds_addresses import MADE_FROM_NUMBER, translate_casts
from .machine_waits import MachineWaits, find_waits
from .memory_builtins import LOAD_TO_LDS, MEMORY_BUILTIN, lower_builtin

_ASSEMBLY = r'call .* asm [\w ]*"'
_NEEDS_LOWERING = re.compile(f"{_ASSEMBLY}|{MEMORY_BUILTIN.pattern}|{MADE_FROM_NUMBER.pattern}")
_ADDRESSES_LDS = re.compile(f'{_ASSEMBLY}[^"]*(?:ds_|m0|lds)|{MADE_FROM_NUMBER.pattern}')
_LOADS_TO_LDS = re.compile(f'{_ASSEMBLY}[^"]*(?:_load_lds_| lds)|{LOAD_TO_LDS.pattern}')
_LOADS_IN_ASSEMBLY = re.compile(f'{_ASSEMBLY}[^"]*(?:ds_|_load_|_atomic_)')
_SETS_FLAG = re.compile(
    r"(?:store (?:atomic|volatile)|atomicrmw|cmpxchg) .*ptr (?!addrspace\([15])"
)
# Memory is always coherent here, and nothing is timed.
_HINTS = frozenset(
    {"s_waitcnt", "s_nop", "v_nop", "s_sleep", "s_setprio"}
    | {"buffer_inv", "buffer_wbl2", "s_dcache_inv", "s_dcache_wb", "s_icache_inv"}
)
_FLAT, _LDS = 0, 3


def lower_fast_paths(device_ir: str, assemble: Callable[[str], str]) -> str:
    """`assemble` gives the card's assembly for some IR."""
    if not _NEEDS_LOWERING.search(device_ir):
        return device_ir
    module = parse_module(device_ir)
    loads_to_lds = bool(_LOADS_TO_LDS.search(device_ir))
    is_asynchronous = loads_to_lds or _LOADS_IN_ASSEMBLY.search(device_ir)
    machine = find_waits(module, assemble) if is_asynchronous else MachineWaits()
    addresses_lds = _ADDRESSES_LDS.search(device_ir)
    _replace_descriptors(module)
    symbols, first_line = Symbols(module), 0
    for function in module.functions:
        writer, lines = IrWriter(function, symbols), list(function.lines)
        uses_flags = loads_to_lds and any(map(_SETS_FLAG.search, lines))
        checks = WaitChecks(writer, machine, loads_to_lds, uses_flags)
        checks.line = first_line - 1
        first_line += len(lines)
        writer.rewrite(_FunctionLowering(writer, checks).replace)
        checks.check_register_uses()
        if addresses_lds:
            translate_casts(writer)
    functions = (line for function in module.functions for line in function.render())
    return "\n".join((*module.top_level, *functions, ""))


def _replace_descriptors(module: Module) -> None:
    module.top_level = list(map(with_descriptors_as_numbers, module.top_level))
    for function in module.functions:
        function.header = with_descriptors_as_numbers(function.header)
        for block in function.blocks:
            block.lines = list(map(with_descriptors_as_numbers, block.lines))


class _FunctionLowering:
    def __init__(self, writer: IrWriter, checks: WaitChecks) -> None:
        self._writer, self._checks = writer, checks
        self._previous = ""

    def replace(self, line: str) -> bool:
        checks, follows_fence = self._checks, self._previous.lstrip().startswith("fence ")
        checks.line += 1
        self._previous = line
        if checks.watches_lds and (instruction := parse_instruction(line)):
            return self._watch(instruction, line)
        if not (call := parse_call(line)):
            if line.lstrip().startswith("ret ") and self._writer.function.is_kernel:
                checks.publish(unfinished=0)
            return False
        if call.callee == "asm":
            self._assembly(call, line)
        elif call.callee == BARRIER and follows_fence:
            checks.publish()
            return False
        elif call.callee == BARRIER:
            checks.barrier()
        elif call.callee == f"{PREFIX}s.waitcnt":
            checks.wait(decode_wait(int(_operands(call, line)[0].name)))
        elif name := MEMORY_BUILTIN.match(call.callee):
            result = IrValue(call.result_type, call.result) if call.result in self._used else None
            value = lower_builtin(self._writer, checks, name, result, _operands(call, line))
            self._writer.define(call.result if result else None, value)
        else:
            return False
        return True

    def _assembly(self, call: Call, line: str) -> None:
        obstacle = "the type of an operand"
        try:
            statement = Statement(self._writer, line, call.result_type)
            statement.check_registers()
            # An empty statement that names memory is how code asks the compiler for a fence.
            if not statement.lines and "~{memory}" in statement.constraints:
                self._checks.wait({})
            for code in statement.lines:
                obstacle = code.text[:40]
                self._instruction(statement, code)
            self._writer.define(call.result, statement.finish())
        # This runs beside the card's compiler, so it also meets what that is about to refuse.
        except (ValueError, LookupError, TypeError, OverflowError) as error:
            raise NotEmulated(f"inline assembly ({obstacle})") from error

    def _instruction(self, statement: Statement, code: AssemblyLine) -> None:
        if code.mnemonic == "s_barrier":
            self._checks.barrier()
        elif code.mnemonic in _HINTS:
            self._checks.wait(code.waits)
        elif code.counter is not None or code.mnemonic.startswith("s_load_"):
            MemoryInstruction(statement, self._checks, code).lower()
        elif code.mnemonic.startswith("v_mfma_"):
            lower_mfma(statement, code)
        else:
            AluInstruction(statement, code).lower()

    def _watch(self, instruction: Instruction, line: str) -> bool:
        """For an access of the compiler's own, in a module that has loads to LDS."""
        writer, checks, first = self._writer, self._checks, instruction.accesses[0]
        if first.address_space not in (_FLAT, _LDS):
            return False
        pointers = [
            IrValue(type_at_start(instruction.operands[access.operand]), access.pointer)
            for access in instruction.accesses
        ]
        if first.writes and instruction.synchronises:
            checks.publish()
        if instruction.opcode in ("memcpy", "memmove"):
            writer.keep(line)
            checks.check_copy(pointers[1], pointers[0], IrValue.parse(first.size))
            return True
        kind = type_at_start(instruction.operands[0])
        if instruction.opcode != "load" or not re.fullmatch(r"<.*>|(?!ptr)\w+", kind):
            return False
        unchecked = IrValue(kind, writer.name())
        writer.keep(line.replace(str(instruction.result), unchecked.name, 1))
        writer.define(instruction.result, checks.checked(unchecked, pointers[0]))
        return True

    @cached_property
    def _used(self) -> set[str]:
        lines = (line.split(" = ", 1)[-1] for line in self._writer.function.lines)
        return set(REGISTER.findall("\n".join(lines)))


def _operands(call: Call, line: str) -> list[IrValue]:
    return list(map(IrValue.parse, split_operands(line.partition(f"{call.callee}(")[2])))
