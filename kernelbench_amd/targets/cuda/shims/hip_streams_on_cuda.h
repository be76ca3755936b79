// The HIP names that ROCm's torch gives to its streams, guards and checks.
#pragma once

#include <ATen/cuda/CUDAContextLight.h>
#include <ATen/cuda/Exceptions.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>

namespace c10::hip {

using HIPStream = cuda::CUDAStream;
using HIPStreamMasqueradingAsCUDA = cuda::CUDAStream;
using HIPGuard = cuda::CUDAGuard;
using HIPGuardMasqueradingAsCUDA = cuda::CUDAGuard;
using OptionalHIPGuard = cuda::OptionalCUDAGuard;
using OptionalHIPGuardMasqueradingAsCUDA = cuda::OptionalCUDAGuard;

inline HIPStream getCurrentHIPStream(DeviceIndex device = -1) {
  return cuda::getCurrentCUDAStream(device);
}
inline HIPStream getDefaultHIPStream(DeviceIndex device = -1) {
  return cuda::getDefaultCUDAStream(device);
}
inline HIPStream getCurrentHIPStreamMasqueradingAsCUDA(DeviceIndex device = -1) {
  return cuda::getCurrentCUDAStream(device);
}
inline HIPStream getDefaultHIPStreamMasqueradingAsCUDA(DeviceIndex device = -1) {
  return cuda::getDefaultCUDAStream(device);
}

}  // namespace c10::hip

namespace c10::cuda {
using namespace c10::hip;
}

#define C10_HIP_CHECK C10_CUDA_CHECK
#define C10_HIP_KERNEL_LAUNCH_CHECK C10_CUDA_KERNEL_LAUNCH_CHECK
