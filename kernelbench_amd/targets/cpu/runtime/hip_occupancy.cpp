// HIP's questions about a kernel. The answers allow for its LDS and its launch bounds, and take its
// registers to be few enough for full occupancy.
#include <algorithm>

#include "card.h"
#include "hip_api.h"

using namespace kernelbench;

namespace {

constexpr int kRegistersAtFullOccupancy = 64;

int resident_workgroups(const Kernel& kernel, uint32_t threads, size_t dynamic_lds_bytes) {
  if (threads > kMaxWorkgroupSize) return 0;
  const size_t by_waves = kMaxWavesPerComputeUnit / ((threads + kWaveSize - 1) / kWaveSize);
  const size_t lds_bytes = kernel.static_lds_bytes() + dynamic_lds_bytes;
  return std::min(by_waves, kLdsLimitBytes / std::max<size_t>(lds_bytes, 1));
}

}  // namespace

hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int* workgroups, const void* host_address,
                                                        int threads, size_t lds_bytes) {
  const Kernel* kernel = find_kernel(host_address);
  if (!kernel) return fail(hipErrorInvalidDeviceFunction);
  if (threads <= 0) return fail(hipErrorInvalidValue);
  return answer(workgroups, resident_workgroups(*kernel, threads, lds_bytes));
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
  return answer(workgroups, KB_COMPUTE_UNITS * resident_workgroups(*kernel, largest, lds_bytes));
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

hipError_t hipFuncSetAttribute(const void*, hipFuncAttribute, int) { return hipSuccess; }
hipError_t hipFuncSetCacheConfig(const void*, hipFuncCache_t) { return hipSuccess; }
hipError_t hipFuncSetSharedMemConfig(const void*, hipSharedMemConfig) { return hipSuccess; }
