// HIP's launch and error functions.
#include <algorithm>
#include <utility>

#include "hip_api.h"

using namespace kernelbench;

namespace {

struct CallConfiguration {
  dim3 grid;
  dim3 block;
  size_t lds_bytes;
  hipStream_t stream;
};

// A stack, since a launch's arguments may themselves launch.
thread_local std::vector<CallConfiguration> configurations;
thread_local hipError_t last_error = hipSuccess;

hipError_t check(const Launch& launch) {
  uint64_t threads = 1;
  for (int axis = 0; axis < 3; ++axis) {
    const uint64_t extent = uint64_t{launch.grid[axis]} * launch.block[axis];
    if (extent == 0 || extent > UINT32_MAX) return hipErrorInvalidConfiguration;
    threads *= std::min(launch.block[axis], kMaxWorkgroupSize + 1);
  }
  if (threads > kMaxWorkgroupSize) return hipErrorInvalidConfiguration;
  if (threads > launch.kernel->launch_bound) return hipErrorLaunchFailure;
  if (launch.dynamic_lds_bytes > kLdsLimitBytes - launch.kernel->static_lds_bytes()) {
    return hipErrorInvalidValue;
  }
  return hipSuccess;
}

}  // namespace

hipError_t kernelbench::fail(hipError_t error) { return last_error = error; }

hipError_t __hipPushCallConfiguration(dim3 grid, dim3 block, size_t lds_bytes, hipStream_t stream) {
  configurations.push_back({grid, block, lds_bytes, stream});
  return hipSuccess;
}

hipError_t __hipPopCallConfiguration(dim3* grid, dim3* block, size_t* lds_bytes,
                                     hipStream_t* stream) {
  if (configurations.empty()) return fail(hipErrorMissingConfiguration);
  const CallConfiguration& top = configurations.back();
  *grid = top.grid;
  *block = top.block;
  *lds_bytes = top.lds_bytes;
  *stream = top.stream;
  configurations.pop_back();
  return hipSuccess;
}

hipError_t hipLaunchKernel(const void* host_address, dim3 grid, dim3 block, void** arguments,
                           size_t lds_bytes, hipStream_t) {
  const Kernel* kernel = find_kernel(host_address);
  if (!kernel) return fail(hipErrorInvalidDeviceFunction);
  const Launch launch{
      kernel, arguments, {grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, lds_bytes};
  if (hipError_t error = check(launch)) return fail(error);
  return run_grid(launch) ? hipSuccess : fail(hipErrorNotSupported);
}

hipError_t hipFuncSetAttribute(const void*, hipFuncAttribute, int) { return hipSuccess; }
hipError_t hipFuncSetCacheConfig(const void*, hipFuncCache_t) { return hipSuccess; }

hipError_t hipGetLastError() { return std::exchange(last_error, hipSuccess); }
hipError_t hipPeekAtLastError() { return last_error; }

const char* hipGetErrorString(hipError_t error) {
  switch (error) {
    case hipSuccess:
      return "no error";
    case hipErrorInvalidValue:
      return "invalid argument";
    case hipErrorOutOfMemory:
      return "out of memory";
    case hipErrorInvalidConfiguration:
      return "invalid configuration argument";
    case hipErrorInvalidDeviceFunction:
      return "invalid device function";
    case hipErrorInvalidSymbol:
      return "invalid device symbol";
    case hipErrorLaunchFailure:
      return "unspecified launch failure";
    case hipErrorNotSupported:
      return "operation not supported";
    default:
      return "unknown error";
  }
}

const char* hipGetErrorName(hipError_t error) { return hipGetErrorString(error); }
