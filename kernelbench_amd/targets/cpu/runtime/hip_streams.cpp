// HIP's stream and event functions. All work is finished by the time a launch returns. The hooks
// record what waits for what, and the replay tries the other orders that this allows.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <optional>

#include "hip_graph.h"

using namespace kernelbench;

struct ihipStream_t {
  unsigned flags;
  int priority;
};

struct ihipEvent_t {
  bool is_timed;
  std::optional<std::chrono::steady_clock::time_point> recorded;
};

namespace {

constexpr int kLeastPriority = 1, kGreatestPriority = -1;
constexpr unsigned kStreamsInPool = 32;  // As in torch.

thread_local hipStream_t current_stream;

bool is_built_in(hipStream_t stream) {
  return !stream || stream == hipStreamLegacy || stream == hipStreamPerThread;
}

}  // namespace

// What torch keeps for a card. A submission's Python and its C++ share it.
KB_EXPORT hipStream_t kb_current_stream() { return current_stream; }
KB_EXPORT void kb_set_current_stream(hipStream_t stream) { current_stream = stream; }

KB_EXPORT hipStream_t kb_stream_from_pool(int priority) {
  static ihipStream_t pools[2][kStreamsInPool];
  static std::atomic<unsigned> taken[2];
  const bool is_urgent = priority < 0;
  hipStream_t stream = &pools[is_urgent][taken[is_urgent]++ % kStreamsInPool];
  *stream = {hipStreamNonBlocking, is_urgent ? kGreatestPriority : 0};
  return stream;
}

// Set when a kernel makes an atomic or volatile store outside LDS. The replay clears and reads it.
KB_EXPORT bool kb_has_stored_atomically;
bool kb_has_stored_atomically;

KB_EXPORT int kbStreamGetFlags(hipStream_t stream, unsigned* flags) {
  return hipStreamGetFlags(stream, flags);
}

hipError_t hipStreamCreateWithPriority(hipStream_t* stream, unsigned flags, int priority) {
  auto* created = new ihipStream_t{flags, std::clamp(priority, kGreatestPriority, kLeastPriority)};
  add_other_writer(created);
  return answer(stream, created);
}

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags) {
  return hipStreamCreateWithPriority(stream, flags, 0);
}

hipError_t hipStreamCreate(hipStream_t* stream) { return hipStreamCreateWithFlags(stream, 0); }

hipError_t hipStreamDestroy(hipStream_t stream) {
  if (is_built_in(stream)) return fail(hipErrorInvalidHandle);
  // It is never deleted, so that no later stream is taken for it in a plan.
  remove_other_writer(stream);
  return hipSuccess;
}

hipError_t hipDeviceGetStreamPriorityRange(int* least, int* greatest) {
  if (least) *least = kLeastPriority;
  if (greatest) *greatest = kGreatestPriority;
  return hipSuccess;
}

hipError_t hipStreamGetFlags(hipStream_t stream, unsigned* flags) {
  return answer(flags, is_built_in(stream) ? 0 : stream->flags);
}

hipError_t hipStreamGetPriority(hipStream_t stream, int* priority) {
  return answer(priority, is_built_in(stream) ? 0 : stream->priority);
}

hipError_t hipStreamGetDevice(hipStream_t, hipDevice_t* device) { return answer(device, 0); }
int hipGetStreamDeviceId(hipStream_t) { return 0; }
hipError_t hipStreamQuery(hipStream_t stream) { return refuse_to_wait_for(stream); }
hipError_t hipStreamSynchronize(hipStream_t stream) { return refuse_to_wait_for(stream); }

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned) {
  return capture_wait(stream, event);
}

hipError_t hipStreamAddCallback(hipStream_t stream, hipStreamCallback_t callback, void* data,
                                unsigned) {
  if (kb_is_capturing(stream)) return refuse_to_wait_for(stream);
  callback(stream, hipSuccess, data);
  return hipSuccess;
}

hipError_t hipLaunchHostFunc(hipStream_t stream, hipHostFn_t function, void* data) {
  if (kb_is_capturing(stream)) return capture(stream, host_work(function, data));
  function(data);
  return hipSuccess;
}

hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags) {
  return answer(event, new ihipEvent_t{!(flags & hipEventDisableTiming)});
}

hipError_t hipEventCreate(hipEvent_t* event) { return hipEventCreateWithFlags(event, 0); }
hipError_t hipEventQuery(hipEvent_t event) { return hipEventSynchronize(event); }

hipError_t hipEventSynchronize(hipEvent_t event) {
  return is_captured(event) ? refuse_during_any_capture(hipErrorCapturedEvent) : hipSuccess;
}

hipError_t hipEventDestroy(hipEvent_t event) {
  capture_signal(event, nullptr);
  delete event;
  return hipSuccess;
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  if (!event) return fail(hipErrorInvalidHandle);
  capture_signal(event, stream);
  event->recorded = std::chrono::steady_clock::now();
  return hipSuccess;
}

hipError_t hipEventRecordWithFlags(hipEvent_t event, hipStream_t stream, unsigned) {
  return hipEventRecord(event, stream);
}

hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t stop) {
  for (hipEvent_t event : {start, stop}) {
    if (!event || !event->is_timed || !event->recorded) return fail(hipErrorInvalidHandle);
  }
  const std::chrono::duration<float, std::milli> elapsed = *stop->recorded - *start->recorded;
  return answer(milliseconds, elapsed.count());
}
