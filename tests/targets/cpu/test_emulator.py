"""Device code on the cpu target gives what a 64-lane card would. PyTorch says what that is."""

import pytest
from harness import BINDING, elementwise, score_samples, submission, task

from kernelbench_amd.targets.cpu import intrinsics
from kernelbench_amd.targets.cpu.compiler import CpuCompiler

# Three workgroups of four waves. In a kernel, `v` is the thread's input and it sets `out`.
# In a reference, `x` has the shape (3, 256) and `w`, the same values by wave, (3, 4, 64).
INTEGER_CASES = {
    "shuffle_xor": ("out = __shfl_xor(v, 33);", "w[..., lane ^ 33]"),
    "shuffle_down": (
        "out = __shfl_down(v, 40);",
        "w[..., torch.where(lane < 24, lane + 40, lane)]",
    ),
    "shuffle_up_in_groups": (
        "out = __shfl_up(v, 3, 16);",
        "w[..., torch.where(lane % 16 >= 3, lane - 3, lane)]",
    ),
    "shuffle_sync_64_bits": (
        "out = __shfl_sync(~0ull, (long)v << 33, 63) >> 33;",
        "w[..., lane * 0 + 63]",
    ),
    "wave_sum": (
        "for (int d = 32; d; d /= 2) v += __shfl_xor(v, d); out = v;",
        "w.sum(-1, True) + 0 * w",
    ),
    "ballot": ("out = __popcll(__ballot(v & 1) >> lane);", "(w & 1).flip(-1).cumsum(-1).flip(-1)"),
    "ballot_in_a_branch": (
        "out = -1; if (v & 1) out = __popcll(__ballot(1));",
        "torch.where(w & 1 == 1, (w & 1).sum(-1, True), -1)",
    ),
    "ballot_in_a_divergent_loop": (
        "out = 0; for (int i = 0; i < v % 5; ++i) out += __popcll(__ballot(1));",
        "sum((w % 5 > i) * (w % 5 > i).sum(-1, True) for i in range(4))",
    ),
    "ballot_after_a_divergent_loop": (
        "out = 0; for (int i = 0; i < v % 5; ++i) out += __any(i < 9); "
        "out += __popcll(__ballot(1));",
        "w % 5 + 64",
    ),
    "lanes_that_continue_wait": (
        'out = 0;\n_Pragma("nounroll") for (int i = 0; i < n; '
        "++i) { out += __popcll(__ballot(1)); if (v >> i & 1) continue; "
        "out += 100 * __popcll(__ballot(1)); }",
        "sum(64 + 100 * (~w >> i & 1) * (~w >> i & 1).sum(-1, True) for i in range(3))",
    ),
    "calls_that_are_not_inlined": (
        "out = v & 1 ? count_lanes() : 0; out += 100 * count_lanes();",
        "(w & 1) * (w & 1).sum(-1, True) + 6400",
    ),
    "first_lane": (
        "out = lane >= 5 ? __builtin_amdgcn_readfirstlane(v) : v;",
        "w[..., lane.clamp(max=5)]",
    ),
    "static_lds": (
        "__shared__ int s[256]; s[t] = v; __syncthreads(); out = s[255 - t];",
        "x.flip(-1)",
    ),
    "dynamic_lds": (
        "extern __shared__ int d[]; d[t] = v; __syncthreads(); out = d[(t + 70) % 256];",
        "x.roll(-70, -1)",
    ),
    "lockstep_without_a_barrier": (
        "__shared__ int s[256]; s[t] = v; out = s[t ^ 63];",
        "w.flip(-1)",
    ),
    "lockstep_volatile": (
        "__shared__ volatile int s[256]; s[t] = v; for (int d = 32; d; "
        "d /= 2) s[t] = s[t] + s[t ^ d]; out = s[t];",
        "w.sum(-1, True) + 0 * w",
    ),
    "return_before_a_barrier": (
        "__shared__ int s[100]; out = 0; if (t >= 100) return; s[t] = v; __syncthreads(); "
        "out = s[99 - t];",
        "torch.cat([x[:, :100].flip(-1), 0 * x[:, 100:]], 1)",
    ),
    "a_wave_spins_on_another": (
        "__shared__ volatile int s; if (t == 0) s = -1; __syncthreads(); "
        "if (t == 255) s = v; while (s < 0) {} out = s;",
        "x[:, -1:] + 0 * x",
    ),
    "barrier_count": ("out = __syncthreads_count(v & 1);", "(x & 1).sum(-1, True) + 0 * x"),
    "lds_atomics": (
        "__shared__ int s; if (t == 0) s = 0; __syncthreads(); atomicMax(&s, v * 256 + t); "
        "__syncthreads(); out = s;",
        "(x * 256 + torch.arange(256)).amax(-1, True) + 0 * x",
    ),
    "printf_and_assert": (
        'if (t == 0) printf("%d %s", v, "a"); assert(v >= 0); out = v + gridDim.y;',
        "x + 3",
    ),
    "unaligned_vector": (
        "int4 q = *(const int4*)(x + 1 + (t & ~3) % 252); out = q.x + q.y * q.z - q.w;",
        "(lambda i: x[0, i] + x[0, i + 1] * x[0, i + 2] - x[0, i + 3])(1 + "
        "(torch.arange(256) & ~3) % 252) + 0 * x",
    ),
}
FLOAT_CASES = {
    "math": (
        "out = erff(v) + tanhf(v) + __expf(-v * v) + log1pf(v * v) + rsqrtf(1 + v * v) + "
        "sinf(v) + powf(2, v / 8) + __fdividef(v, 3);",
        "x.erf() + x.tanh() + (-x * x).exp() + (x * x).log1p() + (1 + x * x).rsqrt() + "
        "x.sin() + 2 ** (x / 8) + x / 3",
    ),
    "double_math": (
        "out = exp(v / 8.0) + sqrt(1.0 + v * v) + log(1.0 + v * v) + cos((double)v);",
        "(x / 8).exp() + (1 + x * x).sqrt() + (1 + x * x).log() + x.cos()",
    ),
    "fp16": (
        "out = 1000 * (__half2float(__hmul(__float2half(v), __float2half(3))) - 3 * v);",
        "1000 * ((x.half() * 3).double() - 3 * x.double())",
    ),
    "fp16_pairs": (
        "__half2 p = __floats2half2_rn(v, 1); out = __low2float(__hadd2(p, __lowhigh2highlow(p)));",
        "x.half() + 1",
    ),
    "bf16": (
        "out = __bfloat162float(__float2bfloat16(v)) + float(__bf16(v)) + float(at::BFloat16(v));",
        "3 * x.bfloat16().float()",
    ),
    "float_atomics": (
        "__shared__ float s; if (t == 0) s = 0; __syncthreads(); atomicAdd(&s, v * v); "
        "__syncthreads(); out = s;",
        "(x * x).sum(-1, True) + 0 * x",
    ),
}
CASES = INTEGER_CASES | FLOAT_CASES
PRELUDE = """#include <hip/hip_runtime.h>
#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>
__device__ __noinline__ int count_lanes() { return __popcll(__ballot(1)); }
// The workgroup has three dimensions, so every case also checks how threads map to lanes.
#define CASE(name, T, ...)                                                        \\
  __global__ void name##_kernel(const T* x, T* y, int n) {                        \\
    const int t = threadIdx.x + 16 * (threadIdx.y + 8 * threadIdx.z), lane = t % warpSize; \\
    T v = x[blockIdx.y * 256 + t];                                                \\
    T& out = y[blockIdx.y * 256 + t];                                             \\
    __VA_ARGS__                                                                   \\
  }                                                                               \\
  at::Tensor name(at::Tensor x) {                                                 \\
    auto y = at::empty_like(x);                                                   \\
    name##_kernel<<<dim3(1, 3), dim3(16, 8, 2), 1024>>>(x.data_ptr<T>(), y.data_ptr<T>(), 3); \\
    return y;                                                                     \\
  }
"""
SOURCE = PRELUDE + "".join(
    f"CASE(case_{name}, {'int' if name in INTEGER_CASES else 'float'}, {body})\n"
    for name, (body, _) in CASES.items()
)


