"""Telling wrong code from code that is right on an AMD card and cannot be on an NVIDIA one.

Both are asked only after a failure: what passes on NVIDIA has passed.
"""

import math
import re

from ...results import Status, Verdict
from ...submissions.source_text import without_comments
from ..base import Refusal, Target

_ELSEWHERE = "The cpu and rocm targets can judge it."
_AMD_ONLY = re.compile(
    r"__builtin_amdgcn_\w+|__ockl_\w+|__ocml_\w+|__hip_atomic_\w+|__AMDGCN_\w+|__lane_id|"
    r"ext_vector_type|amdgpu_\w+|\bhip_bfloat16\b|gcnArchName|_Float16|__fp16|__bf16|"
    r"__builtin_elementwise_\w+|\b(?:__)?asm(?:__)?\b"
)
_ACROSS_LANES = re.compile(r"__shfl|__ballot|__any\b|__all\b|__activemask|__syncwarp|\bvolatile\b")
_SIXTY_FOUR_LANES = re.compile(
    r"\b(?:6[34]|0x3[fF]|0x40)[uU]?\b|>>\s*6\b|__popcll|__ffsll|\b[fF]{16}|0x[fF]{16}"
    # A reduction that starts 32 lanes apart.
    r"|for\s*\([^;]*=\s*32\s*;|for\s*\([^;]*;[^;]*<=\s*32\s*;|__shfl\w*\([^;]*,\s*32\s*\)|\+\s*32\s*\]"
)
_AMD_TRITON_OPTION = re.compile(r"\b(?:waves_per_eu|matrix_instr_nonkdim|kpack|schedule_hint)\b")
_MAX_WORKGROUP_SIZE = 1024
_MAX_AMD_LDS_BYTES = 160 << 10


def why_nvcc_cannot(source: str, compiler_output: str) -> str | None:
    if "uses too much shared data" in compiler_output:
        return "it declares more LDS than NVIDIA's 48 KiB"
    if feature := _AMD_ONLY.search(without_comments(source)):
        return f"it uses {feature[0]}, which needs AMD's compiler"
    return None


class CudaTarget(Target):
    def excuse(self, verdict: Verdict, source: str, refusal: Refusal | None) -> str | None:
        if verdict.status not in (Status.INCORRECT, Status.RUNTIME_ERROR, Status.TIMEOUT):
            return None
        if refusal and _an_amd_card_may_accept(refusal):
            return f"a launch is past this card's limits, and not past AMD's. {_ELSEWHERE}"
        if "misaligned address" in verdict.reason + verdict.log:
            return f"it makes unaligned accesses, which only AMD cards allow. {_ELSEWHERE}"
        if option := _AMD_TRITON_OPTION.search(verdict.reason):
            return f"only Triton's AMD compiler takes {option[0]}. {_ELSEWHERE}"
        if _assumes_64_lanes(source):
            return f"it depends on 64-lane wavefronts, and this card's have 32. {_ELSEWHERE}"
        return super().excuse(verdict, source, refusal)


def _assumes_64_lanes(code: str) -> bool:
    # A workgroup of one wave can share LDS with no barrier.
    relies_on_lockstep = "__shared__" in code and "__syncthreads" not in code
    return bool(
        (relies_on_lockstep or _ACROSS_LANES.search(code)) and _SIXTY_FOUR_LANES.search(code)
    )


def _an_amd_card_may_accept(refusal: Refusal) -> bool:
    return (
        0 < math.prod(refusal.block) <= _MAX_WORKGROUP_SIZE
        and all(0 < g * b < 2**32 for g, b in zip(refusal.grid, refusal.block, strict=True))
        and refusal.lds_bytes <= _MAX_AMD_LDS_BYTES
    )
