"""Scaled MFMA and the scaled conversions, against tables of each format's values."""

import pytest
from harness import score_samples, submission, task

FORMATS = ["fp8", "bf8", "fp6", "bf6", "fp4"]
# The 8-bit values are PyTorch's, and the rest are listed from the OCP's microscaling formats.
TABLES = """
def signed(values):
    return torch.tensor([*values, *(-v for v in values)], dtype=torch.float64, device="cpu")

def table(name):
    if name in ("fp8", "bf8"):
        kind = torch.float8_e4m3fn if name == "fp8" else torch.float8_e5m2
        return torch.arange(256, dtype=torch.uint8, device="cpu").view(kind).double()
    if name == "fp6":
        return signed([n / 8 for n in (*range(16), *range(16, 32, 2), *range(32, 64, 4))])
    if name == "bf6":
        doubling = (m * 2**e for e in range(1, 7) for m in (4, 5, 6, 7))
        return signed([n / 16 for n in (*range(8), *doubling)])
    return signed([0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0])

def decode(name, codes):
    values = table(name).to(codes.device)
    return values[codes.long() % len(values)]

def encode(name, x, fraction=None):
    values = table(name).to(x.device)
    half = len(values) // 2
    grid = values[:half][: {"fp8": 127, "bf8": 124}.get(name, half)]
    below = (x.abs()[..., None] >= grid).sum(-1) - 1
    above = (below + 1).clamp(max=len(grid) - 1)
    past = (x.abs() - grid[below]) / (grid[above] - grid[below]).clamp(min=1e-9)
    to_nearest_even = (past > 0.5) | (past == 0.5) & (below % 2 == 1)
    up = to_nearest_even if fraction is None else past + fraction >= 1
    return torch.where(up, above, below) + half * (x < 0)

def next_seed(seed):
    return (seed << 1) % 2**32 ^ (seed >> 31) * 197
"""
# The size, the formats of A and B, and the bytes that hold their scales, if they have any.
PRODUCTS = [
    *((16, a, b, (a % 4, b % 4)) for a, b in [(0, 0), (1, 2), (3, 4), (4, 4), (4, 0), (2, 1)]),
    *((32, a, b, (b % 4, a % 4)) for a, b in [(0, 1), (0, 4), (2, 3), (4, 4)]),
    *((16, 0, 4, None), (32, 1, 0, None)),
]
PRODUCT_FORWARD = f"""codes, scales = x[:2] & 0xBF, x[2:, :, :4] % 5 - 2
products = []
for _, a, b, is_scaled in {PRODUCTS}:
    rows, columns = decode({FORMATS}[a], codes[0]), decode({FORMATS}[b], codes[1])
    if is_scaled:
        rows, columns = torch.stack([rows, columns]) * 2.0 ** scales.repeat_interleave(32, 2)
    products.append(rows @ columns.T)
return torch.stack(products).float()"""
# The C++ that gives item `i` of a result, and the same in Python. `v` has 32 numbers, `c` has 32
# codes, `s` is the scale and `r` the seed. `w8`, `w6` and `w4` hold the codes, packed.
CONVERSIONS = {
    **{
        f"item<8>(cvt(pk_{name}_{suffix})(old16, {pair}, s, true), 2 + i % 2)": (
            f"encode('{name}', v[:, i % 2] / s)"
        )
        for name in ("fp8", "bf8")
        for suffix, pair in [("f32", "v[0], v[1]"), ("f16", "h.s01"), ("bf16", "b.s01")]
    },
    "item<8>(cvt(pk_fp8_f32)(old16, v[0], v[1], s, true), i % 2)": "0x78 - 0x22 * (i % 2) + 0 * c",
    **{
        f"item<4>(cvt(pk_fp4_{suffix})(old, {pair}, s, 2), 4 + i % 2)": (
            "encode('fp4', v[:, i % 2] / s)"
        )
        for suffix, pair in [("f32", "v[0], v[1]"), ("f16", "h.s01"), ("bf16", "b.s01")]
    },
    "item<4>(cvt(pk_fp4_f32)(old, v[0], v[1], s, 0), 2 + i % 6)": "6 - i % 6 + 0 * c",
    "item<6>(cvt(2xpk16_fp6_f32)(v.even, v.odd, s), i)": "encode('fp6', v / s)",
    "item<6>(cvt(pk32_bf6_f16)(h, s), i)": "encode('bf6', v / s)",
    "item<6>(cvt(pk32_fp6_bf16)(b, s), i)": "encode('fp6', v / s)",
    "item<6>(cvt(sr_pk32_bf6_f32)(v, r, s), i)": "encode('bf6', v / s, fractions)",
    "item<4>(cvt(sr_pk_fp4_f32)(old, v.s01, r, s, 3), 6 + i % 2)": (
        "encode('fp4', v / s, fractions)[:, i % 2]"
    ),
    "item<8>(cvt(sr_fp8_f16)(old, h[0], r, s, 1), 1)": "encode('fp8', v / s, fractions)[:, 0 * i]",
    "item<8>(__builtin_amdgcn_cvt_sr_bf8_f32(v[0], r, old, 2), 2)": (
        "encode('bf8', v, fractions)[:, 0 * i]"
    ),
    "__builtin_amdgcn_cvt_sr_bf16_f32(b.s01, 256.f + (codes[0] & 31) / 4.f, r, true)[1]": (
        "256 + 2 * ((c & 31) / 8 + fractions).floor()[:, 0 * i]"
    ),
    "cvt(f32_bf8)(w8[0], s, 3)": "decode('bf8', c[:, 0 * i + 3]) * s",
    "cvt(f16_fp8)(h.s01, w8[0], s, 2, true)[i % 2]": (
        "torch.where(i % 2 == 1, decode('fp8', c[:, 2:3]) * s, v[:, :1])"
    ),
    **{
        f"cvt(pk_{wide}_{name})({word}, s, {part})[i % 2]": (
            f"decode('{name}', c[:, {2 * part} + i % 2]) * s"
        )
        for wide in ("f32", "f16", "bf16")
        for name, word, part in [("fp8", "w8[0]", 1), ("fp4", "w4[0]", 3)]
    },
    "cvt(pk32_f32_fp6)(w6, s)[i]": "decode('fp6', c) * s",
    "cvt(pk32_bf16_bf6)(w6, s)[i]": "decode('bf6', c) * s",
    "float(__hip_fp4_e2m1(v[i]))": "decode('fp4', encode('fp4', v))",
}
CONVERSION_FORWARD = f"""i = torch.arange(32, device=x.device)
v, c, s = (x[0] - 128) / 16, x[1] & 0xBF, 2.0 ** (x[2, :, :1] % 5 - 2)
seeds = [(x[3, :, 0].long() << 24) + 0x5A5A5A]
for _ in range(31):
    seeds.append(next_seed(seeds[-1]))
fractions = torch.stack(seeds, 1).double() / 2**32
return torch.stack([item.float() for item in ({", ".join(CONVERSIONS.values())})])"""
SOURCE = f"""#include <hip/hip_runtime.h>
#include <hip/hip_fp4.h>
#define cvt(name) __builtin_amdgcn_cvt_scalef32_##name
template <class T, int N> using Vector = T __attribute__((ext_vector_type(N)));
template <int N, class Code> __device__ Vector<int, N> packed(int bits, Code code) {{
  int words[N] = {{}};
  _Pragma("nounroll") for (int bit = 0; bit < 32 * bits; ++bit)
    words[bit / 32] |= ((code(bit / bits) & 0xBF) >> bit % bits & 1) << bit % 32;
  Vector<int, N> result;
  for (int n = 0; n < N; ++n) result[n] = words[n];
  return result;
}}
template <int BITS, class T> __device__ int item(T value, int index) {{
  unsigned char bytes[sizeof value + 1] = {{}};
  __builtin_memcpy(bytes, &value, sizeof value);
  const int first = index * BITS;
  return (bytes[first / 8] | bytes[first / 8 + 1] << 8) >> first % 8 & (1 << BITS) - 1;
}}
__device__ __noinline__ Vector<int, 8> operand(const int* row, int format, int group, int depth) {{
  return packed<8>(format < 2 ? 8 : format < 4 ? 6 : 4, [&](int i) {{
    return row[format < 2 ? i / 16 * depth / 2 + group * 16 + i % 16 : group * 32 + i]; }});
}}
template <int S, int A, int B, bool SCALED, int BYTE_A, int BYTE_B>
__global__ void product(const int* x, float* d) {{
  constexpr int K = 2048 / S;
  const int lane = threadIdx.x, group = lane / S;
  const int* row = x + (blockIdx.x * S + lane % S) * 128;
  const int* column = x + 4096 + (blockIdx.y * S + lane % S) * 128;
  Vector<float, S * S / 64> sums = {{}};
  for (int k = 0; k < 128; k += K) {{
    const auto a = operand(row + k, A, group, K), b = operand(column + k, B, group, K);
    const int sa = SCALED ? (125 + row[8192 + k / 32 + group] % 5) << 8 * BYTE_A : 0;
    const int sb = SCALED ? (125 + column[8192 + k / 32 + group] % 5) << 8 * BYTE_B : 0;
    if constexpr (S == 16) sums = __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4(
        a, b, sums, A, B, BYTE_A, sa, BYTE_B, sb);
    else sums = __builtin_amdgcn_mfma_scale_f32_32x32x64_f8f6f4(
        a, b, sums, A, B, BYTE_A, sa, BYTE_B, sb);
  }}
  for (int r = 0; r < S * S / 64; ++r)
    d[(blockIdx.x * S + r % 4 + 4 * group + r / 4 * 8) * 32 + blockIdx.y * S + lane % S] = sums[r];
}}
at::Tensor products(at::Tensor x) {{
  auto d = at::empty({{{len(PRODUCTS)}, 32, 32}}, x.options().dtype(at::kFloat));
"""
for index, (size, a, b, scale_bytes) in enumerate(PRODUCTS):
    numbers = (size, a, b, int(bool(scale_bytes)), *(scale_bytes or (0, 0)))
    SOURCE += f"product<{', '.join(map(str, numbers))}><<<dim3({32 // size}, {32 // size}), 64>>>"
    SOURCE += f"(x.data_ptr<int>(), d.data_ptr<float>() + {index * 1024});\n"
