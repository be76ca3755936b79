// Stream capture: work that is given to a capturing stream does not run, and becomes a node.
#include <map>
#include <mutex>
#include <set>
#include <thread>
#include <utility>

#include "hip_graph.h"

using namespace kernelbench;

namespace {

struct Capture {
  unsigned long long id;
  hipStream_t origin;
  hipStreamCaptureMode mode;
  std::thread::id thread = std::this_thread::get_id();
  std::unique_ptr<ihipGraph> graph = std::make_unique<ihipGraph>();
  bool is_spoiled = false;
};

// A point in a capture, which a stream has reached or an event stands for.
struct Frontier {
  std::shared_ptr<Capture> capture;
  std::vector<hipGraphNode*> nodes;
};

std::recursive_mutex guard;
// Never destroyed, as an extension may call the runtime until the process ends.
auto& streams = *new std::map<hipStream_t, Frontier>;
auto& events = *new std::map<hipEvent_t, Frontier>;
// By the id of a capture, less one.
auto& captured_tensors = *new std::vector<std::weak_ptr<void>>;
thread_local hipStreamCaptureMode thread_mode = hipStreamCaptureModeGlobal;

bool is_default(hipStream_t stream) { return !stream || stream == hipStreamLegacy; }

hipError_t spoil(hipError_t error, const std::function<bool(const Capture&)>& forbids) {
  std::lock_guard lock(guard);
  bool is_forbidden = false;
  for (auto& [stream, frontier] : streams) {
    if (forbids(*frontier.capture)) is_forbidden = frontier.capture->is_spoiled = true;
  }
  return is_forbidden ? fail(error) : hipSuccess;
}

// Whether all of the graph's work comes before the stream's next.
bool has_joined(const Frontier& origin) {
  std::set<const hipGraphNode*> awaited(origin.nodes.begin(), origin.nodes.end());
  const std::list<hipGraphNode>& nodes = origin.capture->graph->nodes;
  for (const hipGraphNode& node : nodes) {
    awaited.insert(node.dependencies.begin(), node.dependencies.end());
  }
  return awaited.size() == nodes.size();
}

}  // namespace

namespace kernelbench {

bool kb_is_capturing(hipStream_t stream) {
  std::lock_guard lock(guard);
  return streams.contains(stream);
}

hipError_t capture(hipStream_t stream, std::optional<NodeWork> work) {
  std::lock_guard lock(guard);
  Frontier& frontier = streams.at(stream);
  if (frontier.capture->is_spoiled) return fail(hipErrorStreamCaptureInvalidated);
  if (!work) return hipPeekAtLastError();
  frontier.nodes = {&frontier.capture->graph->nodes.emplace_back(*work, frontier.nodes)};
  return hipSuccess;
}

void capture_signal(hipEvent_t event, hipStream_t stream) {
  std::lock_guard lock(guard);
  events.erase(event);
  if (streams.contains(stream)) events[event] = streams[stream];
}

bool is_captured(hipEvent_t event) {
  std::lock_guard lock(guard);
  return events.contains(event);
}

hipError_t capture_wait(hipStream_t stream, hipEvent_t event) {
  std::lock_guard lock(guard);
  if (!events.contains(event)) return hipSuccess;
  if (is_default(stream)) return fail(hipErrorInvalidHandle);
  const Frontier& signal = events[event];
  Frontier& frontier = streams.try_emplace(stream, signal.capture).first->second;
  if (frontier.capture != signal.capture) return fail(hipErrorStreamCaptureMerge);
  for (hipGraphNode* node : signal.nodes) {
    if (!std::ranges::count(frontier.nodes, node)) frontier.nodes.push_back(node);
  }
  return hipSuccess;
}

hipError_t refuse_during_any_capture(hipError_t error) {
  return spoil(error, [](const Capture&) { return true; });
}

hipError_t refuse_unless_relaxed() {
  return spoil(hipErrorStreamCaptureUnsupported, [](const Capture& capture) {
    if (thread_mode == hipStreamCaptureModeRelaxed) return false;
    if (capture.thread == std::this_thread::get_id()) {
      return capture.mode != hipStreamCaptureModeRelaxed;
    }
    return capture.mode == hipStreamCaptureModeGlobal && thread_mode == capture.mode;
  });
}

hipError_t refuse_to_wait_for(hipStream_t stream) {
  std::lock_guard lock(guard);
  if (!streams.contains(stream)) return stream ? refuse_unless_relaxed() : hipSuccess;
  streams[stream].capture->is_spoiled = true;
  return fail(hipErrorStreamCaptureUnsupported);
}

}  // namespace kernelbench

