// Sees an extension register its kernels and variables, and launch its kernels.
#include <cstring>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "launches.h"

// Mirrored by runtime/child/launches.py.
struct LaunchLog {
  int64_t count;
  // Tells two calls apart unless they launched the same kernels on the same grids.
  uint64_t signature;
  int32_t muted;
  int32_t refusal_code;
  Extent refused_grid;
  Extent refused_block;
  uint64_t refused_lds_bytes;
  // Set by a workgroup that, or each row of which, would be one wavefront of an AMD card.
  int32_t has_wave_sized_rows;
  // The size of an allocation that the runtime refused.
  uint64_t refused_bytes;
};

extern "C" {
LaunchLog kb_launch_log;
__attribute__((weak)) int hipGetSymbolAddress(void**, const void*);
__attribute__((weak)) int cudaGetSymbolAddress(void**, const void*);
__attribute__((weak)) int hipGetLastError();
__attribute__((weak)) int cudaGetLastError();
// The emulator also knows the variables that host code never names.
__attribute__((weak)) const char* kb_emulated_variables(const void* module);
}

namespace kernelbench {
namespace {

struct Variable {
  const void* symbol;
  size_t bytes;
  std::string name;
};

constexpr int kInvalidValue = 1;

std::mutex guard;
std::string untaken_kernels;
std::multimap<const void*, Variable> variables;  // By module.
std::map<const void*, std::vector<uint32_t>> argument_sizes;
// CUDA 13 and HIP's module functions launch by a handle that they get for the registered address.
std::map<const void*, const void*> registered_addresses;

uint64_t mix(const void* kernel, Extent grid) {
  constexpr uint64_t kOddConstant = 0x9E3779B97F4A7C15;
  uint64_t hash = number(kernel);
  for (unsigned extent : {grid.x, grid.y, grid.z})
    hash = (hash ^ hash >> 29 ^ extent) * kOddConstant;
  return hash;
}

}  // namespace

int launch(const void* kernel, const Configuration& how, bool is_cooperative, void** arguments,
           const std::function<int()>& call) {
  if (is_captured_by_emulator(how.stream)) return call();
  if (__atomic_load_n(&kb_launch_log.muted, __ATOMIC_RELAXED)) return 0;
  const Extent grid = how.grid, block = how.block;
  std::string line;
  {
    std::lock_guard lock(guard);
    if (registered_addresses.count(kernel)) kernel = registered_addresses[kernel];
    line = line_of("launch", {number(kernel), number(how.stream), grid.x, grid.y, grid.z, block.x,
                              block.y, block.z, how.lds_bytes, is_cooperative});
    if (!arguments && !argument_sizes[kernel].empty()) return kInvalidValue;
    for (uint32_t bytes : argument_sizes[kernel]) line += bytes_of(*arguments++, bytes);
  }
  const int code = observe(line, call);
  if (code == 0) {
    const unsigned threads = block.x * block.y * block.z;
    if (block.x == 64 || (threads > 32 && threads <= 64)) kb_launch_log.has_wave_sized_rows = 1;
    __atomic_add_fetch(&kb_launch_log.count, 1, __ATOMIC_RELAXED);
    __atomic_add_fetch(&kb_launch_log.signature, mix(kernel, grid), __ATOMIC_RELAXED);
  } else {
    kb_launch_log.refusal_code = code;
    kb_launch_log.refused_grid = grid;
    kb_launch_log.refused_block = block;
    kb_launch_log.refused_lds_bytes = how.lds_bytes;
  }
  return code;
}

int launch_unfollowed(const char* what, const std::function<int()>& call) {
  lacks(what);
  const int code = call();
  if (code == 0) __atomic_add_fetch(&kb_launch_log.count, 1, __ATOMIC_RELAXED);
  return code;
}

bool is_known_handle(const void* function) {
  std::lock_guard lock(guard);
  return registered_addresses.count(function);
}

std::vector<uint32_t> argument_sizes_of(const void* kernel) {
  std::lock_guard lock(guard);
  return argument_sizes[kernel];
}

void* address_of_variable(const void* symbol) {
  void* address = nullptr;
  if ((hipGetSymbolAddress ? hipGetSymbolAddress : cudaGetSymbolAddress)(&address, symbol)) {
    // The extension would take the error for its own.
    (hipGetLastError ? hipGetLastError : cudaGetLastError)();
  }
  return address;
}

// A line of "module address name" for each kernel that has been registered since the last call.
extern "C" const char* kb_take_kernels() {
  static std::string lines;
  lines = std::exchange(untaken_kernels, "");
  return lines.c_str();
}

extern "C" void kb_set_argument_sizes(const void* kernel, const uint32_t* sizes, int count) {
  std::lock_guard lock(guard);
  argument_sizes[kernel].assign(sizes, sizes + count);
}

// Negative past the last argument.
extern "C" int kb_argument_bytes(const void* kernel, size_t index) {
  const std::vector<uint32_t> sizes = argument_sizes_of(kernel);
  return index < sizes.size() ? int(sizes[index]) : -1;
}

// A line of "address bytes name" for each. This makes the runtime load the module.
// `exported` has the names in AMD's code object, each between spaces.
extern "C" const char* kb_variables(const void* module, const char* exported) {
  if (kb_emulated_variables) return kb_emulated_variables(module);
  static std::string lines;
  lines.clear();
  for (auto [at, end] = variables.equal_range(module); at != end; ++at) {
    const auto& [symbol, bytes, name] = at->second;
    // One such as thrust::device is registered, but is left out if no kernel uses it.
    if (hipGetSymbolAddress && !std::strstr(exported, (" " + name + " ").c_str())) continue;
    lines += line_of("", {number(address_of_variable(symbol)), bytes}) + " " + name + "\n";
  }
  return lines.c_str();
}

}  // namespace kernelbench

