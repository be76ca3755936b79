"""Puts the sanitizer's check before each memory access. runtime/sanitizer.h has the other half.

A site remembers a range of addresses that it may use, and calls the runtime for any other. The
runtime answers with the address to use instead, so a stray access harms nothing.
"""

import re
from enum import IntFlag
from functools import cached_property

import networkx

from .block_order import control_flow
from .intrinsics import BARRIER
from .ir import ENTRY_LABEL, Block, Function, Module, parse_call, string_constant
from .memory_accesses import Access, Instruction, Origins, parse_instruction
from .registration import parse_variable
from .source_places import SourcePlaces, location_of

_GLOBAL, _LDS, _CONSTANT, _PRIVATE = 1, 3, 4, 5
_SITE_TYPE = "{ i64, i64, ptr, ptr, i64 }"
_DECLARATIONS = (
    "@kb_site = external global ptr",
    "declare ptr @kb_check_access(ptr, ptr, ptr, i64) cold nounwind nonlazybind",
)
_TRAPS = ("@llvm.trap", "@__assert_fail")
_INCOMING = re.compile(r', %("[^"]*"|[\w.$-]+) \]')
_REGISTER = re.compile(r"%[\w.$-]+")


class _Flag(IntFlag):
    """Mirrors SiteFlag."""

    READS = 1
    WRITES = 2
    SYNCHRONISES = 4
    ACQUIRES = 8
    POLLS = 16
    IN_LDS = 32
    IN_GLOBAL_MEMORY = 64
    VARIES_IN_SIZE = 128


def instrument(module: Module) -> set[str]:
    """Returns the names of the functions that may wait in a loop for another workgroup."""
    sites = _Sites(module)
    polling = {f.name for f in module.functions if _Instrumenter(f, sites).run()}
    module.top_level += [*_DECLARATIONS, *sites.definitions]
    return polling


class _Sites:
    def __init__(self, module: Module) -> None:
        self.places = SourcePlaces(module)
        self.definitions: list[str] = []
        variables = filter(None, map(parse_variable, module.top_level))
        self.lds_variables = {variable.name for variable in variables if variable.is_lds}
        self._strings: dict[str, str] = {}
        self._markers: dict[str | None, str] = {}

    def add(self, place: str, flags: int) -> str:
        if place not in self._strings:
            self._strings[place] = f"@kb.place.{len(self._strings)}"
            self.definitions.append(string_constant(self._strings[place], place))
        name = f"@kb.site.{len(self.definitions)}"
        fields = f"i64 0, i64 0, ptr null, ptr {self._strings[place]}, i64 {flags:d}"
        self.definitions.append(f"{name} = internal global {_SITE_TYPE} {{ {fields} }}")
        return name

    def marker(self, location: str | None, place: str) -> str:
        """One for each place in the source, however often the optimiser has copied it."""
        if location not in self._markers:
            self._markers[location] = self.add(place, 0)
        return self._markers[location]


