// Sees an extension launch kernels in the ways that only HIP has.
#include <map>
#include <utility>

#include "launches.h"

namespace kernelbench {
namespace {

// hipLaunchParams.
struct DeviceLaunch {
  void* kernel;
  Extent grid, block;
  void** arguments;
  size_t lds_bytes;
  void* stream;
};

// hipFunctionLaunchParams.
struct ModuleLaunch {
  void* function;
  Extent grid, block;
  unsigned lds_bytes;
  void* stream;
  void** arguments;
};

// What hipConfigureCall and hipSetupArgument have given for the next hipLaunchByPtr.
struct ConfiguredCall {
  Configuration how;
  std::map<size_t, std::string> arguments;  // By offset.
};

thread_local std::vector<ConfiguredCall> configured_calls;

int launch_function(const void* function, const Configuration& how, bool is_cooperative,
                    void** arguments, void** packed_arguments, const std::function<int()>& call) {
  if (!is_known_handle(function)) return launch_unfollowed("a kernel from hipModuleLoad", call);
  if (packed_arguments) return launch_unfollowed("HIP_LAUNCH_PARAM_BUFFER_POINTER", call);
  return launch(function, how, is_cooperative, arguments, call);
}

// Its grid is given in threads.
int launch_threads(const void* function, Extent threads, Extent block, size_t lds_bytes,
                   void* stream, void** arguments, void** packed_arguments,
                   const std::function<int()>& call) {
  bool is_whole = true;
  const auto workgroups = [&](unsigned all, unsigned each) {
    is_whole &= !each || all % each == 0;
    return each ? all / each : 0;
  };
  const Extent grid{workgroups(threads.x, block.x), workgroups(threads.y, block.y),
                    workgroups(threads.z, block.z)};
  if (!is_whole) return launch_unfollowed("a grid that ends in part of a workgroup", call);
  return launch_function(function, {grid, block, lds_bytes, stream}, false, arguments,
                         packed_arguments, call);
}

int between_events(void* start, void* stop, void* stream, const std::function<int()>& launch) {
  if (start) tell(line_of("signal", {number(start), number(stream)}));
  const int code = launch();
  if (stop) tell(line_of("signal", {number(stop), number(stream)}));
  return code;
}

// A process has one card, so the runtime refuses a longer list.
int launch_first(const DeviceLaunch* list, int count, bool is_cooperative,
                 const std::function<int()>& call) {
  if (!list || count != 1) return call();
  const auto& [kernel, grid, block, arguments, lds_bytes, stream] = *list;
  return launch(kernel, {grid, block, lds_bytes, stream}, is_cooperative, arguments, call);
}

int launch_configured(const void* kernel, const std::function<int()>& call) {
  if (configured_calls.empty()) return call();
  ConfiguredCall configured = std::move(configured_calls.back());
  configured_calls.pop_back();
  std::vector<void*> arguments;
  std::vector<uint32_t> sizes;
  for (auto& [offset, bytes] : configured.arguments) {
    arguments.push_back(bytes.data());
    sizes.push_back(bytes.size());
  }
  if (sizes != argument_sizes_of(kernel))
    return launch_unfollowed("arguments that hipSetupArgument has packed", call);
  return launch(kernel, configured.how, false, arguments.data(), call);
}

}  // namespace
}  // namespace kernelbench

KB_HOOK(hipExtLaunchKernel,
        (void* kernel, Extent grid, Extent block, void** args, size_t lds, void* stream,
         void* start, void* stop, int flags),
        (kernel, grid, block, args, lds, stream, start, stop, flags),
        return between_events(start, stop, stream, [&] {
          return launch(kernel, {grid, block, lds, stream}, false, args, call);
        }))

#define KB_SHAPE_PARAMETERS \
  void *function, unsigned x, unsigned y, unsigned z, unsigned bx, unsigned by, unsigned bz
#define KB_SHAPE function, x, y, z, bx, by, bz

KB_HOOK(hipModuleLaunchKernel,
        (KB_SHAPE_PARAMETERS, unsigned lds, void* stream, void** args, void** packed),
        (KB_SHAPE, lds, stream, args, packed),
        return launch_function(function, {{x, y, z}, {bx, by, bz}, lds, stream}, false, args,
                               packed, call))

KB_HOOK(hipModuleLaunchCooperativeKernel,
        (KB_SHAPE_PARAMETERS, unsigned lds, void* stream, void** args),
        (KB_SHAPE, lds, stream, args),
        return launch_function(function, {{x, y, z}, {bx, by, bz}, lds, stream}, true, args,
                               nullptr, call))

// The Hcc forms have no flags, which then hold nothing and go unread.
#define KB_HOOK_LAUNCH_OF_THREADS(name)                                                            \
  KB_HOOK(name,                                                                                    \
          (KB_SHAPE_PARAMETERS, size_t lds, void* stream, void** args, void** packed, void* start, \
           void* stop, unsigned flags),                                                            \
          (KB_SHAPE, lds, stream, args, packed, start, stop, flags),                               \
          return between_events(start, stop, stream, [&] {                                         \
            return launch_threads(function, {x, y, z}, {bx, by, bz}, lds, stream, args, packed,    \
                                  call);                                                           \
          }))

KB_HOOK_LAUNCH_OF_THREADS(hipExtModuleLaunchKernel)
KB_HOOK_LAUNCH_OF_THREADS(hipHccModuleLaunchKernel)
// Older headers declare the same two as C++ functions.
KB_HOOK_LAUNCH_OF_THREADS(
    _Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j)
KB_HOOK_LAUNCH_OF_THREADS(
    _Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_)

// HIP_LAUNCH_CONFIG differs only in having 32 bits for its LDS, and padding after them.
KB_HOOK(hipDrvLaunchKernelEx,
        (const kernelbench::Configuration* given, void* function, void** args, void** packed),
        (given, function, args, packed), {
          if (!given) return call();
          Configuration how = *given;
          how.lds_bytes = static_cast<uint32_t>(how.lds_bytes);
          return launch_function(function, how, how.is_cooperative(), args, packed, call);
        })

KB_HOOK(hipExtLaunchMultiKernelMultiDevice,
        (const kernelbench::DeviceLaunch* list, int count, unsigned flags), (list, count, flags),
        return launch_first(list, count, false, call))
KB_HOOK(hipLaunchCooperativeKernelMultiDevice,
        (const kernelbench::DeviceLaunch* list, int count, unsigned flags), (list, count, flags),
        return launch_first(list, count, true, call))
KB_HOOK(hipModuleLaunchCooperativeKernelMultiDevice,
        (const kernelbench::ModuleLaunch* list, unsigned count, unsigned flags),
        (list, count, flags), {
          if (!list || count != 1) return call();
          const auto& [function, grid, block, lds, stream, args] = *list;
          return launch_function(function, {grid, block, lds, stream}, true, args, nullptr, call);
        })

KB_HOOK(hipConfigureCall, (Extent grid, Extent block, size_t lds, void* stream),
        (grid, block, lds, stream), configured_calls.push_back({{grid, block, lds, stream}});
        return call())
KB_HOOK(hipSetupArgument, (const char* value, size_t bytes, size_t offset), (value, bytes, offset),
        {
          if (!configured_calls.empty())
            configured_calls.back().arguments[offset].assign(value, bytes);
          return call();
        })
KB_HOOK(hipLaunchByPtr, (void* kernel), (kernel), return launch_configured(kernel, call))
