// Good and bad ways to write four tasks. They assume the tasks' real sizes.
#include <hip/hip_runtime.h>
#include <torch/extension.h>

// Each thread takes `run` elements in a row, and then jumps by the whole grid.
__global__ void relu(const float* x, float* y, long n, int run) {
  const long step = long(gridDim.x) * blockDim.x * run;
  for (long i = (long(blockIdx.x) * blockDim.x + threadIdx.x) * run; i < n; i += step) {
    for (int j = 0; j < run; ++j) y[i + j] = fmaxf(x[i + j], 0);
  }
}

__global__ void relu4(const float4* x, float4* y) {
  const long i = long(blockIdx.x) * blockDim.x + threadIdx.x;
  const float4 v = x[i];
  y[i] = make_float4(fmaxf(v.x, 0), fmaxf(v.y, 0), fmaxf(v.z, 0), fmaxf(v.w, 0));
}

// A team of threads shares a row. Each has every team-th element, or else a piece of its own.
template <bool kInPieces>
__global__ void softmax(const float* x, float* y, int width, int team) {
  __shared__ float parts[1024];
  const int member = threadIdx.x % team, leader = threadIdx.x - member;
  const long row = (long(blockIdx.x) * blockDim.x + threadIdx.x) / team;
  x += row * width, y += row * width;
  const int first = kInPieces ? member * (width / team) : member, step = kInPieces ? 1 : team;
  const int end = kInPieces ? first + width / team : width;
  float sum = 0;
  for (int i = first; i < end; i += step) sum += expf(x[i]);
  parts[threadIdx.x] = sum;
  for (int half = team / 2; __syncthreads(), half; half /= 2) {
    if (member < half) parts[threadIdx.x] += parts[threadIdx.x + half];
  }
  for (int i = first; i < end; i += step) y[i] = expf(x[i]) / parts[leader];
}

// A thread adds up `run` rows of one column.
__global__ void sum(const float* x, float* y, int rows, int columns, int run, bool is_across) {
  const long i = long(blockIdx.x) * blockDim.x + threadIdx.x, pieces = rows / run;
  const long column = is_across ? i / pieces : i % columns;
  const long piece = is_across ? i % pieces : i / columns;
  if (column >= columns || piece >= pieces) return;
  x += (long(blockIdx.y) * rows + piece * run) * columns + column;
  float total = 0;
  for (int row = 0; row < run; ++row) total += x[long(row) * columns];
  atomicAdd(y + blockIdx.y * columns + column, total);
}

__global__ void naive(const float* a, const float* b, float* c, int n, bool is_swapped) {
  const int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 8 + threadIdx.y;
  const int row = is_swapped ? x : y, column = is_swapped ? y : x;
  float total = 0;
  for (int k = 0; k < n; ++k) total += a[row * n + k] * b[k * n + column];
  c[row * n + column] = total;
}

// Each thread has kEach by kEach outputs. A transposed tile of b has bank conflicts.
template <int kEach, bool kIsTransposed>
__global__ void tiled(const float* a, const float* b, float* c, int n) {
  constexpr int kSide = 16 * kEach;
  __shared__ float left[kSide][32], right[32 * kSide];
  const int x = threadIdx.x, y = threadIdx.y, top = blockIdx.y * kSide, edge = blockIdx.x * kSide;
  auto at = [](int k, int column) { return kIsTransposed ? column * 32 + k : k * kSide + column; };
  float totals[kEach][kEach] = {};
  for (int start = 0; start < n; start += 32) {
    for (int i = y * 16 + x; i < 32 * kSide; i += 256) {
      left[i / 32][i % 32] = a[(top + i / 32) * n + start + i % 32];
      right[at(i / kSide, i % kSide)] = b[(start + i / kSide) * n + edge + i % kSide];
    }
    __syncthreads();
    for (int k = 0; k < 32; ++k) {
      for (int i = 0; i < kEach; ++i) {
        for (int j = 0; j < kEach; ++j)
          totals[i][j] += left[y + 16 * i][k] * right[at(k, x + 16 * j)];
      }
    }
    __syncthreads();
  }
  for (int i = 0; i < kEach; ++i) {
    for (int j = 0; j < kEach; ++j) c[(top + y + 16 * i) * n + edge + x + 16 * j] = totals[i][j];
  }
}

float* data(const torch::Tensor& tensor) { return tensor.data_ptr<float>(); }

torch::Tensor run_relu(torch::Tensor x, int64_t workgroups, int64_t threads, int64_t run) {
  auto y = torch::empty_like(x);
  if (run) {
    relu<<<workgroups, threads>>>(data(x), data(y), x.numel(), run);
  } else {
    relu4<<<x.numel() / 4 / threads, threads>>>((float4*)data(x), (float4*)data(y));
  }
  return y;
}

torch::Tensor run_softmax(torch::Tensor x, int64_t threads, int64_t team, bool in_pieces) {
  auto y = torch::empty_like(x);
  auto kernel = in_pieces ? softmax<true> : softmax<false>;
  kernel<<<x.size(0) * team / threads, threads>>>(data(x), data(y), x.size(1), team);
  return y;
}

torch::Tensor run_sum(torch::Tensor x, int64_t run, bool is_across) {
  auto y = torch::zeros({x.size(0), 1, x.size(2)}, x.options());
  const dim3 grid((x.size(1) / run * x.size(2) + 255) / 256, x.size(0));
  sum<<<grid, 256>>>(data(x), data(y), x.size(1), x.size(2), run, is_across);
  return y;
}

torch::Tensor run_product(torch::Tensor a, torch::Tensor b, int64_t each, bool is_flawed) {
  auto c = torch::empty_like(a);
  const int n = a.size(0);
  if (each) {
    auto small = is_flawed ? tiled<1, true> : tiled<1, false>;
    auto large = is_flawed ? tiled<4, true> : tiled<4, false>;
    auto kernel = each == 1 ? small : large;
    kernel<<<dim3(n / 16 / each, n / 16 / each), dim3(16, 16)>>>(data(a), data(b), data(c), n);
  } else {
    naive<<<dim3(n / 32, n / 8), dim3(32, 8)>>>(data(a), data(b), data(c), n, is_flawed);
  }
  return c;
}
