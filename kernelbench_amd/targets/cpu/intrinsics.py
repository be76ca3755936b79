"""What becomes of each AMD intrinsic. `llvm.amdgcn.a.b` is `kb_amdgcn_a_b` in runtime/."""

import itertools
import re

from .ir import Call, Module, parse_call, string_constant

PREFIX = "@llvm.amdgcn."
BARRIER = f"{PREFIX}s.barrier"
WAVE_BARRIER = f"{PREFIX}wave.barrier"
# What fast_paths/ asks of the runtime goes by names that the card does not have.
EMULATED = f"{PREFIX}emulated."
_CLOCK = f"{PREFIX}s.memtime"


def _names(*parts: str) -> set[str]:
    """Every intrinsic whose name takes one word from each part in turn."""
    return {PREFIX + ".".join(words) for words in itertools.product(*map(str.split, parts))}


# The optimiser folds casts into the moves between lanes, so those come in many types.
_MOVED_TYPES = "i16 i32 i64 p0 p1 p3 f16 bf16 f32 f64 v2i16 v2f16 v2bf16 v2i32 v2f32 v4i16 v4f16"
_WAITING = frozenset().union(
    _names("s.barrier wave.barrier s.sleep ds.bpermute ds.permute ds.swizzle mov.dpp.i32"),
    _names("ballot", "i32 i64"),
    _names("icmp.i64", "i16 i32 i64"),
    _names("fcmp.i64", "f32 f64"),
    _names("readlane readfirstlane writelane update.dpp", _MOVED_TYPES),
    _names("permlane16 permlane32", "swap"),
    _names("wave.reduce", "add sub min max umin umax and or xor", "i32 i64"),
    _names("wave.reduce", "fadd fsub fmin fmax", "f32"),
    _names("emulated", "issue load.to.lds transpose"),
)
# These involve other lanes, which must first have reached the same place.
CROSS_LANE = _WAITING
LANE_LOCAL = frozenset().union(
    _names("dispatch.ptr groupstaticsize wavefrontsize is.shared is.private"),
    _names("inverse.ballot.i64 s.memtime s.memrealtime"),
    _names("rcp rsq sqrt fract frexp.mant class div.fixup", "f16 f32 f64"),
    _names("frexp.exp", "i16.f16 i32.f32 i32.f64"),
    _names("exp2 log sin cos fmed3", "f16 f32"),
    _names("div.scale div.fmas", "f32 f64"),
    _names("trig.preop.f64"),
    _names("ubfe.i32 sbfe.i32 bitop3.i16 bitop3.i32 perm alignbyte lerp prng.b32"),
    _names("sad.u8 sad.hi.u8 sad.u16 msad.u8"),
    _names("fdot2 fdot2.f32.bf16 fdot2c.f32.bf16 sdot2 udot2 sdot4 udot4 sdot8 udot8"),
    _names("cvt", "pkrtz pk.i16 pk.u16 f32.fp8 f32.bf8"),
    _names("cvt.pk", "f32.fp8 f32.bf8 fp8.f32 bf8.f32"),
)
_BOOKKEEPING = _names(
    "emulated",
    "card.address lds.pointer flat.pointer buffer.reach wait publish check.lds check.register",
)
IN_THE_RUNTIME = _WAITING | LANE_LOCAL | _BOOKKEEPING
# Hints to the instruction scheduler, and waits in code that has no asynchronous load.
_HINTS = _names("sched.barrier sched.group.barrier iglp.opt s.setprio s.waitcnt s.nop")


def runtime_name(intrinsic: str) -> str:
    return "kb_amdgcn_" + intrinsic.removeprefix(PREFIX).replace(".", "_")


def lower_intrinsics(module: Module) -> None:
    """What the runtime lacks becomes a call that stops the launch, should it ever be reached."""
    messages: dict[str, str] = {}
    for function in module.functions:
        for block in function.blocks:
            block.lines = [new for line in block.lines for new in _lowered(line, messages)]
    top_level = []
    declarations = {_CLOCK: f"declare i64 {_CLOCK}()"}
    for line in module.top_level:
        declared = re.match(r"declare .*?(@llvm\.amdgcn\.[\w.]+)\(", line)
        if not declared:
            top_level.append(line)
        elif declared[1] in IN_THE_RUNTIME:
            declarations[declared[1]] = line.replace(" immarg", "")
    module.top_level = [
        *top_level,
        *(line.replace(name, f"@{runtime_name(name)}") for name, line in declarations.items()),
        *(string_constant(name, text) for text, name in messages.items()),
    ]


def _lowered(line: str, messages: dict[str, str]) -> list[str]:
    call = parse_call(line)
    if call is None:
        # One thread runs everything in order, so there is nothing for a fence to do.
        return [] if line.lstrip().startswith("fence ") else [line]
    if call.callee in IN_THE_RUNTIME:
        return [line.replace(call.callee, f"@{runtime_name(call.callee)}")]
    if call.callee == "@llvm.readcyclecounter":
        return [line.replace(call.callee, f"@{runtime_name(_CLOCK)}")]
    if call.callee in _HINTS:
        return []
    if call.callee in ("@llvm.trap", "@__assert_fail"):
        return ["  call void @kb_trap()"]
    if call.callee == "@__ockl_dm_alloc":
        return _unsupported(call, "malloc in a kernel", messages)
    if call.callee.startswith(PREFIX):
        return _unsupported(call, f"the builtin {call.callee.removeprefix('@llvm.')}", messages)
    return [line]


def _unsupported(call: Call, feature: str, messages: dict[str, str]) -> list[str]:
    message = messages.setdefault(feature, f"@kb.feature.{len(messages)}")
    placeholder = [f"  {call.result} = freeze {call.result_type} poison"] if call.result else []
    return [f"  call void @kb_unsupported(ptr {message})", *placeholder]
