// torch's streams, events, guards and launch checks for the emulated device, under both their CUDA
// and their HIP names. The headers of those names all lead here.
#pragma once

#include <c10/core/Device.h>
#include <c10/core/Stream.h>
#include <c10/util/ArrayRef.h>
#include <c10/util/Exception.h>
#include <hip/hip_runtime.h>

#include <optional>
#include <utility>

// In runtime/hip_streams.cpp.
extern "C" {
hipStream_t kb_current_stream();
void kb_set_current_stream(hipStream_t stream);
hipStream_t kb_stream_from_pool(int priority);
}

namespace c10::cuda {

class CUDAStream {
 public:
  CUDAStream() = default;
  explicit CUDAStream(Stream stream) : handle_(reinterpret_cast<hipStream_t>(stream.id())) {}
  explicit CUDAStream(hipStream_t handle) : handle_(handle) {}
  hipStream_t stream() const { return handle_; }
  operator hipStream_t() const { return handle_; }
  Stream unwrap() const { return Stream(Stream::UNSAFE, device(), id()); }
  operator Stream() const { return unwrap(); }
  bool operator==(const CUDAStream& other) const { return handle_ == other.handle_; }
  StreamId id() const { return reinterpret_cast<StreamId>(handle_); }
  // The device that the tensors are really on, so that it compares equal to theirs.
  Device device() const { return kCPU; }
  DeviceType device_type() const { return kCPU; }
  DeviceIndex device_index() const { return 0; }
  int priority() const {
    int priority = 0;
    (void)hipStreamGetPriority(handle_, &priority);
    return priority;
  }
  bool is_capturing() const {
    hipStreamCaptureStatus status;
    return hipStreamIsCapturing(handle_, &status) == hipSuccess && status;
  }
  bool query() const { return hipStreamQuery(handle_) == hipSuccess; }
  void synchronize() const { (void)hipStreamSynchronize(handle_); }

 private:
  hipStream_t handle_ = nullptr;
};

inline CUDAStream getCurrentCUDAStream(DeviceIndex = -1) { return CUDAStream(kb_current_stream()); }
inline CUDAStream getDefaultCUDAStream(DeviceIndex = -1) { return {}; }
inline CUDAStream getStreamFromPool(int priority, DeviceIndex = -1) {
  return CUDAStream(kb_stream_from_pool(priority));
}
inline CUDAStream getStreamFromPool(bool is_urgent = false, DeviceIndex = -1) {
  return getStreamFromPool(is_urgent ? -1 : 0);
}
inline CUDAStream getStreamFromExternal(hipStream_t handle, DeviceIndex) {
  return CUDAStream(handle);
}
inline void setCurrentCUDAStream(CUDAStream stream) { kb_set_current_stream(stream); }
inline void stream_synchronize(hipStream_t stream) { (void)hipStreamSynchronize(stream); }
inline DeviceIndex current_device() { return 0; }
inline DeviceIndex device_count() { return 1; }
inline void set_device(DeviceIndex) {}
inline void device_synchronize() { (void)hipDeviceSynchronize(); }

class CUDAEvent {
 public:
  CUDAEvent(unsigned /*flags*/ = 0) {}
  CUDAEvent(CUDAEvent&& other) noexcept { *this = std::move(other); }
  CUDAEvent& operator=(CUDAEvent&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~CUDAEvent() { (void)hipEventDestroy(handle_); }
  hipEvent_t event() const { return handle_; }
  operator hipEvent_t() const { return handle_; }
  bool isCreated() const { return handle_; }
  void record(const CUDAStream& stream = getCurrentCUDAStream()) {
    if (!handle_) (void)hipEventCreate(&handle_);
    (void)hipEventRecord(handle_, stream);
  }
  void recordOnce(const CUDAStream& stream) {
    if (!handle_) record(stream);
  }
  void block(const CUDAStream& stream) { (void)hipStreamWaitEvent(stream, handle_, 0); }
  void synchronize() const { (void)hipEventSynchronize(handle_); }
  bool query() const { return hipEventQuery(handle_) == hipSuccess; }
  float elapsed_time(const CUDAEvent& end) const {
    float milliseconds = 0;
    (void)hipEventElapsedTime(&milliseconds, handle_, end.handle_);
    return milliseconds;
  }

 private:
  hipEvent_t handle_ = nullptr;
};

// With one device there is nothing to switch.
struct CUDAGuard {
  template <class... Selection>
  explicit CUDAGuard(const Selection&...) {}
  void set_device(Device) {}
  void reset_device(Device) {}
  void set_index(DeviceIndex) {}
  Device original_device() const { return kCPU; }
  Device current_device() const { return kCPU; }
};

struct OptionalCUDAGuard : CUDAGuard {
  using CUDAGuard::CUDAGuard;
  void reset() {}
  std::optional<Device> original_device() const { return kCPU; }
  std::optional<Device> current_device() const { return kCPU; }
};

class OptionalCUDAStreamGuard {
 public:
  OptionalCUDAStreamGuard() = default;
  explicit OptionalCUDAStreamGuard(std::optional<Stream> stream) {
    if (stream) reset_stream(*stream);
  }
  OptionalCUDAStreamGuard(const OptionalCUDAStreamGuard&) = delete;
  ~OptionalCUDAStreamGuard() { reset(); }
  void reset_stream(Stream stream) {
    if (!original_) original_ = getCurrentCUDAStream();
    setCurrentCUDAStream(CUDAStream(stream));
  }
  void reset() {
    if (original_) setCurrentCUDAStream(*std::exchange(original_, std::nullopt));
  }
  std::optional<CUDAStream> original_stream() const { return original_; }
  std::optional<CUDAStream> current_stream() const {
    return original_ ? std::optional(getCurrentCUDAStream()) : std::nullopt;
  }

