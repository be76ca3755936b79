"""Turns the optimised IR for an AMD card into IR for x86-64 that calls the runtime."""

import re

from .block_counters import count_blocks
from .instrument import instrument
from .intrinsics import lower_intrinsics
from .ir import SYMBOL, leading_type, parse_module
from .lane_positions import read_positions_directly
from .lockstep import keep_in_step
from .loops import Loops
from .matrix_cores import queue_mfmas
from .registration import DYNAMIC_LDS, RETURNS_BY_JUMP, Variable, parse_variable, registration
from .scaled_conversions import lower_conversions

# On a card a stray LDS access is harmless to the host. Margins keep it so here.
_LDS_MARGIN_BYTES = 1 << 18
_LDS_SECTION = 'section ".bss.kb_lds", align 16'
_PREAMBLE = (
    'target triple = "x86_64-unknown-linux-gnu"',
    'module asm "__x86_return_thunk: popq %r11; jmpq *%r11"',
    f"{DYNAMIC_LDS} = external global [0 x i8]",
    "@kb_place = external global i32",
    "declare void @kb_wave_sync()",
    "declare void @kb_enter_spin()",
    "declare void @kb_spin()",
    "declare void @kb_enter_call(i32)",
    "declare void @kb_leave_call()",
    "declare void @kb_trap()",
    "declare void @kb_unsupported(ptr)",
    "declare void @kb_register_kernel(ptr, ptr, ptr, i32, i32, i32)",
    "declare void @kb_register_format(i64, ptr)",
    "declare void @kb_register_lds(ptr, i64)",
    "declare void @kb_register_variable(ptr, ptr, ptr, i64)",
)
_DROPPED_LINES = ("source_filename ", "target ", "attributes ", "$", "module asm", "@llvm.")
_LINKAGE = re.compile(
    r"\b(?:private|internal|external|available_externally|linkonce(?:_odr)?|weak(?:_odr)?|common"
    r"|dso_local|hidden|protected|amdgpu_kernel) "
)
_AMD_DETAILS = re.compile(
    r'(c?"[^"]*")|,? addrspace\(\d+\)| syncscope\("[^"]*"\)| #\d+|,? comdat(?:\([^)]*\))?'
    r"| byref\([^)]*\)| inreg\b"
)
_KEEPS_ALIGNMENT = re.compile(r"= alloca |\b(?:load|store) atomic |\b(?:atomicrmw|cmpxchg) ")


def retarget(device_ir: str, module_id: str) -> str:
    """`module_id` is what the host half of the same source passes as its fat binary."""
    module = parse_module(device_ir)
    loops = {function.name: Loops(function) for function in module.functions}
    lower_conversions(module)
    queue_mfmas(module)
    waiting = keep_in_step(module, loops)
    registered = registration(module, module_id, waiting, instrument(module, loops))
    count_blocks(module, loops)
    read_positions_directly(module)
    lower_intrinsics(module)

    lines, dynamic_lds = [], set()
    for line in module.top_level:
        if line.startswith(_DROPPED_LINES):
            continue
        if not (variable := parse_variable(line)):
            lines.append(line)
        elif variable.is_lds and variable.is_external:
            dynamic_lds.add(variable.name)
        else:
            lines += _host_variable(variable, len(lines))
    for function in module.functions:
        # The host half has symbols of the same names.
        front, name, back = function.header.removeprefix("define ").partition(function.name)
        if function.name in waiting:
            back = re.sub(r" #\d+", RETURNS_BY_JUMP, back, count=1)
        function.header = f"define internal {_LINKAGE.sub('', front)}{name}{back}"
        lines += map(_unaligned, function.render())

    text = "\n".join(map(_without_amd_details, (*lines, *registered)))
    text = SYMBOL.sub(lambda symbol: DYNAMIC_LDS if symbol[0] in dynamic_lds else symbol[0], text)
    # LLVM drops line tables of a version that it does not know, and the sites have what is needed.
    text = text.replace('!"Debug Info Version", i32 3', '!"Debug Info Version", i32 0')
    return "\n".join((*_PREAMBLE, text, ""))


def _host_variable(variable: Variable, index: int) -> list[str]:
    if variable.is_external:
        return [f"{variable.name} = external global {variable.definition}"]
    if not variable.is_lds:
        return [f"{variable.name} = internal global {variable.definition}"]
    margin = f"= internal global [{_LDS_MARGIN_BYTES} x i8] zeroinitializer, {_LDS_SECTION}"
    kind = leading_type(variable.definition)
    return [
        f"@kb.below.{index} {margin}",
        f"{variable.name} = internal global {kind} zeroinitializer, {_LDS_SECTION}",
        f"@kb.above.{index} {margin}",
    ]


def _unaligned(line: str) -> str:
    """AMD cards load a vector from any address; x86 faults if it was promised an aligned one."""
    if _KEEPS_ALIGNMENT.search(line):
        return line
    return re.sub(r"\balign \d+", "align 1", line)


def _without_amd_details(line: str) -> str:
    line = _AMD_DETAILS.sub(lambda match: match[1] or "", line)
    return line if ' c"' in line else re.sub(r"(?<=[ (])addrspacecast ", "bitcast ", line)
