"""MFMA on the cpu target. Small integers are exact in every format, so results must be equal."""

import pytest
from harness import score_samples, submission, task

# The builtin, its size, depth and blocks, and the formats of A, B and C.
FAMILIES = {
    "f32": [
        (f"f32_{s}x{s}x{k}f32", s, k, blocks, "float, float, float")
        for s, k, blocks in [(16, 4, 1), (32, 2, 1), (32, 1, 2), (16, 1, 4), (4, 1, 16)]
    ],
    "f64": [
        ("f64_16x16x4f64", 16, 4, 1, "double, double, double"),
        ("f64_4x4x4f64", 4, 4, 4, "double, double, double"),
    ],
    "f16_and_bf16": [
        (f"f32_{s}x{s}x{k}{suffix}", s, k, blocks, f"{kind}, {kind}, float")
        for kind, old, new in [("_Float16", "f16", "_f16"), ("__bf16", "bf16_1k", "_bf16")]
        for s, k, blocks, suffix in [
            *((16, 16, 1, old), (32, 8, 1, old), (16, 32, 1, new), (32, 16, 1, new)),
            *((32, 4, 2, old), (16, 4, 4, old), (4, 4, 16, old)),
        ]
    ],
    "i8": [
        (f"i32_{s}x{s}x{k}{'i8' if blocks > 1 else '_i8'}", s, k, blocks, "int8_t, int8_t, int")
        for s, k, blocks in [
            *((16, 32, 1), (32, 16, 1), (16, 64, 1), (32, 32, 1)),
            *((32, 4, 2), (16, 4, 4), (4, 4, 16)),
        ]
    ],
    "fp8": [
        (f"f32_{s}x{s}x{k}_{a}_{b}", s, k, 1, f"{a}, {b}, float")
        for s, k in [(16, 32), (32, 16)]
        for a in ("fp8", "bf8")
        for b in ("fp8", "bf8")
    ],
}
# The first index of a mismatch is a place in this list.
SHAPES = [shape for family in FAMILIES.values() for shape in family]
# With no loads to get wrong: the builtin, its modifiers, and D by lane and register, in terms of
# `a` and `b` by lane. The indices are those that AMD's Matrix Instruction Calculator prints.
LANE_CASES = [
    ("f32_16x16x4f32", 4, "0, 0, 0", "sum(a[i + k] * b[l % 16 + k] for k in (0, 16, 32, 48))"),
    ("f32_32x32x2f32", 16, "0, 0, 0", "sum(a[wide_i + k] * b[l % 32 + k] for k in (0, 32))"),
    ("f32_16x16x1f32", 16, "2, 1, 0", "a[16 + i] * b[r // 4 * 16 + l % 16]"),
    (
        "f32_16x16x1f32",
        16,
        "1, 1, 3",
        "a[r // 8 * 32 + 16 + i] * b[(r // 4 * 16 + l % 16 + 16) % 64]",
    ),
    ("f32_4x4x1f32", 4, "4, 13, 2", "a[52 + r % 4] * b[32 + l % 32]"),
    ("f32_4x4x1f32", 4, "0, 0, 6", "a[l // 4 * 4 + r % 4] * b[32 + l % 16]"),
    (
        "f64_16x16x4f64",
        4,
        "0, 0, 1",
        "-sum(a[r % 4 * 4 + l // 16 + k] * b[l % 16 + k] for k in (0, 16, 32, 48))",
    ),
]
SOURCE = """#include <hip/hip_runtime.h>
#include <hip/hip_fp8.h>
using fp8 = __hip_fp8_e4m3;
using bf8 = __hip_fp8_e5m2;
template <class T, int N> using Vector = T __attribute__((ext_vector_type(N)));
// The builtins take their operands as vectors of other types, or as integers.
template <class T, int N> struct Operand {
  T items[N];
  template <class Wanted> __device__ operator Wanted() const {
    return __builtin_bit_cast(Wanted, items);
  }
};
// Sixteen products of 32 x 64 by 64 x 32, with `a` and `b` both holding rows of 64.
template <int S, int K, int BLOCKS, class A, class B, class C, class Mfma>
__device__ void gemm(const int* a, const int* b, int* d, Mfma mfma) {
  constexpr int INPUTS = S * K * BLOCKS / 64, OUTPUTS = S * S * BLOCKS / 64;
  const int lane = threadIdx.x, top = blockIdx.x * S, left = blockIdx.y * S;
  const int first = blockIdx.z * BLOCKS;
  const int start =
      (first + lane / S % BLOCKS) * 2048 + lane % S * 64 + lane / (S * BLOCKS) * INPUTS;
  std::conditional_t<OUTPUTS == 1, C, Vector<C, OUTPUTS>> sums = {};
  _Pragma("nounroll") for (int k = 0; k < 64; k += K) {
    Operand<A, INPUTS> rows;
    Operand<B, INPUTS> columns;
    _Pragma("nounroll") for (int item = 0; item < INPUTS; ++item) {
      rows.items[item] = A(float(a[start + top * 64 + k + item]));
      columns.items[item] = B(float(b[start + left * 64 + k + item]));
    }
    sums = mfma(rows, columns, sums);
  }
  _Pragma("nounroll") for (int r = 0; r < OUTPUTS; ++r) {
    int row = r % 4 + (S == 4 ? 0 : 4 * (lane / S)) + (S == 32 ? r % 16 / 4 * 8 : 0);
    if (sizeof(C) == 8) row = 4 * r + lane / 16;
    const int block = S == 4 ? lane / 4 % BLOCKS : r / (OUTPUTS / BLOCKS + (S == 4));
    d[(first + block) * 1024 + (top + row) * 32 + left + lane % S] = ((C*)&sums)[r];
  }
}
#define GEMM(name, S, K, BLOCKS, ...) __global__ void name(const int* a, const int* b, int* d) { \\
  gemm<S, K, BLOCKS, __VA_ARGS__>(a, b, d, [](auto a, auto b, auto c) {                          \\
    return __builtin_amdgcn_mfma_##name(a, b, c, 0, 0, 0); }); }
#define LANES(index, name, C, N, ...) {                                                          \\
  auto sums = __builtin_amdgcn_mfma_##name(x[lane], x[64 + lane], Vector<C, N>{}, __VA_ARGS__);  \\
  for (int r = 0; r < 16; ++r) d[index * 1024 + lane * 16 + r] = sums[r % N]; }
__global__ void lanes_kernel(const int* x, int* d);
at::Tensor lanes(at::Tensor x, int count) {
  auto d = at::empty({count, 64, 16}, x.options());
  lanes_kernel<<<1, 64>>>(x.data_ptr<int>(), d.data_ptr<int>());
  return d;
}
__global__ void misuse_kernel(const int* x, int* d, int how) {
  Vector<float, 4> sums = {};
  const float v = x[threadIdx.x];
  if (how == 0) sums = __builtin_amdgcn_mfma_f32_16x16x4f32(v, v, sums, 1, 0, 0);
  if (how == 1 && v > 0) sums = __builtin_amdgcn_mfma_f32_16x16x4f32(v, v, sums, 0, 0, 0);
  d[threadIdx.x] = sums[0];
}
at::Tensor misuse(at::Tensor x, int how) {
  auto d = at::empty_like(x);
  misuse_kernel<<<1, 64>>>(x.data_ptr<int>(), d.data_ptr<int>(), how);
  return d;
}
"""
# Ways to use an accumulator. Each adds A B to it 100 times, which is more than a lane can queue.
SOURCE += """
using Sums = Vector<float, 4>;
#define ADD(sums) __builtin_amdgcn_mfma_f32_16x16x4f32(a, b, sums, 0, 0, 0)
#define TIMES(n) _Pragma("nounroll") for (int k = 0; k < (n); ++k)
__device__ __noinline__ Sums add_in_a_call(float a, float b, Sums sums) { return ADD(sums); }
__global__ void chains_kernel(const int* x, int* d, int n) {
  __shared__ float passed[128];
  const int lane = threadIdx.x % 64;
  const float a = x[lane], b = x[64 + lane];
  Sums ways[8] = {}, earlier = {}, other = {}, seen = {};
  TIMES(n) { earlier = ways[0]; ways[0] = ADD(ways[0]); }
  ways[0] = n * (ways[0] - earlier);
  TIMES(n) { const Sums sum = ADD(other); other = ways[1]; ways[1] = sum; }
  ways[1] += other;
  TIMES(n) { ways[2] = ADD(ways[2]); if (k == lane) seen = ways[2]; }
  ways[2] = n * seen / (lane + 1);
  TIMES(n / 4) { Sums part = {}; TIMES(n / 25) part = ADD(part); ways[3] += part; }
  TIMES(n) ways[4] = add_in_a_call(a, b, ways[4]);
  TIMES(n) ways[5] = k % 3 ? ADD(ways[5]) : ADD(ways[5] * 2) - ways[5];
  TIMES(n) {
    float moved = a;
    if (lane < 32 && k % 7 == 0) moved = __shfl(a, lane);
    ways[6] = __builtin_amdgcn_mfma_f32_16x16x4f32(moved, b, ways[6], 0, 0, 0);
  }
  TIMES(n) {
    passed[threadIdx.x] = a;
    __syncthreads();
    ways[7] = __builtin_amdgcn_mfma_f32_16x16x4f32(passed[threadIdx.x ^ 64], b, ways[7], 0, 0, 0);
    __syncthreads();
  }
  _Pragma("unroll") for (int item = 0; item < 32; ++item)
    d[(threadIdx.x / 64 * 8 + item / 4) * 256 + (lane / 16 * 4 + item % 4) * 16 + lane % 16] =
        rintf(ways[item / 4][item % 4]);
}
at::Tensor chains(at::Tensor x) {
  auto d = at::empty({16, 16, 16}, x.options());
  chains_kernel<<<1, 128>>>(x.data_ptr<int>(), d.data_ptr<int>(), 100);
  return d;
}
"""
SOURCE += "".join(f"GEMM({', '.join(map(str, shape))})\n" for shape in SHAPES)
SOURCE += "__global__ void lanes_kernel(const int* x, int* d) { const int lane = threadIdx.x;\n"
for index, (name, count, modifiers, _) in enumerate(LANE_CASES):
    kind = "double" if name.startswith("f64") else "float"
    SOURCE += f"LANES({index}, {name}, {kind}, {count}, {modifiers})\n"