class _Instrumenter:
    def __init__(self, function: Function, sites: _Sites) -> None:
        self._function = function
        self._original = Function(function.name, function.header, function.blocks)
        self._sites = sites
        self._origins = Origins(function)
        self._blocks: list[Block] = []
        self._polls = False

    def run(self) -> bool:
        last_pieces = {}
        for block in self._original.blocks:
            label = "kb.entry" if block.label == ENTRY_LABEL else block.label
            self._blocks.append(Block(label, []))
            for line in block.lines:
                self._emit(self._checked(line, block.label))
            last_pieces[block.label] = self._blocks[-1].label

        def renamed(incoming: re.Match[str]) -> str:
            # The entry block has a number that no label shows.
            return f", %{last_pieces.get(incoming[1]) or last_pieces[ENTRY_LABEL]} ]"

        for block in self._blocks:
            block.lines = [
                _INCOMING.sub(renamed, line) if " = phi " in line and "%kb." not in line else line
                for line in block.lines
            ]
        self._function.blocks = self._blocks
        return self._polls

    def _emit(self, *lines: str) -> None:
        self._blocks[-1].lines += lines

    def _checked(self, line: str, label: str) -> str:
        if instruction := parse_instruction(line):
            pointers = [self._check(instruction, a, line, label) for a in instruction.accesses]
            is_unchanged = pointers == [access.pointer for access in instruction.accesses]
            return line if is_unchanged else instruction.with_pointers(pointers)
        if (call := parse_call(line)) and call.callee in (BARRIER, *_TRAPS):
            location = location_of(line)
            marker = self._sites.marker(location, self._place([line]))
            # Waves that take turns meet at different bare barriers on purpose.
            is_bare = not location or self._sites.places.exact_place(location)
            if call.callee == BARRIER and is_bare:
                marker = "null"
            self._emit(f"  store ptr {marker}, ptr @kb_site")
        return line

    def _check(self, instruction: Instruction, access: Access, line: str, label: str) -> str:
        """Emits the check, and returns the pointer to use."""
        origin, space = self._origins.of(access.pointer), access.address_space
        is_hidden_argument = space == _CONSTANT and " call " in f" {self._defined(origin)}"
        if space == _PRIVATE or is_hidden_argument or self._origins.is_private(origin):
            return access.pointer
        flags = self._flags(instruction, access, origin, label)
        # The optimiser takes the location off what it hoists, but its neighbours keep theirs.
        clues = [line, self._defined(access.pointer), self._first_uses.get(instruction.result, "")]
        site = self._sites.add(self._place(clues), flags)
        name, pointer, size = site.removeprefix("@"), access.pointer, access.size
        if not size.startswith("i64 "):
            self._emit(f"  %{name}.size = zext {size} to i64")
            size = f"i64 %{name}.size"
        before = self._blocks[-1].label
        self._emit(
            f"  %{name}.address = ptrtoint ptr {pointer} to i64",
            f"  %{name}.start = load i64, ptr {site}",
            f"  %{name}.extent = load i64, ptr getelementptr (i64, ptr {site}, i32 1)",
            f"  %{name}.offset = sub i64 %{name}.address, %{name}.start",
            f"  %{name}.known = icmp ult i64 %{name}.offset, %{name}.extent",
            f"  br i1 %{name}.known, label %{name}.go, label %{name}.ask",
        )
        self._blocks.append(Block(f"{name}.ask", []))
        arguments = f"ptr {site}, ptr {pointer}, ptr {origin or 'null'}, {size}"
        self._emit(
            f"  %{name}.answer = call ptr @kb_check_access({arguments})", f"  br label %{name}.go"
        )
        self._blocks.append(Block(f"{name}.go", []))
        self._emit(f"  %{name} = phi ptr [ {pointer}, %{before} ], [ %{name}.answer, %{name}.ask ]")
        return f"%{name}"

    def _flags(
        self, instruction: Instruction, access: Access, origin: str | None, label: str
    ) -> int:
        is_in_lds = access.address_space == _LDS or origin in self._sites.lds_variables
        is_swap = instruction.opcode == "cmpxchg"
        acquires = instruction.synchronises and instruction.result in self._first_uses
        # A loop that swaps in place of what it last saw waits for nobody.
        may_wait = acquires and not is_in_lds and not (is_swap and "%" in instruction.operands[1])
        polls = may_wait and label in self._looping
        self._polls |= polls
        is_first_guess = instruction.opcode == "load" and access.pointer in self._swapped
        holds = {
            _Flag.READS: access.reads,
            _Flag.WRITES: access.writes,
            _Flag.SYNCHRONISES: instruction.synchronises or is_first_guess,
            _Flag.ACQUIRES: acquires,
            _Flag.POLLS: polls,
            _Flag.IN_LDS: is_in_lds,
            _Flag.IN_GLOBAL_MEMORY: access.address_space == _GLOBAL,
            _Flag.VARIES_IN_SIZE: access.size.split()[1].startswith("%"),
        }
        return sum(flag for flag, is_set in holds.items() if is_set)

    def _place(self, clues: list[str]) -> str:
        places = map(
            self._sites.places.own_place, map(location_of, [*clues, self._function.header])
        )
        return next(filter(None, places), "")

    def _defined(self, value: str | None) -> str:
        return self._origins.definition(value or "")

    @cached_property
    def _first_uses(self) -> dict[str | None, str]:
        uses: dict[str | None, str] = {}
        for line in self._original.lines:
            for register in _REGISTER.findall(line.rpartition(" = ")[2]):
                uses.setdefault(register, line)
        return uses

    @cached_property
    def _swapped(self) -> set[str]:
        swaps = (parse_instruction(line) for line in self._original.lines if " cmpxchg " in line)
        return {swap.accesses[0].pointer for swap in swaps if swap}

    @cached_property
    def _looping(self) -> set[str]:
        graph = control_flow(self._original)
        loops = (group for group in networkx.strongly_connected_components(graph) if len(group) > 1)
        return set(networkx.nodes_with_selfloops(graph)).union(*loops)
