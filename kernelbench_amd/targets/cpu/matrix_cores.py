"""Has each lane queue its share of an MFMA, for runtime/matrix_queue.cpp to run later."""

import re
from dataclasses import dataclass, replace

from .accumulators import Accumulators, result_of
from .ir import Block, Function, Module, call_operands, leading_type, parse_call
from .memory_accesses import REGISTER
from .number_formats import Format

QUEUE, WAIT = "@kb_queue_mfma", "@kb_wait_for_mfmas"
_DECLARATIONS = (
    f"declare ptr {QUEUE}(ptr, ptr) nonlazybind",
    f"declare void {WAIT}() nonlazybind",
)
_WAIT_LINE = f"  call void {WAIT}()"
# The sanitizer leaves this address space alone.
_PRIVATE = "ptr addrspace(5)"
_TERMINATOR = re.compile(r"\s*(?:br|switch|ret|unreachable)\b")


@dataclass(frozen=True)
class _Instruction:
    """`blocks` independent products, each of `size` x `depth` by `depth` x `size`."""

    size: int
    depth: int
    blocks: int
    a: Format
    b: Format
    accumulator: Format


def _family(
    suffix: str, a: Format, shapes: list[tuple[int, int, int]], b: Format | None = None
) -> dict[str, _Instruction]:
    accumulator = {Format.F64: Format.F64, Format.I8: Format.I32}.get(a, Format.F32)
    return {
        f"@llvm.amdgcn.mfma.{accumulator.name.lower()}.{size}x{size}x{depth}{suffix}": _Instruction(
            size, depth, blocks, a, a if b is None else b, accumulator
        )
        for size, depth, blocks in shapes
    }


_DEPTH_4_BLOCKS = [(32, 4, 2), (16, 4, 4), (4, 4, 16)]
_FOUR_PER_LANE = [(32, 8, 1), (16, 16, 1)]
_EIGHT_PER_LANE = [(32, 16, 1), (16, 32, 1)]
# The dense instructions of gfx942 and gfx950. The compiler refuses one that the card lacks.
INSTRUCTIONS = {
    **_family("f64", Format.F64, [(16, 4, 1), (4, 4, 4)]),
    **_family("f32", Format.F32, [(32, 1, 2), (16, 1, 4), (4, 1, 16), (32, 2, 1), (16, 4, 1)]),
    **_family(".xf32", Format.XF32, [(32, 4, 1), (16, 8, 1)]),
    **_family("f16", Format.F16, _DEPTH_4_BLOCKS + _FOUR_PER_LANE),
    **_family(".f16", Format.F16, _EIGHT_PER_LANE),
    **_family("bf16.1k", Format.BF16, _DEPTH_4_BLOCKS + _FOUR_PER_LANE),
    **_family(".bf16", Format.BF16, _EIGHT_PER_LANE),
    **_family("i8", Format.I8, _DEPTH_4_BLOCKS),
    **_family(".i8", Format.I8, [*_EIGHT_PER_LANE, (32, 32, 1), (16, 64, 1)]),
    **_family(".fp8.fp8", Format.FP8, _EIGHT_PER_LANE),
    **_family(".fp8.bf8", Format.FP8, _EIGHT_PER_LANE, Format.BF8),
    **_family(".bf8.fp8", Format.BF8, _EIGHT_PER_LANE, Format.FP8),
    **_family(".bf8.bf8", Format.BF8, _EIGHT_PER_LANE),
    # Their modifiers give the formats, and LLVM cuts each operand down to the registers it needs.
    **{
        f"@llvm.amdgcn.mfma.scale.f32.{size}x{size}x{depth}.f8f6f4.v{a}i32.v{b}i32": _Instruction(
            size, depth, 1, Format.FP8, Format.FP8, Format.F32
        )
        for size, depth in [(16, 128), (32, 64)]
        for a in (4, 6, 8)
        for b in (4, 6, 8)
    },
}


def queue_mfmas(module: Module) -> None:
    descriptions: dict[str, str] = {}
    for function in module.functions:
        calls = [(line, parse_call(line)) for line in function.lines if ".mfma." in line]
        addends = {
            result_of(line): call_operands(line, call)[2].split()[-1]
            for line, call in calls
            if call and call.callee in INSTRUCTIONS
        }
        if addends:
            _MfmaRewriter(function, Accumulators(function, addends), descriptions).run()
    module.top_level += _DECLARATIONS
    module.top_level += [f"{name} = private constant {text}" for text, name in descriptions.items()]


