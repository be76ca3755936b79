// HIP's launch functions.
#include <algorithm>
#include <stdexcept>

#include "hip_api.h"

using namespace kernelbench;

// The kernel of the latest launch to be refused, and the limit of its own that the launch passed.
// Read by runtime/child/launches.py.
KB_EXPORT const char* kb_kernel_limit;
const char* kb_kernel_limit;

namespace {

struct CallConfiguration {
  dim3 grid;
  dim3 block;
  size_t lds_bytes;
  hipStream_t stream;
};

// A stack, since a launch's arguments may themselves launch.
thread_local std::vector<CallConfiguration> configurations;

hipError_t past_limit(hipError_t error, const Kernel& kernel, const std::string& limit) {
  static std::string words;
  words = kernel.name + " " + limit;
  kb_kernel_limit = words.c_str();
  return error;
}

hipError_t check(const Launch& launch) {
  const Kernel& kernel = *launch.kernel;
  uint64_t threads = 1;
  for (int axis = 0; axis < 3; ++axis) {
    const uint64_t extent = uint64_t{launch.grid[axis]} * launch.block[axis];
    if (extent == 0 || extent > UINT32_MAX) return hipErrorInvalidConfiguration;
    threads *= std::min(launch.block[axis], kMaxWorkgroupSize + 1);
  }
  if (threads > kMaxWorkgroupSize) return hipErrorInvalidConfiguration;
  if (threads > kernel.launch_bound) {
    return past_limit(hipErrorLaunchFailure, kernel,
                      "was given " + std::to_string(threads) +
                          " threads, and its __launch_bounds__ allow " +
                          std::to_string(kernel.launch_bound));
  }
  if (launch.dynamic_lds_bytes > kLdsLimitBytes - kernel.static_lds_bytes()) {
    return past_limit(hipErrorInvalidValue, kernel,
                      "needs " + std::to_string(launch.dynamic_lds_bytes) +
                          " bytes of dynamic LDS and " + std::to_string(kernel.static_lds_bytes()) +
                          " of static, and a workgroup on " KB_ARCH " may have " +
                          std::to_string(kLdsLimitBytes) + " in all");
  }
  return hipSuccess;
}

}  // namespace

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

hipError_t hipExtLaunchKernel(const void* host_address, dim3 grid, dim3 block, void** arguments,
                              size_t lds_bytes, hipStream_t stream, hipEvent_t start,
                              hipEvent_t stop, int) {
  if (start) (void)hipEventRecord(start, stream);
  const hipError_t error = hipLaunchKernel(host_address, grid, block, arguments, lds_bytes, stream);
  if (stop) (void)hipEventRecord(stop, stream);
  return error;
}

// As hipModuleLaunchKernel, for a replay.
KB_EXPORT int kbModuleLaunchKernel(const void* function, unsigned grid_x, unsigned grid_y,
                                   unsigned grid_z, unsigned block_x, unsigned block_y,
                                   unsigned block_z, unsigned lds_bytes, hipStream_t stream,
                                   void** arguments) {
  try {
    return hipLaunchKernel(function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z},
                           arguments, lds_bytes, stream);
  } catch (const std::runtime_error&) {
    return hipErrorLaunchTimeOut;  // Python calls this, and kb_stop says what happened.
  }
}

// HIP's grid.sync() needs hidden arguments that are not emulated.
hipError_t hipLaunchCooperativeKernel(const void*, dim3, dim3, void**, unsigned, hipStream_t) {
  return unsupported("a cooperative launch");
}

#if HIP_VERSION_MAJOR >= 7
hipError_t hipLaunchKernelExC(const hipLaunchConfig_t* launch, const void* host_address,
                              void** arguments) {
  for (unsigned index = 0; index < launch->numAttrs; ++index) {
    const hipLaunchAttribute& attribute = launch->attrs[index];
    if (attribute.id == hipLaunchAttributeCooperative && attribute.val.cooperative) {
      return unsupported("a cooperative launch");
    }
  }
  return hipLaunchKernel(host_address, launch->gridDim, launch->blockDim, arguments,
                         launch->dynamicSmemBytes, launch->stream);
}
#endif

// What a launch calls under -fgpu-default-stream=per-thread.
hipError_t hipLaunchKernel_spt(const void* host_address, dim3 grid, dim3 block, void** arguments,
                               size_t lds_bytes, hipStream_t stream) {
  return hipLaunchKernel(host_address, grid, block, arguments, lds_bytes, stream);
}
