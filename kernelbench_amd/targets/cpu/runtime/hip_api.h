// HIP's own declarations, exported, so that the compiler checks ours against them.
#pragma once

#pragma GCC visibility push(default)
#include <hip/hip_runtime_api.h>
#include <hip/hip_version.h>
#pragma GCC visibility pop

#include "emulator.h"

namespace kernelbench {

// Keeps an error for hipGetLastError, and returns it.
hipError_t fail(hipError_t error);
// The same, for a call that a card would have served. The verdict is then `unsupported`.
hipError_t unsupported(const char* feature);

// hip_occupancy.cpp. On one compute unit.
size_t resident_workgroups(const Kernel& kernel, uint32_t threads, size_t lds_bytes);

template <class T, class Value>
hipError_t answer(T* destination, const Value& value) {
  if (!destination) return fail(hipErrorInvalidValue);
  *destination = value;
  return hipSuccess;
}

}  // namespace kernelbench
