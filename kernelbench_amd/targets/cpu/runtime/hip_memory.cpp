// HIP's memory functions. Device memory is host memory, and every copy is done at once.
#include <malloc.h>

#include <cstring>

#include "hip_api.h"

using namespace kernelbench;

namespace {

// Has malloc fill what it hands out with 0xFF and what it takes back with 0. An element of
// torch.empty that a kernel never writes is then a NaN, not the answer to an earlier call.
const int poisons_new_memory = mallopt(M_PERTURB, 0x100);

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

hipError_t hipMalloc(void** address, size_t bytes) {
  return posix_memalign(address, 256, bytes) ? fail(hipErrorOutOfMemory) : hipSuccess;
}

hipError_t hipFree(void* address) {
  free(address);
  return hipSuccess;
}

hipError_t hipMallocAsync(void** address, size_t bytes, hipStream_t) {
  return hipMalloc(address, bytes);
}

hipError_t hipHostMalloc(void** address, size_t bytes, unsigned) {
  return hipMalloc(address, bytes);
}

hipError_t hipFreeAsync(void* address, hipStream_t) { return hipFree(address); }
hipError_t hipHostFree(void* address) { return hipFree(address); }

hipError_t hipMemcpy(void* to, const void* from, size_t bytes, hipMemcpyKind) {
  std::memmove(to, from, bytes);
  return hipSuccess;
}

hipError_t hipMemcpyAsync(void* to, const void* from, size_t bytes, hipMemcpyKind kind,
                          hipStream_t) {
  return hipMemcpy(to, from, bytes, kind);
}

hipError_t hipMemset(void* address, int value, size_t bytes) {
  std::memset(address, value, bytes);
  return hipSuccess;
}

hipError_t hipMemsetAsync(void* address, int value, size_t bytes, hipStream_t) {
  return hipMemset(address, value, bytes);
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
                                  hipMemcpyKind kind, hipStream_t) {
  return hipMemcpyToSymbol(symbol, from, bytes, offset, kind);
}
