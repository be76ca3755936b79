// Barriers after which the waves of a workgroup go on one after another, as they do in the
// emulator. A kernel that lacks a barrier then reads what a faster wave has overwritten.
//
// This only ever delays a wave, and for a bounded time. So it cannot change the result of a kernel
// that has no race, whatever other barriers or polling loops that kernel has.
#pragma once

#ifdef __HIP__
#include <hip/hip_runtime.h>
#endif

namespace kernelbench::stagger {

// Two of NVIDIA's warps count as one wave, since on an AMD card they would run in step.
constexpr unsigned kWaveLanes = 64;
// The first and the last workgroups of a grid, up to about twice what a card holds at once.
constexpr unsigned kMostWarps = 16384;
// For each wave before it, about 8 ms in a launch. That one may be polling for this one.
constexpr unsigned kWaitCyclesPerWave = 1u << 24;

// As runtime/protocol.py has them.
enum Order : unsigned { kTogether, kFirstToLast, kLastToFirst };

// A warp's lanes may come to a barrier at different times, and each must count it as the same one.
struct Progress {
  unsigned barriers_reached;
  unsigned barriers_passed;
  unsigned waited_cycles;
  unsigned has_returned;
};

// The replay sets the order and clears the rest before each launch. LDS may have no room for this.
struct State {
  unsigned order;
  Progress warps[kMostWarps];
};

}  // namespace kernelbench::stagger

extern "C" {
__attribute__((used)) __device__ kernelbench::stagger::State kb_stagger;
}

namespace kernelbench::stagger {

// A warp's place in its workgroup. `warps` is null if that workgroup is not staggered.
struct Place {
  __device__ __forceinline__ Place() {
    const unsigned thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
    const unsigned long long workgroup =
        blockIdx.x + 1ull * gridDim.x * (blockIdx.y + 1ull * gridDim.y * blockIdx.z);
    const unsigned long long later = 1ull * gridDim.x * gridDim.y * gridDim.z - 1 - workgroup;
    warp = thread / warpSize;
    count = (blockDim.x * blockDim.y * blockDim.z + warpSize - 1) / warpSize;
    const unsigned long long slot = workgroup <= later ? 2 * workgroup : 2 * later + 1;
    if (slot < kMostWarps / count && kb_stagger.order != kTogether) {
      warps = kb_stagger.warps + slot * count;
    }
  }

  volatile Progress* warps = nullptr;
  unsigned warp, count;
};

// Lives from just before a barrier until just after it.
class Turn : Place {
 public:
  __device__ __forceinline__ Turn() {
    if (!warps) return;
    barrier_ = warps[warp].barriers_passed + 1;
    warps[warp].barriers_reached = barrier_;
    warps[warp].has_returned = false;  // Only some of its lanes had.
  }

  // Waits until each earlier wave has reached its next barrier, or has returned.
  __device__ __forceinline__ ~Turn() {
    if (!warps) return;
    warps[warp].barriers_passed = barrier_;
    [[maybe_unused]] const bool has_other_half =
        (warp ^ 1) < count && warps[warp ^ 1].barriers_reached >= barrier_;
    const bool is_reversed = kb_stagger.order == kLastToFirst;
    const unsigned per_wave = kWaveLanes / warpSize, first = warp / per_wave * per_wave;
    const int earlier = is_reversed ? count - first - per_wave : first;
    const long long limit = 1ll * kWaitCyclesPerWave * earlier / per_wave;
    const long long start = clock64() - warps[warp].waited_cycles;
    for (int index = 0; index < earlier && clock64() - start < limit;) {
      const volatile Progress& other = warps[is_reversed ? count - 1 - index : index];
      index += other.barriers_reached != barrier_ || other.has_returned;
    }
    warps[warp].waited_cycles = clock64() - start;
#ifndef __HIP__
    // The halves of a wave go on at the same moment, as they do after the real barrier. There are
    // 15 spare barriers, and one that counts threads would wait for ever for a half that is gone.
    if (has_other_half) asm volatile("barrier.sync %0, 64;" ::"r"(1 + warp / 2 % 15) : "memory");
#endif
  }

 private:
  unsigned barrier_ = 0;
};

// Lives as long as a kernel's body. The barrier that it adds staggers the code before the first.
struct Body {
  __device__ __forceinline__ Body() {
    Turn turn;
    __syncthreads();
  }

  __device__ __forceinline__ ~Body() {
    const Place place;
    if (place.warps) place.warps[place.warp].has_returned = true;
  }
};

}  // namespace kernelbench::stagger

// targets/staggered_build.py puts this at the start of each kernel.
#define KB_KERNEL_START const ::kernelbench::stagger::Body kb_body;

#define KB_STAGGERED(barrier)                                      \
  template <class... Arguments>                                    \
  __device__ __forceinline__ auto kb##barrier(Arguments... each) { \
    kernelbench::stagger::Turn turn;                               \
    return barrier(each...);                                       \
  }

KB_STAGGERED(__syncthreads)
KB_STAGGERED(__syncthreads_and)
KB_STAGGERED(__syncthreads_count)
KB_STAGGERED(__syncthreads_or)
#define __syncthreads kb__syncthreads
#define __syncthreads_and kb__syncthreads_and
#define __syncthreads_count kb__syncthreads_count
#define __syncthreads_or kb__syncthreads_or

#ifdef __HIP__
KB_STAGGERED(__builtin_amdgcn_s_barrier)
#define __builtin_amdgcn_s_barrier kb__builtin_amdgcn_s_barrier
#else
// CUDA's cooperative groups use this one.
KB_STAGGERED(__barrier_sync)
#define __barrier_sync kb__barrier_sync
#endif
