// What the hooks share. An extension is linked with --wrap for each function that they wrap, so
// PyTorch's and the vendor libraries' own calls do not pass through them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string>

namespace kernelbench {

// A call is told to runtime/child/device_calls.py as a line: its kind, then numbers, then bytes.
std::string line_of(const char* kind, std::initializer_list<uint64_t> numbers);
std::string bytes_of(const void* address, size_t count);
inline uint64_t number(const void* address) { return reinterpret_cast<uintptr_t>(address); }

// Python cannot be called from a thread of the extension's own, as its caller may hold the GIL.
// Such a thread's lines are read later.
bool is_read_later();
// Makes the call, unless the listener has it made elsewhere. Returns the runtime's error code.
int observe(const std::string& line, const std::function<int()>& call);
// For what is known only after a call.
void tell(const std::string& line);
// Tells that the host has waited for the stream, if the call that gave `code` has succeeded.
inline int finished(const void* stream, int code) {
  if (!code) tell(line_of("finish", {number(stream)}));
  return code;
}
int lacks(const char* function);
// The emulator keeps what such a stream is given, and makes the calls again for each launch of the
// graph. So only those are told.
bool is_captured_by_emulator(const void* stream);

}  // namespace kernelbench

// Weak, since each runtime has only its own share of these. The body can use `call`.
#define KB_HOOK(name, parameters, arguments, ...)                           \
  extern "C" __attribute__((weak)) int name parameters;                     \
  extern "C" int __wrap_##name parameters {                                 \
    using namespace kernelbench;                                            \
    const auto call = [&] { return name ? name arguments : lacks(#name); }; \
    __VA_ARGS__;                                                            \
  }

// With -fgpu-default-stream=per-thread, HIP's functions have a suffix.
#define KB_HOOK_HIP(name, ...)    \
  KB_HOOK(hip##name, __VA_ARGS__) \
  KB_HOOK(hip##name##_spt, __VA_ARGS__)
#define KB_HOOK_BOTH(name, ...)  \
  KB_HOOK_HIP(name, __VA_ARGS__) \
  KB_HOOK(cuda##name, __VA_ARGS__)
