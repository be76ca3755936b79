"""What becomes of each AMD intrinsic. `llvm.amdgcn.a.b` is `kb_amdgcn_a_b` in runtime/."""

import re

from .ir import Call, Module, leading_type, parse_call, split_operands, string_constant

PREFIX = "@llvm.amdgcn."
BARRIER = f"{PREFIX}s.barrier"
_WORDS = ("i32", "f32", "i64", "f64")

# These involve other lanes, which must first have reached the same place.
CROSS_LANE = frozenset(
    PREFIX + name
    for name in (
        *("s.barrier", "wave.barrier", "s.sleep", "ballot.i32", "ballot.i64"),
        *("icmp.i64.i32", "ds.bpermute", "ds.permute", "ds.swizzle"),
        *(f"{op}.{word}" for op in ("readlane", "readfirstlane", "update.dpp") for word in _WORDS),
    )
)
LANE_LOCAL = frozenset(
    PREFIX + name
    for name in (
        *(f"{unit}.id.{axis}" for unit in ("workitem", "workgroup") for axis in "xyz"),
        *("implicitarg.ptr", "dispatch.ptr", "mbcnt.lo", "mbcnt.hi", "wavefrontsize"),
        *("is.shared", "is.private", "s.memtime", "s.memrealtime", "ubfe.i32", "sbfe.i32", "perm"),
        *(f"{op}.{real}" for op in ("rcp", "rsq", "sqrt", "fract") for real in ("f32", "f64")),
        *("exp2.f32", "log.f32", "sin.f32", "cos.f32", "fmed3.f32"),
        *("rcp.f16", "rsq.f16", "fdot2"),
    )
)
# Hints to the instruction scheduler, and waits for memory that is always ready here.
_HINTS = frozenset(
    PREFIX + name
    for name in (
        *("sched.barrier", "sched.group.barrier", "iglp.opt"),
        *("s.setprio", "s.waitcnt", "s.nop"),
    )
)
_ASSEMBLY = re.compile(r' asm [\w ]*"([^"]*)", "([^"]*)"\((.*)')


def runtime_name(intrinsic: str) -> str:
    return "kb_amdgcn_" + intrinsic.removeprefix(PREFIX).replace(".", "_")


def lower_intrinsics(module: Module) -> None:
    """What the runtime lacks becomes a call that stops the launch, should it ever be reached."""
    messages: dict[str, str] = {}
    for function in module.functions:
        for block in function.blocks:
            block.lines = [new for line in block.lines for new in _lowered(line, messages)]
    top_level = []
    for line in module.top_level:
        declared = re.match(r"declare .*?(@llvm\.amdgcn\.[\w.]+)\(", line)
        if not declared:
            top_level.append(line)
        elif declared[1] in CROSS_LANE | LANE_LOCAL:
            renamed = line.replace(declared[1], f"@{runtime_name(declared[1])}")
            top_level.append(renamed.replace(" immarg", ""))
    module.top_level = top_level + [string_constant(name, text) for text, name in messages.items()]


def _lowered(line: str, messages: dict[str, str]) -> list[str]:
    call = parse_call(line)
    if call is None:
        # One thread runs everything in order, so there is nothing for a fence to do.
        return [] if line.lstrip().startswith("fence ") else [line]
    if call.callee in CROSS_LANE or call.callee in LANE_LOCAL:
        return [line.replace(call.callee, f"@{runtime_name(call.callee)}")]
    if call.callee in _HINTS:
        return []
    if call.callee in ("@llvm.trap", "@__assert_fail"):
        return ["  call void @kb_trap()"]
    if call.callee == "@__ockl_dm_alloc":
        return _unsupported(call, "malloc in a kernel", messages)
    if call.callee.startswith(PREFIX):
        return _unsupported(call, f"the builtin {call.callee.removeprefix('@llvm.')}", messages)
    if call.callee == "asm" and (assembly := _ASSEMBLY.search(line)):
        template, constraints, operands = assembly.groups()
        # Empty assembly only hides a value from the optimiser; AMD's own libraries use it.
        if not template.strip() and call.result is None:
            return []
        if not template.strip() and re.match(r"=&?\w,0(,~|$)", constraints):
            operand = split_operands(operands)[0]
            return [f"  {call.result} = freeze {leading_type(operand)} {operand.split()[-1]}"]
        return _unsupported(call, f"inline assembly ({template[:40].strip()})", messages)
    return [line]


def _unsupported(call: Call, feature: str, messages: dict[str, str]) -> list[str]:
    message = messages.setdefault(feature, f"@kb.feature.{len(messages)}")
    placeholder = [f"  {call.result} = freeze {call.result_type} poison"] if call.result else []
    return [f"  call void @kb_unsupported(ptr {message})", *placeholder]
