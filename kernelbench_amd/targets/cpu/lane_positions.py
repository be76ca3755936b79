"""Has device code read its thread's position from the runtime's variables, and spares it a call."""

import re

from .intrinsics import PREFIX
from .ir import Module, call_operands, parse_call

_DECLARATIONS = (
    "@kb_running_thread = external global ptr",
    "@kb_running_workgroup = external global [3 x i32]",
    "@kb_implicit_arguments = external global i8",
)
_NAME = re.compile(rf"{PREFIX}(?:(workitem|workgroup)\.id|(mbcnt)|(implicitarg))\.(\w+)")
# The fields of the runtime's `Thread`.
_FIELDS = {"x": 0, "y": 1, "z": 2, "lo": 3, "hi": 3}


def read_positions_directly(module: Module) -> None:
    for function in module.functions:
        for block in function.blocks:
            block.lines = [new for line in block.lines for new in _lowered(line)]
    module.top_level += _DECLARATIONS


def _lowered(line: str) -> list[str]:
    call = parse_call(line) if PREFIX in line else None
    if not call or not (name := _NAME.fullmatch(call.callee)):
        return [line]
    if not call.result:
        return []
    kind, part, own = name[1] or name[2] or name[3], name[4], f"%kb.position.{call.result[1:]}"
    if kind == "implicitarg":
        return [f"  {call.result} = freeze ptr @kb_implicit_arguments"]
    is_of_thread = kind != "workgroup"
    record = f"{own}.thread" if is_of_thread else "@kb_running_workgroup"
    lines = [f"  {record} = load ptr, ptr @kb_running_thread"] * is_of_thread
    lines.append(f"  {own}.field = getelementptr i32, ptr {record}, i32 {_FIELDS[part]}")
    if kind != "mbcnt":
        return [*lines, f"  {call.result} = load i32, ptr {own}.field"]
    # It adds the number of bits in one half of a mask that belong to lower lanes.
    mask, start = call_operands(line, call)
    return [
        *lines,
        f"  {own}.lane = load i32, ptr {own}.field",
        f"  {own}.wide = zext i32 {own}.lane to i64",
        f"  {own}.rest = shl i64 -1, {own}.wide",
        f"  {own}.lower = xor i64 {own}.rest, -1",
        f"  {own}.moved = lshr i64 {own}.lower, {32 * (part == 'hi')}",
        f"  {own}.half = trunc i64 {own}.moved to i32",
        f"  {own}.bits = and {mask}, {own}.half",
        f"  {own}.count = call i32 @llvm.ctpop.i32(i32 {own}.bits)",
        f"  {call.result} = add {start}, {own}.count",
    ]
