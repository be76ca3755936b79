// Counts and mutes a submission's own launches. It is linked with --wrap for each function below,
// so PyTorch's and the vendor libraries' launches do not pass through here.
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

// The same layout as dim3. With it and plain pointers, no vendor header is needed.
struct Extent {
  unsigned x, y, z;
};

// Mirrored by runtime/child/launches.py.
struct LaunchLog {
  int64_t count;
  int64_t skipped_count;
  // Tells two calls apart unless they launched the same kernels on the same grids.
  uint64_t signature;
  int32_t muted;
  int32_t refusal_code;
  Extent refused_grid;
  Extent refused_block;
  uint64_t refused_lds_bytes;
  // Set by a launch that events on the default stream may miss.
  int32_t left_the_stream;
  // Set by a workgroup that, or each row of which, would be one wavefront of an AMD card.
  int32_t has_wave_sized_rows;
  // The size of an allocation that the runtime refused.
  uint64_t refused_bytes;
};

// A row of the table in direct_calls.S. One with no function ends it.
struct DirectCall {
  const char* function;
  int64_t count;
};

extern "C" {
LaunchLog kb_launch_log;
}

namespace {

std::vector<DirectCall*> direct_call_tables;

uint64_t mix(const void* kernel, Extent grid) {
  constexpr uint64_t kOddConstant = 0x9E3779B97F4A7C15;
  uint64_t hash = reinterpret_cast<uintptr_t>(kernel);
  for (unsigned extent : {grid.x, grid.y, grid.z})
    hash = (hash ^ hash >> 29 ^ extent) * kOddConstant;
  return hash;
}

template <class Launch>
int observe(const void* kernel, Extent grid, Extent block, size_t lds_bytes, const void* stream,
            Launch launch) {
  if (__atomic_load_n(&kb_launch_log.muted, __ATOMIC_RELAXED)) {
    __atomic_add_fetch(&kb_launch_log.skipped_count, 1, __ATOMIC_RELAXED);
    return 0;
  }
  int code = launch();
  if (code == 0) {
    if (stream) __atomic_store_n(&kb_launch_log.left_the_stream, 1, __ATOMIC_RELAXED);
    const unsigned threads = block.x * block.y * block.z;
    if (block.x == 64 || (threads > 32 && threads <= 64)) kb_launch_log.has_wave_sized_rows = 1;
    __atomic_add_fetch(&kb_launch_log.count, 1, __ATOMIC_RELAXED);
    __atomic_add_fetch(&kb_launch_log.signature, mix(kernel, grid), __ATOMIC_RELAXED);
  } else {
    kb_launch_log.refusal_code = code;
    kb_launch_log.refused_grid = grid;
    kb_launch_log.refused_block = block;
    kb_launch_log.refused_lds_bytes = lds_bytes;
  }
  return code;
}

}  // namespace

extern "C" void kb_register_direct_calls(DirectCall* table) { direct_call_tables.push_back(table); }

// A line of "count symbol" for each watched function that has been called since the last call.
extern "C" const char* kb_take_direct_calls() {
  static std::string lines;
  lines.clear();
  for (DirectCall* row : direct_call_tables) {
    for (; row->function; ++row) {
      if (int64_t count = __atomic_exchange_n(&row->count, 0, __ATOMIC_RELAXED)) {
        lines += std::to_string(count) + " " + row->function + "\n";
      }
    }
  }
  return lines.c_str();
}

// Weak, since each runtime has only its own share of these.
#define KB_HOOK(name, parameters, arguments, grid, block, lds_bytes)                        \
  extern "C" __attribute__((weak)) int name parameters;                                     \
  extern "C" int __wrap_##name parameters {                                                 \
    return observe(kernel, grid, block, lds_bytes, stream, [&] { return name arguments; }); \
  }

#define KB_HOOK_LAUNCH(name)                                                                      \
  KB_HOOK(name, (void* kernel, Extent grid, Extent block, void** args, size_t lds, void* stream), \
          (kernel, grid, block, args, lds, stream), grid, block, lds)

// The stream is somewhere in the configuration, which stands in for it as one that is not null.
#define KB_HOOK_CONFIGURED_LAUNCH(name)                                                      \
  KB_HOOK(name, (void* stream, void* kernel, void** args), (stream, kernel, args), Extent{}, \
          Extent{}, 0)

// A graph stands in for the kernel.
#define KB_HOOK_GRAPH_LAUNCH(name) \
  KB_HOOK(name, (void* kernel, void* stream), (kernel, stream), Extent{}, Extent{}, 0)

#define KB_HOOK_ALLOCATION(name)                               \
  extern "C" __attribute__((weak)) int name(void**, size_t);   \
  extern "C" int __wrap_##name(void** address, size_t bytes) { \
    const int code = name(address, bytes);                     \
    if (code) kb_launch_log.refused_bytes = bytes;             \
    return code;                                               \
  }

KB_HOOK_ALLOCATION(hipMalloc)
KB_HOOK_ALLOCATION(cudaMalloc)
KB_HOOK_LAUNCH(hipLaunchKernel)
KB_HOOK_LAUNCH(hipLaunchKernel_spt)
KB_HOOK_LAUNCH(hipLaunchCooperativeKernel)
KB_HOOK_LAUNCH(cudaLaunchKernel)
KB_HOOK_LAUNCH(cudaLaunchKernel_ptsz)
KB_HOOK_LAUNCH(__cudaLaunchKernel)
KB_HOOK_LAUNCH(__cudaLaunchKernel_ptsz)
KB_HOOK_LAUNCH(cudaLaunchCooperativeKernel)
KB_HOOK_CONFIGURED_LAUNCH(hipLaunchKernelExC)
KB_HOOK_CONFIGURED_LAUNCH(cudaLaunchKernelExC)
KB_HOOK_GRAPH_LAUNCH(hipGraphLaunch)
KB_HOOK_GRAPH_LAUNCH(cudaGraphLaunch)

KB_HOOK(hipExtLaunchKernel,
        (void* kernel, Extent grid, Extent block, void** args, size_t lds, void* stream,
         void* start, void* stop, int flags),
        (kernel, grid, block, args, lds, stream, start, stop, flags), grid, block, lds)

KB_HOOK(hipModuleLaunchKernel,
        (void* kernel, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
         unsigned lds, void* stream, void** args, void** extra),
        (kernel, gx, gy, gz, bx, by, bz, lds, stream, args, extra), (Extent{gx, gy, gz}),
        (Extent{bx, by, bz}), lds)
