"""Telling wrong code from code that is right on an AMD card and cannot be on an NVIDIA one.

All of this is asked only after a failure: what passes on NVIDIA has passed.
"""

import math
import re

from ...build.toolchain.first_error import FirstError
from ...failures import Cause, Failure
from ...submissions.cpp_text import bare_cpp
from ..base import DeviceState, Refusal, Target, WaveUse
from ..cards import CARDS

_AMD_ONLY = re.compile(
    r"__builtin_amdgcn_\w+|__ockl_\w+|__ocml_\w+|__hip_atomic_\w+|__AMDGCN_\w+|__lane_id|"
    r"ext_vector_type|amdgpu_\w+|\bhip_bfloat16\b|gcnArchName|_Float16|__fp16|__bf16|"
    r"__builtin_elementwise_\w+|\b(?:__)?asm(?:__)?\b"
)
_AMD_CARD = CARDS["gfx950"]
_MAX_WORKGROUP_SIZE = 1024
_MOST_WARPS = _MAX_WORKGROUP_SIZE // 32
_MISALIGNED_ADDRESS = 716  # cudaErrorMisalignedAddress

# In PTX, nvcc's assembly. A shuffle's width of 64 makes its last number negative.
_WIDE_SHUFFLE = re.compile(r"shfl\.sync[^,;]*,[^,]*,\s*(?:(?:3[2-9]|[4-6]\d),|[^,]*,\s*-\d)")
_ACROSS_LANES = re.compile(r"\b(?:shfl|vote|match|bar\.warp)\.sync|\.volatile\.shared")
_WAVE_INDEX = re.compile(r"\bshr\.[us]\d+[^;]*, 6;|\band\.b\d+[^;]*, (?:-64|-256|960|3840);")
_LANE_INDEX = re.compile(r"\b(?:and|setp)\.[^;]*, (?:6[34]|252);")
_LDS_ARRAY = re.compile(r"\.shared \.align (\d+) \.b8 (\w+)\[(\d+)\]")
_NUMBER_IN_A_REGISTER = re.compile(r"\bmov\.[bus]32\s+(%r\d+), (-?\d+);")


def why_nvcc_cannot(source: str, error: FirstError) -> str | None:
    """By the line that nvcc refuses, since that a source mentions a feature shows nothing."""
    if error.is_from_ptxas:
        if lds := re.search(r"uses too much shared data \((0x[0-9a-f]+) bytes", error.message):
            fits = int(lds[1], 16) <= _AMD_CARD.lds_bytes
            return "it declares more LDS than NVIDIA's 48 KiB" if fits else None
        code = bare_cpp(source)
    else:
        # The name may come from a macro, and then only the message has it.
        named = " ".join(re.findall(r'^identifier "(\w+)" is undefined', error.message))
        code = f"{error.code} {named}"
    feature = _AMD_ONLY.search(code)
    return f"it uses {feature[0]}, which needs AMD's compiler" if feature else None


def wave_use_in(ptx: str) -> WaveUse:
    """The compiled code has no comments or messages, and no constant that is not used."""
    functions = re.split(r"\.(?:entry|func)\b", re.sub(r"//[^\n]*", "", ptx))
    return max(map(_wave_use_of, functions))


def _wave_use_of(function: str) -> WaveUse:
    numbers = dict(_NUMBER_IN_A_REGISTER.findall(function))
    with_numbers = re.sub(r"(?<=, )%r\d+", lambda r: numbers.get(r[0], r[0]), function)
    if _WIDE_SHUFFLE.search(with_numbers):
        return WaveUse.NEEDS_64_LANES
    is_across_lanes = _ACROSS_LANES.search(function)
    # The lanes of one wave can share LDS with no barrier.
    is_lockstep = "ld.shared" in function and not re.search(r"\bbar(?:rier)?\.(?!warp)", function)
    uses_warp_size = "WARP_SZ" in function
    if is_across_lanes and uses_warp_size:
        # Its shuffles suit any card, but it may still count its waves as an AMD card has them.
        counts_by_64: object = _WAVE_INDEX.search(function) or _has_too_few_wave_slots(function)
    elif is_across_lanes:
        counts_by_64 = _WAVE_INDEX.search(function) or _LANE_INDEX.search(function)
    elif is_lockstep and not uses_warp_size:
        # With no barrier, each wave of a larger workgroup has to pick its own part of LDS.
        counts_by_64 = _WAVE_INDEX.search(_making_lds_addresses(function))
    else:
        return WaveUse.NONE
    return WaveUse.NEEDS_64_LANES if counts_by_64 else WaveUse.EXCHANGES_VALUES


def _has_too_few_wave_slots(function: str) -> bool:
    """Whether warpSize may index an LDS array that lacks a slot for each warp of a workgroup."""
    addresses = _making_lds_addresses(function)
    return "WARP_SZ" in addresses and any(
        name in addresses and int(byte_count) // int(alignment) < _MOST_WARPS
        for alignment, name, byte_count in _LDS_ARRAY.findall(function)
    )


def _making_lds_addresses(function: str) -> str:
    """The arithmetic that the addresses of its LDS accesses come from."""
    wanted, kept = set(re.findall(r"\.shared[^;\[]*\[(%\w+)", function)), []
    for instruction in reversed(function.split(";")):
        written, *read = re.findall(r"%\w+", instruction) or [""]
        if written in wanted and "[" not in instruction:
            wanted.update(read)
            kept.append(f"{instruction};")
    return "".join(kept)


class CudaTarget(Target):
    def limit_behind(self, cause: Cause, state: DeviceState, wave_use: WaveUse) -> Failure | None:
        if limit := super().limit_behind(cause, state, wave_use):
            return limit
        if cause not in Cause.WRONG_OUTPUT | Cause.ERROR | Cause.OUT_OF_TIME:
            return None
        if state.refusal and _an_amd_card_may_accept(state.refusal):
            return self.refusing("a launch is past this card's limits, and not past AMD's")
        if state.error_code == _MISALIGNED_ADDRESS:
            return self.refusing("it makes unaligned accesses, which only AMD cards allow")
        if state.has_host_access:
            return self.refusing("its host code uses the card's memory, which only AMD cards allow")
        # An exception with no error of the card behind it comes from host code.
        is_the_kernels = state.error_code or cause in Cause.WRONG_OUTPUT | Cause.OUT_OF_TIME
        if is_the_kernels and (
            wave_use is WaveUse.NEEDS_64_LANES
            or (wave_use is WaveUse.EXCHANGES_VALUES and state.has_wave_sized_rows)
        ):
            return self.refusing("it depends on 64-lane wavefronts, and this card's have 32")
        return None

    @property
    def largest_allocation_bytes(self) -> int:
        return _AMD_CARD.memory_gib << 30


def _an_amd_card_may_accept(refusal: Refusal) -> bool:
    return (
        0 < math.prod(refusal.block) <= _MAX_WORKGROUP_SIZE
        and all(0 < g * b < 2**32 for g, b in zip(refusal.grid, refusal.block, strict=True))
        and refusal.lds_bytes <= _AMD_CARD.lds_bytes
    )
