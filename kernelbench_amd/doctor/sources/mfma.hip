// Every dense or scaled MFMA of gfx942 and gfx950. Operands go straight into registers and results
// straight out of them, so nothing here assumes a layout. Small integers are exact in every format.
#include "probe.h"

namespace {

template <class T>
struct Plain {
  using Stored = T;
  __device__ static T encode(int value) { return T(value); }
};

struct Bf16 {
  using Stored = uint16_t;
  __device__ static uint16_t encode(int value) { return __float_as_uint(value) >> 16; }
};

template <int kMantissaBits>
struct EightBits {
  using Stored = uint8_t;
#ifdef __gfx942__
  static constexpr int kBias = 64 >> kMantissaBits;  // FNUZ
#else
  static constexpr int kBias = (64 >> kMantissaBits) - 1;  // OCP
#endif
  __device__ static uint8_t encode(int value) {
    const uint32_t bits = __float_as_uint(value < 0 ? -value : value);
    const uint32_t magnitude = (bits >> (23 - kMantissaBits)) - ((127 - kBias) << kMantissaBits);
    return (value != 0) * ((value < 0) << 7 | magnitude);
  }
};

using F64 = Plain<double>;
using F32 = Plain<float>;
using F16 = Plain<_Float16>;
using I32 = Plain<int32_t>;
using I8 = Plain<int8_t>;
using Fp8 = EightBits<3>;
using Bf8 = EightBits<2>;

// One lane's share of a matrix. The builtins take it as a vector of some type, or as an integer.
template <class Format, int kCount>
struct Share {
  typename Format::Stored items[kCount];

  __device__ explicit Share(const int* rows) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) items[i] = Format::encode(rows[i * kLanes + threadIdx.x]);
  }

  template <class Wanted>
  __device__ operator Wanted() const {
    return __builtin_bit_cast(Wanted, items);
  }

  template <class Result>
  __device__ void record(Records& out, Result result) {
    __builtin_memcpy(items, &result, sizeof items);
#pragma unroll
    for (int i = 0; i < kCount; ++i) out.put(int(items[i]));
  }
};

