// HIP's memory functions. Device memory is host memory, and every copy is done at once.
#include <cstring>

#include "hip_graph.h"

using namespace kernelbench;

namespace {

char* variable_bytes(const void* symbol, size_t offset, size_t bytes) {
  const Span* variable = find_variable(symbol);
  if (!variable) {
    fail(hipErrorInvalidSymbol);
  } else if (offset > variable->bytes || bytes > variable->bytes - offset) {
    fail(hipErrorInvalidValue);
  } else {
    return static_cast<char*>(variable->address) + offset;
  }
  return nullptr;
}

}  // namespace

// In a graph, the memory is set aside at the capture and never freed.
hipError_t hipMallocAsync(void** address, size_t bytes, hipStream_t) {
  if (!address || !bytes) return answer(address, nullptr);
  *address = kb_allocate(bytes);
  return *address ? hipSuccess : fail(hipErrorOutOfMemory);
}

hipError_t hipFreeAsync(void* address, hipStream_t stream) {
  if (kb_is_capturing(stream)) return hipSuccess;
  remove_other_writer(address);
  kb_release(address);
  return hipSuccess;
}

hipError_t hipMalloc(void** address, size_t bytes) {
  const hipError_t error = refuse_unless_relaxed();
  return error ? error : hipMallocAsync(address, bytes, nullptr);
}

hipError_t hipFree(void* address) {
  const hipError_t error = refuse_unless_relaxed();
  return error ? error : hipFreeAsync(address, nullptr);
}

hipError_t hipHostMalloc(void** address, size_t bytes, unsigned) {
  const hipError_t error = hipMalloc(address, bytes);
  if (error == hipSuccess && bytes) add_other_writer(*address);
  return error;
}

hipError_t hipHostFree(void* address) { return hipFree(address); }

hipError_t hipMemcpyAsync(void* to, const void* from, size_t bytes, hipMemcpyKind kind,
                          hipStream_t stream) {
  if (kb_is_capturing(stream)) {
    return capture(stream, copy_work(to, bytes, from, bytes, bytes, 1, kind));
  }
  if (!is_too_large_to_touch(bytes)) std::memmove(to, from, bytes);
  return hipSuccess;
}

hipError_t hipMemsetAsync(void* address, int value, size_t bytes, hipStream_t stream) {
  if (kb_is_capturing(stream)) return capture_fill(stream, address, bytes, value, 1, bytes, 1);
  if (!is_too_large_to_touch(bytes)) std::memset(address, value, bytes);
  return hipSuccess;
}

hipError_t hipMemcpy(void* to, const void* from, size_t bytes, hipMemcpyKind kind) {
  return without_stream(hipMemcpyAsync, to, from, bytes, kind);
}

hipError_t hipMemset(void* address, int value, size_t bytes) {
  return without_stream(hipMemsetAsync, address, value, bytes);
}

hipError_t hipGetSymbolAddress(void** address, const void* symbol) {
  *address = variable_bytes(symbol, 0, 0);
  return *address ? hipSuccess : hipPeekAtLastError();
}

hipError_t hipMemcpyToSymbol(const void* symbol, const void* from, size_t bytes, size_t offset,
                             hipMemcpyKind kind) {
  char* to = variable_bytes(symbol, offset, bytes);
  return to ? hipMemcpy(to, from, bytes, kind) : hipPeekAtLastError();
}

hipError_t hipMemcpyFromSymbol(void* to, const void* symbol, size_t bytes, size_t offset,
                               hipMemcpyKind kind) {
  char* from = variable_bytes(symbol, offset, bytes);
  return from ? hipMemcpy(to, from, bytes, kind) : hipPeekAtLastError();
}

hipError_t hipMemcpyToSymbolAsync(const void* symbol, const void* from, size_t bytes, size_t offset,
                                  hipMemcpyKind kind, hipStream_t stream) {
  char* to = variable_bytes(symbol, offset, bytes);
  return to ? hipMemcpyAsync(to, from, bytes, kind, stream) : hipPeekAtLastError();
}

hipError_t hipMemcpyFromSymbolAsync(void* to, const void* symbol, size_t bytes, size_t offset,
                                    hipMemcpyKind kind, hipStream_t stream) {
  char* from = variable_bytes(symbol, offset, bytes);
  return from ? hipMemcpyAsync(to, from, bytes, kind, stream) : hipPeekAtLastError();
}