 private:
  std::optional<CUDAStream> original_;
};

class CUDAStreamGuard {
 public:
  explicit CUDAStreamGuard(Stream stream) : guard_(stream) {}
  void reset_stream(Stream stream) { guard_.reset_stream(stream); }
  CUDAStream original_stream() const { return *guard_.original_stream(); }
  CUDAStream current_stream() const { return getCurrentCUDAStream(); }
  Device original_device() const { return kCPU; }
  Device current_device() const { return kCPU; }

 private:
  OptionalCUDAStreamGuard guard_;
};

class CUDAMultiStreamGuard {
 public:
  explicit CUDAMultiStreamGuard(ArrayRef<CUDAStream> streams) {
    for (const CUDAStream& stream : streams) guard_.reset_stream(stream);
  }

 private:
  OptionalCUDAStreamGuard guard_;
};

}  // namespace c10::cuda

namespace c10::hip {

using cuda::current_device;
using cuda::device_count;
using cuda::device_synchronize;
using cuda::getStreamFromExternal;
using cuda::getStreamFromPool;
using cuda::set_device;
using cuda::stream_synchronize;

using HIPStream = cuda::CUDAStream;
using HIPStreamMasqueradingAsCUDA = cuda::CUDAStream;
using HIPGuard = cuda::CUDAGuard;
using HIPGuardMasqueradingAsCUDA = cuda::CUDAGuard;
using HIPStreamGuard = cuda::CUDAStreamGuard;
using HIPStreamGuardMasqueradingAsCUDA = cuda::CUDAStreamGuard;
using OptionalHIPGuard = cuda::OptionalCUDAGuard;
using OptionalHIPGuardMasqueradingAsCUDA = cuda::OptionalCUDAGuard;
using OptionalHIPStreamGuard = cuda::OptionalCUDAStreamGuard;
using OptionalHIPStreamGuardMasqueradingAsCUDA = cuda::OptionalCUDAStreamGuard;

inline HIPStream getCurrentHIPStream(DeviceIndex = -1) { return cuda::getCurrentCUDAStream(); }
inline HIPStream getDefaultHIPStream(DeviceIndex = -1) { return {}; }
inline HIPStream getCurrentHIPStreamMasqueradingAsCUDA(DeviceIndex = -1) {
  return getCurrentHIPStream();
}
inline HIPStream getDefaultHIPStreamMasqueradingAsCUDA(DeviceIndex = -1) { return {}; }
template <class Priority = bool>
HIPStream getStreamFromPoolMasqueradingAsCUDA(Priority priority = false, DeviceIndex = -1) {
  return getStreamFromPool(priority);
}
inline HIPStream getStreamFromExternalMasqueradingAsCUDA(hipStream_t handle, DeviceIndex) {
  return HIPStream(handle);
}
inline void setCurrentHIPStream(HIPStream stream) { cuda::setCurrentCUDAStream(stream); }
inline void setCurrentHIPStreamMasqueradingAsCUDA(HIPStream stream) { setCurrentHIPStream(stream); }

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
