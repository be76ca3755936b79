// What HIP's functions for graphs share. The rules are those of AMD's runtime, ROCm/clr.
//
// To launch a graph makes each of its calls again, through the hooks, as the extension would have
// made it. So a plan holds the graph's steps, and nothing else needs to know of graphs.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>

#include "hip_api.h"

namespace kernelbench {

// A launch, with copies of its arguments.
struct KernelCall {
  hipKernelNodeParams parameters;
  std::vector<std::string> arguments;
  std::vector<void*> addresses;
};

struct NodeWork {
  hipGraphNodeType type = hipGraphNodeTypeEmpty;
  std::function<hipError_t(hipStream_t)> issue;
  std::shared_ptr<KernelCall> kernel;
};

// hip_graph_work.cpp
void* find_hook(const char* function);
template <class... Arguments>
hipError_t call_hook(const char* function, Arguments... arguments) {
  return reinterpret_cast<hipError_t (*)(Arguments...)>(find_hook(function))(arguments...);
}
// These two give nothing for what HIP refuses, and keep the error for hipGetLastError.
std::optional<NodeWork> kernel_work(const hipKernelNodeParams& parameters, bool is_cooperative);
std::optional<NodeWork> fill_work(const hipMemsetParams& fill);
NodeWork copy_work(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                   size_t height, hipMemcpyKind kind);
NodeWork host_work(hipHostFn_t function, void* data);

// hip_launch.cpp
hipError_t check_launch(const hipKernelNodeParams& parameters, bool is_cooperative);

// hip_capture.cpp
KB_EXPORT bool kb_is_capturing(hipStream_t stream);
// Adds the work to the graph of a stream that is capturing.
hipError_t capture(hipStream_t stream, std::optional<NodeWork> work);
// The event belongs to a capture from then on if the stream does, and otherwise to none.
void capture_signal(hipEvent_t event, hipStream_t stream);
bool is_captured(hipEvent_t event);
hipError_t capture_wait(hipStream_t stream, hipEvent_t event);
// Each gives the error of a call that a capture forbids, and spoils that capture.
hipError_t refuse_during_any_capture(hipError_t error);
hipError_t refuse_unless_relaxed();
hipError_t refuse_to_wait_for(hipStream_t stream);

inline hipError_t capture_fill(hipStream_t stream, void* address, size_t pitch, unsigned value,
                               unsigned element_bytes, size_t width, size_t height) {
  return capture(stream, fill_work({address, element_bytes, height, pitch, value, width}));
}

// The form of a copy or a fill that names no stream, which no capture allows.
template <class Function, class... Arguments>
hipError_t without_stream(Function asynchronous, Arguments... arguments) {
  const hipError_t error = refuse_during_any_capture(hipErrorStreamCaptureImplicit);
  return error ? error : asynchronous(arguments..., nullptr);
}

}  // namespace kernelbench

struct hipGraphNode {
  kernelbench::NodeWork work;
  std::vector<hipGraphNode*> dependencies;
  // In a clone or an executable graph, the node that it was made from.
  const hipGraphNode* original = nullptr;
  bool is_enabled = true;
};

// hip_graphs.cpp
struct ihipGraph {
  ihipGraph();
  ihipGraph(const ihipGraph& original);
  ~ihipGraph();
  static bool exists(const ihipGraph* graph);
  static bool has_node(const hipGraphNode* node);

  // Shorter than `nodes` if they depend on each other in a circle.
  std::vector<hipGraphNode*> in_order();
  hipGraphNode* copy_of(const hipGraphNode* original);
  hipError_t launch(hipStream_t stream);

  std::list<hipGraphNode> nodes;
  // The tensors that were made while it was captured live as long as any copy of this.
  std::shared_ptr<void> tensors;
};

struct hipGraphExec : ihipGraph {};

namespace kernelbench {
// Runs a copy of the graph as it is now.
NodeWork graph_work(const ihipGraph& graph);
}  // namespace kernelbench
