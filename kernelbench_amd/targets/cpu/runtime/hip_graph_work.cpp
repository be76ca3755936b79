// The work that a graph's node can hold, as a call that can be made later.
#include <dlfcn.h>

#include "hip_graph.h"

namespace kernelbench {
namespace {

void* in_hooks(const std::string& symbol) {
  static void* const hooks = dlopen("libkb_launch_hooks.so", RTLD_NOW | RTLD_NOLOAD);
  return dlsym(hooks, symbol.c_str());
}

hipError_t launch(const hipKernelNodeParams& call, bool is_cooperative, hipStream_t stream) {
  return call_hook(is_cooperative ? "hipLaunchCooperativeKernel" : "hipLaunchKernel", call.func,
                   call.gridDim, call.blockDim, call.kernelParams, size_t{call.sharedMemBytes},
                   stream);
}

}  // namespace

void* find_hook(const char* function) { return in_hooks(std::string("__wrap_") + function); }

std::optional<NodeWork> kernel_work(const hipKernelNodeParams& parameters, bool is_cooperative) {
  if (parameters.extra && !parameters.kernelParams) {
    (void)unsupported("HIP_LAUNCH_PARAM_BUFFER_POINTER");
    return std::nullopt;
  }
  if (const hipError_t error = check_launch(parameters, is_cooperative)) {
    // It is refused again, and so the hooks can say why.
    (void)launch(parameters, is_cooperative, nullptr);
    (void)fail(error);
    return std::nullopt;
  }
  static const auto argument_bytes =
      reinterpret_cast<int (*)(const void*, size_t)>(in_hooks("kb_argument_bytes"));
  auto call = std::make_shared<KernelCall>(parameters);
  for (int bytes; (bytes = argument_bytes(parameters.func, call->arguments.size())) >= 0;) {
    if (!parameters.kernelParams) return (void)fail(hipErrorInvalidValue), std::nullopt;
    const void* argument = parameters.kernelParams[call->arguments.size()];
    call->arguments.emplace_back(static_cast<const char*>(argument), bytes);
  }
  for (std::string& argument : call->arguments) call->addresses.push_back(argument.data());
  call->parameters.kernelParams = call->addresses.data();
  // hipGraphKernelNodeGetParams hands the node's own arguments out, and a write to those must not
  // reach an executable graph.
  const auto issue = [parameters, is_cooperative,
                      arguments = call->arguments](hipStream_t stream) mutable {
    std::vector<void*> addresses;
    for (std::string& argument : arguments) addresses.push_back(argument.data());
    hipKernelNodeParams own = parameters;
    own.kernelParams = addresses.data();
    return launch(own, is_cooperative, stream);
  };
  return NodeWork{hipGraphNodeTypeKernel, issue, call};
}

std::optional<NodeWork> fill_work(const hipMemsetParams& fill) {
  const unsigned bytes = fill.elementSize;
  if (!fill.dst || (bytes != 1 && bytes != 2 && bytes != 4) || !fill.height ||
      (fill.height > 1 && fill.pitch < fill.width * bytes)) {
    return (void)fail(hipErrorInvalidValue), std::nullopt;
  }
  const char* function = bytes == 1   ? "hipMemsetAsync"
                         : bytes == 2 ? "hipMemsetD16Async"
                                      : "hipMemsetD32Async";
  const unsigned value = bytes == 4 ? fill.value : fill.value % (1 << 8 * bytes);
  const auto issue = [=](hipStream_t stream) {
    if (bytes == 1 && fill.height > 1) {
      return call_hook("hipMemset2DAsync", fill.dst, fill.pitch, value, fill.width, fill.height,
                       stream);
    }
    hipError_t error = hipSuccess;
    for (size_t row = 0; row < fill.height && !error; ++row) {
      char* start = static_cast<char*>(fill.dst) + row * fill.pitch;
      error = call_hook(function, start, value, fill.width, stream);
    }
    return error;
  };
  return NodeWork{hipGraphNodeTypeMemset, issue};
}

NodeWork copy_work(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                   size_t height, hipMemcpyKind kind) {
  return {hipGraphNodeTypeMemcpy, [=](hipStream_t stream) {
            return call_hook("hipMemcpy2DAsync", to, to_pitch, from, from_pitch, width, height,
                             kind, stream);
          }};
}

NodeWork host_work(hipHostFn_t function, void* data) {
  return {hipGraphNodeTypeHost, [=](hipStream_t stream) {
            return call_hook("hipLaunchHostFunc", stream, function, data);
          }};
}

NodeWork graph_work(const ihipGraph& graph) {
  const auto copy = std::make_shared<ihipGraph>(graph);
  return {hipGraphNodeTypeGraph, [copy](hipStream_t stream) { return copy->launch(stream); }};
}

}  // namespace kernelbench
