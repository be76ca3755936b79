// Counts and mutes a submission's own launches. It is linked with --wrap for each function below,
// so PyTorch's and the vendor libraries' launches do not pass through here.
#include <cstddef>
#include <cstdint>

// The same layout as dim3. With it and plain pointers, no vendor header is needed.
struct Extent {
  unsigned x, y, z;
};

// Mirrored by worker/launches.py.
struct LaunchLog {
  int64_t count;
  int32_t muted;
  int32_t refusal_code;
  Extent refused_grid;
  Extent refused_block;
  uint64_t refused_lds_bytes;
};

extern "C" {
LaunchLog kb_launch_log;
}

namespace {

template <class Launch>
int observe(Extent grid, Extent block, size_t lds_bytes, Launch launch) {
  if (kb_launch_log.muted) return 0;
  int code = launch();
  if (code == 0) {
    __atomic_add_fetch(&kb_launch_log.count, 1, __ATOMIC_RELAXED);
  } else {
    kb_launch_log.refusal_code = code;
    kb_launch_log.refused_grid = grid;
    kb_launch_log.refused_block = block;
    kb_launch_log.refused_lds_bytes = lds_bytes;
  }
  return code;
}

}  // namespace

// Weak, since each runtime has only its own share of these.
#define KB_HOOK(name, parameters, arguments, grid, block, lds_bytes)        \
  extern "C" __attribute__((weak)) int name parameters;                     \
  extern "C" int __wrap_##name parameters {                                 \
    return observe(grid, block, lds_bytes, [&] { return name arguments; }); \
  }

#define KB_HOOK_LAUNCH(name)                                                                      \
  KB_HOOK(name, (void* kernel, Extent grid, Extent block, void** args, size_t lds, void* stream), \
          (kernel, grid, block, args, lds, stream), grid, block, lds)

#define KB_HOOK_CONFIGURED_LAUNCH(name)                                                      \
  KB_HOOK(name, (void* config, void* kernel, void** args), (config, kernel, args), Extent{}, \
          Extent{}, 0)

#define KB_HOOK_GRAPH_LAUNCH(name) \
  KB_HOOK(name, (void* graph, void* stream), (graph, stream), Extent{}, Extent{}, 0)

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
