// HIP's other ways to allocate, copy and fill, in terms of those in hip_memory.cpp.
#include <type_traits>

#include "hip_graph.h"

using namespace kernelbench;

namespace {

constexpr size_t kPitchAlignmentBytes = 256;

template <class T>
hipError_t fill(void* address, T value, size_t count, hipStream_t stream) {
  const size_t bytes = count * sizeof value;
  if (kb_is_capturing(stream)) {
    return capture_fill(stream, address, bytes, value, sizeof value, count, 1);
  }
  if (!is_too_large_to_touch(bytes)) std::fill_n(static_cast<T*>(address), count, value);
  return hipSuccess;
}

}  // namespace

hipError_t hipMallocManaged(void** address, size_t bytes, unsigned) {
  return hipHostMalloc(address, bytes, 0);
}
hipError_t hipExtMallocWithFlags(void** address, size_t bytes, unsigned) {
  return hipMalloc(address, bytes);
}
hipError_t hipHostAlloc(void** address, size_t bytes, unsigned flags) {
  return hipHostMalloc(address, bytes, flags);
}
hipError_t hipMallocHost(void** address, size_t bytes) { return hipHostMalloc(address, bytes, 0); }
hipError_t hipFreeHost(void* address) { return hipHostFree(address); }

hipError_t hipMallocPitch(void** address, size_t* pitch, size_t width, size_t height) {
  *pitch = (width + kPitchAlignmentBytes - 1) / kPitchAlignmentBytes * kPitchAlignmentBytes;
  return hipMalloc(address, *pitch * height);
}

hipError_t hipHostGetDevicePointer(void** device_address, void* host_address, unsigned) {
  return answer(device_address, host_address);
}

hipError_t hipHostRegister(void* address, size_t, unsigned) {
  add_other_writer(address);
  return hipSuccess;
}
hipError_t hipHostUnregister(void* address) {
  remove_other_writer(address);
  return hipSuccess;
}
hipError_t hipMemPrefetchAsync(const void*, size_t, int, hipStream_t) { return hipSuccess; }
hipError_t hipMemAdvise(const void*, size_t, hipMemoryAdvise, int) { return hipSuccess; }

hipError_t hipMemcpyWithStream(void* to, const void* from, size_t bytes, hipMemcpyKind kind,
                               hipStream_t stream) {
  return hipMemcpyAsync(to, from, bytes, kind, stream);
}

#define KB_DEFINE_COPY(direction, Source)                                     \
  hipError_t hipMemcpy##direction(void* to, Source from, size_t bytes) {      \
    return hipMemcpy(to, from, bytes, hipMemcpyDefault);                      \
  }                                                                           \
  hipError_t hipMemcpy##direction##Async(void* to, Source from, size_t bytes, \
                                         hipStream_t stream) {                \
    return hipMemcpyAsync(to, from, bytes, hipMemcpyDefault, stream);         \
  }

using HostSource = std::conditional_t<HIP_VERSION_MAJOR >= 7, const void*, void*>;
KB_DEFINE_COPY(HtoD, HostSource)
KB_DEFINE_COPY(DtoH, void*)
KB_DEFINE_COPY(DtoD, void*)

#define KB_DEFINE_FILL(width, T)                                                                 \
  hipError_t hipMemset##width(void* address, T value, size_t count) {                            \
    return without_stream(fill<T>, address, value, count);                                       \
  }                                                                                              \
  hipError_t hipMemset##width##Async(void* address, T value, size_t count, hipStream_t stream) { \
    return fill(address, value, count, stream);                                                  \
  }

KB_DEFINE_FILL(D8, unsigned char)
KB_DEFINE_FILL(D16, unsigned short)
KB_DEFINE_FILL(D32, int)

hipError_t hipMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                            size_t width, size_t height, hipMemcpyKind kind, hipStream_t stream) {
  if (width > to_pitch || width > from_pitch) return fail(hipErrorInvalidPitchValue);
  if (kb_is_capturing(stream)) {
    return capture(stream, copy_work(to, to_pitch, from, from_pitch, width, height, kind));
  }
  hipError_t error = hipSuccess;
  for (size_t row = 0; row < height && !error; ++row) {
    error = hipMemcpyAsync(static_cast<char*>(to) + row * to_pitch,
                           static_cast<const char*>(from) + row * from_pitch, width, kind, stream);
  }
  return error;
}

hipError_t hipMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                       size_t height, hipMemcpyKind kind) {
  return without_stream(hipMemcpy2DAsync, to, to_pitch, from, from_pitch, width, height, kind);
}

hipError_t hipMemset2DAsync(void* address, size_t pitch, int value, size_t width, size_t height,
                            hipStream_t stream) {
  if (width > pitch) return fail(hipErrorInvalidValue);
  if (kb_is_capturing(stream)) return capture_fill(stream, address, pitch, value, 1, width, height);
  hipError_t error = hipSuccess;
  for (size_t row = 0; row < height && !error; ++row) {
    error = hipMemsetAsync(static_cast<char*>(address) + row * pitch, value, width, stream);
  }
  return error;
}

hipError_t hipMemset2D(void* address, size_t pitch, int value, size_t width, size_t height) {
  return without_stream(hipMemset2DAsync, address, pitch, value, width, height);
}

hipError_t hipGetSymbolSize(size_t* bytes, const void* symbol) {
  const Span* variable = find_variable(symbol);
  return variable ? answer(bytes, variable->bytes) : fail(hipErrorInvalidSymbol);
}
