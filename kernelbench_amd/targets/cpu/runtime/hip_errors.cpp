// HIP's error functions.
#include <utility>

#include "hip_api.h"

using namespace kernelbench;

namespace {

thread_local hipError_t last_error = hipSuccess;

struct Description {
  hipError_t error;
  const char* name;
  const char* text;
};

#define KB_DESCRIBE(error, text) {error, #error, text}
constexpr Description kDescriptions[] = {
    KB_DESCRIBE(hipSuccess, "no error"),
    KB_DESCRIBE(hipErrorInvalidValue, "invalid argument"),
    KB_DESCRIBE(hipErrorOutOfMemory, "out of memory"),
    KB_DESCRIBE(hipErrorInvalidConfiguration, "invalid configuration argument"),
    KB_DESCRIBE(hipErrorInvalidPitchValue, "invalid pitch argument"),
    KB_DESCRIBE(hipErrorInvalidSymbol, "invalid device symbol"),
    KB_DESCRIBE(hipErrorMissingConfiguration, "__global__ function call is not configured"),
    KB_DESCRIBE(hipErrorInvalidDeviceFunction, "invalid device function"),
    KB_DESCRIBE(hipErrorInvalidDevice, "invalid device ordinal"),
    KB_DESCRIBE(hipErrorInvalidHandle, "invalid resource handle"),
    KB_DESCRIBE(hipErrorNotReady, "device not ready"),
    KB_DESCRIBE(hipErrorLaunchFailure, "unspecified launch failure"),
    KB_DESCRIBE(hipErrorIllegalState, "the operation cannot be performed in the present state"),
    KB_DESCRIBE(hipErrorCooperativeLaunchTooLarge, "too many blocks in cooperative launch"),
    KB_DESCRIBE(hipErrorStreamCaptureUnsupported,
                "operation not permitted when stream is capturing"),
    KB_DESCRIBE(hipErrorStreamCaptureInvalidated,
                "operation failed due to a previous error during capture"),
    KB_DESCRIBE(hipErrorStreamCaptureMerge,
                "operation would result in a merge of separate capture sequences"),
    KB_DESCRIBE(hipErrorStreamCaptureUnmatched,
                "capture was not ended in the same stream as it began"),
    KB_DESCRIBE(hipErrorStreamCaptureUnjoined, "capturing stream has unjoined work"),
    KB_DESCRIBE(hipErrorStreamCaptureImplicit,
                "operation would make the legacy stream depend on a capturing blocking stream"),
    KB_DESCRIBE(hipErrorCapturedEvent,
                "operation not permitted on an event last recorded in a capturing stream"),
    KB_DESCRIBE(hipErrorStreamCaptureWrongThread,
                "attempt to terminate a thread-local capture sequence from another thread"),
    KB_DESCRIBE(hipErrorGraphExecUpdateFailure, "the graph update was not performed"),
    KB_DESCRIBE(hipErrorNotSupported, "operation not supported"),
};

Description describe(hipError_t error) {
  for (const Description& description : kDescriptions) {
    if (description.error == error) return description;
  }
  return KB_DESCRIBE(hipErrorUnknown, "unknown error");
}

}  // namespace

hipError_t kernelbench::fail(hipError_t error) { return last_error = error; }

hipError_t kernelbench::unsupported(const char* feature) {
  kb_unsupported_feature = feature;
  return fail(hipErrorNotSupported);
}

hipError_t hipGetLastError() { return std::exchange(last_error, hipSuccess); }
hipError_t hipExtGetLastError() { return hipGetLastError(); }
hipError_t hipPeekAtLastError() { return last_error; }
const char* hipGetErrorName(hipError_t error) { return describe(error).name; }
const char* hipGetErrorString(hipError_t error) { return describe(error).text; }
