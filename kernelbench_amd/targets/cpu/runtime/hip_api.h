// HIP's own declarations, exported, so that the compiler checks ours against them.
#pragma once

#pragma GCC visibility push(default)
#include <hip/hip_runtime_api.h>
#pragma GCC visibility pop

#include "emulator.h"

namespace kernelbench {

// Keeps an error for hipGetLastError, and returns it.
hipError_t fail(hipError_t error);

}  // namespace kernelbench
