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
_MISALIGNED_ADDRESS = 716  # cudaErrorMisalignedAddress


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
        if not (state.error_code or cause in Cause.WRONG_OUTPUT | Cause.OUT_OF_TIME):
            return None
        if wave_use is WaveUse.NEEDS_64_LANES or (wave_use and state.has_wave_sized_rows):
            return self.refusing("it depends on 64-lane wavefronts, and this card's have 32")
        if wave_use is WaveUse.EXCHANGES_AFTER_POLLING:
            return self.refusing(
                "it shuffles or votes after a loop that polls memory, and this card's lanes wait "
                "for each other there only at a __syncwarp()"
            )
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
