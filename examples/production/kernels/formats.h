// Narrow number formats. fp8 and fp4 are converted in software, which every card can run.
#pragma once

#include <hip/hip_bf16.h>
#include <hip/hip_runtime.h>
#include <torch/extension.h>

#include <cstdint>
#include <cstring>

using Bf16 = __hip_bfloat16;

template <class T>
T* elements(const torch::Tensor& tensor) {
  TORCH_CHECK(tensor.is_cuda() && tensor.is_contiguous(), "needs a contiguous device tensor");
  return static_cast<T*>(tensor.data_ptr());
}

inline torch::Tensor empty_beside(const torch::Tensor& other, torch::IntArrayRef shape,
                                  torch::ScalarType type) {
  return torch::empty(shape, other.options().dtype(type));
}

constexpr unsigned ceil_div(int64_t count, int64_t size) { return (count + size - 1) / size; }

__device__ inline float round_to_bf16(float value) {
  return __bfloat162float(__float2bfloat16(value));
}

// E4M3. The FNUZ kind has an exponent bias of 8, where OCP's has 7, and no negative zero.
struct Fp8 {
  bool is_fnuz;

  static Fp8 of(const torch::Tensor& codes) {
    return {codes.scalar_type() == torch::kFloat8_e4m3fnuz};
  }

  static Fp8 of_this_card() {
#ifdef __HIP__
    static const bool is_gfx942 = [] {
      hipDeviceProp_t card;
      TORCH_CHECK(hipGetDeviceProperties(&card, 0) == hipSuccess, "cannot query the card");
      return std::strncmp(card.gcnArchName, "gfx942", 6) == 0;
    }();
    return {is_gfx942};
#else
    return {false};
#endif
  }

  torch::ScalarType type() const {
    return is_fnuz ? torch::kFloat8_e4m3fnuz : torch::kFloat8_e4m3fn;
  }

  __device__ float largest() const { return is_fnuz ? 240.f : 448.f; }

  // The scale that brings a magnitude of `peak` to the largest code.
  __device__ float scale_for(float peak) const { return fmaxf(peak, 1e-10f) / largest(); }

  // In a float's fields, the bits are right but for the bias. That holds for subnormals too.
  __device__ float decode(unsigned code) const {
    const float value = __uint_as_float((code & 0x80) << 24 | (code & 0x7f) << 20);
    return value * (is_fnuz ? 0x1p119f : 0x1p120f);
  }

  // It saturates, and rounds to the nearest even.
  __device__ uint8_t encode(float value) const {
    // A number of FNUZ has the code that twice the number has in OCP.
    const float size = fminf(fabsf(value), largest()) * (is_fnuz ? 2.f : 1.f);
    const unsigned bits = __float_as_uint(size);
    const unsigned normal = ((bits + 0x7ffff + (bits >> 20 & 1)) >> 20) - (120 << 3);
    const unsigned code = size < 0x1p-6f ? unsigned(rintf(size * 0x1p9f)) : normal;
    return is_fnuz && code == 0 ? 0 : code | (__float_as_uint(value) >> 31) << 7;
  }
};

// Of codes that are packed two to a byte, with the even one in the low half.
__device__ inline unsigned nibble_at(const uint8_t* packed, int64_t index) {
  return packed[index / 2] >> (index % 2 * 4) & 15;
}

__device__ inline float decode_e2m1(unsigned code) {
  // Each hexadecimal digit is twice a magnitude.
  const float size = 0.5f * (0xc8643210u >> (code & 7) * 4 & 15);
  return code & 8 ? -size : size;
}

// It saturates, and rounds to the nearest even.
__device__ inline unsigned encode_e2m1(float value) {
  const float size = fminf(fabsf(value), 6.f);
  const float code = size < 2.f   ? rintf(size * 2.f)
                     : size < 4.f ? rintf(size) + 2.f
                                  : rintf(size / 2.f) + 4.f;
  return unsigned(code) | (__float_as_uint(value) >> 31) << 3;
}

__device__ inline float decode_e8m0(unsigned code) {
  return code ? __uint_as_float(code << 23) : 0x1p-127f;
}
