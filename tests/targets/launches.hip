// A program with kernels and launches of many forms, for printing_cuda_runtime.cpp.
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>
#include <torch/types.h>

#define LAUNCH(n) ops::scale<float, n><<<n, 64>>>(x, n)

constexpr int blocks_for(int n) { return (n + 63) / 64; }
enum class Mode { kPlain, kTwice };
struct Pair {
  float first, second;
};

__device__ __forceinline__ float squash(Pair p) { return std::max(tanh(p.first), p.second); }

__global__ void __launch_bounds__(256) plain(float* __restrict__ x, float a) {
  extern __shared__ float tile[];
#define STEPS 3
#pragma unroll
  for (int i = 0; i < STEPS; ++i) tile[i] = squash({x[i], a});  // A brace: }
  *x = __shfl_down(tile[threadIdx.x], 1) + __half2float(__float2half(a)) + '}' + __LINE__;
}

#define hidden renamed_by_a_macro
static __global__ void hidden(float* x, float a) { *x = pow(a, 2) + abs(a); }
extern "C" __global__ void unmangled(float* x, float a) { *x = min(a, 1.0); }
__global__ void never_launched(float* x, float a) { *x = a * blocks_for(100); }

namespace ops {
template <class T, int kBy, Mode kMode = Mode::kPlain>
__global__ void scale(T* x, float a) {
  *x *= kMode == Mode::kTwice ? 2 * a : kBy;
}
}  // namespace ops

namespace {
__global__ void unnamed(float* x, float a) { *x -= a; }
}  // namespace

void launch_all(const torch::Tensor& tensor) {
  TORCH_CHECK(!tensor.defined(), "k<<<1, 1>>>(x) }");
  auto* x = reinterpret_cast<float*>(0x1000);
  plain<<<dim3(blocks_for(130), STEPS), 256, 4 * sizeof(float), hipStream_t(0x20)>>>(x, 1);
  hipLaunchKernelGGL(hidden, min(3, 4u), dim3(max(8, 16)), 0, 0, nullptr, abs(-2.5f));
  hipLaunchKernelGGL(HIP_KERNEL_NAME(ops::scale<double, 2, Mode::kTwice>), 1, 2, 0, 0, 0, 3.5);
  unmangled<<<1, 1>>>(x + 1, min(-1, 1u));
  unnamed<<<1, 256>>>(x, __LINE__);
  LAUNCH(4);
  AT_DISPATCH_FLOATING_TYPES(torch::kDouble, "", [&] { ops::scale<scalar_t, 6><<<1, 1>>>(0, 7); });
  if (false) LAUNCH(5);
}

int main() { launch_all({}); }
