// HIP's questions about a kernel. The answers allow for its registers, LDS and launch bounds.
#include <map>

#include "hip_api.h"

using namespace kernelbench;

namespace {

constexpr int kSimdsPerComputeUnit = 4, kVectorRegistersPerSimd = 512,
              kScalarRegistersPerSimd = 800;

struct Registers {
  int vector = 1, scalar = 1;
};

// A replay has none, as the launches that it makes have been accepted before.
std::map<const Kernel*, Registers> registers;

Registers registers_of(const Kernel& kernel) {
  const auto found = registers.find(&kernel);
  return found == registers.end() ? Registers{} : found->second;
}

int rounded_up(int count, int granule) { return (count + granule - 1) / granule * granule; }

}  // namespace

// From the compiler's report. Called by runtime/child/loaded_kernels.py.
KB_EXPORT void kb_set_registers(const void* host_address, int vgprs, int agprs, int sgprs) {
  registers[find_kernel(host_address)] = {std::max(agprs ? rounded_up(vgprs, 4) + agprs : vgprs, 1),
                                          std::max(sgprs, 1)};
}

// As ihipOccupancyMaxActiveBlocksPerMultiprocessor in AMD's runtime.
size_t kernelbench::resident_workgroups(const Kernel& kernel, uint32_t threads, size_t lds_bytes) {
  const auto [vector, scalar] = registers_of(kernel);
  const size_t waves = std::min(kVectorRegistersPerSimd / rounded_up(vector, 8),
                                kScalarRegistersPerSimd / rounded_up(scalar, 16));
  return std::min(kernel.occupancy(threads, lds_bytes),
                  kSimdsPerComputeUnit * waves * kWaveSize / rounded_up(threads, kWaveSize));
}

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
  found.numRegs = registers_of(*kernel).vector;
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
