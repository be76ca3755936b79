// torch's streams, guards and launch checks for the emulated device, under both their CUDA and
// their HIP names. The headers of those names in this folder all lead here.
#pragma once

#include <c10/core/Device.h>
#include <c10/util/Exception.h>
#include <hip/hip_runtime.h>

namespace c10::cuda {

class CUDAStream {
 public:
  hipStream_t stream() const { return nullptr; }
  operator hipStream_t() const { return nullptr; }
  DeviceIndex device_index() const { return 0; }
  bool query() const { return true; }
  void synchronize() const {}
};

inline CUDAStream getCurrentCUDAStream(DeviceIndex = -1) { return {}; }
inline CUDAStream getDefaultCUDAStream(DeviceIndex = -1) { return {}; }
inline CUDAStream getStreamFromPool(bool = false, DeviceIndex = -1) { return {}; }
inline void setCurrentCUDAStream(CUDAStream) {}
inline DeviceIndex current_device() { return 0; }
inline DeviceIndex device_count() { return 1; }
inline void set_device(DeviceIndex) {}
inline void device_synchronize() {}

// With one device and one stream there is nothing to switch.
struct CUDAGuard {
  template <class... Selection>
  explicit CUDAGuard(const Selection&...) {}
};
using OptionalCUDAGuard = CUDAGuard;
using CUDAStreamGuard = CUDAGuard;

}  // namespace c10::cuda

namespace c10::hip {

using HIPStream = cuda::CUDAStream;
using HIPStreamMasqueradingAsCUDA = cuda::CUDAStream;
using HIPGuard = cuda::CUDAGuard;
using HIPGuardMasqueradingAsCUDA = cuda::CUDAGuard;
using OptionalHIPGuard = cuda::CUDAGuard;
using OptionalHIPGuardMasqueradingAsCUDA = cuda::CUDAGuard;

inline HIPStream getCurrentHIPStream(DeviceIndex = -1) { return {}; }
inline HIPStream getDefaultHIPStream(DeviceIndex = -1) { return {}; }
inline HIPStream getCurrentHIPStreamMasqueradingAsCUDA(DeviceIndex = -1) { return {}; }
inline HIPStream getDefaultHIPStreamMasqueradingAsCUDA(DeviceIndex = -1) { return {}; }

}  // namespace c10::hip

namespace at::cuda {

inline hipDeviceProp_t* getDeviceProperties(c10::DeviceIndex) {
  static hipDeviceProp_t properties;
  (void)hipGetDeviceProperties(&properties, 0);
  return &properties;
}
inline hipDeviceProp_t* getCurrentDeviceProperties() { return getDeviceProperties(0); }
inline int warp_size() { return getCurrentDeviceProperties()->warpSize; }

}  // namespace at::cuda

#define C10_HIP_CHECK(expression)                                                    \
  do {                                                                               \
    const hipError_t kb_error = (expression);                                        \
    TORCH_CHECK(kb_error == hipSuccess, "HIP error: ", hipGetErrorString(kb_error)); \
  } while (0)
#define C10_CUDA_CHECK(expression) C10_HIP_CHECK(expression)
#define AT_CUDA_CHECK(expression) C10_HIP_CHECK(expression)
#define C10_HIP_KERNEL_LAUNCH_CHECK() C10_HIP_CHECK(hipGetLastError())
#define C10_CUDA_KERNEL_LAUNCH_CHECK() C10_HIP_KERNEL_LAUNCH_CHECK()
