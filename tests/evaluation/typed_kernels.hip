// A workgroup for each row of 64. Each kernel has one fault, which it makes if it is told to.
#include <hip/hip_fp8.h>
#include <hip/hip_runtime.h>

#define ELEMENT (blockIdx.x * 64L + threadIdx.x)

__global__ void dequantise(uint8_t* x, float* scale, uint16_t* y, bool is_ocp) {
  const int exponent = x[ELEMENT] >> 3 & 15, steps = (x[ELEMENT] & 7) + (exponent ? 8 : 0);
  const float size = ldexpf(steps, max(exponent, 1) - 11 + is_ocp) * *scale;
  y[ELEMENT] = (__float_as_uint(size) + 0x8000) >> 16 ^ (x[ELEMENT] & 0x80) << 8;
}

__global__ void quantise(uint16_t* x, __hip_fp8_e4m3* y, float* scale, bool truncates) {
  float largest = 0;
  for (int i = 0; i < 64; ++i) {
    largest = fmaxf(largest, fabsf(__uint_as_float(x[blockIdx.x * 64L + i] << 16)));
  }
  const float value = __uint_as_float(x[ELEMENT] << 16) * (448 / largest);
  y[ELEMENT] = truncates ? __uint_as_float(__float_as_uint(value) & 0xFFF00000) : value;
  if (!threadIdx.x) scale[blockIdx.x] = largest / 448;
}

__global__ void append(float* x, float* cache, int64_t* slots, bool scribbles) {
  cache[slots[blockIdx.x] * 64 + threadIdx.x] = x[ELEMENT];
  if (scribbles && !ELEMENT) cache[slots[0] * 64 + 64] = 9;
}

__global__ void dot(double* x, double* gain, double* y, bool has_singles) {
  double total = 0;
  for (int i = 63; i >= 0; --i) {
    const double term = x[blockIdx.x * 64 + i] * gain[i];
    total += has_singles ? float(term) : term;
  }
  if (!threadIdx.x) y[blockIdx.x] = total;
}

__global__ void unpack(uint8_t* x, uint8_t* scale, float* y) {
  y[ELEMENT] = ldexpf(x[ELEMENT] & 7, scale[blockIdx.x] - 127);
}

template <class T>
T* data(const at::Tensor& tensor) {
  return static_cast<T*>(tensor.data_ptr());
}

std::vector<at::Tensor> run(int kernel, bool is_wrong, at::Tensor x, at::Tensor a, at::Tensor b) {
  const int rows = x.size(0);
  if (kernel == 2) {
    append<<<rows, 64>>>(data<float>(x), data<float>(a), data<int64_t>(b), is_wrong);
    return {};
  }
  if (kernel == 3) {
    auto y = x.new_empty({rows});
    dot<<<rows, 64>>>(data<double>(x), data<double>(a), data<double>(y), is_wrong);
    return {y};
  }
  auto y = at::empty_like(x, kernel == 1 ? torch::kFloat8_e4m3fn
                             : kernel    ? at::kFloat
                                         : at::kBFloat16);
  if (kernel == 1) {
    auto scale = x.new_empty({rows, 1}, at::kFloat);
    quantise<<<rows, 64>>>(data<uint16_t>(x), data<__hip_fp8_e4m3>(y), data<float>(scale),
                           is_wrong);
    return {y, scale};
  }
  if (kernel) {
    unpack<<<rows, 64>>>(data<uint8_t>(x), data<uint8_t>(a), data<float>(y));
  } else {
    dequantise<<<rows, 64>>>(data<uint8_t>(x), data<float>(a), data<uint16_t>(y), is_wrong);
  }
  return {y};
}