// A lane has `inputs` items of A and of B, and `outputs` of C and of D.
#define RECORD(label, name, A, B, inputs, C, outputs, ...)             \
  {                                                                    \
    const Share<A, inputs> a(x);                                       \
    const Share<B, inputs> b(x + 16 * kLanes);                         \
    Share<C, outputs> c(x + 32 * kLanes);                              \
    out.begin(label, outputs);                                         \
    c.record(out, __builtin_amdgcn_mfma_##name(a, b, c, __VA_ARGS__)); \
  }

#define MFMA(name, ...) RECORD("mfma_" #name, name, __VA_ARGS__, 0, 0, 0)

#define MODIFIED(cbsz, abid, blgp, name, ...)                                                 \
  RECORD("mfma_" #name " cbsz:" #cbsz " abid:" #abid " blgp:" #blgp, name, __VA_ARGS__, cbsz, \
         abid, blgp)

#define EACH_BLGP(...)            \
  MODIFIED(0, 0, 1, __VA_ARGS__); \
  MODIFIED(0, 0, 2, __VA_ARGS__); \
  MODIFIED(0, 0, 3, __VA_ARGS__); \
  MODIFIED(0, 0, 4, __VA_ARGS__); \
  MODIFIED(0, 0, 5, __VA_ARGS__); \
  MODIFIED(0, 0, 6, __VA_ARGS__); \
  MODIFIED(0, 0, 7, __VA_ARGS__)

__device__ void shapes(Records& out, const int* x) {
  MFMA(f64_16x16x4f64, F64, F64, 1, F64, 4);
  // AMD's ISA guide and its Matrix Instruction Calculator disagree on the layout of this output.
  MFMA(f64_4x4x4f64, F64, F64, 1, F64, 1);

  MFMA(f32_32x32x1f32, F32, F32, 1, F32, 32);
  MFMA(f32_16x16x1f32, F32, F32, 1, F32, 16);
  MFMA(f32_4x4x1f32, F32, F32, 1, F32, 4);
  MFMA(f32_32x32x2f32, F32, F32, 1, F32, 16);
  MFMA(f32_16x16x4f32, F32, F32, 1, F32, 4);

  MFMA(f32_32x32x4f16, F16, F16, 4, F32, 32);
  MFMA(f32_16x16x4f16, F16, F16, 4, F32, 16);
  MFMA(f32_4x4x4f16, F16, F16, 4, F32, 4);
  MFMA(f32_32x32x8f16, F16, F16, 4, F32, 16);
  MFMA(f32_16x16x16f16, F16, F16, 4, F32, 4);

  MFMA(f32_32x32x4bf16_1k, Bf16, Bf16, 4, F32, 32);
  MFMA(f32_16x16x4bf16_1k, Bf16, Bf16, 4, F32, 16);
  MFMA(f32_4x4x4bf16_1k, Bf16, Bf16, 4, F32, 4);
  MFMA(f32_32x32x8bf16_1k, Bf16, Bf16, 4, F32, 16);
  MFMA(f32_16x16x16bf16_1k, Bf16, Bf16, 4, F32, 4);

  MFMA(i32_32x32x4i8, I8, I8, 4, I32, 32);
  MFMA(i32_16x16x4i8, I8, I8, 4, I32, 16);
  MFMA(i32_4x4x4i8, I8, I8, 4, I32, 4);
  MFMA(i32_32x32x16_i8, I8, I8, 8, I32, 16);
  MFMA(i32_16x16x32_i8, I8, I8, 8, I32, 4);

  MFMA(f32_32x32x16_fp8_fp8, Fp8, Fp8, 8, F32, 16);
  MFMA(f32_32x32x16_fp8_bf8, Fp8, Bf8, 8, F32, 16);
  MFMA(f32_32x32x16_bf8_fp8, Bf8, Fp8, 8, F32, 16);
  MFMA(f32_32x32x16_bf8_bf8, Bf8, Bf8, 8, F32, 16);
  MFMA(f32_16x16x32_fp8_fp8, Fp8, Fp8, 8, F32, 4);
  MFMA(f32_16x16x32_fp8_bf8, Fp8, Bf8, 8, F32, 4);
  MFMA(f32_16x16x32_bf8_fp8, Bf8, Fp8, 8, F32, 4);
  MFMA(f32_16x16x32_bf8_bf8, Bf8, Bf8, 8, F32, 4);

#ifdef __gfx942__
  MFMA(f32_32x32x4_xf32, F32, F32, 2, F32, 16);
  MFMA(f32_16x16x8_xf32, F32, F32, 2, F32, 4);
#endif
#ifdef __gfx950__
  MFMA(f32_32x32x16_f16, F16, F16, 8, F32, 16);
  MFMA(f32_16x16x32_f16, F16, F16, 8, F32, 4);
  MFMA(f32_32x32x16_bf16, Bf16, Bf16, 8, F32, 16);
  MFMA(f32_16x16x32_bf16, Bf16, Bf16, 8, F32, 4);
  MFMA(i32_32x32x32_i8, I8, I8, 16, I32, 16);
  MFMA(i32_16x16x64_i8, I8, I8, 16, I32, 4);
#endif
}

__device__ void modifiers(Records& out, const int* x) {
  // One block's A goes to all blocks.
  MODIFIED(1, 1, 0, f32_32x32x1f32, F32, F32, 1, F32, 32);
  MODIFIED(2, 3, 0, f32_16x16x1f32, F32, F32, 1, F32, 16);
  MODIFIED(4, 13, 0, f32_4x4x1f32, F32, F32, 1, F32, 4);

  // The guide and the calculator disagree on a cbsz that spans only some of the blocks.
  MODIFIED(1, 1, 0, f32_16x16x1f32, F32, F32, 1, F32, 16);
  MODIFIED(1, 0, 0, f32_4x4x1f32, F32, F32, 1, F32, 4);
  MODIFIED(2, 1, 0, f32_4x4x1f32, F32, F32, 1, F32, 4);
  MODIFIED(3, 6, 0, f32_4x4x1f32, F32, F32, 1, F32, 4);

  EACH_BLGP(f32_4x4x1f32, F32, F32, 1, F32, 4);
  EACH_BLGP(f32_16x16x4f32, F32, F32, 1, F32, 4);
  MODIFIED(4, 9, 3, f32_4x4x4f16, F16, F16, 4, F32, 4);
  MODIFIED(4, 2, 2, f32_4x4x4bf16_1k, Bf16, Bf16, 4, F32, 4);
  MODIFIED(2, 1, 5, i32_16x16x4i8, I8, I8, 4, I32, 16);

  // For f64, the bits of blgp negate A, B and C, and cbsz and abid do nothing.
  EACH_BLGP(f64_16x16x4f64, F64, F64, 1, F64, 4);
  MODIFIED(0, 0, 5, f64_4x4x4f64, F64, F64, 1, F64, 1);
  MODIFIED(1, 1, 0, f64_4x4x4f64, F64, F64, 1, F64, 1);
}

#ifdef __gfx950__
using Words8 = int __attribute__((ext_vector_type(8)));

// 32 numbers of fp8, fp6 (E2M3) or fp4, which take as many registers as each has bits.
template <int kBits>
__device__ Words8 packed(const int* rows) {
  // A byte for each magnitude from 0 to 4.
  constexpr uint64_t kCodes = kBits == 8 ? 0x4844403800 : kBits == 6 ? 0x1814100800 : 0x0605040200;
  Words8 words = {};
#pragma unroll
  for (int i = 0; i < 32; ++i) {
    const int value = rows[i * kLanes + threadIdx.x], word = i * kBits / 32, shift = i * kBits % 32;
    const uint32_t code = (value < 0) << (kBits - 1) | (kCodes >> 8 * abs(value) & 255);
    words[word] |= code << shift;
    if (shift + kBits > 32) words[word + 1] |= code >> (32 - shift);
  }
  return words;
}

// `m` and `n` are the bits of A's and B's numbers. A scale is 1 or 2, and is in byte 1 of A's
// register and in byte 2 of B's.
#define SCALED(shape, outputs, m, n)                                                               \
  {                                                                                                \
    Share<F32, outputs> c(x);                                                                      \
    out.begin("mfma_scale_f32_" #shape "_f8f6f4_v" #m "i32_v" #n "i32", outputs);                  \
    c.record(out, __builtin_amdgcn_mfma_scale_f32_##shape##_f8f6f4(a##m, b##n, c, 8 - m, 8 - n, 1, \
                                                                   scales, 2, scales));            \
  }
#define BOTH_SHAPES(m, n) SCALED(16x16x128, 4, m, n) SCALED(32x32x64, 16, m, n)
#define EACH_B(m) BOTH_SHAPES(m, 8) BOTH_SHAPES(m, 6) BOTH_SHAPES(m, 4)

__device__ void scaled(Records& out, const int* x) {
  const int scales = 0x7F7F00 + (x[threadIdx.x] > 0) * 0x100 + (x[threadIdx.x] & 1) * 0x10000;
  const int* b = x + 32 * kLanes;
  const Words8 a8 = packed<8>(x), a6 = packed<6>(x), a4 = packed<4>(x);
  const Words8 b8 = packed<8>(b), b6 = packed<6>(b), b4 = packed<4>(b);
  EACH_B(8);
  EACH_B(6);
  EACH_B(4);
}
#endif

}  // namespace

__global__ void __launch_bounds__(kLanes) mfma(const int* x, int* rows) {
  Records out(rows);
  shapes(out, x);
  modifiers(out, x);
#ifdef __gfx950__
  scaled(out, x);
#endif
  out.end();
}

BIND_PROBE(mfma)