#define KB_HOOK_REGISTRATION(vendor)                                                               \
  KB_HOOK(__##vendor##RegisterFunction,                                                            \
          (void* module, void* kernel, char* stub, char* name, int limit, void* a, void* b,        \
           void* c, void* d, void* e),                                                             \
          (module, kernel, stub, name, limit, a, b, c, d, e),                                      \
          untaken_kernels += line_of("", {number(module), number(kernel)}) + " " + name + "\n";    \
          return call())                                                                           \
  KB_HOOK(__##vendor##RegisterVar,                                                                 \
          (void* module, void* symbol, char* stub, char* name, int a, size_t bytes, int b, int c), \
          (module, symbol, stub, name, a, bytes, b, c),                                            \
          variables.insert({module, {symbol, bytes, name}});                                       \
          return call())

#define KB_HOOK_LAUNCH(name, is_cooperative)                                                      \
  KB_HOOK(name, (void* kernel, Extent grid, Extent block, void** args, size_t lds, void* stream), \
          (kernel, grid, block, args, lds, stream),                                               \
          return launch(kernel, {grid, block, lds, stream}, is_cooperative, args, call))

KB_HOOK_REGISTRATION(hip)
KB_HOOK_REGISTRATION(cuda)
KB_HOOK_LAUNCH(hipLaunchKernel, false)
KB_HOOK_LAUNCH(hipLaunchKernel_spt, false)
KB_HOOK_LAUNCH(cudaLaunchKernel, false)
KB_HOOK_LAUNCH(cudaLaunchKernel_ptsz, false)
KB_HOOK_LAUNCH(__cudaLaunchKernel, false)
KB_HOOK_LAUNCH(__cudaLaunchKernel_ptsz, false)
KB_HOOK_LAUNCH(cudaLaunchCooperativeKernel, true)

KB_HOOK_HIP(LaunchCooperativeKernel,
            (void* kernel, Extent grid, Extent block, void** args, unsigned lds, void* stream),
            (kernel, grid, block, args, lds, stream),
            return launch(kernel, {grid, block, lds, stream}, true, args, call))

KB_HOOK_BOTH(LaunchKernelExC, (const kernelbench::Configuration* how, void* kernel, void** args),
             (how, kernel, args), return launch(kernel, *how, how->is_cooperative(), args, call))

#define KB_HOOK_HANDLE(name)                                       \
  KB_HOOK(name, (void** handle, void* kernel), (handle, kernel), { \
    const int code = call();                                       \
    std::lock_guard lock(guard);                                   \
    if (!code) registered_addresses[*handle] = kernel;             \
    return code;                                                   \
  })

KB_HOOK_HANDLE(__cudaGetKernel)
KB_HOOK_HANDLE(hipGetFuncBySymbol)

KB_HOOK_BOTH(Malloc, (void** address, size_t bytes), (address, bytes), {
  const int code = call();
  if (code) kb_launch_log.refused_bytes = bytes;
  return code;
})
