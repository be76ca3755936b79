"""Puts the sanitizer's check before each memory access, and counts the work of loops and calls.

A site remembers a range of addresses that it may use, and calls the runtime for any other. The
runtime answers with the address to use instead, so a stray access harms nothing. The other
halves are runtime/sanitizer.h and runtime/budget.h.
"""

import re
from enum import IntFlag
from functools import cached_property
from itertools import takewhile

from .intrinsics import BARRIER
from .ir import ENTRY_LABEL, Block, Function, Module, parse_call, string_constant
from .load_groups import LoadGroup, load_groups
from .loops import Loops
from .memory_accesses import REGISTER, Access, Instruction, Origins, parse_instruction
from .registration import parse_variable
from .source_places import SourcePlaces, location_of
from .work import work_by_block

_GLOBAL, _LDS, _CONSTANT, _PRIVATE = 1, 3, 4, 5
_SITE_TYPE = "{ i64, i64, ptr, ptr, i64 }"
_LOAD_TYPE = "{ ptr, i64, i64 }"
_DECLARATIONS = (
    "@kb_site = external global ptr",
    "@kb_work_left = external global i64",
    "declare void @kb_renew_work(ptr) cold nounwind nonlazybind",
    "declare void @kb_check_stack(ptr)",
    "declare ptr @kb_check_access(ptr, ptr, ptr, i64) cold nounwind nonlazybind",
    "declare ptr @kb_check_loads(ptr, ptr, ptr) cold nounwind nonlazybind",
)
_TRAPS = ("@llvm.trap", "@__assert_fail")
_PREAMBLE = re.compile(r"\s*%\S+ = (?:phi|alloca) ")
_OWN_CALL = re.compile(r" call .*(?:@(?!llvm\.|kb_)|%)[^\s(]+\(")
_ORIGINAL_PHI = re.compile(r"\s*%(?!kb\.site\.)\S+ = phi ")
_INCOMING = re.compile(r', %("[^"]*"|[\w.$-]+) \]')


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


def instrument(module: Module, loops: dict[str, Loops]) -> set[str]:
    """Returns the names of the functions that may wait in a loop for another workgroup."""
    sites = _Sites(module)
    polling = {f.name for f in module.functions if _Instrumenter(f, loops[f.name], sites).run()}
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

    def add_group(self, slot: int, loads: list[tuple[str, int, str]]) -> str:
        """Each load has a site, an offset and a size. This is the runtime's `LoadGroup`."""
        name, kind = f"@kb.site.{len(self.definitions)}", f"[{len(loads)} x {_LOAD_TYPE}]"
        items = (f"{_LOAD_TYPE} {{ ptr {site}, i64 {at}, {size} }}" for site, at, size in loads)
        self.definitions.append(
            f"{name} = internal global {{ {_SITE_TYPE}, i64, i64, {kind} }} {{ {_SITE_TYPE} "
            f"zeroinitializer, i64 {slot}, i64 {len(loads)}, {kind} [{', '.join(items)}] }}"
        )
        return name

    def marker(self, location: str | None, place: str) -> str:
        """One for each place in the source, however often the optimiser has copied it."""
        if location not in self._markers:
            self._markers[location] = self.add(place, 0)
        return self._markers[location]


