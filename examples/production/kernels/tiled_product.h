// A matrix product through LDS, for operands in any format: the caller says how to read them.
#pragma once

#include <hip/hip_runtime.h>

#include "formats.h"

// A workgroup computes kTile x kTile outputs, and each of its threads kPatch x kPatch of those.
constexpr int kTile = 64, kPatch = 4, kTileDepth = 32;
constexpr int kPatchesAcross = kTile / kPatch, kTileThreads = kPatchesAcross * kPatchesAcross;

// Transposed, so that a thread's operands are neighbours. The padding spreads stores over banks.
template <class Number>
using Staged = Number[kTileDepth][kTile + kPatch];

template <class Number, class Read>
__device__ void stage(Staged<Number>& tile, Read read, int first_row, int rows, int start, int k) {
  const int step = threadIdx.x % kTileDepth;
  for (int row = threadIdx.x / kTileDepth; row < kTile; row += kTileThreads / kTileDepth) {
    const bool is_inside = first_row + row < rows && start + step < k;
    tile[step][row] = is_inside ? read(first_row + row, start + step) : Number(0);
  }
}

// Calls store(i, j, the sum over l of a(i, l) * b(j, l)) for one tile of an m x n result.
template <class Number, class A, class B, class Store>
__device__ void multiply_tile(int first_row, int first_column, int m, int n, int k, A a, B b,
                              Store store) {
  __shared__ __align__(16) Staged<Number> a_tile;
  __shared__ __align__(16) Staged<Number> b_tile;
  const int row = threadIdx.x / kPatchesAcross * kPatch;
  const int column = threadIdx.x % kPatchesAcross * kPatch;
  const bool has_outputs = first_row + row < m && first_column + column < n;
  Number sums[kPatch][kPatch] = {};
  for (int start = 0; start < k; start += kTileDepth) {
    stage<Number>(a_tile, a, first_row, m, start, k);
    stage<Number>(b_tile, b, first_column, n, start, k);
    __syncthreads();
    for (int step = 0; has_outputs && step < kTileDepth; ++step) {
#pragma unroll
      for (int i = 0; i < kPatch; ++i) {
#pragma unroll
        for (int j = 0; j < kPatch; ++j) {
          sums[i][j] += a_tile[step][row + i] * b_tile[step][column + j];
        }
      }
    }
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < kPatch; ++i) {
#pragma unroll
    for (int j = 0; j < kPatch; ++j) {
      if (first_row + row + i < m && first_column + column + j < n) {
        store(first_row + row + i, first_column + column + j, sums[i][j]);
      }
    }
  }
}

inline dim3 tile_grid(int m, int n) { return dim3(ceil_div(n, kTile), ceil_div(m, kTile)); }

// The whole product, for a kernel that is launched on `tile_grid` with kTileThreads threads.
template <class Number, class A, class B, class Store>
__device__ void multiply(int m, int n, int k, A a, B b, Store store) {
  multiply_tile<Number>(blockIdx.y * kTile, blockIdx.x * kTile, m, n, k, a, b, store);
}
