"""Lowers each scaled or stochastic conversion to one call of runtime/conversions.cpp.

The semantics are those of sections 6.7.1 and 7.3 in AMD's CDNA4 ISA guide.
"""

import re

from .ir import Call, Function, Module, call_operands, parse_call
from .number_formats import Format

_NAME = re.compile(
    r"@llvm\.amdgcn\.cvt\.(?=s)(?P<scaled>scalef32\.)?(?P<stochastic>sr\.)?"
    r"(?:(?P<packing>pk|pk32|2xpk16)\.)?(?P<to>[a-z]+\d+)\.(?P<source>[a-z]+\d+)"
)
_COUNTS = {None: 1, "pk": 2, "pk32": 32, "2xpk16": 32}
_DECLARATION = f"declare void @kb_convert(ptr, ptr{', i32' * 7}, float)"
_SOURCE, _RESULT = "ptr addrspace(5) %kb.convert.source", "ptr addrspace(5) %kb.convert.result"


def lower_conversions(module: Module) -> None:
    for function in module.functions:
        if any(map(_NAME.search, function.lines)):
            _lower_function(function)
    module.top_level.append(_DECLARATION)


def _lower_function(function: Function) -> None:
    for block in function.blocks:
        block.lines = [new for line in block.lines for new in _lowered(line)]
    function.blocks[0].lines[:0] = [
        f"  {pointer.split()[-1]} = alloca [128 x i8], align 16, addrspace(5)"
        for pointer in (_SOURCE, _RESULT)
    ]


def _lowered(line: str) -> list[str]:
    call = parse_call(line)
    if not call or not (name := _NAME.fullmatch(call.callee)):
        return [line]
    to, source = Format[name["to"].upper()], Format[name["source"].upper()]
    count, operands = _COUNTS[name["packing"]], call_operands(line, call)
    # A result of less than a register replaces the part of an old one that the last operand picks.
    lines, result_part, source_part = [], "i32 0", "i32 0"
    if count * to.bits < 32:
        old = operands.pop(2 if to.bits == 8 and not name["scaled"] else 0)
        lines.append(f"  store {old}, {_RESULT}, align 1")
        result_part = _as_i32(operands.pop())
    if source.bits <= 8 and count < 32:
        source_part = _as_i32(operands.pop())
    scale = operands.pop() if name["scaled"] else "float 1.0"
    random = f"i32 1, {operands.pop()}" if name["stochastic"] else "i32 0, i32 0"
    numbers = f"i32 {source:d}, i32 {to:d}, i32 {count}, {source_part}, {result_part}"
    return [
        *lines,
        *_store_sources(call, operands),
        f"  call void @kb_convert({_SOURCE}, {_RESULT}, {numbers}, {random}, {scale})",
        f"  {call.result} = load {call.result_type}, {_RESULT}, align 1",
    ]


def _store_sources(call: Call, sources: list[str]) -> list[str]:
    """The items of two sources alternate."""
    if len(sources) == 1:
        return [f"  store {sources[0]}, {_SOURCE}, align 1"]
    name = f"%kb.convert.{str(call.result)[1:]}"
    if sources[0].startswith("float "):
        return [
            f"  store {sources[0]}, {_SOURCE}, align 1",
            f"  {name} = getelementptr float, {_SOURCE}, i32 1",
            f"  store {sources[1]}, ptr addrspace(5) {name}, align 1",
        ]
    order = ", ".join(f"i32 {index // 2 + index % 2 * 16}" for index in range(32))
    return [
        f"  {name} = shufflevector {sources[0]}, {sources[1]}, <32 x i32> <{order}>",
        f"  store <32 x float> {name}, {_SOURCE}, align 1",
    ]


def _as_i32(constant: str) -> str:
    return {"i1 true": "i32 1", "i1 false": "i32 0"}.get(constant, constant)
