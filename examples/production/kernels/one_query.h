// Attention of one query to up to 8192 tokens, by a workgroup that keeps all the scores in LDS.
#pragma once

#include "packs.h"
#include "reductions.h"

constexpr int kThreads = 128;
constexpr int kMaxTokens = 8192;

// key_of(j) and value_of(j) give the address of a head's key and value, for each j < count.
template <int kHeadDim, class KeyOf, class ValueOf>
__device__ void attend_once(const Pack* q, Pack* out, int count, KeyOf key_of, ValueOf value_of) {
  constexpr int kPacks = kHeadDim / kPack, kTeams = kThreads / kPacks;
  __shared__ float weights[kMaxTokens];
  __shared__ float of_teams[kTeams][kPacks][kPack];

  float peak = -INFINITY;
  for (int j = threadIdx.x; j < count; j += kThreads) {
    const Pack* key = key_of(j);
    float score = 0.f;
    for (int i = 0; i < kPacks; ++i) score = add_dot(score, q[i], key[i]);
    weights[j] = score;
    peak = fmaxf(peak, score);
  }
  peak = reduce_workgroup<kThreads>(peak, Larger{});
  float total = 0.f;
  for (int j = threadIdx.x; j < count; j += kThreads) {
    weights[j] = expf((weights[j] - peak) * rsqrtf(float(kHeadDim)));
    total += weights[j];
  }
  total = reduce_workgroup<kThreads>(total, Add{});

  // A team has a thread for each pack of a value, and the teams share out the tokens.
  const int team = threadIdx.x / kPacks, pack = threadIdx.x % kPacks;
  float sums[kPack] = {};
  for (int j = team; j < count; j += kTeams) add_scaled(sums, weights[j], value_of(j)[pack]);
  for (int i = 0; i < kPack; ++i) of_teams[team][pack][i] = sums[i];
  __syncthreads();
  if (team > 0) return;
  for (int other = 1; other < kTeams; ++other) {
    for (int i = 0; i < kPack; ++i) sums[i] += of_teams[other][pack][i];
  }
  out[pack] = rounded(sums, 1.f / total);
}
