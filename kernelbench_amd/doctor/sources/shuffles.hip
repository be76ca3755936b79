// HIP's shuffles and votes, used so that two warps of 32 lanes give what one wavefront of 64 does.
#include "probe.h"

#define SHUFFLE(function, where, width) \
  out.add(#function "(" #where ", width " #width ")", function(v, where, width))

#define SHUFFLES(width)                 \
  SHUFFLE(__shfl, 3, width);            \
  SHUFFLE(__shfl, 37, width);           \
  SHUFFLE(__shfl, 5 * lane + 1, width); \
  SHUFFLE(__shfl_up, 1, width);         \
  SHUFFLE(__shfl_up, 3, width);         \
  SHUFFLE(__shfl_down, 1, width);       \
  SHUFFLE(__shfl_down, 3, width);       \
  SHUFFLE(__shfl_xor, 1, width);        \
  SHUFFLE(__shfl_xor, 3, width)

__device__ int own_32(unsigned long long votes) { return votes >> (threadIdx.x % warpSize & 32); }

__global__ void __launch_bounds__(kLanes) shuffles(const int* x, int* rows) {
  Records out(rows);
  const int lane = threadIdx.x, small = x[lane], v = 10 * lane + 5 + small;
  SHUFFLES(4);
  SHUFFLES(16);
  SHUFFLES(32);
  SHUFFLE(__shfl_xor, 16, 32);
  SHUFFLE(__shfl_down, 16, 32);
  out.add("__shfl_xor of a float", 4 * __shfl_xor(0.25f * v, 5, 32));
  out.add("__shfl_down of a double", 4 * __shfl_down(0.25 * v, 2, 32));
  const long long wide = __shfl_up((long long)v << 32 | lane, 2, 32);
  out.add("__shfl_up of 64 bits", low(wide), high(wide));

  int sum = v;
  for (int distance = 16; distance; distance /= 2) sum += __shfl_xor(sum, distance, 32);
  out.add("a sum by __shfl_xor", sum);

  out.add("__ballot", own_32(__ballot(small > 0)));
  out.add("__any", __any(small > 0) != 0, __any(small > 4) != 0);
  out.add("__all", __all(small > 0) != 0, __all(small > -5) != 0);

  int moved = -1, voted = -1;
  if (lane & 2) {
    moved = __shfl_xor(v, 1, 32);
    voted = own_32(__ballot(small < 0));
  }
  out.add("__shfl_xor in a branch", moved);
  out.add("__ballot in a branch", voted);
  out.end();
}

BIND_PROBE(shuffles)
