// Hands a library's product to Python, at once or each time a graph is launched.
#include "blas.h"

#include "hip_graph.h"

extern "C" __attribute__((weak)) void* PyGILState_GetThisThreadState();

// Set by runtime/child/library_products.py.
KB_EXPORT void (*kb_multiply)(const void* product, hipStream_t stream);
void (*kb_multiply)(const void*, hipStream_t);
KB_EXPORT void (*kb_note_refusal)(const char* function, const char* status);
void (*kb_note_refusal)(const char*, const char*);

#if KB_HAS_BLAS
namespace kernelbench {

const char* name_of(hipDataType type) {
  switch (type) {
    case HIP_R_16F:
      return "float16";
    case HIP_R_16BF:
      return "bfloat16";
    case HIP_R_32F:
      return "float32";
    case HIP_R_64F:
      return "float64";
    case HIP_R_8I:
      return "int8";
    case HIP_R_32I:
      return "int32";
    case kE4m3:
      return kIsCdna4 ? "float8_e4m3fn" : "float8_e4m3fnuz";
    case kE5m2:
      return kIsCdna4 ? "float8_e5m2" : "float8_e5m2fnuz";
    default:
      return nullptr;
  }
}

double read_number(const void* address, hipDataType type) {
  const auto read = [&](auto value) {
    std::memcpy(&value, address, sizeof value);
    return double(value);
  };
  if (type == HIP_R_16F) return read(_Float16{});
  if (type == HIP_R_32I) return read(int32_t{});
  return type == HIP_R_64F ? read(double{}) : read(float{});
}

void note_refusal(const char* function, const char* status) {
  if (kb_note_refusal && PyGILState_GetThisThreadState()) kb_note_refusal(function, status);
}

bool multiply(const Product& product, hipStream_t stream) {
  const auto issue = [product](hipStream_t stream) {
    // Python cannot be called from a thread of the extension's own, whose caller may hold the GIL.
    if (!kb_multiply || !PyGILState_GetThisThreadState()) {
      return unsupported("a BLAS call from a thread that C++ has started");
    }
    kb_multiply(&product, stream);
    return hipSuccess;
  };
  if (kb_is_capturing(stream)) return !capture(stream, NodeWork{hipGraphNodeTypeKernel, issue});
  return !issue(stream);
}

}  // namespace kernelbench
#endif
