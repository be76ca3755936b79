// HIP's device, stream and event functions. All work is finished by the time a launch returns.
#include <chrono>
#include <cstring>

#include "hip_api.h"

using namespace kernelbench;

struct ihipEvent_t {
  std::chrono::steady_clock::time_point recorded;
};

hipError_t hipDeviceSynchronize() { return hipSuccess; }

// A CPU tensor's device index is -1.
hipError_t hipSetDevice(int device) {
  return device > 0 ? fail(hipErrorInvalidDevice) : hipSuccess;
}

hipError_t hipGetDevice(int* device) {
  *device = 0;
  return hipSuccess;
}

hipError_t hipGetDeviceCount(int* count) {
  *count = 1;
  return hipSuccess;
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int) {
  *properties = {};
  std::strcpy(properties->name, KB_CARD_NAME);
  std::strcpy(properties->gcnArchName, KB_ARCH);
  properties->totalGlobalMem = size_t{KB_MEMORY_GIB} << 30;
  properties->multiProcessorCount = KB_COMPUTE_UNITS;
  properties->sharedMemPerBlock = properties->sharedMemPerBlockOptin = kLdsLimitBytes;
  properties->sharedMemPerMultiprocessor = kLdsLimitBytes;
  properties->maxSharedMemoryPerMultiProcessor = kLdsLimitBytes;
  properties->warpSize = kWaveSize;
  properties->maxThreadsPerBlock = kMaxWorkgroupSize;
  properties->maxThreadsPerMultiProcessor = 2 * kMaxWorkgroupSize;
  for (int axis = 0; axis < 3; ++axis) {
    properties->maxThreadsDim[axis] = kMaxWorkgroupSize;
    properties->maxGridSize[axis] = axis ? 65536 : INT32_MAX;
  }
  return hipSuccess;
}

hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int device) {
  hipDeviceProp_t properties;
  (void)hipGetDeviceProperties(&properties, device);
  switch (attribute) {
    case hipDeviceAttributeMultiprocessorCount:
      *value = properties.multiProcessorCount;
      return hipSuccess;
    case hipDeviceAttributeWarpSize:
      *value = properties.warpSize;
      return hipSuccess;
    case hipDeviceAttributeMaxThreadsPerBlock:
      *value = properties.maxThreadsPerBlock;
      return hipSuccess;
    case hipDeviceAttributeMaxThreadsPerMultiProcessor:
      *value = properties.maxThreadsPerMultiProcessor;
      return hipSuccess;
    case hipDeviceAttributeMaxSharedMemoryPerBlock:
    case hipDeviceAttributeSharedMemPerBlockOptin:
    case hipDeviceAttributeMaxSharedMemoryPerMultiprocessor:
      *value = properties.sharedMemPerBlock;
      return hipSuccess;
    default:
      kb_unsupported_feature = "this attribute of hipDeviceGetAttribute";
      *value = 0;
      return fail(hipErrorNotSupported);
  }
}

hipError_t hipStreamCreate(hipStream_t* stream) {
  *stream = nullptr;
  return hipSuccess;
}

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned) {
  return hipStreamCreate(stream);
}

hipError_t hipStreamDestroy(hipStream_t) { return hipSuccess; }
hipError_t hipStreamSynchronize(hipStream_t) { return hipSuccess; }
hipError_t hipStreamWaitEvent(hipStream_t, hipEvent_t, unsigned) { return hipSuccess; }

hipError_t hipEventCreate(hipEvent_t* event) {
  *event = new ihipEvent_t;
  return hipSuccess;
}

hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned) { return hipEventCreate(event); }
hipError_t hipEventSynchronize(hipEvent_t) { return hipSuccess; }

hipError_t hipEventDestroy(hipEvent_t event) {
  delete event;
  return hipSuccess;
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t) {
  event->recorded = std::chrono::steady_clock::now();
  return hipSuccess;
}

hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t stop) {
  *milliseconds =
      std::chrono::duration<float, std::milli>(stop->recorded - start->recorded).count();
  return hipSuccess;
}
