// The delta rule, token by token. A workgroup takes one head of one sequence, and each thread keeps
// one value channel's column of the state in its registers.

#include <torch/extension.h>

#include "formats.h"

constexpr int kDim = 128;
constexpr float kEpsilon = 1e-6f;

struct Tokens {
  const Bf16 *q, *k, *v, *gate, *beta;
  Bf16* out;
};

struct alignas(16) Channel {
  float q, k, decay;
};

__device__ float sigmoid(float x) { return 1.f / (1.f + expf(-x)); }

__global__ void __launch_bounds__(kDim)
    delta_rule_kernel(Tokens tokens, const float* log_rate, const float* gate_bias,
                      const float* first_state, float* last_state, int length) {
  __shared__ Channel channels[kDim];
  const int head = blockIdx.x, heads = gridDim.x, sequence = blockIdx.y, own = threadIdx.x;
  const int64_t column = (int64_t(sequence) * heads + head) * kDim * kDim + own;
  const float rate = expf(log_rate[head]), bias = gate_bias[head * kDim + own];
  float state[kDim];
#pragma unroll
  for (int c = 0; c < kDim; ++c) state[c] = first_state[column + c * kDim];

  for (int token = 0; token < length; ++token) {
    const int64_t row = (int64_t(sequence) * length + token) * heads + head, at = row * kDim + own;
    const float log_decay = -5.f * sigmoid(rate * (__bfloat162float(tokens.gate[at]) + bias));
    channels[own] = {__bfloat162float(tokens.q[at]), __bfloat162float(tokens.k[at]),
                     expf(log_decay)};
    __syncthreads();

    // q and k are normalised afterwards, by scaling the sums.
    float recalled = 0.f, k_squares = kEpsilon;
#pragma unroll
    for (int c = 0; c < kDim; ++c) {
      const Channel channel = channels[c];
      recalled += state[c] * channel.decay * channel.k;
      k_squares += channel.k * channel.k;
    }
    const float k_scale = rsqrtf(k_squares), beta = sigmoid(__bfloat162float(tokens.beta[row]));
    const float update = beta * (__bfloat162float(tokens.v[at]) - recalled * k_scale) * k_scale;
    __syncthreads();  // Without it, the compiler would keep all the channels in registers.

    float out = 0.f, q_squares = kEpsilon;
#pragma unroll
    for (int c = 0; c < kDim; ++c) {
      const Channel channel = channels[c];
      state[c] = state[c] * channel.decay + channel.k * update;
      out += state[c] * channel.q;
      q_squares += channel.q * channel.q;
    }
    tokens.out[at] = __float2bfloat16(out * rsqrtf(q_squares * kDim));
    __syncthreads();
  }
#pragma unroll
  for (int c = 0; c < kDim; ++c) last_state[column + c * kDim] = state[c];
}

std::vector<torch::Tensor> run(torch::Tensor q, torch::Tensor k, torch::Tensor v,
                               torch::Tensor gate, torch::Tensor beta, torch::Tensor log_rate,
                               torch::Tensor gate_bias, torch::Tensor state) {
  auto out = torch::empty_like(v), last_state = torch::empty_like(state);
  const auto of = elements<Bf16>;
  const Tokens tokens{of(q), of(k), of(v), of(gate), of(beta), of(out)};
  delta_rule_kernel<<<dim3(q.size(2), q.size(0)), kDim>>>(
      tokens, log_rate.data_ptr<float>(), gate_bias.data_ptr<float>(), state.data_ptr<float>(),
      last_state.data_ptr<float>(), q.size(1));
  return {out, last_state};
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
