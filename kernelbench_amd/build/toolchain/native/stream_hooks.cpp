// Sees an extension order its streams, and capture and launch graphs.
#include "hooks.h"

// Tells of a call that has succeeded. The numbers may be among its results.
#define KB_TELL(kind, ...)                       \
  const int code = call();                       \
  if (!code) tell(line_of(kind, {__VA_ARGS__})); \
  return code

KB_HOOK_BOTH(EventRecord, (void* event, void* stream), (event, stream),
             KB_TELL("signal", number(event), number(stream)))
KB_HOOK_BOTH(EventRecordWithFlags, (void* event, void* stream, unsigned flags),
             (event, stream, flags), KB_TELL("signal", number(event), number(stream)))
KB_HOOK_BOTH(StreamWaitEvent, (void* stream, void* event, unsigned flags), (stream, event, flags),
             KB_TELL("wait", number(event), number(stream)))

KB_HOOK_BOTH(DeviceSynchronize, (), (), KB_TELL("join"))
KB_HOOK_BOTH(StreamSynchronize, (void* stream), (stream), return finished(stream, call()))
KB_HOOK_BOTH(StreamQuery, (void* stream), (stream), return finished(stream, call()))
// AMD's runtime lets a stream finish before it deletes it.
KB_HOOK_BOTH(StreamDestroy, (void* stream), (stream), return finished(stream, call()))
KB_HOOK_BOTH(EventSynchronize, (void* event), (event), KB_TELL("reach", number(event)))
KB_HOOK_BOTH(EventQuery, (void* event), (event), KB_TELL("reach", number(event)))

// The host may wait for such a function in ways that no hook sees. The wait is told first, as the
// function may read what its stream has downloaded.
KB_HOOK_BOTH(LaunchHostFunc, (void* stream, void* function, void* data), (stream, function, data),
             finished(stream, 0);
             return call())
KB_HOOK_BOTH(StreamAddCallback, (void* stream, void* function, void* data, unsigned flags),
             (stream, function, data, flags), finished(stream, 0);
             return call())

KB_HOOK_BOTH(StreamBeginCapture, (void* stream, int mode), (stream, mode), {
  // Before the call, since the listener may still have to look at the device.
  tell(line_of("begin_capture", {number(stream)}));
  const int code = call();
  if (code) tell(line_of("end_capture", {0}));
  return code;
})
KB_HOOK_BOTH(StreamEndCapture, (void* stream, void** graph), (stream, graph), {
  const int code = call();
  tell(line_of("end_capture", {code ? 0 : number(*graph)}));
  return code;
})
// CUDA 12 dropped the last two parameters, which then hold nothing and go unread.
KB_HOOK_BOTH(GraphInstantiate, (void** launchable, void* graph, void* a, void* b, size_t c),
             (launchable, graph, a, b, c),
             KB_TELL("instantiate", number(*launchable), number(graph)))
KB_HOOK_BOTH(GraphInstantiateWithFlags, (void** launchable, void* graph, uint64_t flags),
             (launchable, graph, flags), KB_TELL("instantiate", number(*launchable), number(graph)))
KB_HOOK_BOTH(GraphLaunch, (void* launchable, void* stream), (launchable, stream),
             return observe(line_of("launch_graph", {number(launchable), number(stream)}), call))
