// A ReLU that builds as it stands with hipcc and with nvcc, under torch's builder and under ours.
#include <torch/extension.h>

__global__ void relu_kernel(const float4* x, float4* y, int64_t quads) {
  const int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i >= quads) return;
  const float4 v = x[i];
  y[i] = make_float4(fmaxf(v.x, 0.f), fmaxf(v.y, 0.f), fmaxf(v.z, 0.f), fmaxf(v.w, 0.f));
}

torch::Tensor relu(torch::Tensor x) {
  TORCH_CHECK(x.numel() % 4 == 0, "x must hold whole float4s");
  auto y = torch::empty_like(x);
  const int64_t quads = x.numel() / 4;
  relu_kernel<<<(quads + 255) / 256, 256>>>(reinterpret_cast<const float4*>(x.data_ptr<float>()),
                                            reinterpret_cast<float4*>(y.data_ptr<float>()), quads);
  return y;
}