def with_lds(declaration, expression, launch="<<<10, 64>>>"):
    helper = f"__device__ float via_lds(float v) {{ {declaration} return {expression}; }}"
    return elementwise("fmaxf(via_lds(x[i]), 0.f)", launch, helper)


STORE = "s[threadIdx.x * 7] = v; __syncthreads();"
# Sample: its source, its status, and words of its reason.
LIMITS = {
    "builtin": (elementwise("__builtin_amdgcn_s_getreg(6)"), "unsupported", "amdgcn.s.getreg"),
    "assembly": (
        elementwise(
            "f(x[i])",
            declarations=(
                '__device__ float f(float v) { asm("v_max_f32 %0, v1, %1" : "=v"(v) : "v"(v)); '
                "return v; }"
            ),
        ),
        "unsupported",
        "inline assembly on fixed registers (v_max_f32",
    ),
    "builtin_never_reached": (
        elementwise("n < 0 ? __builtin_amdgcn_s_getreg(6) : fmaxf(x[i], 0.f)"),
        "passed",
        "",
    ),
    "device_malloc": (
        elementwise("*(volatile float*)malloc(n)"),
        "unsupported",
        "malloc in a kernel",
    ),
    "vendor_library": (
        elementwise(declarations="#include <miopen/miopen.h>"),
        "unsupported",
        "miopen/miopen.h",
    ),
    "runtime_function": (
        elementwise(declarations="hipError_t e = hipFreeArray(nullptr);"),
        "unsupported",
        "hipFreeArray",
    ),
    "own_function_undefined": (
        elementwise(declarations="int nowhere(); int e = nowhere();"),
        "compile_error",
        "nowhere() is declared and never defined",
    ),
    "mask_of_32_bits": (elementwise("__shfl_sync(0xffffffff, x[i], 0)"), "compile_error", "64-bit"),
    "lds_of_gfx950": (
        with_lds(
            f"__shared__ float s[40000]; {STORE}", "s[threadIdx.x * 7] + 0 * !s[39999 - blockIdx.x]"
        ),
        "passed",
        "",
    ),
    "static_lds_too_large": (
        with_lds(f"__shared__ float s[50000]; {STORE}", "s[(int)v]"),
        "compile_error",
        "local memory",
    ),
    "dynamic_lds_too_large": (
        with_lds(f"extern __shared__ float s[]; {STORE}", "v", "<<<10, 64, 200000>>>"),
        "runtime_error",
        "200000 bytes of dynamic LDS",
    ),
    "past_launch_bounds": (
        elementwise(launch="<<<5, 128>>>").replace(
            "void kernel", "void __launch_bounds__(64) kernel"
        ),
        "runtime_error",
        "refused a launch",
    ),
    "output_left_unwritten": (elementwise(launch="<<<9, 64>>>"), "incorrect", "24 of 600"),
    "failed_assertion": (
        elementwise("(assert(i != 70), x[i])"),
        "runtime_error",
        "failed assert or trap in kernel kernel at level2_1/failed_assertion.hip:6, "
        "workgroup (1, 0, 0), thread (6, 0, 0)",
    ),
}


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    tasks = {"level2/1_ReLU.py": task("return torch.relu(x)")}
    samples = {f"level2_1/{name}.hip": case[0] + BINDING for name, case in LIMITS.items()}
    samples["level2_1/snapshot.py"] = submission(forward="torch.cuda.memory_snapshot()")
    load = f"load_inline('cases', SOURCE, functions={[f'case_{name}' for name in CASES]})"
    for number, (name, (_, expected)) in enumerate(CASES.items(), start=1):
        draw = (
            "randint(0, 1000, (3, 256), dtype=torch.int32)"
            if name in INTEGER_CASES
            else "randn(3, 256)"
        )
        forward = "w, lane = x.view(3, 4, 64), torch.arange(64)\n"
        forward += f"return ({expected}).reshape(3, 256).to(x.dtype)"
        tasks[f"level1/{number}_Case.py"] = task(forward, inputs=f"torch.{draw}")
        call = f"return extension.case_{name}(x)"
        samples[f"level1_{number}/{name}.py"] = submission(SOURCE, call, load=load)
    return score_samples(tmp_path_factory.mktemp("emulator"), tasks, samples)


@pytest.mark.parametrize("name", CASES)
def test_the_kernel_agrees_with_pytorch(scored, name):
    row = scored.row(name)
    assert row["status"] == "passed", f"{row['reason']}\n{row['log']}"


@pytest.mark.parametrize("name", LIMITS)
def test_limits_of_the_card_and_of_the_emulator(scored, name):
    _, status, words = LIMITS[name]
    row = scored.row(name)
    assert row["status"] == status, f"{row['reason']}\n{row['log']}"
    assert words in row["reason"]


def test_a_part_of_torch_cuda_that_is_not_emulated_is_unsupported(scored):
    row = scored.row("snapshot")
    assert row["status"] == "unsupported" and "a GPU build of torch" in row["reason"]


def test_the_row_reports_the_cards_resources(scored):
    assert scored.row("lds_of_gfx950")["kernels"][0]["lds_bytes"] == 160000


def test_the_runtime_defines_every_intrinsic_that_is_lowered_to_it(scored):
    library = (CpuCompiler.create("gfx950").support / "libkb_emulator.so").read_bytes()
    names = map(intrinsics.runtime_name, intrinsics.IN_THE_RUNTIME)
    assert [name for name in names if f"{name}\0".encode() not in library] == []