SOURCE += "}\n"
SOURCE += "at::Tensor gemms(at::Tensor x) { const int* a = x.data_ptr<int>();\n"
SOURCE += f"auto d = at::empty({{{len(SHAPES)}, 16, 32, 32}}, x.options());\n"
for index, (name, size, _, blocks, _) in enumerate(SHAPES):
    grid = f"dim3({32 // size}, {32 // size}, {16 // blocks})"
    SOURCE += f"{name}<<<{grid}, 64>>>(a, a + 32768, d.data_ptr<int>() + {index * 16384});\n"
SOURCE += "return d; }\n"
REFUSALS = {"no_such_block": "cbsz or abid", "divergent": "only some lanes"}


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    load = "load_inline('mfma', SOURCE, functions=['gemms', 'lanes', 'misuse', 'chains'])"
    draw = "torch.randint(-4, 5, {}, dtype=torch.int32)".format
    by_lane = f"""a, b = x
l, r = torch.meshgrid(torch.arange(64), torch.arange(16), indexing="ij")
i, wide_i = l // 16 * 4 + r % 4, r // 4 * 8 + l // 32 * 4 + r % 4
return torch.stack([{", ".join(case[3] for case in LANE_CASES)}])"""
    tasks = {"level2/1_Lanes.py": task(by_lane, inputs=draw((2, 64)))}
    calls = {"level2_1/lanes": f"lanes(x, {len(LANE_CASES)})"}
    calls |= {f"level2_1/{name}": f"misuse(x, {how})" for how, name in enumerate(REFUSALS)}
    product = "torch.matmul(x[0].float(), x[1].float().mT).int()"
    forward = f"return {product}.repeat({len(SHAPES)}, 1, 1, 1)"
    tasks["level1/1_Gemm.py"] = task(forward, inputs=draw((2, 16, 32, 64)))
    calls["level1_1/gemms"] = "gemms(x)"
    forward = "return (100 * x[0].T.float() @ x[1].float()).int().repeat(16, 1, 1)"
    tasks["level1/2_Chains.py"] = task(forward, inputs=draw((2, 4, 16)))
    calls["level1_2/chains"] = "chains(x)"
    samples = {
        f"{path}.py": submission(SOURCE, f"return extension.{call}", load=load)
        for path, call in calls.items()
    }
    return score_samples(tmp_path_factory.mktemp("mfma"), tasks, samples, "--kb-size=full")


@pytest.mark.parametrize("name", ["gemms", "lanes", "chains"])
def test_every_shape_agrees_with_pytorch(scored, name):
    row = scored.row(name)
    assert row["status"] == "passed", f"{row['reason']}\n{row['log']}"


@pytest.mark.parametrize("name", REFUSALS)
def test_what_the_isa_leaves_undefined_is_unsupported(scored, name):
    row = scored.row(name)
    assert row["status"] == "unsupported" and REFUSALS[name] in row["reason"]
