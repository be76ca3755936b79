// The barrier over a whole grid, which only a cooperative launch has.
#pragma once

#include "sanitizer.h"

namespace kernelbench {

// The hidden argument through which ROCm's device library finds the barrier. As in AMD's runtime,
// it is null unless the launch is cooperative.
void* prepare_grid_sync(const Launch& launch);
// Whether this access is the library's own to the barrier. It then needs no other check.
bool follow_grid_sync(const Site& site, const char* address, size_t bytes);
// On the timeline, when the whole grid last met. Every earlier store is ordered.
extern uint32_t last_grid_sync;

}  // namespace kernelbench
