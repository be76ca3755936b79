// torch's streams, events, guards and launch checks for the emulated device, under both their CUDA
// and their HIP names. The headers of those names all lead here.
#pragma once

#include <c10/core/Device.h>
#include <c10/core/Stream.h>
#include <c10/util/Exception.h>
#include <hip/hip_runtime.h>

#include <chrono>
#include <optional>

namespace c10::cuda {

class CUDAStream {
 public:
  CUDAStream() = default;
  explicit CUDAStream(Stream) {}
  hipStream_t stream() const { return nullptr; }
  operator hipStream_t() const { return nullptr; }
  Stream unwrap() const { return Stream(Stream::DEFAULT, device()); }
  operator Stream() const { return unwrap(); }
  bool operator==(const CUDAStream&) const { return true; }
  StreamId id() const { return 0; }
  // The device that the tensors are really on, so that it compares equal to theirs.
  Device device() const { return kCPU; }
  DeviceType device_type() const { return kCPU; }
  DeviceIndex device_index() const { return 0; }
  int priority() const { return 0; }
  bool is_capturing() const { return false; }
  bool query() const { return true; }
  void synchronize() const {}
};

inline CUDAStream getCurrentCUDAStream(DeviceIndex = -1) { return {}; }
inline CUDAStream getDefaultCUDAStream(DeviceIndex = -1) { return {}; }
inline CUDAStream getStreamFromPool(int /*priority*/ = 0, DeviceIndex = -1) { return {}; }
inline CUDAStream getStreamFromExternal(hipStream_t, DeviceIndex) { return {}; }
inline void setCurrentCUDAStream(CUDAStream) {}
inline void stream_synchronize(hipStream_t) {}
inline DeviceIndex current_device() { return 0; }
inline DeviceIndex device_count() { return 1; }
inline void set_device(DeviceIndex) {}
inline void device_synchronize() {}

class CUDAEvent {
 public:
  CUDAEvent(unsigned /*flags*/ = 0) {}
  void record(const CUDAStream& = {}) { recorded_ = std::chrono::steady_clock::now(); }
  void block(const CUDAStream&) {}
  void synchronize() const {}
  bool query() const { return true; }
  float elapsed_time(const CUDAEvent& end) const {
    return std::chrono::duration<float, std::milli>(end.recorded_ - recorded_).count();
  }

 private:
  std::chrono::steady_clock::time_point recorded_;
};

// With one device and one stream there is nothing to switch.
struct CUDAGuard {
  template <class... Selection>
  explicit CUDAGuard(const Selection&...) {}
  void set_device(Device) {}
  void reset_device(Device) {}
  void set_index(DeviceIndex) {}
  void reset_stream(Stream) {}
  Device original_device() const { return kCPU; }
  Device current_device() const { return kCPU; }
  CUDAStream original_stream() const { return {}; }
  CUDAStream current_stream() const { return {}; }
};

struct OptionalCUDAGuard : CUDAGuard {
  using CUDAGuard::CUDAGuard;
  void reset() {}
  std::optional<Device> original_device() const { return kCPU; }
  std::optional<Device> current_device() const { return kCPU; }
  std::optional<CUDAStream> original_stream() const { return CUDAStream(); }
  std::optional<CUDAStream> current_stream() const { return CUDAStream(); }
};

using CUDAStreamGuard = CUDAGuard;
using CUDAMultiStreamGuard = CUDAGuard;
using OptionalCUDAStreamGuard = OptionalCUDAGuard;

}  // namespace c10::cuda

namespace c10::hip {

using cuda::current_device;
using cuda::device_count;
using cuda::getStreamFromExternal;
using cuda::getStreamFromPool;
using cuda::set_device;

using HIPStream = cuda::CUDAStream;
using HIPStreamMasqueradingAsCUDA = cuda::CUDAStream;
using HIPGuard = cuda::CUDAGuard;
using HIPGuardMasqueradingAsCUDA = cuda::CUDAGuard;
using HIPStreamGuard = cuda::CUDAGuard;
using HIPStreamGuardMasqueradingAsCUDA = cuda::CUDAGuard;
using OptionalHIPGuard = cuda::OptionalCUDAGuard;
using OptionalHIPGuardMasqueradingAsCUDA = cuda::OptionalCUDAGuard;
using OptionalHIPStreamGuard = cuda::OptionalCUDAGuard;
using OptionalHIPStreamGuardMasqueradingAsCUDA = cuda::OptionalCUDAGuard;

inline HIPStream getCurrentHIPStream(DeviceIndex = -1) { return {}; }
inline HIPStream getDefaultHIPStream(DeviceIndex = -1) { return {}; }
inline HIPStream getCurrentHIPStreamMasqueradingAsCUDA(DeviceIndex = -1) { return {}; }
inline HIPStream getDefaultHIPStreamMasqueradingAsCUDA(DeviceIndex = -1) { return {}; }
inline HIPStream getStreamFromPoolMasqueradingAsCUDA(int = 0, DeviceIndex = -1) { return {}; }
inline HIPStream getStreamFromExternalMasqueradingAsCUDA(hipStream_t, DeviceIndex) { return {}; }
inline void setCurrentHIPStream(HIPStream) {}
inline void setCurrentHIPStreamMasqueradingAsCUDA(HIPStream) {}

}  // namespace c10::hip

// Before version 2, hipify moved these names there as it renamed the rest.
namespace c10::cuda {
using namespace c10::hip;
}

namespace at::cuda {

inline hipDeviceProp_t* getDeviceProperties(c10::DeviceIndex) {
  static hipDeviceProp_t properties;
  (void)hipGetDeviceProperties(&properties, 0);
  return &properties;
}
inline hipDeviceProp_t* getCurrentDeviceProperties() { return getDeviceProperties(0); }
inline int warp_size() { return getCurrentDeviceProperties()->warpSize; }
inline int64_t getNumGPUs() { return 1; }
inline bool is_available() { return true; }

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
#define C10_CUDA_CHECK_WARN(expression) (void)(expression)
#define C10_CUDA_IGNORE_ERROR(expression) ((void)(expression), (void)hipGetLastError())
#define C10_CUDA_CLEAR_ERROR() (void)hipGetLastError()
#define C10_CUDA_ERROR_HANDLED(expression) expression