class _Instrumenter:
    def __init__(self, function: Function, loops: Loops, sites: _Sites) -> None:
        self._loops = loops
        self._function = function
        self._original = Function(function.name, function.header, function.blocks)
        self._sites = sites
        self._origins = Origins(function)
        self._blocks: list[Block] = []
        self._polls = False

    def run(self) -> bool:
        last_pieces, work = {}, work_by_block(self._function, self._loops)
        for block in self._original.blocks:
            label = "kb.entry" if block.label == ENTRY_LABEL else block.label
            self._blocks.append(Block(label, []))
            preamble = list(takewhile(_PREAMBLE.match, block.lines))
            self._emit(*preamble)
            if block.label in work:
                self._count_work(block.label, work[block.label])
            self._check_lines(block.lines[len(preamble) :], block.label)
            last_pieces[block.label] = self._blocks[-1].label

        def renamed(incoming: re.Match[str]) -> str:
            # The entry block has a number that no label shows.
            return f", %{last_pieces.get(incoming[1]) or last_pieces[ENTRY_LABEL]} ]"

        for block in self._blocks:
            block.lines = [
                _INCOMING.sub(renamed, line) if _ORIGINAL_PHI.match(line) else line
                for line in block.lines
            ]
        self._function.blocks = self._blocks
        return self._polls

    def _emit(self, *lines: str) -> None:
        self._blocks[-1].lines += lines

    def _count_work(self, label: str, work: int) -> None:
        name = f"kb.work.{len(self._blocks)}"
        self._emit(
            f"  %{name}.before = load i64, ptr @kb_work_left",
            f"  %{name}.left = sub i64 %{name}.before, {work}",
            f"  store i64 %{name}.left, ptr @kb_work_left",
        )
        is_called = len(self._blocks) == 1 and not self._function.is_kernel
        if is_called or label in self._loops.members:
            site = self._sites.add(self._place(self._loop_clues(label)), 0)
            if is_called and any(map(_OWN_CALL.search, self._original.lines)):
                self._emit(f"  call void @kb_check_stack(ptr {site})")
            self._emit(f"  %{name}.known = icmp sge i64 %{name}.left, 0")
            self._ask_unless_known(name, f"  call void @kb_renew_work(ptr {site})")

    def _ask_unless_known(self, name: str, call: str) -> None:
        self._emit(f"  br i1 %{name}.known, label %{name}.go, label %{name}.ask")
        self._blocks.append(Block(f"{name}.ask", [call, f"  br label %{name}.go"]))
        self._blocks.append(Block(f"{name}.go", []))

    def _check_lines(self, lines: list[str], label: str) -> None:
        loop = self._loops.innermost.get(label)
        may_poll = loop in self._loops.spins or loop in self._loops.fenced
        groups = {} if may_poll else load_groups(lines, self._origins)
        bases: dict[int, str | None] = {}
        for index, line in enumerate(lines):
            group, instruction = groups.get(index), parse_instruction(line)
            if group and id(group) not in bases:
                bases[id(group)] = self._check_group(group, lines, label)
            if group and instruction and (base := bases[id(group)]):
                pointer = f"{base}.at.{index}"
                self._emit(
                    f"  {pointer} = getelementptr i8, ptr {base}, i64 {group.offsets[index]}",
                    instruction.with_pointers([pointer]),
                )
            else:
                self._emit(self._checked(line, label))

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
        if not (site := self._site(instruction, access, line, label)):
            return access.pointer
        size = access.size
        if not size.startswith("i64 "):
            self._emit(f"  %{site[1:]}.size = zext {size} to i64")
            size = f"i64 %{site[1:]}.size"
        return self._test(site, access.pointer, "@kb_check_access", size)

    def _check_group(self, group: LoadGroup, lines: list[str], label: str) -> str | None:
        """Emits the check, and returns the base to use. None if these loads need no check."""
        loads = []
        for index, offset in group.offsets.items():
            instruction = parse_instruction(lines[index])
            assert instruction is not None
            access = instruction.accesses[0]
            if not (site := self._site(instruction, access, lines[index], label)):
                return None
            loads.append((site, offset, access.size))
        return self._test(self._sites.add_group(group.slot, loads), group.base, "@kb_check_loads")

    def _site(self, instruction: Instruction, access: Access, line: str, label: str) -> str | None:
        origin, space = self._origins.of(access.pointer), access.address_space
        is_hidden_argument = space == _CONSTANT and " call " in f" {self._defined(origin)}"
        if space == _PRIVATE or is_hidden_argument or self._origins.is_private(origin):
            return None
        flags = self._flags(instruction, access, origin, label)
        # The optimiser takes the location off what it hoists, but its neighbours keep theirs.
        use = self._first_uses.get(instruction.result, "")
        use_of_use = self._first_uses.get(use.partition(" = ")[0].strip(), "")
        clues = [line, self._defined(access.pointer), use, use_of_use]
        return self._sites.add(self._place(clues + self._loop_clues(label)), flags)

    def _test(self, site: str, pointer: str, checker: str, *more: str) -> str:
        name, before = site.removeprefix("@"), self._blocks[-1].label
        self._emit(
            f"  %{name}.address = ptrtoint ptr {pointer} to i64",
            f"  %{name}.start = load i64, ptr {site}",
            f"  %{name}.extent = load i64, ptr getelementptr (i64, ptr {site}, i32 1)",
            f"  %{name}.offset = sub i64 %{name}.address, %{name}.start",
            f"  %{name}.known = icmp ult i64 %{name}.offset, %{name}.extent",
        )
        origin = self._origins.of(pointer) or "null"
        arguments = ", ".join((f"ptr {site}", f"ptr {pointer}", f"ptr {origin}", *more))
        self._ask_unless_known(name, f"  %{name}.answer = call ptr {checker}({arguments})")
        self._emit(f"  %{name} = phi ptr [ {pointer}, %{before} ], [ %{name}.answer, %{name}.ask ]")
        return f"%{name}"

    def _flags(
        self, instruction: Instruction, access: Access, origin: str | None, label: str
    ) -> int:
        is_in_lds = access.address_space == _LDS or origin in self._sites.lds_variables
        loop = self._loops.innermost.get(label)
        sees_others = instruction.synchronises or (loop in self._loops.fenced and not is_in_lds)
        acquires = sees_others and instruction.result in self._first_uses
        may_repeat = loop is not None or not self._function.is_kernel
        may_wait = acquires and may_repeat and self._may_wait(instruction, is_in_lds)
        self._polls |= may_wait and not is_in_lds
        is_first_guess = instruction.opcode == "load" and access.pointer in self._swapped
        holds = {
            _Flag.READS: access.reads,
            _Flag.WRITES: access.writes,
            _Flag.SYNCHRONISES: instruction.synchronises or is_first_guess,
            _Flag.ACQUIRES: acquires,
            _Flag.POLLS: may_wait or loop in self._loops.spins,
            _Flag.IN_LDS: is_in_lds,
            _Flag.IN_GLOBAL_MEMORY: access.address_space == _GLOBAL,
            _Flag.VARIES_IN_SIZE: access.size.split()[1].startswith("%"),
        }
        return sum(flag for flag, is_set in holds.items() if is_set)

    def _may_wait(self, instruction: Instruction, is_in_lds: bool) -> bool:
        if instruction.opcode == "cmpxchg":
            # A loop that swaps in place of what it last saw waits for nobody.
            expected = self._origins.copied_from(instruction.operands[1].split()[-1])
            reread = re.compile(rf" {re.escape(instruction.accesses[0].pointer)}[ ,]")
            return not any(reread.search(self._defined(value)) for value in expected)
        # In LDS, lanes take turns at a volatile access already, and a counter is no flag.
        is_counter = re.search("atomicrmw (?!xchg)", instruction.head) and not (
            instruction.operands[1].startswith("i32 0 ")
        )
        return not (is_in_lds and ("volatile" in instruction.head or is_counter))

    def _place(self, clues: list[str]) -> str:
        places = map(
            self._sites.places.own_place, map(location_of, [*clues, self._function.header])
        )
        return next(filter(None, places), "")

    def _loop_clues(self, label: str) -> list[str]:
        """The text of a loop tends to end with its branch back."""
        loop = self._loops.innermost.get(label)
        return self._loops.own_lines[loop][:-9:-1] if loop else []

    def _defined(self, value: str | None) -> str:
        return self._origins.definition(value or "")

    @cached_property
    def _first_uses(self) -> dict[str | None, str]:
        uses: dict[str | None, str] = {}
        for line in self._original.lines:
            for register in REGISTER.findall(line.rpartition(" = ")[2]):
                uses.setdefault(register, line)
        return uses

    @cached_property
    def _swapped(self) -> set[str]:
        swaps = (parse_instruction(line) for line in self._original.lines if " cmpxchg " in line)
        return {swap.accesses[0].pointer for swap in swaps if swap}
