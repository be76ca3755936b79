// HIP's device functions, which answer as one card.
#include <cstdio>
#include <cstring>
#include <utility>

#include "card.h"
#include "hip_graph.h"

using namespace kernelbench;

namespace {

constexpr size_t kMemoryBytes = size_t{KB_MEMORY_GIB} << 30;
constexpr int kChiplets = 8;

// A CPU tensor's device index is -1.
bool is_the_card(int device) { return device <= 0; }

hipDeviceProp_t describe_card() {
  hipDeviceProp_t card = {};
  std::strcpy(card.name, KB_CARD_NAME);
  std::strcpy(card.gcnArchName, KB_ARCH);
  card.major = 9;
  card.minor = kIsCdna4 ? 5 : 4;
  card.clockRate = kIsCdna4 ? 2'200'000 : 2'100'000;
  card.memoryClockRate = kIsCdna4 ? 2'000'000 : 1'300'000;
  card.memoryBusWidth = 8192;
  card.totalGlobalMem = kMemoryBytes;
  card.totalConstMem = card.memPitch = INT32_MAX;
  card.l2CacheSize = 4 << 20;  // That of one chiplet.
  card.multiProcessorCount = KB_COMPUTE_UNITS;
  card.sharedMemPerBlock = card.sharedMemPerBlockOptin = kLdsLimitBytes;
  card.sharedMemPerMultiprocessor = card.maxSharedMemoryPerMultiProcessor = kLdsLimitBytes;
  card.regsPerBlock = card.regsPerMultiprocessor = 4 * 512 * kWaveSize;
  card.warpSize = kWaveSize;
  card.maxThreadsPerBlock = kMaxWorkgroupSize;
  card.maxThreadsPerMultiProcessor = kMaxWavesPerComputeUnit * kWaveSize;
  card.maxBlocksPerMultiProcessor = kMaxWavesPerComputeUnit;
  for (int axis = 0; axis < 3; ++axis) {
    card.maxThreadsDim[axis] = kMaxWorkgroupSize;
    card.maxGridSize[axis] = axis ? 65536 : INT32_MAX;
  }
  card.ECCEnabled = card.canMapHostMemory = card.managedMemory = card.unifiedAddressing = true;
  card.concurrentKernels = card.streamPrioritiesSupported = card.memoryPoolsSupported = true;
  // As on the card, so that a source takes the path here that it would take there.
  card.cooperativeLaunch = true;
  card.asyncEngineCount = 2;
  return card;
}

}  // namespace

hipError_t hipInit(unsigned) { return hipSuccess; }
hipError_t hipDeviceSynchronize() {
  return refuse_during_any_capture(hipErrorStreamCaptureUnsupported);
}
hipError_t hipRuntimeGetVersion(int* version) { return answer(version, HIP_VERSION); }
hipError_t hipDriverGetVersion(int* version) { return answer(version, HIP_VERSION); }
hipError_t hipGetDevice(int* device) { return answer(device, 0); }
hipError_t hipGetDeviceCount(int* count) { return answer(count, 1); }

hipError_t hipSetDevice(int device) {
  return is_the_card(device) ? hipSuccess : fail(hipErrorInvalidDevice);
}

hipError_t hipDeviceGet(hipDevice_t* handle, int device) {
  return is_the_card(device) ? answer(handle, 0) : fail(hipErrorInvalidDevice);
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int device) {
  return is_the_card(device) ? answer(properties, describe_card()) : fail(hipErrorInvalidDevice);
}

hipError_t hipDeviceGetName(char* name, int capacity, hipDevice_t) {
  std::snprintf(name, capacity, "%s", KB_CARD_NAME);
  return hipSuccess;
}

hipError_t hipDeviceTotalMem(size_t* bytes, hipDevice_t) { return answer(bytes, kMemoryBytes); }

hipError_t hipMemGetInfo(size_t* free_bytes, size_t* total_bytes) {
  if (free_bytes) *free_bytes = kMemoryBytes;
  if (total_bytes) *total_bytes = kMemoryBytes;
  return hipSuccess;
}

hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int device) {
  if (!is_the_card(device)) return fail(hipErrorInvalidDevice);
  static const hipDeviceProp_t card = describe_card();
  static const std::pair<hipDeviceAttribute_t, int> attributes[] = {
      {hipDeviceAttributeEccEnabled, card.ECCEnabled},
      {hipDeviceAttributeAsyncEngineCount, card.asyncEngineCount},
      {hipDeviceAttributeCanMapHostMemory, card.canMapHostMemory},
      {hipDeviceAttributeClockRate, card.clockRate},
      {hipDeviceAttributeComputeMode, card.computeMode},
      {hipDeviceAttributeComputeCapabilityMajor, card.major},
      {hipDeviceAttributeComputeCapabilityMinor, card.minor},
      {hipDeviceAttributeConcurrentKernels, card.concurrentKernels},
      {hipDeviceAttributeCooperativeLaunch, card.cooperativeLaunch},
      {hipDeviceAttributeIntegrated, card.integrated},
      {hipDeviceAttributeIsMultiGpuBoard, card.isMultiGpuBoard},
      {hipDeviceAttributeKernelExecTimeout, card.kernelExecTimeoutEnabled},
      {hipDeviceAttributeL2CacheSize, card.l2CacheSize},
      {hipDeviceAttributeManagedMemory, card.managedMemory},
      {hipDeviceAttributeMaxBlocksPerMultiProcessor, card.maxBlocksPerMultiProcessor},
      {hipDeviceAttributeMaxBlockDimX, card.maxThreadsDim[0]},
      {hipDeviceAttributeMaxBlockDimY, card.maxThreadsDim[1]},
      {hipDeviceAttributeMaxBlockDimZ, card.maxThreadsDim[2]},
      {hipDeviceAttributeMaxGridDimX, card.maxGridSize[0]},
      {hipDeviceAttributeMaxGridDimY, card.maxGridSize[1]},
      {hipDeviceAttributeMaxGridDimZ, card.maxGridSize[2]},
      {hipDeviceAttributeMaxPitch, card.memPitch},
      {hipDeviceAttributeMaxRegistersPerBlock, card.regsPerBlock},
      {hipDeviceAttributeMaxRegistersPerMultiprocessor, card.regsPerMultiprocessor},
      {hipDeviceAttributeMaxSharedMemoryPerBlock, card.sharedMemPerBlock},
      {hipDeviceAttributeMaxSharedMemoryPerMultiprocessor, card.maxSharedMemoryPerMultiProcessor},
      {hipDeviceAttributeMaxThreadsPerBlock, card.maxThreadsPerBlock},
      {hipDeviceAttributeMaxThreadsPerMultiProcessor, card.maxThreadsPerMultiProcessor},
      {hipDeviceAttributeMemoryBusWidth, card.memoryBusWidth},
      {hipDeviceAttributeMemoryClockRate, card.memoryClockRate},
      {hipDeviceAttributeMemoryPoolsSupported, card.memoryPoolsSupported},
      {hipDeviceAttributeMultiprocessorCount, card.multiProcessorCount},
      {hipDeviceAttributePhysicalMultiProcessorCount, card.multiProcessorCount},
      {hipDeviceAttributeReservedSharedMemPerBlock, card.reservedSharedMemPerBlock},
      {hipDeviceAttributeSharedMemPerBlockOptin, card.sharedMemPerBlockOptin},
      {hipDeviceAttributeSharedMemPerMultiprocessor, card.sharedMemPerMultiprocessor},
      {hipDeviceAttributeStreamPrioritiesSupported, card.streamPrioritiesSupported},
      {hipDeviceAttributeTotalConstantMemory, card.totalConstMem},
      {hipDeviceAttributeUnifiedAddressing, card.unifiedAddressing},
      {hipDeviceAttributeWarpSize, card.warpSize},
#if HIP_VERSION_MAJOR >= 7
      {hipDeviceAttributeNumberOfXccs, kChiplets},
#endif
  };
  for (const auto& [known, known_value] : attributes) {
    if (known == attribute) return answer(value, known_value);
  }
  (void)answer(value, 0);
  return unsupported("this attribute of hipDeviceGetAttribute");
}

// These tune what does not exist here.
hipError_t hipSetDeviceFlags(unsigned) { return hipSuccess; }
hipError_t hipDeviceSetLimit(hipLimit_t, size_t) { return hipSuccess; }
hipError_t hipDeviceSetCacheConfig(hipFuncCache_t) { return hipSuccess; }
hipError_t hipDeviceSetSharedMemConfig(hipSharedMemConfig) { return hipSuccess; }
