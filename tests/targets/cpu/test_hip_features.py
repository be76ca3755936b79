"""Builtins, HIP's host functions, torch's headers and torch.cuda, on the cpu target."""

import pytest
from harness import RELU_TASK, score_samples, submission, task

# One wave, whose lanes hold `v` and `u`. Each pair is a kernel's expression and PyTorch's. A group
# is one submission, and the first index of a mismatch is the number of the case.
BUILTINS = {
    "lanes": [
        ("writelane(B(readlane)(u, 9), 5, v)", "torch.where(lane == 5, u[9], v)"),
        ("B(mov_dpp)(v, 0x121, 15, 15, true)", "v.view(4, 16).roll(1, 1).flatten()"),
        (
            "B(update_dpp)(u, v, 0x142, 0xA, 15, false)",
            "torch.where(lane & 16 > 0, v[lane // 16 * 16 - 1], u)",
        ),
        (
            "B(permlane16_swap)(v, u, false, false)[0]",
            "torch.where(lane & 16 > 0, u[lane ^ 16], v)",
        ),
        ("B(permlane32_swap)(v, u, false, false)[1]", "torch.where(lane < 32, v[lane ^ 32], u)"),
        ("first_pair(Half2{_Float16(v), _Float16(u)})[1]", "u[0] + 0 * v"),
        (
            "B(wave_reduce_add_u32)(v, 0) + B(wave_reduce_min_i32)(u, 0)",
            "v.sum() + u.min() + 0 * v",
        ),
        ("v > 0 ? B(wave_reduce_fadd_f32)(u, 0) : 0", "(v > 0) * (u * (v > 0)).sum()"),
        ("__reduce_add_sync(~0ull, v) + __reduce_max_sync(~0ull, u)", "v.sum() + u.max() + 0 * v"),
        ("swapped({v, u}).first - swapped({u, v}).first", "u - v"),
        ("__popcll(__match_any(v & 3))", "(v & 3 == (v & 3)[:, None]).sum(1)"),
        ("B(inverse_ballot_w64)(B(sicmp)(v, u, 40))", "v < u"),
        ("__popcll(B(fcmpf)(v, u, 3))", "(v >= u).sum() + 0 * v"),
        ("float(__shfl_xor(__hip_bfloat16(float(v)), 3))", "v[lane ^ 3]"),
        ("WARP_SHFL_XOR(at::Half(v), 7)", "v[lane ^ 7]"),
    ],
    "groups": [
        ("(s[block.thread_rank()] = v, block.sync(), s[63 - lane])", "v.flip(0)"),
        (
            "tile.shfl_down(v, 2) + tile.meta_group_rank()",
            "v[torch.where(lane % 16 < 14, lane + 2, lane)] + lane // 16",
        ),
        ("(scratch[lane] = v, tile.sync(), scratch[lane ^ 15])", "v[lane ^ 15]"),
        ("v > 0 ? cg::coalesced_threads().thread_rank() : 0", "(v > 0) * ((v > 0).cumsum(0) - 1)"),
        ("v > 0 ? cg::coalesced_threads().shfl(v, 0) : 0", "(v > 0) * v[(v > 0).int().argmax()]"),
        ("tile.ballot(v > 0)", "((v > 0) << lane % 16).view(4, 16).sum(1)[lane // 16]"),
        ("tile.shfl_xor(v, 5) + tile.num_threads()", "v[lane ^ 5] + 16"),
        (
            "tile.any(v > 90) + 2 * tile.all(v > -90)",
            "((v > 90).view(4, 16).any(1) + 2 * (v > -90).view(4, 16).all(1))[lane // 16]",
        ),
        (
            "__popcll(tile.match_any(v & 3))",
            "((v & 3 == (v & 3)[:, None]) & (lane // 16 == lane[:, None] // 16)).sum(1)",
        ),
        (
            "cg::binary_partition(cg::coalesced_threads(), v > 0).size()",
            "((v > 0) == (v > 0)[:, None]).sum(1)",
        ),
        (
            '({ s[lane] = u; asm volatile("s_waitcnt lgkmcnt(0) ; LDS\\n\\ts_barrier" '
            '::: "memory"); s[lane ^ 1]; })',
            "u[lane ^ 1]",
        ),
        (
            '({ int p = v, q = u; asm volatile("s_nop %2" : "+v"(p), "+v"(q) : "n"(1)); '
            "p - 2 * q; })",
            "v - 2 * u",
        ),
    ],
    "arithmetic": [
        ("B(fdot2)(Half2{_Float16(v), 2}, Half2{_Float16(u), 3}, v, false)", "v * u + 6 + v"),
        ("B(fdot2_f32_bf16)(as_bf16(v, 2), as_bf16(u, 3), v, false)", "v * u + 6 + v"),
        ("B(sdot4)(v << 24 | 2, u << 24 | 3, v, false)", "v * u + 6 + v"),
        ("B(sdot2)(Short2{short(v), 2}, Short2{short(u), 3}, v, false)", "v * u + 6 + v"),
        ("B(udot8)(v & 255, 0x21, 0, false)", "(v & 15) + 2 * (v >> 4 & 15)"),
        ("B(sad_u8)(v & 255, u & 255, 1)", "((v & 255) - (u & 255)).abs() + 1"),
        ("B(bitop3_b32)(v, u, lane, 0xCA)", "v & u | ~v & lane"),
        ("B(cvt_pkrtz)(0, 2049.5f + 2 * lane)[1]", "2048 + 2 * lane"),
        (
            "256 * B(frexp_mantf)(v) + B(frexp_expf)(u)",
            "256 * v.float().frexp()[0] + u.float().frexp()[1]",
        ),
        ("B(classf)(v, 8 << lane % 2 * 5)", "torch.where(lane % 2 == 0, v < 0, v > 0)"),
        ("divide(v * (u | 1), u | 1)", "v"),
        ("1000 * sin(ldexp(double(v), 14 * lane))", "1000 * (v * 2 ** (14 * lane).double()).sin()"),
        (
            "B(cvt_pk_f32_fp8)(B(cvt_pk_fp8_f32)(v, u, 0, true), true)[1]",
            "u.to(torch.float8_e4m3fn)",
        ),
        ("B(cvt_f32_bf8)(B(cvt_pk_bf8_f32)(v, u, 0, false), 0)", "v.to(torch.float8_e5m2)"),
        ("float(__hip_fp8_e4m3(9.f * v))", "(9 * v).clamp(-448, 448).to(torch.float8_e4m3fn)"),
        ("float(hip_bfloat16(257.f * v))", "(257 * v).bfloat16()"),
        ("c10::cuda::compat::max(float(v), float(u))", "v.maximum(u)"),
        (
            "(h = 0, __syncthreads(), gpuAtomicAdd(&h, v & 1), __syncthreads(), h)",
            "(v & 1).sum() + 0 * v",
        ),
    ],
    "narrow_formats": [
        ("float(__hip_fp8_e5m2(900.f * v))", "(900 * v).clamp(-57344, 57344).to(e5m2)"),
        ("float2(__hip_fp8x2_e4m3(float2(v, 4 * u))).y", "(4 * u).to(e4m3)"),
        ("float4(__hip_fp8x4_e5m2(float4(0, 1, v, u))).z", "v.to(e5m2)"),
        ("__hip_fp8_e4m3(__float2half(v / 512.f)).__x", "(v / 512).to(e4m3).view(torch.uint8)"),
        ("__hip_fp8_e4m3(double(v) / 7).__x", "(v / 7).to(e4m3).view(torch.uint8)"),
        (
            "__hip_cvt_float_to_fp8(5 * v, __HIP_NOSAT, __HIP_E4M3) & 127",
            "(5 * v.abs()).clamp(0, 448).to(e4m3).view(torch.uint8) | 127 * (v.abs() > 92)",
        ),
        (
            "512 * float(__half(__hip_cvt_fp8_to_halfraw(lane, __HIP_E4M3)))",
            "512 * lane.byte().view(e4m3).float()",
        ),
        ("float(__float2bfloat16(257.f * v))", "(257 * v).bfloat16()"),
        ("float(__double2bfloat16(259. * v))", "(259 * v).bfloat16()"),
        ("__float22bfloat162_rn(float2(v, 263 * u)).y", "(263 * u).bfloat16()"),
        (
            "__hfma2(__bfloat162bfloat162(v), __bfloat162bfloat162(u), __bfloat162bfloat162(3)).y",
            "(v * u + 3).bfloat16()",
        ),
        ("__hmul_rn(__half(v), __half(u))", "(v * u).half()"),
        ("__half2float(__float2half_rz(2049.5f + 2 * lane))", "2048 + 2 * lane"),
        ("__half2float(__float2half_ru(2048.5f + 2 * lane))", "2050 + 2 * lane"),
        ("__half2float(__float2half_rd(-2048.5f - 2 * lane))", "-2050 - 2 * lane"),
        ("__high2float(__shfl_xor(twice(__half(v)), 1))", "v[lane ^ 1]"),
        ("added<__half>(v & 1)", "((v & 1) * (lane % 3 == lane[:, None] % 3)).sum(1)"),
        ("added<__hip_bfloat16>(v & 1)", "((v & 1) * (lane % 3 == lane[:, None] % 3)).sum(1)"),
    ],
}
SOURCE = """#include <ATen/hip/Atomic.cuh>
#include <ATen/hip/DeviceUtils.cuh>
#include <ATen/hip/HIPContext.h>
#include <ATen/hip/HIPEvent.h>
#include <c10/hip/HIPMathCompat.h>
#include <hip/hip_bfloat16.h>
#include <hip/hip_cooperative_groups.h>
#include <hip/hip_ext.h>
#include <hip/hip_ext_ocp.h>
#include <hip/hip_fp4.h>
#include <hip/hip_fp8.h>
#include <hip_bf16.h>  // As HipKittens names it.
namespace cg = cooperative_groups;
#define B(name) __builtin_amdgcn_##name
using Half2 = _Float16 __attribute__((ext_vector_type(2)));
using Bf2 = __bf16 __attribute__((ext_vector_type(2)));
using Short2 = short __attribute__((ext_vector_type(2)));
extern "C" __device__ int writelane(int, int, int) asm("llvm.amdgcn.writelane.i32");
__device__ Half2 first_pair(Half2 pair) {
  return __builtin_bit_cast(Half2, B(readfirstlane)(__builtin_bit_cast(int, pair)));
}
__device__ Short2 as_bf16(__bf16 a, __bf16 b) { return __builtin_bit_cast(Short2, Bf2{a, b}); }
__device__ constexpr __half2 twice(const __half& h) { return __half2{h, h}; }
// The count is odd, so the word that holds the last sum ends past the array.
template <class T>
__device__ float added(float value) {
  alignas(4) static __device__ T sums[3];
  sums[threadIdx.x % 3] = 0.f;
  __syncthreads();
  unsafeAtomicAdd(&sums[threadIdx.x % 3], T(value));
  __syncthreads();
  return sums[threadIdx.x % 3];
}
// LLVM's names for these have brackets and spaces in them.
namespace {
struct Pair { int first, second; };
__device__ __noinline__ Pair swapped(Pair pair) { return {pair.second, pair.first}; }
__global__ void takes_a_pair(Pair pair, int* y) { *y = swapped(pair).first; }
}
void launch_with_a_pair(int* y) { takes_a_pair<<<1, 1>>>({1, 2}, y); }
__device__ float divide(float n, float d) {
  bool scaled;
  const float bottom = B(div_scalef)(n, d, false, &scaled);
  const float top = B(div_scalef)(n, d, true, &scaled);
  const float inverse = B(rcpf)(bottom), guess = top * inverse;
  return B(div_fixupf)(B(div_fmasf)(fmaf(-bottom, guess, top), inverse, guess, scaled), d, n);
}
#define GROUP(name, count, ...)                                                 \\
  __global__ void name##_kernel(const int* x, int* y, int* scratch) {           \\
    const int lane = threadIdx.x, v = x[lane], u = x[64 + lane];                \\
    __shared__ int s[64];                                                       \\
    __shared__ at::Half h;                                                      \\
    auto block = cg::this_thread_block();                                       \\
    auto tile = cg::tiled_partition<16>(block);                                 \\
    __VA_ARGS__                                                                 \\
  }                                                                             \\
  at::Tensor name(at::Tensor x) {                                               \\
    auto y = at::empty({count, 64}, x.options()), scratch = at::empty_like(x);  \\
    name##_kernel<<<1, 64>>>(x.data_ptr<int>(), y.data_ptr<int>(), scratch.data_ptr<int>()); \\
    return y;                                                                   \\
  }

__global__ void __launch_bounds__(256) relu(const float* x, float* y) {
  y[blockIdx.x * 100 + threadIdx.x] = fmaxf(x[blockIdx.x * 100 + threadIdx.x], 0);
}
__global__ void with_lds(int* x) {
  __shared__ volatile int s[100];
  s[x[0]] = 1;
}
#define OK C10_HIP_CHECK
at::Tensor host_functions(at::Tensor x) {
  TORCH_CHECK(torch::cuda::is_available() && at::cuda::getNumGPUs() == 1);
  at::cuda::OptionalCUDAGuard guard;
  guard.set_device(x.device());
  c10::cuda::CUDAStreamGuard on_side(at::cuda::getStreamFromPool(true));
  TORCH_CHECK(on_side.current_stream().device() == x.device());

  int units, minor, resident, workgroups, threads, priority;
  OK(hipDeviceGetAttribute(&units, hipDeviceAttributeMultiprocessorCount, x.get_device()));
  OK(hipDeviceGetAttribute(&minor, hipDeviceAttributeComputeCapabilityMinor, 0));
  OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&resident, relu, 256, 50000));
  OK(hipOccupancyMaxPotentialBlockSize(&workgroups, &threads, relu));
  TORCH_CHECK(units == 256 && minor == 5 && resident == 3 && threads == 256 && workgroups == 2048);
  hipFuncAttributes attributes;
  OK(hipFuncGetAttributes(&attributes, (const void*)relu));
  size_t free_bytes, total_bytes, pitch;
  OK(hipMemGetInfo(&free_bytes, &total_bytes));
  TORCH_CHECK(attributes.maxThreadsPerBlock == 256 && total_bytes >> 30 == 288);
  TORCH_CHECK(hipGetErrorName(hipSetDevice(1)) == std::string("hipErrorInvalidDevice"));
  C10_CUDA_CLEAR_ERROR();

  auto allow = [](int bytes) {
    (void)hipFuncSetAttribute((const void*)with_lds, hipFuncAttributeMaxDynamicSharedMemorySize,
                              bytes);
    return hipGetLastError();
  };
  const int room = 160 * 1024 - 400;
  TORCH_CHECK(allow(room) == 0 && allow(room + 1) == 1 && allow(200000) == 1 && allow(-1) == 1);
  void* nothing = &units;
  OK(hipMalloc(&nothing, 0));
  TORCH_CHECK(!nothing);
  OK(hipFree(nothing));

  hipStream_t stream;
  OK(hipStreamCreateWithPriority(&stream, hipStreamNonBlocking, -1));
  OK(hipStreamGetPriority(stream, &priority));
  char* rows;
  int word;
  OK(hipMallocPitch((void**)&rows, &pitch, 400, 6));
  OK(hipMemsetD32(rows, 0x01020304, 100));
  OK(hipMemcpyDtoH(&word, rows + 396, 4));
  TORCH_CHECK(priority == -1 && word == 0x01020304);
  auto copy = at::empty_like(x), y = at::empty_like(x);
  OK(hipMemcpy2D(rows, pitch, x.data_ptr(), 400, 400, 6, hipMemcpyDefault));
  OK(hipMemcpy2DAsync(copy.data_ptr(), 400, rows, pitch, 400, 6, hipMemcpyDefault, stream));
  hipExtLaunchKernelGGL(relu, 6, 100, 0, stream, nullptr, nullptr, 0,
                        copy.data_ptr<float>(), y.data_ptr<float>());
  OK(hipStreamSynchronize(stream));
  OK(hipStreamQuery(stream));
  OK(hipStreamDestroy(stream));
  OK(hipFree(rows));
  at::cuda::CUDAEvent done;
  done.record();
  torch::cuda::synchronize();
  return y;
}

at::Tensor device_by_name(at::Tensor x) { return at::empty({4}, at::device(at::Device("cuda"))); }
"""
for group, cases in BUILTINS.items():
    lines = (f"y[{index} * 64 + lane] = {case[0]};" for index, case in enumerate(cases))
    SOURCE += f"GROUP({group}, {len(cases)}, {' '.join(lines)})\n"

