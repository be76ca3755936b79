// Makes a submission's host code take CPU tensors for the device's. It follows torch's headers,
// and only in the host pass, so the device pass still sees the source as written.
#pragma once

#include "emulated_transfers.h"

extern "C" int __wrap_hipDeviceSynchronize();  // The hook that records it.

// Inlined, or the CPU build of torch would answer.
namespace torch::cuda {
[[gnu::always_inline]] inline bool is_available() { return true; }
[[gnu::always_inline]] inline c10::DeviceIndex device_count() { return 1; }
[[gnu::always_inline]] inline void synchronize(int64_t) { __wrap_hipDeviceSynchronize(); }
}  // namespace torch::cuda

// Not `is_cpu()`: that would be rewritten in turn, and `tensor.type()` has no such method. This
// form also survives a leading `!`.
#define is_cuda() is_cuda() == false
#define is_cpu() is_cpu() == false
#define get_device() get_device() * 0
#define cuda() to(::at::Device(::at::kCPU), /*non_blocking=*/true)
// With arguments it may be a declaration in one of torch's headers, and stays.
#define pin_memory(...) KB_PIN_MEMORY##__VA_OPT__(_ON)(__VA_ARGS__)
#define KB_PIN_MEMORY() clone((::kernelbench::tell_pinning(true), std::nullopt))
#define KB_PIN_MEMORY_ON(...) pin_memory(__VA_ARGS__)
#define pinned_memory(...) pinned_memory(__VA_OPT__(::kernelbench::tell_pinning(__VA_ARGS__)))
// The detour through the dispatcher shows a plan's recorder how large the borrowed memory is.
#define from_blob(...) from_blob(__VA_ARGS__).alias()
#define kCUDA kCPU
#define CUDA CPU
