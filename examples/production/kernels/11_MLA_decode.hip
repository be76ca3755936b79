// MLA decoding, split along the context. A workgroup takes 128 tokens for all 16 heads, so that it
// decodes each latent for all of them at once. A second kernel merges the parts' softmaxes.

#include <torch/extension.h>

#include "packs.h"

constexpr int kHeads = 16;
constexpr int kKeyDim = 576;
constexpr int kValueDim = 512;
constexpr int kPart = 128;
constexpr int kEach = kValueDim / kPart;

struct Softmax {
  float peak, total;
};

__global__ void part_kernel(const Pack* q, const uint8_t* cache, const float* scale,
                            const int* lengths, Softmax* softmaxes, float* partials, int context,
                            Fp8 fp8) {
  __shared__ float scores[kHeads][kPart], weights[kHeads][kPart], peaks[kHeads];
  const int sequence = blockIdx.y, first = blockIdx.x * kPart, thread = threadIdx.x;
  const int part = sequence * gridDim.x + blockIdx.x;
  const int count = lengths[sequence] - first < kPart ? lengths[sequence] - first : kPart;
  cache += (int64_t(sequence) * context + first) * kKeyDim;
  q += sequence * kHeads * kKeyDim / kPack;

  if (thread < count) {
    const auto* key = reinterpret_cast<const uint64_t*>(cache + thread * kKeyDim);
    float dots[kHeads] = {};
    for (int pack = 0; pack < kKeyDim / kPack; ++pack) {
      const uint64_t codes = key[pack];
#pragma unroll
      for (int head = 0; head < kHeads; ++head) {
        const Pack query = q[head * kKeyDim / kPack + pack];
        for (int i = 0; i < kPack; ++i) dots[head] += get(query, i) * fp8.decode(codes >> 8 * i);
      }
    }
    const float factor = *scale * rsqrtf(float(kKeyDim));
    for (int head = 0; head < kHeads; ++head) scores[head][thread] = dots[head] * factor;
  }
  __syncthreads();
  if (thread < kHeads) {
    float peak = -INFINITY;
    for (int j = 0; j < count; ++j) peak = fmaxf(peak, scores[thread][j]);
    peaks[thread] = peak;
  }
  __syncthreads();
  if (thread < count) {
    for (int head = 0; head < kHeads; ++head) {
      weights[head][thread] = expf(scores[head][thread] - peaks[head]);
    }
  }
  __syncthreads();
  if (thread < kHeads) {
    float total = 0.f;
    for (int j = 0; j < count; ++j) total += weights[thread][j];
    softmaxes[part * kHeads + thread] = {peaks[thread], total};
  }

  float sums[kHeads][kEach] = {};
  for (int j = 0; j < count; ++j) {
    const uint32_t codes = reinterpret_cast<const uint32_t*>(cache + j * kKeyDim)[thread];
#pragma unroll
    for (int head = 0; head < kHeads; ++head) {
      for (int i = 0; i < kEach; ++i)
        sums[head][i] += weights[head][j] * fp8.decode(codes >> 8 * i);
    }
  }
#pragma unroll
  for (int head = 0; head < kHeads; ++head) {
    float* row = partials + (int64_t(part) * kHeads + head) * kValueDim;
    for (int i = 0; i < kEach; ++i) row[thread * kEach + i] = sums[head][i];
  }
}

// A part past its sequence's end has the peak -infinity, and so the weight 0.
__global__ void merge_kernel(const Softmax* softmaxes, const float* partials, const float* scale,
                             Pack* out, int parts) {
  const int head = blockIdx.x, sequence = blockIdx.y, first = sequence * parts * kHeads + head;
  float peak = -INFINITY, total = 0.f, sums[kPack] = {};
  for (int part = 0; part < parts; ++part)
    peak = fmaxf(peak, softmaxes[first + part * kHeads].peak);
  for (int part = 0; part < parts; ++part) {
    const int64_t row = first + part * kHeads;
    const float weight = expf(softmaxes[row].peak - peak);
    total += weight * softmaxes[row].total;
    for (int i = 0; i < kPack; ++i) {
      sums[i] += weight * partials[row * kValueDim + threadIdx.x * kPack + i];
    }
  }
  out[(sequence * kHeads + head) * blockDim.x + threadIdx.x] = rounded(sums, *scale / total);
}

torch::Tensor run(torch::Tensor q, torch::Tensor cache, torch::Tensor scale,
                  torch::Tensor lengths) {
  const int batch = q.size(0), context = cache.size(1), parts = ceil_div(context, kPart);
  auto out = torch::empty({batch, kHeads, kValueDim}, q.options());
  auto partials = torch::empty({batch, parts, kHeads, kValueDim}, scale.options());
  auto workspace = torch::empty({batch, parts, kHeads, 2}, scale.options());
  auto* softmaxes = elements<Softmax>(workspace);
  part_kernel<<<dim3(parts, batch), kPart>>>(
      elements<Pack>(q), elements<uint8_t>(cache), scale.data_ptr<float>(), lengths.data_ptr<int>(),
      softmaxes, partials.data_ptr<float>(), context, Fp8::of(cache));
  merge_kernel<<<dim3(kHeads, batch), kValueDim / kPack>>>(
      softmaxes, partials.data_ptr<float>(), scale.data_ptr<float>(), elements<Pack>(out), parts);
  return out;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
