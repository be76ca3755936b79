// Kernels that subtract a row's mean, and then divide by its largest magnitude plus 1. Each is
// sound only with the barrier that `is_sound` adds, and a card's timing tends to hide its lack.
#include <hip/hip_cooperative_groups.h>
#include <hip/hip_runtime.h>
#include <torch/extension.h>

constexpr int kThreads = 256;
enum Way { kTree, kOneWorkgroup, kGroups, kVote, kFirstThread, kPolling };

template <int kWay>
__device__ void barrier() {
  if (kWay == kGroups) cooperative_groups::this_thread_block().sync();
  if (kWay == kVote) __syncthreads_or(0);
  if (kWay != kGroups && kWay != kVote) __syncthreads();
}

__device__ float joined(float a, float b, bool is_sum) { return is_sum ? a + b : fmaxf(a, b); }

template <int kWay>
__device__ float reduced(float value, float* slots, bool is_sum) {
  const int t = threadIdx.x;
  slots[t] = value;
  barrier<kWay>();
  for (int half = kThreads / 2; half > 0; half /= 2) {
    if (t < half) slots[t] = joined(slots[t], slots[t + half], is_sum);
    barrier<kWay>();
  }
  return slots[0];
}

// The first thread waits for the last one, which a strict order of the waves would never let run.
__device__ void poll(int* flag) {
  if (threadIdx.x == 0) *flag = 0;
  __syncthreads();
  if (threadIdx.x == kThreads - 1) atomicExch(flag, 1);
  while (threadIdx.x == 0 && !atomicAdd(flag, 0)) continue;
  __syncthreads();
}

namespace {

template <int kWay>
__global__ void normalise(const float* x, float* y, int rows, int columns, bool is_sound) {
  __shared__ float slots[kThreads], total;
  __shared__ int flag;
  for (int row = blockIdx.x; row < rows; row += gridDim.x) {
    const float* in = x + row * columns;
    float sum = 0.f, largest = 0.f;
    if (kWay == kPolling) poll(&flag);
    for (int c = threadIdx.x; c < columns; c += kThreads) sum += in[c];
    if (kWay == kFirstThread) {
      // Only the first wave reads here, so it has to be the late one for the race to show.
      slots[threadIdx.x] = sum;
      __syncthreads();
      if (threadIdx.x == 0) total = slots[kThreads - 1];
      if (threadIdx.x == kThreads - 1) sum = 0.f;
    } else {
      sum = reduced<kWay>(sum, slots, true);
    }
    if (is_sound) barrier<kWay>();
    for (int c = threadIdx.x; c < columns; c += kThreads) largest = fmaxf(largest, fabsf(in[c]));
    largest = reduced<kWay>(largest, slots, false);
    barrier<kWay>();
    if (kWay == kFirstThread) sum = reduced<kWay>(sum, slots, true) + total;
    barrier<kWay>();
    for (int c = threadIdx.x; c < columns; c += kThreads) {
      y[row * columns + c] = (in[c] - sum / columns) / (largest + 1.f);
    }
  }
}

}  // namespace

torch::Tensor run(torch::Tensor x, int way, bool is_sound) {
  auto y = torch::empty_like(x);
  const int rows = x.size(0), columns = x.size(1), grid = way == kOneWorkgroup ? 1 : rows;
  const float* in = x.data_ptr<float>();
  float* out = y.data_ptr<float>();
  if (way <= kOneWorkgroup) normalise<kTree><<<grid, kThreads>>>(in, out, rows, columns, is_sound);
  if (way == kGroups) normalise<kGroups><<<grid, kThreads>>>(in, out, rows, columns, is_sound);
  if (way == kVote) normalise<kVote><<<grid, kThreads>>>(in, out, rows, columns, is_sound);
  if (way == kFirstThread) {
    normalise<kFirstThread><<<grid, kThreads>>>(in, out, rows, columns, is_sound);
  }
  if (way == kPolling) normalise<kPolling><<<grid, kThreads>>>(in, out, rows, columns, is_sound);
  return y;
}