class _MfmaRewriter:
    """Keeps the values that `accumulators` has in memory, and loads one where it is looked at."""

    def __init__(
        self, function: Function, accumulators: Accumulators, descriptions: dict[str, str]
    ) -> None:
        self._function = function
        self._accumulators = accumulators
        self._descriptions = descriptions
        definitions = (line for line in function.lines if result_of(line) in accumulators.of)
        self._types = {result_of(line): _type_of(line) for line in definitions}
        self._lines: list[str] = []
        self._loaded: dict[str, str] = {}
        self._has_waited = False

    def run(self) -> None:
        numbers = {block.label: index for index, block in enumerate(self._function.blocks)}
        for block in self._function.blocks:
            self._lines, self._loaded, self._has_waited = [], {}, False
            self._rewrite(block, numbers)
            block.lines = self._lines
        self._function.blocks[0].lines[:0] = [
            f"  {self._place(name).split()[-1]} = alloca [128 x i8], align 16, addrspace(5)"
            for name in sorted(set(self._accumulators.of.values()))
        ]

    def _rewrite(self, block: Block, numbers: dict[str, int]) -> None:
        held, phis = self._accumulators.of, self._accumulators.phis
        for line in block.lines:
            call, result = parse_call(line), result_of(line)
            if result in phis:
                if result not in held:
                    self._lines.append(self._with_loads_by_edge(line, numbers))
            elif call and call.callee in INSTRUCTIONS:
                self._queue(result, INSTRUCTIONS[call.callee], call_operands(line, call), block)
            else:
                if _TERMINATOR.match(line):
                    self._leave(block, line, numbers[block.label])
                self._lines.append(self._with_loads(line, numbers[block.label]))

    def _leave(self, block: Block, terminator: str, number: int) -> None:
        held = self._accumulators.of
        for phi, values in self._accumulators.phis.items():
            if phi not in held and values.get(block.label) in held:
                self._with_loads(values[block.label], number)
        for phi, value in sorted(self._accumulators.starts_after(block.label)):
            value = self._with_loads(value, number)
            self._wait()
            self._lines.append(f"  store {self._types[phi]} {value}, {self._place(phi)}, align 1")
        # The accumulators go with the function's frame.
        if terminator.lstrip().startswith("ret") and not self._function.is_kernel:
            self._wait()

    def _queue(self, result: str, shape: _Instruction, operands: list[str], block: Block) -> None:
        held = self._accumulators.of
        a, b, c, *modifiers = operands
        numbers, scales = [modifier.split()[-1] for modifier in modifiers], []
        if is_f8f6f4 := len(modifiers) > 3:
            shape = replace(shape, a=Format(int(numbers[0])), b=Format(int(numbers[1])))
            # With two constant zeros, the compiler takes the instruction that has no scales.
            scales = [] if numbers[3] == numbers[5] == "0" else [modifiers[3], modifiers[5]]
            numbers = ["0", "0", "0", numbers[2], numbers[4]]
        is_in_place = held.get(c.split()[-1]) == held[result]
        parts = [a, b, "" if is_in_place else c, *(scales or ["", ""])]
        number = self._function.blocks.index(block)
        parts = [part and self._with_loads(part, number) for part in parts]
        # As runtime/matrix_cores.h has it: two pointers, and then whichever parts there are.
        offsets, end = [], 16
        for part in parts:
            offsets.append(end if part else 0)
            end += _bytes_of(part) if part else 0
        fields = [shape.size, shape.depth, shape.blocks, shape.a, shape.b, shape.accumulator]
        fields += [*map(int, [*numbers, "0", "0"][:5]), is_f8f6f4, *offsets, -(-end // 8) * 8]
        text = f"[{len(fields)} x i32] [{', '.join(f'i32 {field:d}' for field in fields)}]"
        description = self._descriptions.setdefault(text, f"@kb.mfma.{len(self._descriptions)}")
        name = f"%kb.share.{result[1:]}"
        self._lines.append(
            f"  {name} = call {_PRIVATE} {QUEUE}(ptr {description}, {self._place(result)})"
        )
        for part, offset in zip(parts, offsets, strict=True):
            if part:
                self._lines += [
                    f"  {name}.{offset} = getelementptr i8, {_PRIVATE} {name}, i32 {offset}",
                    f"  store {part}, {_PRIVATE} {name}.{offset}, align 1",
                ]
        self._has_waited = False

    def _with_loads(self, text: str, number: int) -> str:
        """`number` is that of the running block, which loads each value once."""

        def loaded(register: re.Match[str]) -> str:
            value = register[0]
            if value in self._types and value not in self._loaded:
                self._wait()
                name = self._loaded[value] = _loaded_name(value, number)
                place = self._place(value)
                self._lines.append(f"  {name} = load {self._types[value]}, {place}, align 1")
            return self._loaded.get(value, value)

        return REGISTER.sub(loaded, text)

    def _with_loads_by_edge(self, phi: str, numbers: dict[str, int]) -> str:
        def loaded(pair: re.Match[str]) -> str:
            if pair[1] not in self._types:
                return pair[0]
            return f"[ {_loaded_name(pair[1], numbers.get(pair[2], 0))}, %{pair[2]} ]"

        return re.sub(r"\[ (%\S+), %(\S+) \]", loaded, phi)

    def _wait(self) -> None:
        if not self._has_waited:
            self._lines.append(_WAIT_LINE)
        self._has_waited = True

    def _place(self, value: str) -> str:
        return f"{_PRIVATE} %kb.accumulator.{self._accumulators.of[value][1:]}"


def _loaded_name(value: str, block_number: int) -> str:
    return f"%kb.sum.{value[1:]}.{block_number}"


def _type_of(definition: str) -> str:
    match = re.search(r"<\d+ x \w+>|double", definition)
    assert match is not None, definition
    return match[0]


def _bytes_of(operand: str) -> int:
    *count, item = leading_type(operand).strip("<>").split(" x ")
    bits = {"half": 16, "bfloat": 16, "float": 32, "double": 64}.get(item) or int(item[1:])
    return int(count[0] if count else 1) * bits // 8
