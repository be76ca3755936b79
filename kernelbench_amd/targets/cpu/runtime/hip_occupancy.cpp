// HIP's questions about a kernel. The answers allow for its LDS and its launch bounds, and take its
// registers to be few enough for full occupancy.
#include "hip_api.h"

using namespace kernelbench;

constexpr int kRegistersAtFullOccupancy = 64;

hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int* workgroups, const void* host_address,
                                                        int threads, size_t lds_bytes) {
  const Kernel* kernel = find_kernel(host_address);
  if (!kernel) return fail(hipErrorInvalidDeviceFunction);
  if (threads <= 0) return fail(hipErrorInvalidValue);
  return answer(workgroups, kernel->occupancy(threads, lds_bytes));
}

hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* workgroups,
                                                                 const void* host_address,
                                                                 int threads, size_t lds_bytes,
                                                                 unsigned) {
  return hipOccupancyMaxActiveBlocksPerMultiprocessor(workgroups, host_address, threads, lds_bytes);
}

hipError_t hipOccupancyMaxPotentialBlockSize(int* workgroups, int* threads,
                                             const void* host_address, size_t lds_bytes,
                                             int limit) {
  const Kernel* kernel = find_kernel(host_address);
  if (!kernel) return fail(hipErrorInvalidDeviceFunction);
  const uint32_t largest = std::min(kernel->launch_bound, limit > 0 ? limit : kMaxWorkgroupSize);
  if (hipError_t error = answer(threads, largest)) return error;
  return answer(workgroups, KB_COMPUTE_UNITS * kernel->occupancy(largest, lds_bytes));
}

hipError_t hipFuncGetAttributes(hipFuncAttributes* attributes, const void* host_address) {
  const Kernel* kernel = find_kernel(host_address);
  if (!kernel) return fail(hipErrorInvalidDeviceFunction);
  hipFuncAttributes found = {};
  found.sharedSizeBytes = kernel->static_lds_bytes();
  found.maxDynamicSharedSizeBytes = kLdsLimitBytes - found.sharedSizeBytes;
  found.maxThreadsPerBlock = kernel->launch_bound;
  found.numRegs = kRegistersAtFullOccupancy;
  return answer(attributes, found);
}

// As in AMD's runtime, a value that is accepted does not limit later launches.
hipError_t hipFuncSetAttribute(const void* host_address, hipFuncAttribute attribute, int value) {
  const Kernel* kernel = find_kernel(host_address);
  if (!kernel) return fail(hipErrorInvalidDeviceFunction);
  bool is_valid = attribute >= 0 && attribute <= hipFuncAttributeMax;
  if (attribute == hipFuncAttributeMaxDynamicSharedMemorySize) {
    is_valid = value >= 0 && size_t(value) <= kLdsLimitBytes - kernel->static_lds_bytes();
  } else if (attribute == hipFuncAttributePreferredSharedMemoryCarveout) {
    is_valid = value >= -1 && value <= 100;
  }
  return is_valid ? hipSuccess : fail(hipErrorInvalidValue);
}

hipError_t hipFuncSetCacheConfig(const void*, hipFuncCache_t) { return hipSuccess; }
hipError_t hipFuncSetSharedMemConfig(const void*, hipSharedMemConfig) { return hipSuccess; }