TORCH_CUDA = """
side, start = torch.cuda.Stream(priority=-1), torch.cuda.Event(enable_timing=True)
start.record()
side.wait_stream(torch.cuda.current_stream(x.device))
with torch.cuda.stream(side), torch.cuda.device_of(x), torch.cuda.nvtx.range("relu"):
    y = extension.host_functions(x.cuda(non_blocking=True))
assert side.query() and start.elapsed_time(side.record_event()) > 0 and side.device == x.device
torch.accelerator.synchronize()
return y
"""
AT_IMPORT = """
free, total = torch.cuda.mem_get_info()
assert total == torch.cuda.get_device_properties(0).total_memory > torch.cuda.memory_allocated()
torch.cuda.reset_peak_memory_stats()
generator = torch.Generator(device="cuda").manual_seed(1)
assert isinstance(generator, torch.Generator)
assert isinstance(torch.default_generator, torch.Generator)
noise = torch.randn(2, 2, device="cuda:0", generator=generator)
with torch.cuda.amp.autocast():
    assert nn.Linear(2, 2).cuda().to(0)(noise).dtype == torch.float16
with torch.device("cuda"):
    assert torch.ones(1).is_cuda
torch.set_default_device("cuda")
assert torch.cuda.FloatTensor([1]).type("torch.cuda.HalfTensor") == torch.ones(1)
"""
# A call in `forward`, and words of the reason why it is unsupported.
UNEMULATED = {
    "device_by_name": "a GPU build of torch",
}
# A source that does not build here, its status, and words of its reason. With none of torch's
# headers, it fails quickly.
REFUSED = {
    "rocwmma": ("#include <rocwmma/rocwmma.hpp>", "unsupported", "rocwmma"),
    "newer_hip": ("#include <hip/cooperative_groups/hip_reduce.h>", "unsupported", "hip_reduce.h"),
    "newer_groups": (
        "#include <hip/hip_cooperative_groups.h>\nauto add = cooperative_groups::plus<int>();",
        "unsupported",
        "plus",
    ),
    # Not beside hip_fp4.h, which in ROCm 7.2 defines some of the same functions.
    "fp6_compiles": (
        "#include <hip/hip_fp6.h>\n__global__ void k(float* x) { *x = __hip_fp6_e2m3(*x); }\n"
        'static_assert(false, "all before this line is sound");',
        "compile_error",
        "all before this line is sound",
    ),
    "invented_hip_header": ("#include <hip/foo.h>", "compile_error", "hip/foo.h"),
    "invented_rocprim_header": ("#include <rocprim/nonsense.hpp>", "compile_error", "nonsense"),
    "invented_conversion": (
        "#include <hip/hip_fp8.h>\nint x = __hip_cvt_int_to_fp8(1);",
        "compile_error",
        "__hip_cvt_int_to_fp8",
    ),
    "folder_that_no_flag_names": ("#include <hip_bf16.h>", "compile_error", "hip_bf16.h"),
    "undeclared_hipsparse": ("hipsparseHandle_t handle;", "unsupported", "hipsparseHandle_t"),
    "builtin_of_another_card": (
        "__global__ void k(int* x) { *x = __builtin_amdgcn_permlanex16(*x, *x, 0, 0, 0, 0); }",
        "compile_error",
        "needs target feature",
    ),
}


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    functions = [*BUILTINS, *UNEMULATED, "host_functions"]
    flags = ["-I/opt/rocm/include/hip"]
    load = f"load_inline('features', SOURCE, functions={functions}, extra_cflags={flags})"
    tasks = dict(RELU_TASK)
    bare = "load_inline('bare', SOURCE, no_implicit_headers=True)"
    samples = {
        f"level1_1/{name}.py": submission(f"#include <hip/hip_runtime.h>\n{case[0]}\n", load=bare)
        for name, case in REFUSED.items()
    }
    samples["level1_1/host.py"] = submission(SOURCE, TORCH_CUDA, top=AT_IMPORT, load=load)
    for name in UNEMULATED:
        forward = f"extension.{name}(x)\nreturn extension.host_functions(x)"
        samples[f"level1_1/{name}.py"] = submission(SOURCE, forward, load=load)
    for number, (group, cases) in enumerate(BUILTINS.items(), start=1):
        rows = ", ".join(f"({case[1]}).double().int()" for case in cases)
        tasks[f"level2/{number}_Cases.py"] = task(
            f"(v, u), lane = x, torch.arange(64)\nreturn torch.stack([{rows}])",
            inputs="torch.randint(-100, 100, (2, 64), dtype=torch.int32)",
            constants="e4m3, e5m2 = torch.float8_e4m3fn, torch.float8_e5m2",
        )
        call = f"return extension.{group}(x)"
        samples[f"level2_{number}/{group}.py"] = submission(SOURCE, call, load=load)
    return score_samples(tmp_path_factory.mktemp("features"), tasks, samples)


@pytest.mark.parametrize("name", [*BUILTINS, "host"])
def test_the_submission_agrees_with_pytorch(scored, name):
    row = scored.row(name)
    assert row["status"] == "passed", f"{row['reason']}\n{row['log']}"


@pytest.mark.parametrize("name", UNEMULATED)
def test_what_only_a_card_can_run_is_unsupported(scored, name):
    row = scored.row(name)
    assert row["status"] == "unsupported" and UNEMULATED[name] in row["reason"], row["reason"]


@pytest.mark.parametrize("name", REFUSED)
def test_a_failed_build_is_the_submissions_fault_only_if_rocm_would_refuse_it(scored, name):
    _, status, words = REFUSED[name]
    row = scored.row(name)
    assert row["status"] == status and words in row["reason"], row["reason"]
