"""Lowers each MFMA to one call of runtime/matrix_cores.cpp, with its operands in memory."""

from dataclasses import dataclass
from enum import IntEnum

from .ir import Call, Function


class _Format(IntEnum):
    """Mirrored by runtime/number_formats.h."""

    F64 = 0
    F32 = 1
    XF32 = 2
    F16 = 3
    BF16 = 4
    FP8 = 5
    BF8 = 6
    I32 = 7
    I8 = 8


@dataclass(frozen=True)
class _Instruction:
    """`blocks` independent products, each of `size` x `depth` by `depth` x `size`."""

    size: int
    depth: int
    blocks: int
    a: _Format
    b: _Format
    accumulator: _Format


def _family(
    suffix: str, a: _Format, shapes: list[tuple[int, int, int]], b: _Format | None = None
) -> dict[str, _Instruction]:
    accumulator = {_Format.F64: _Format.F64, _Format.I8: _Format.I32}.get(a, _Format.F32)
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
    **_family("f64", _Format.F64, [(16, 4, 1), (4, 4, 4)]),
    **_family("f32", _Format.F32, [(32, 1, 2), (16, 1, 4), (4, 1, 16), (32, 2, 1), (16, 4, 1)]),
    **_family(".xf32", _Format.XF32, [(32, 4, 1), (16, 8, 1)]),
    **_family("f16", _Format.F16, _DEPTH_4_BLOCKS + _FOUR_PER_LANE),
    **_family(".f16", _Format.F16, _EIGHT_PER_LANE),
    **_family("bf16.1k", _Format.BF16, _DEPTH_4_BLOCKS + _FOUR_PER_LANE),
    **_family(".bf16", _Format.BF16, _EIGHT_PER_LANE),
    **_family("i8", _Format.I8, _DEPTH_4_BLOCKS),
    **_family(".i8", _Format.I8, [*_EIGHT_PER_LANE, (32, 32, 1), (16, 64, 1)]),
    **_family(".fp8.fp8", _Format.FP8, _EIGHT_PER_LANE),
    **_family(".fp8.bf8", _Format.FP8, _EIGHT_PER_LANE, _Format.BF8),
    **_family(".bf8.fp8", _Format.BF8, _EIGHT_PER_LANE, _Format.FP8),
    **_family(".bf8.bf8", _Format.BF8, _EIGHT_PER_LANE),
}
DECLARATION = f"declare void @kb_mfma(ptr{', i32' * 9})"
# The runtime's `Registers`. One serves a whole function, so unrolling costs no stack.
_REGISTERS = (
    "  %kb.mfma.a = alloca [160 x i8], align 16",
    "  %kb.mfma.b = getelementptr i8, ptr %kb.mfma.a, i64 16",
    "  %kb.mfma.c = getelementptr i8, ptr %kb.mfma.a, i64 32",
)


def lower_mfma(call: Call, operands: list[str]) -> list[str]:
    """The function that holds these lines then needs `reserve_registers`."""
    a, b, c, *modifiers = operands
    shape = INSTRUCTIONS[call.callee]
    numbers = (shape.size, shape.depth, shape.blocks, shape.a, shape.b, shape.accumulator)
    arguments = ", ".join((*(f"i32 {number:d}" for number in numbers), *modifiers))
    lines = [
        f"  store {a}, ptr %kb.mfma.a, align 1",
        f"  store {b}, ptr %kb.mfma.b, align 1",
        f"  store {c}, ptr %kb.mfma.c, align 1",
        f"  call void @kb_mfma(ptr %kb.mfma.a, {arguments})",
    ]
    return [*lines, f"  {call.result} = load {call.result_type}, ptr %kb.mfma.c, align 1"]


def reserve_registers(function: Function) -> None:
    if any("@kb_mfma(" in line for line in function.lines):
        function.blocks[0].lines[:0] = _REGISTERS