SOURCE += """return d; }
__global__ void convert(const int* x, float* y) {
  const int *row = x + blockIdx.x * 32, *codes = row + 512, i = threadIdx.x, old = 0x12345678;
  const auto old16 = __builtin_bit_cast(Vector<short, 2>, old);
  Vector<float, 32> v;
  for (int n = 0; n < 32; ++n) v[n] = (row[n] - 128) / 16.f;
  const auto h = __builtin_convertvector(v, Vector<_Float16, 32>);
  const auto b = __builtin_convertvector(v, Vector<__bf16, 32>);
  const auto code = [&](int n) { return codes[n]; };
  const auto w8 = packed<8>(8, code), w4 = packed<8>(4, code);
  const auto w6 = __builtin_bit_cast(Vector<unsigned, 6>, packed<6>(6, code));
  // Only its exponent counts.
  const float s = ldexpf(1.75f, row[1024] % 5 - 2);
  const unsigned r = (unsigned(row[1536]) << 24) + 0x5A5A5A;
  y += blockIdx.x * 32 + i;
"""
SOURCE += "".join(f"y[{512 * index}] = {text};\n" for index, text in enumerate(CONVERSIONS))
SOURCE += f"""}}
at::Tensor conversions(at::Tensor x) {{
  auto y = at::empty({{{len(CONVERSIONS)}, 16, 32}}, x.options().dtype(at::kFloat));
  convert<<<16, 32>>>(x.data_ptr<int>(), y.data_ptr<float>());
  return y;
}}
"""


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    load = "load_inline('narrow', SOURCE, functions=['products', 'conversions'])"
    draw = "torch.randint(0, 256, {}, dtype=torch.int32)".format
    tasks = {
        "level1/1_Products.py": task(PRODUCT_FORWARD, draw((4, 32, 128)), constants=TABLES),
        "level1/2_Conversions.py": task(CONVERSION_FORWARD, draw((4, 16, 32)), constants=TABLES),
    }
    samples = {
        f"level1_{number}/{name}.py": submission(SOURCE, f"return extension.{name}(x)", load=load)
        for number, name in [(1, "products"), (2, "conversions")]
    }
    return score_samples(tmp_path_factory.mktemp("narrow"), tasks, samples, "--kb-size=full")


@pytest.mark.parametrize("name", ["products", "conversions"])
def test_it_agrees_with_the_tables(scored, name):
    row = scored.row(name)
    assert row["status"] == "passed", f"{row['reason']}\n{row['log']}"
