// A tile's sync() is only a fence, since a card's lanes run as one. Here they also have to meet.
// A wave barrier makes them, and is no instruction on the card.
#pragma once

#include <hip/hip_runtime.h>

#define __builtin_amdgcn_fence(...) \
  (__builtin_amdgcn_fence(__VA_ARGS__), __builtin_amdgcn_wave_barrier())
#include_next <hip/hip_cooperative_groups.h>
#undef __builtin_amdgcn_fence
