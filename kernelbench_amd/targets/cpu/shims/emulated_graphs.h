// torch's CUDAGraph for the emulated device.
#pragma once

#include <cstdint>

#include "emulated_streams.h"

namespace at::cuda {

// Here a graph keeps its own tensors, so a pool is only a name.
inline std::pair<unsigned long long, unsigned long long> graph_pool_handle() {
  static unsigned long long pools;
  return {0, ++pools};
}

class CUDAGraph {
 public:
  using Pool = decltype(graph_pool_handle());

  CUDAGraph(bool /*keep_graph*/ = false) {}
  CUDAGraph(const CUDAGraph&) = delete;
  ~CUDAGraph() { reset(); }

  void capture_begin(Pool pool = {0, 0}, hipStreamCaptureMode mode = hipStreamCaptureModeGlobal) {
    TORCH_CHECK(!graph_, "This CUDAGraph has been captured already. Make a new one, or reset it.");
    stream_ = c10::cuda::getCurrentCUDAStream();
    TORCH_CHECK(stream_, "A graph must be captured on a stream other than the default one.");
    pool_ = pool == Pool{} ? graph_pool_handle() : pool;
    C10_HIP_CHECK(hipStreamBeginCapture(stream_, mode));
  }
  void capture_end() {
    TORCH_CHECK(stream_ == c10::cuda::getCurrentCUDAStream().stream(),
                "A capture must end on the stream on which it began.");
    C10_HIP_CHECK(hipStreamEndCapture(stream_, &graph_));
    instantiate();
  }
  void instantiate() {
    if (launchable_) (void)hipGraphExecDestroy(launchable_);
    C10_HIP_CHECK(hipGraphInstantiateWithFlags(&launchable_, graph_, 0));
  }
  void replay() {
    TORCH_CHECK(launchable_, "This CUDAGraph is replayed before it has been captured.");
    C10_HIP_CHECK(hipGraphLaunch(launchable_, c10::cuda::getCurrentCUDAStream()));
  }
  void reset() {
    if (launchable_) (void)hipGraphExecDestroy(std::exchange(launchable_, nullptr));
    if (graph_) (void)hipGraphDestroy(std::exchange(graph_, nullptr));
  }
  Pool pool() { return pool_; }
  void enable_debug_mode() {}
  hipGraph_t raw_cuda_graph() { return graph_; }
  hipGraphExec_t raw_cuda_graph_exec() { return launchable_; }

 private:
  hipStream_t stream_ = nullptr;
  hipGraph_t graph_ = nullptr;
  hipGraphExec_t launchable_ = nullptr;
  Pool pool_;
};

}  // namespace at::cuda
