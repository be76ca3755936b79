// Attention's backward pass with no atomics. One kernel owns tiles of queries and another tiles of
// keys, and each computes the weights again from the saved log-sum-exp.

#include <torch/extension.h>

#include "attention_tiles.h"

struct Problem {
  Pack *grad_out, *q, *k, *v, *out, *grad_q, *grad_k, *grad_v;
  const float* lse;
  float* deltas;  // grad_out . out, laid out as lse is.
  int length, heads, kv_heads;
};

// In every kernel, blockIdx.z is the sequence.
__device__ Head query_head(const Problem& p, Pack* tensor, int head) {
  return head_of(tensor, blockIdx.z, head, p.length, p.heads);
}

__device__ Head kv_head(const Problem& p, Pack* tensor, int head) {
  return head_of(tensor, blockIdx.z, head, p.length, p.kv_heads);
}

__device__ int row_index(const Problem& p, int head, int token) {
  return (blockIdx.z * p.heads + head) * p.length + token;
}

struct Pair {
  float weight, grad_score;
};

__device__ Pair pair_of(const Problem& p, int head, int query, int key, float score,
                        float grad_weight) {
  if (query >= p.length || key >= p.length) return {0.f, 0.f};
  const int row = row_index(p, head, query);
  const float weight = expf(score * kScoreScale - p.lse[row]);
  return {weight, weight * (grad_weight - p.deltas[row]) * kScoreScale};
}

__global__ void delta_kernel(Problem p) {
  const int token = blockIdx.x * kTile + threadIdx.x, head = blockIdx.y;
  if (token >= p.length) return;
  const Head a = query_head(p, p.grad_out, head), b = query_head(p, p.out, head);
  float delta = 0.f;
  for (int i = token * a.stride; i < token * a.stride + kHeadPacks; ++i) {
    delta = add_dot(delta, a.first[i], b.first[i]);
  }
  p.deltas[row_index(p, head, token)] = delta;
}

__global__ void __launch_bounds__(256) query_gradient_kernel(Problem p) {
  __shared__ Tile of_queries, of_keys;
  __shared__ Weights weights;
  const int start = blockIdx.x * kTile, head = blockIdx.y, shared = head / (p.heads / p.kv_heads);
  Sums grad_q = {};
  for (int first_key = 0; first_key < p.length; first_key += kTile) {
    Scores scores = {}, grad_weights = {};
    load_tile(of_queries, query_head(p, p.grad_out, head), start);
    load_tile(of_keys, kv_head(p, p.v, shared), first_key);
    add_scores(grad_weights, of_queries, of_keys);
    load_tile(of_queries, query_head(p, p.q, head), start);
    load_tile(of_keys, kv_head(p, p.k, shared), first_key);
    add_scores(scores, of_queries, of_keys);
    for (int i = 0; i < kEach; ++i) {
      for (int j = 0; j < kEach; ++j) {
        const Pair pair = pair_of(p, head, start + tile_row(i), first_key + tile_column(j),
                                  scores[i][j], grad_weights[i][j]);
        set_weight(weights, i, j, pair.grad_score);
      }
    }
    __syncthreads();
    add_weighted(grad_q, weights, of_keys);
  }
  for (int i = 0; i < kEach; ++i) {
    store_row(query_head(p, p.grad_q, head), start + tile_row(i), rounded(grad_q[i]));
  }
}

// Here the scores are transposed: their rows are keys.
__global__ void __launch_bounds__(256) kv_gradient_kernel(Problem p) {
  __shared__ Tile of_queries, of_keys;
  __shared__ Weights weights;
  const int start = blockIdx.x * kTile, shared = blockIdx.y, group = p.heads / p.kv_heads;
  Sums grad_k = {}, grad_v = {};
  for (int head = shared * group; head < (shared + 1) * group; ++head) {
    for (int first_query = 0; first_query < p.length; first_query += kTile) {
      Scores scores = {}, grad_weights = {};
      load_tile(of_keys, kv_head(p, p.k, shared), start);
      load_tile(of_queries, query_head(p, p.q, head), first_query);
      add_scores(scores, of_keys, of_queries);
      load_tile(of_keys, kv_head(p, p.v, shared), start);
      load_tile(of_queries, query_head(p, p.grad_out, head), first_query);
      add_scores(grad_weights, of_keys, of_queries);
      Scores grad_scores;
      for (int i = 0; i < kEach; ++i) {
        for (int j = 0; j < kEach; ++j) {
          const Pair pair = pair_of(p, head, first_query + tile_column(j), start + tile_row(i),
                                    scores[i][j], grad_weights[i][j]);
          set_weight(weights, i, j, pair.weight);
          grad_scores[i][j] = pair.grad_score;
        }
      }
      __syncthreads();
      add_weighted(grad_v, weights, of_queries);
      load_tile(of_queries, query_head(p, p.q, head), first_query);
      for (int i = 0; i < kEach; ++i) {
        for (int j = 0; j < kEach; ++j) set_weight(weights, i, j, grad_scores[i][j]);
      }
      __syncthreads();
      add_weighted(grad_k, weights, of_queries);
    }
  }
  for (int i = 0; i < kEach; ++i) {
    store_row(kv_head(p, p.grad_k, shared), start + tile_row(i), rounded(grad_k[i]));
    store_row(kv_head(p, p.grad_v, shared), start + tile_row(i), rounded(grad_v[i]));
  }
}

std::vector<torch::Tensor> run(torch::Tensor grad_out, torch::Tensor q, torch::Tensor k,
                               torch::Tensor v, torch::Tensor out, torch::Tensor lse) {
  const int batch = q.size(0), length = q.size(1), heads = q.size(2), kv_heads = k.size(2);
  auto grad_q = torch::empty_like(q), grad_k = torch::empty_like(k), grad_v = torch::empty_like(v);
  auto deltas = torch::empty_like(lse);
  const Problem problem{elements<Pack>(grad_out),
                        elements<Pack>(q),
                        elements<Pack>(k),
                        elements<Pack>(v),
                        elements<Pack>(out),
                        elements<Pack>(grad_q),
                        elements<Pack>(grad_k),
                        elements<Pack>(grad_v),
                        lse.data_ptr<float>(),
                        deltas.data_ptr<float>(),
                        length,
                        heads,
                        kv_heads};
  const int tiles = ceil_div(length, kTile);
  delta_kernel<<<dim3(tiles, heads, batch), kTile>>>(problem);
  query_gradient_kernel<<<dim3(tiles, heads, batch), dim3(kSide, kSide)>>>(problem);
  kv_gradient_kernel<<<dim3(tiles, kv_heads, batch), dim3(kSide, kSide)>>>(problem);
  return {grad_q, grad_k, grad_v};
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
