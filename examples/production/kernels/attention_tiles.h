// Attention on tiles of 64 tokens in LDS, with heads of 128 and no matrix cores.
//
// A workgroup is 16 x 16 threads. Of 64 x 64 scores, thread (x, y) holds the rows 4y to 4y + 3 and
// the columns x, x + 16, x + 32 and x + 48. Of a 64 x 128 result, it holds pack x of the same rows.
#pragma once

#include "packs.h"
#include "reductions.h"

constexpr int kHeadPacks = 128 / kPack;
constexpr int kTile = 64;
constexpr int kSide = 16;
constexpr int kEach = kTile / kSide;
constexpr float kScoreScale = 0.08838834764831845f;  // 1 / sqrt(128)

// One more pack in each row spreads a column over the banks.
using Tile = Pack[kTile][kHeadPacks + 1];
using Weights = Pack[kTile][kTile / kPack + 1];
using Scores = float[kEach][kEach];
using Sums = float[kEach][kPack];

// One head of one sequence, in a tensor of [batch, length, heads, 128].
struct Head {
  Pack* first;
  int stride, length;
};

__device__ inline Head head_of(Pack* tensor, int sequence, int head, int length, int heads) {
  return {tensor + (int64_t(sequence) * length * heads + head) * kHeadPacks, heads * kHeadPacks,
          length};
}

__device__ inline int tile_row(int i) { return threadIdx.y * kEach + i; }

__device__ inline int tile_column(int j) { return threadIdx.x + j * kSide; }

// Tokens past the end become zeros. The barriers let LDS's earlier readers finish, and make all
// earlier writes to LDS visible.
__device__ inline void load_tile(Tile& tile, Head head, int start) {
  __syncthreads();
  for (int i = 0; i < kEach; ++i) {
    const int token = start + tile_row(i);
    Pack& pack = tile[tile_row(i)][threadIdx.x];
    pack = rounded({});
    if (token < head.length) pack = head.first[token * head.stride + threadIdx.x];
  }
  __syncthreads();
}

__device__ inline void store_row(Head head, int token, Pack pack) {
  if (token < head.length) head.first[token * head.stride + threadIdx.x] = pack;
}

__device__ inline void set_weight(Weights& weights, int i, int j, float weight) {
  const int column = tile_column(j);
  weights[tile_row(i)][column / kPack].numbers[column % kPack] = __float2bfloat16(weight);
}

// scores += a b^T
__device__ inline void add_scores(Scores& scores, const Tile& a, const Tile& b) {
#pragma unroll 1
  for (int pack = 0; pack < kHeadPacks; ++pack) {
#pragma unroll
    for (int j = 0; j < kEach; ++j) {
      const Pack column = b[tile_column(j)][pack];
#pragma unroll
      for (int i = 0; i < kEach; ++i) {
        scores[i][j] = add_dot(scores[i][j], a[tile_row(i)][pack], column);
      }
    }
  }
}

// sums += weights tile
__device__ inline void add_weighted(Sums& sums, const Weights& weights, const Tile& tile) {
#pragma unroll 1
  for (int pack = 0; pack < kTile / kPack; ++pack) {
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      const Pack row = weights[tile_row(i)][pack];
#pragma unroll
      for (int j = 0; j < kPack; ++j) {
        add_scaled(sums[i], get(row, j), tile[pack * kPack + j][threadIdx.x]);
      }
    }
  }
}

// The forward pass for the tile of queries at `start`, with an online softmax over the keys before
// `end`. is_seen(query, key) is the mask, which must let every query see key 0.
template <class Mask>
__device__ void attend(Head q, Head k, Head v, Head out, int start, int end, Mask is_seen) {
  __shared__ Tile queries, keys_or_values;
  __shared__ Weights weights;
  float peaks[kEach] = {-INFINITY, -INFINITY, -INFINITY, -INFINITY}, totals[kEach] = {};
  Sums sums = {};
  load_tile(queries, q, start);
  for (int first_key = 0; first_key < end; first_key += kTile) {
    Scores scores = {};
    load_tile(keys_or_values, k, first_key);
    add_scores(scores, queries, keys_or_values);
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      float peak = peaks[i];
      for (int j = 0; j < kEach; ++j) {
        if (!is_seen(start + tile_row(i), first_key + tile_column(j))) scores[i][j] = -INFINITY;
        peak = fmaxf(peak, scores[i][j]);
      }
      peak = reduce_lanes<kSide>(peak, Larger{});
      const float fade = expf((peaks[i] - peak) * kScoreScale);
      peaks[i] = peak;
      totals[i] *= fade;
      for (float& sum : sums[i]) sum *= fade;
      for (int j = 0; j < kEach; ++j) {
        const float weight = expf((scores[i][j] - peak) * kScoreScale);
        totals[i] += weight;
        set_weight(weights, i, j, weight);
      }
    }
    load_tile(keys_or_values, v, first_key);
    add_weighted(sums, weights, keys_or_values);
  }
#pragma unroll
  for (int i = 0; i < kEach; ++i) {
    const float total = reduce_lanes<kSide>(totals[i], Add{});
    store_row(out, start + tile_row(i), rounded(sums[i], 1.f / total));
  }
}
