// A depthwise convolution with its filter in dynamic LDS, as a bare .hip file with a parameter.
//
// `run` is called with the task's inputs and then the reference's parameters. It does not get the
// constructor's arguments, so it takes the task's stride of 1, with no padding and no bias, as
// given.

#include <hip/hip_runtime.h>
#include <torch/extension.h>

constexpr int kTileWidth = 32;
constexpr int kTileHeight = 8;

// blockIdx.x is the plane: one channel of one image.
__global__ void depthwise_kernel(const float* __restrict__ x, const float* __restrict__ weight,
                                 float* __restrict__ y, int channels, int height, int width,
                                 int side) {
  extern __shared__ float filter[];
  const int64_t plane = blockIdx.x;
  const int taps = side * side;
  for (int i = threadIdx.y * kTileWidth + threadIdx.x; i < taps; i += kTileWidth * kTileHeight) {
    filter[i] = weight[blockIdx.x % channels * taps + i];
  }
  __syncthreads();

  const int out_height = height - side + 1, out_width = width - side + 1;
  const int row = blockIdx.z * kTileHeight + threadIdx.y;
  const int col = blockIdx.y * kTileWidth + threadIdx.x;
  if (row >= out_height || col >= out_width) return;
  const float* corner = x + (plane * height + row) * width + col;
  float sum = 0.f;
  for (int r = 0; r < side; ++r) {
    for (int c = 0; c < side; ++c) sum += corner[r * width + c] * filter[r * side + c];
  }
  y[(plane * out_height + row) * out_width + col] = sum;
}

torch::Tensor run(torch::Tensor x, torch::Tensor weight) {
  TORCH_CHECK(x.is_cuda() && x.is_contiguous(), "x must be a contiguous device tensor");
  TORCH_CHECK(weight.is_contiguous() && weight.size(0) == x.size(1),
              "weight must be contiguous, with one filter per channel");
  const int channels = x.size(1), height = x.size(2), width = x.size(3), side = weight.size(2);
  const int out_height = height - side + 1, out_width = width - side + 1;
  auto y = torch::empty({x.size(0), channels, out_height, out_width}, x.options());
  const dim3 blocks(x.size(0) * channels, (out_width + kTileWidth - 1) / kTileWidth,
                    (out_height + kTileHeight - 1) / kTileHeight);
  hipLaunchKernelGGL(depthwise_kernel, blocks, dim3(kTileWidth, kTileHeight),
                     sizeof(float) * side * side, 0, x.data_ptr<float>(), weight.data_ptr<float>(),
                     y.data_ptr<float>(), channels, height, width, side);
  return y;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
