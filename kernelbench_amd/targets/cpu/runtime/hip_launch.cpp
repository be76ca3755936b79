// HIP's launch functions.
#include <algorithm>
#include <stdexcept>

#include "hip_graph.h"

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
  const uint64_t resident =
      KB_COMPUTE_UNITS * resident_workgroups(kernel, launch.threads(), launch.dynamic_lds_bytes);
  const double workgroups = 1.0 * launch.grid[0] * launch.grid[1] * launch.grid[2];
  if (launch.is_cooperative && workgroups > resident) {
    return past_limit(hipErrorCooperativeLaunchTooLarge, kernel,
                      "is launched as cooperative, and the card holds only " +
                          std::to_string(resident) +
                          " of its workgroups at once. Size the grid with "
                          "hipOccupancyMaxActiveBlocksPerMultiprocessor");
  }
  return hipSuccess;
}

Launch launch_of(const hipKernelNodeParams& call, bool is_cooperative) {
  const dim3 grid = call.gridDim, block = call.blockDim;
  return {.kernel = find_kernel(call.func),
          .arguments = call.kernelParams,
          .grid = {grid.x, grid.y, grid.z},
          .block = {block.x, block.y, block.z},
          .dynamic_lds_bytes = call.sharedMemBytes,
          .is_cooperative = is_cooperative};
}

hipError_t launch(const void* host_address, dim3 grid, dim3 block, void** arguments,
                  size_t lds_bytes, hipStream_t stream, bool is_cooperative) {
  const hipKernelNodeParams call{
      .blockDim = block,
      .func = const_cast<void*>(host_address),
      .gridDim = grid,
      .kernelParams = arguments,
      .sharedMemBytes = unsigned(std::min<size_t>(lds_bytes, UINT32_MAX))};
  if (kb_is_capturing(stream)) return capture(stream, kernel_work(call, is_cooperative));
  if (hipError_t error = check_launch(call, is_cooperative)) return fail(error);
  return run_grid(launch_of(call, is_cooperative)) ? hipSuccess : fail(hipErrorNotSupported);
}

// Python calls these, and kb_stop says what has stopped a launch.
hipError_t launch_for_replay(const void* function, dim3 grid, dim3 block, void** arguments,
                             size_t lds_bytes, hipStream_t stream, bool is_cooperative) try {
  return launch(function, grid, block, arguments, lds_bytes, stream, is_cooperative);
} catch (const std::runtime_error&) {
  return hipErrorLaunchTimeOut;
}

}  // namespace

hipError_t kernelbench::check_launch(const hipKernelNodeParams& call, bool is_cooperative) {
  const Launch launch = launch_of(call, is_cooperative);
  return launch.kernel ? check(launch) : hipErrorInvalidDeviceFunction;
}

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
                           size_t lds_bytes, hipStream_t stream) {
  return launch(host_address, grid, block, arguments, lds_bytes, stream, false);
}

hipError_t hipLaunchCooperativeKernel(const void* host_address, dim3 grid, dim3 block,
                                      void** arguments, unsigned lds_bytes, hipStream_t stream) {
  return launch(host_address, grid, block, arguments, lds_bytes, stream, true);
}

hipError_t hipExtLaunchKernel(const void* host_address, dim3 grid, dim3 block, void** arguments,
                              size_t lds_bytes, hipStream_t stream, hipEvent_t start,
                              hipEvent_t stop, int) {
  if (start) (void)hipEventRecord(start, stream);
  const hipError_t error = hipLaunchKernel(host_address, grid, block, arguments, lds_bytes, stream);
  if (stop) (void)hipEventRecord(stop, stream);
  return error;
}

// As hipModuleLaunchKernel and its cooperative form, for a replay.
#define KB_DEFINE_MODULE_LAUNCH(name, is_cooperative)                                          \
  KB_EXPORT int name(const void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z,  \
                     unsigned block_x, unsigned block_y, unsigned block_z, unsigned lds_bytes, \
                     hipStream_t stream, void** arguments) {                                   \
    return launch_for_replay(function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z},  \
                             arguments, lds_bytes, stream, is_cooperative);                    \
  }

KB_DEFINE_MODULE_LAUNCH(kbModuleLaunchKernel, false)
KB_DEFINE_MODULE_LAUNCH(kbModuleLaunchCooperativeKernel, true)

#if HIP_VERSION_MAJOR >= 7
hipError_t hipLaunchKernelExC(const hipLaunchConfig_t* how, const void* host_address,
                              void** arguments) {
  const bool is_cooperative =
      std::any_of(how->attrs, how->attrs + how->numAttrs, [](const hipLaunchAttribute& attribute) {
        return attribute.id == hipLaunchAttributeCooperative && attribute.val.cooperative;
      });
  return launch(host_address, how->gridDim, how->blockDim, arguments, how->dynamicSmemBytes,
                how->stream, is_cooperative);
}
#endif

// What a launch calls under -fgpu-default-stream=per-thread.
hipError_t hipLaunchKernel_spt(const void* host_address, dim3 grid, dim3 block, void** arguments,
                               size_t lds_bytes, hipStream_t stream) {
  return hipLaunchKernel(host_address, grid, block, arguments, lds_bytes, stream);
}

hipError_t hipLaunchCooperativeKernel_spt(const void* host_address, dim3 grid, dim3 block,
                                          void** arguments, uint32_t lds_bytes,
                                          hipStream_t stream) {
  return hipLaunchCooperativeKernel(host_address, grid, block, arguments, lds_bytes, stream);
}
