// Stands in for the ROCm half of torch, beside torch's CPU build. Tensors on "cuda" come from the
// real hipMalloc. The host can address that memory, so their operators run on the CPU.
#include <ATen/EmptyTensor.h>
#include <ATen/NativeFunctions.h>
#include <ATen/hip/HIPContext.h>
#include <ATen/native/CPUFallback.h>
#include <ATen/native/Resize.h>
#include <ATen/ops/from_blob.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <c10/hip/HIPStream.h>
#include <torch/library.h>

#include <map>
#include <mutex>

namespace {

const c10::Device kCard(c10::kCUDA, 0);
thread_local hipStream_t current_stream;

// It keeps what is freed, as torch's does. ROCr's software device never reuses memory.
struct PoolAllocator final : c10::Allocator {
  static inline std::mutex guard;
  static inline auto& sizes = *new std::map<void*, size_t>;
  static inline auto& unused = *new std::multimap<size_t, void*>;

  c10::DataPtr allocate(size_t bytes) override {
    std::lock_guard lock(guard);
    void* address = nullptr;
    if (auto kept = unused.extract(bytes)) {
      address = kept.mapped();
    } else if (bytes) {
      TORCH_CHECK_WITH(OutOfMemoryError, !hipMalloc(&address, bytes), "HIP out of memory.");
      sizes[address] = bytes;
    }
    return {address, address, keep, kCard};
  }
  static void keep(void* address) {
    std::lock_guard lock(guard);
    if (address) unused.emplace(sizes[address], address);
  }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }
} allocator;

struct Guard final : c10::impl::NoOpDeviceGuardImpl<c10::kCUDA> {
  c10::Device getDevice() const override { return kCard; }
  c10::Device exchangeDevice(c10::Device) const override { return kCard; }
};

const c10::DispatchKeySet kKeys(c10::DispatchKey::CUDA);

at::Tensor empty(at::IntArrayRef shape, std::optional<at::ScalarType> type,
                 std::optional<at::Layout>, std::optional<at::Device>, std::optional<bool>,
                 std::optional<at::MemoryFormat> format) {
  return at::detail::empty_generic(shape, &allocator, kKeys, c10::dtype_or_default(type), format);
}

at::Tensor empty_strided(at::IntArrayRef shape, at::IntArrayRef strides,
                         std::optional<at::ScalarType> type, std::optional<at::Layout>,
                         std::optional<at::Device>, std::optional<bool>) {
  return at::detail::empty_strided_generic(shape, strides, &allocator, kKeys,
                                           c10::dtype_or_default(type));
}

at::Tensor on_host(const at::Tensor& tensor) {
  if (!tensor.is_cuda()) return tensor;
  return at::from_blob(tensor.data_ptr(), tensor.sizes(), tensor.strides(),
                       tensor.options().device(at::kCPU));
}

at::Tensor& copy(at::Tensor& to, const at::Tensor& from, bool) {
  on_host(to).copy_(on_host(from));
  return to;
}

at::Tensor copy_and_resize(const at::Tensor& from, const at::Tensor& to) {
  return to.resize_(from.sizes()).copy_(from);
}

const at::Tensor& resize(const at::Tensor& tensor, at::IntArrayRef shape,
                         std::optional<at::MemoryFormat> format) {
  return at::native::resize_(tensor, shape, format);
}

at::Tensor& set_storage(at::Tensor& tensor, at::Storage storage, int64_t offset,
                        at::IntArrayRef shape, at::IntArrayRef strides) {
  return at::native::set_storage_cpu_(tensor, std::move(storage), offset, shape, strides);
}

void run_on_host(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  at::native::cpu_fallback(op, stack, /*error_on_views=*/true);
}

c10::cuda::CUDAStream wrapped(hipStream_t stream) {
  const auto id = reinterpret_cast<c10::StreamId>(stream);
  return c10::cuda::CUDAStream(c10::Stream(c10::Stream::UNSAFE, kCard, id));
}

}  // namespace

namespace c10 {
REGISTER_ALLOCATOR(kCUDA, &allocator)
}
C10_REGISTER_GUARD_IMPL(CUDA, Guard)

TORCH_LIBRARY_IMPL(_, CUDA, m) {
  m.fallback(torch::CppFunction::makeFromBoxedFunction<run_on_host>());
}

TORCH_LIBRARY_IMPL(aten, CUDA, m) {
  m.impl("empty.memory_format", empty);
  m.impl("empty_strided", empty_strided);
  m.impl("copy_", copy);
  m.impl("_copy_from_and_resize", copy_and_resize);
  m.impl("resize_", resize);
  m.impl("set_.source_Storage_storage_offset", set_storage);
  m.impl("set_.source_Storage",
         static_cast<at::Tensor& (*)(at::Tensor&, at::Storage)>(at::native::set_));
  m.impl("set_.source_Tensor", at::native::set_tensor_);
  m.impl("as_strided", at::native::as_strided_tensorimpl);
  m.impl("view", at::native::view);
  m.impl("_reshape_alias", at::native::_reshape_alias);
  m.impl("unfold", at::native::unfold);
  m.impl("_convolution", torch::CppFunction::makeFromBoxedFunction<run_on_host>());
  m.impl("record_stream", [](at::Tensor&, at::Stream) {});
}

// The part of libc10_hip and libtorch_hip that extensions commonly call.
namespace c10::cuda {
hipStream_t CUDAStream::stream() const { return reinterpret_cast<hipStream_t>(id()); }
CUDAStream getDefaultCUDAStream(DeviceIndex) { return wrapped(nullptr); }
CUDAStream getCurrentCUDAStream(DeviceIndex) { return wrapped(current_stream); }
void setCurrentCUDAStream(CUDAStream stream) { current_stream = stream.stream(); }
CUDAStream getStreamFromPool(bool, DeviceIndex) {
  hipStream_t stream;
  C10_CUDA_CHECK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  return wrapped(stream);
}
DeviceIndex current_device() { return 0; }
hipError_t GetDevice(DeviceIndex* device) { return *device = 0, hipSuccess; }
hipError_t SetDevice(DeviceIndex, bool) { return hipSuccess; }
hipError_t MaybeSetDevice(DeviceIndex) { return hipSuccess; }
DeviceIndex ExchangeDevice(DeviceIndex) { return 0; }
DeviceIndex MaybeExchangeDevice(DeviceIndex) { return 0; }
void c10_cuda_check_implementation(int32_t code, const char*, const char*, uint32_t, bool) {
  TORCH_CHECK(!code, "HIP error: ", hipGetErrorString(static_cast<hipError_t>(code)));
}
}  // namespace c10::cuda

hipDeviceProp_t* at::cuda::getCurrentDeviceProperties() {
  static hipDeviceProp_t properties;
  C10_CUDA_CHECK(hipGetDeviceProperties(&properties, 0));
  return &properties;
}

// For torch_backend.py.
extern "C" {

hipStream_t* stand_in_current_stream() { return &current_stream; }

const char* stand_in_properties() {
  static std::string lines;
  const hipDeviceProp_t& card = *at::cuda::getCurrentDeviceProperties();
  lines = c10::Join(
      "\n", std::vector<std::string>{
                card.name, card.gcnArchName, std::string(card.uuid.bytes, sizeof card.uuid.bytes),
                c10::str(card.totalGlobalMem), c10::str(card.multiProcessorCount),
                c10::str(card.l2CacheSize), c10::str(card.pciDomainID), c10::str(card.pciBusID),
                c10::str(card.pciDeviceID)});
  return lines.c_str();
}

}  // extern "C"
