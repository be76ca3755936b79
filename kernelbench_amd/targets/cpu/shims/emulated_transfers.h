// On a card the host waits in `tensor.cpu()` and `tensor.to(device)`. Here they run no operator, as
// every tensor is on the CPU, so they tell the recorder themselves.
#pragma once

#include <ATen/ops/to_native.h>
#include <ATen/ops/to_ops.h>

#include <string>

namespace kernelbench {

[[gnu::visibility("default")]] void tell(const std::string& line);  // In the hooks.

// Both devices are kCPU here. So each move may be a download if any of the extension's sources
// names the host, and none is otherwise.
inline bool names_host;
#ifdef KB_NAMES_HOST
static const bool has_named_host = names_host = true;
#endif

inline void tell_move(const at::Tensor& tensor, bool non_blocking) {
  if (!tensor.defined() || !tensor.has_storage() || tensor.is_meta() || !tensor.numel()) return;
  const size_t bytes = tensor.is_non_overlapping_and_dense() ? tensor.nbytes() : 0;
  tell("move " + std::to_string(reinterpret_cast<uintptr_t>(tensor.const_data_ptr())) + " " +
       std::to_string(bytes) + (names_host && !non_blocking ? " 1" : " 0"));
}

// Which tensor will be pinned is not known, only that some may be.
inline bool tell_pinning(std::optional<bool> is_pinned) {
  if (is_pinned.value_or(false)) tell("pin 0");
  return false;
}

}  // namespace kernelbench

// Inlined, or the CPU build of torch would answer.
namespace at::_ops {

[[gnu::always_inline]] inline Tensor to_dtype_layout::call(
    const Tensor& self, ::std::optional<ScalarType> dtype, ::std::optional<Layout> layout,
    ::std::optional<Device> device, ::std::optional<bool> is_pinned, bool non_blocking, bool copy,
    ::std::optional<MemoryFormat> format) {
  if (device) ::kernelbench::tell_move(self, non_blocking);
  return ::at::native::to(self, dtype, layout, device, is_pinned, non_blocking, copy, format);
}

[[gnu::always_inline]] inline Tensor to_device::call(const Tensor& self, Device device,
                                                     ScalarType dtype, bool non_blocking, bool copy,
                                                     ::std::optional<MemoryFormat> format) {
  ::kernelbench::tell_move(self, non_blocking);
  return ::at::native::to(self, device, dtype, non_blocking, copy, format);
}

}  // namespace at::_ops
