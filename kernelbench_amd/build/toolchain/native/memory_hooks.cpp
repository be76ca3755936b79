// Sees an extension copy, fill and free memory.
#include "hooks.h"

namespace kernelbench {

void* address_of_variable(const void* symbol);  // launch_hooks.cpp

namespace {

constexpr int kHostToDevice = 1, kDeviceToHost = 2, kDeviceToDevice = 3;  // In both HIP and CUDA.

// `height` rows of `width` bytes.
int copy_rows(const void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
              size_t height, int kind, void* stream, const std::function<int()>& call) {
  if (!width || !height || is_captured_by_emulator(stream)) return call();
  std::string line = line_of("copy", {number(to), to_pitch, number(from), from_pitch, width, height,
                                      number(stream), kind == kDeviceToHost});
  if (kind == kHostToDevice && is_read_later()) {
    line += bytes_of(from, from_pitch * (height - 1) + width);
  }
  return observe(line, call);
}

int copy(const void* to, const void* from, size_t bytes, int kind, void* stream,
         const std::function<int()>& call) {
  return copy_rows(to, bytes, from, bytes, bytes, 1, kind, stream, call);
}

// `height` rows of `width` elements.
int fill(void* to, size_t pitch, uint32_t value, size_t element_bytes, size_t width, size_t height,
         void* stream, const std::function<int()>& call) {
  if (!width || !height || is_captured_by_emulator(stream)) return call();
  return observe(
      line_of("fill", {number(to), pitch, value, element_bytes, width, height, number(stream)}),
      call);
}

// Tells of an address, if the call that gave `code` has succeeded.
int tell_of(const char* kind, const void* address, int code) {
  if (!code) tell(line_of(kind, {number(address)}));
  return code;
}

// The host waits for a copy that names no stream. For such a fill, that depends on the address.
#define KB_WITHOUT_STREAM_copy(...) finished(nullptr, copy(__VA_ARGS__))
#define KB_WITHOUT_STREAM_copy_rows(...) finished(nullptr, copy_rows(__VA_ARGS__))
#define KB_WITHOUT_STREAM_fill(to, ...) tell_of("memset", to, fill(to, __VA_ARGS__))

char* inside(const void* symbol, size_t offset) {
  return static_cast<char*>(address_of_variable(symbol)) + offset;
}

}  // namespace
}  // namespace kernelbench

// Each of these has a form that takes a stream after its other parameters.
#define KB_LIST(...) __VA_ARGS__
#define KB_HOOK_WITH_ASYNC(hook, name, parameters, arguments, function, ...)             \
  hook(name, parameters, arguments,                                                      \
       return KB_WITHOUT_STREAM_##function(__VA_ARGS__, nullptr, call))                  \
      hook(name##Async, (KB_LIST parameters, void* stream), (KB_LIST arguments, stream), \
           return function(__VA_ARGS__, stream, call))

KB_HOOK_WITH_ASYNC(KB_HOOK_BOTH, Memcpy, (void* to, void* from, size_t bytes, int kind),
                   (to, from, bytes, kind), copy, to, from, bytes, kind)
KB_HOOK_WITH_ASYNC(KB_HOOK_BOTH, Memcpy2D,
                   (void* to, size_t to_pitch, void* from, size_t from_pitch, size_t width,
                    size_t height, int kind),
                   (to, to_pitch, from, from_pitch, width, height, kind), copy_rows, to, to_pitch,
                   from, from_pitch, width, height, kind)
KB_HOOK_WITH_ASYNC(KB_HOOK_BOTH, MemcpyToSymbol,
                   (void* symbol, void* from, size_t bytes, size_t offset, int kind),
                   (symbol, from, bytes, offset, kind), copy, inside(symbol, offset), from, bytes,
                   kind)
KB_HOOK_WITH_ASYNC(KB_HOOK_BOTH, MemcpyFromSymbol,
                   (void* to, void* symbol, size_t bytes, size_t offset, int kind),
                   (to, symbol, bytes, offset, kind), copy, to, inside(symbol, offset), bytes, kind)
KB_HOOK_WITH_ASYNC(KB_HOOK_BOTH, Memset, (void* to, int value, size_t bytes), (to, value, bytes),
                   fill, to, bytes, value, 1, bytes, 1)
KB_HOOK_WITH_ASYNC(KB_HOOK_BOTH, Memset2D,
                   (void* to, size_t pitch, int value, size_t width, size_t height),
                   (to, pitch, value, width, height), fill, to, pitch, value, 1, width, height)

#define KB_HOOK_COPY(direction, kind)                                                      \
  KB_HOOK_WITH_ASYNC(KB_HOOK_HIP, Memcpy##direction, (void* to, void* from, size_t bytes), \
                     (to, from, bytes), copy, to, from, bytes, kind)
#define KB_HOOK_FILL(width, T)                                                      \
  KB_HOOK_WITH_ASYNC(KB_HOOK_HIP, Memset##width, (void* to, T value, size_t count), \
                     (to, value, count), fill, to, count * sizeof(T), value, sizeof(T), count, 1)

KB_HOOK_COPY(HtoD, kHostToDevice)
KB_HOOK_COPY(DtoH, kDeviceToHost)
KB_HOOK_COPY(DtoD, kDeviceToDevice)
KB_HOOK_FILL(D8, uint8_t)
KB_HOOK_FILL(D16, uint16_t)
KB_HOOK_FILL(D32, uint32_t)

KB_HOOK(hipMemcpyWithStream, (void* to, void* from, size_t bytes, int kind, void* stream),
        (to, from, bytes, kind, stream),
        return finished(stream, copy(to, from, bytes, kind, stream, call)))

// Memory that both the host and the device can reach.
#define KB_HOOK_PINNING(name, parameters, arguments)                 \
  KB_HOOK_BOTH(name, parameters, arguments, const int code = call(); \
               return code ? code : tell_of("pin", *address, 0))

KB_HOOK_PINNING(MallocHost, (void** address, size_t bytes), (address, bytes))
KB_HOOK_PINNING(HostMalloc, (void** address, size_t bytes, unsigned flags), (address, bytes, flags))
KB_HOOK_PINNING(HostAlloc, (void** address, size_t bytes, unsigned flags), (address, bytes, flags))
KB_HOOK_PINNING(MallocManaged, (void** address, size_t bytes, unsigned flags),
                (address, bytes, flags))

// To free memory, the runtime waits for the device, unless it is given a stream.
#define KB_HOOK_FREE(name)                                                  \
  KB_HOOK_BOTH(name, (void* address), (address), if (address) tell("join"); \
               tell(line_of("free", {number(address)})); return call())

KB_HOOK_FREE(Free)
KB_HOOK_FREE(FreeHost)
KB_HOOK_FREE(HostFree)
KB_HOOK_BOTH(FreeAsync, (void* address, void* stream), (address, stream), {
  if (!is_captured_by_emulator(stream)) tell(line_of("free", {number(address)}));
  return call();
})