// These four are for runtime/child/captured_work.py, which captures PyTorch's and Triton's work.

KB_EXPORT bool kb_has_captures() {
  std::lock_guard lock(guard);
  return !streams.empty();
}

// Zero if the stream is not capturing.
KB_EXPORT uint64_t kb_capture_id(hipStream_t stream) {
  std::lock_guard lock(guard);
  return streams.contains(stream) ? streams[stream].capture->id : 0;
}

KB_EXPORT bool kb_is_capture_in_use(uint64_t id) {
  std::lock_guard lock(guard);
  return !captured_tensors.at(id - 1).expired();
}

KB_EXPORT int kb_capture_callback(hipStream_t stream, hipError_t (*callback)(hipStream_t)) {
  return capture(stream, NodeWork{hipGraphNodeTypeKernel, callback});
}

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode) {
  std::lock_guard lock(guard);
  if (is_default(stream)) return fail(hipErrorStreamCaptureUnsupported);
  if (unsigned(mode) > hipStreamCaptureModeRelaxed) return fail(hipErrorInvalidValue);
  if (streams.contains(stream)) return fail(hipErrorIllegalState);
  auto capture = std::make_shared<Capture>(captured_tensors.size() + 1, stream, mode);
  captured_tensors.push_back(capture->graph->tensors = std::make_shared<char>());
  streams[stream] = {capture};
  return hipSuccess;
}

hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t* graph) {
  std::lock_guard lock(guard);
  if (!graph) return fail(hipErrorInvalidValue);
  if (!streams.contains(stream)) return fail(hipErrorIllegalState);
  const Frontier origin = streams[stream];
  Capture& capture = *origin.capture;
  if (capture.origin != stream) return fail(hipErrorStreamCaptureUnmatched);
  if (capture.mode != hipStreamCaptureModeRelaxed && capture.thread != std::this_thread::get_id()) {
    return fail(hipErrorStreamCaptureWrongThread);
  }
  const auto is_part = [&](const auto& entry) { return entry.second.capture == origin.capture; };
  std::erase_if(streams, is_part);
  std::erase_if(events, is_part);
  *graph = nullptr;
  if (capture.is_spoiled) return fail(hipErrorStreamCaptureInvalidated);
  if (!has_joined(origin)) return fail(hipErrorStreamCaptureUnjoined);
  return answer(graph, capture.graph.release());
}

hipError_t hipStreamGetCaptureInfo(hipStream_t stream, hipStreamCaptureStatus* status,
                                   unsigned long long* id) {
  std::lock_guard lock(guard);
  if (!streams.contains(stream)) return answer(status, hipStreamCaptureStatusNone);
  const Capture& capture = *streams[stream].capture;
  if (id) *id = capture.id;
  return answer(status, capture.is_spoiled ? hipStreamCaptureStatusInvalidated
                                           : hipStreamCaptureStatusActive);
}

hipError_t hipStreamGetCaptureInfo_v2(hipStream_t stream, hipStreamCaptureStatus* status,
                                      unsigned long long* id, hipGraph_t* graph,
                                      const hipGraphNode_t** dependencies, size_t* count) {
  std::lock_guard lock(guard);
  if (streams.contains(stream)) {
    const Frontier& frontier = streams[stream];
    if (graph) *graph = frontier.capture->graph.get();
    if (dependencies) *dependencies = frontier.nodes.data();
    if (count) *count = frontier.nodes.size();
  }
  return hipStreamGetCaptureInfo(stream, status, id);
}

hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus* status) {
  return hipStreamGetCaptureInfo(stream, status, nullptr);
}

hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode* mode) {
  if (!mode || unsigned(*mode) > hipStreamCaptureModeRelaxed) return fail(hipErrorInvalidValue);
  std::swap(*mode, thread_mode);
  return hipSuccess;
}
