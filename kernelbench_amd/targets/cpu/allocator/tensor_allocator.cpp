// Has torch take its tensors from the emulator, which then knows where each one ends.
#include <c10/core/CPUAllocator.h>

namespace {

using Allocate = void* (*)(size_t bytes);

struct EmulatedAllocator final : c10::Allocator {
  Allocate obtain;
  c10::DeleterFnPtr release;

  c10::DataPtr allocate(size_t bytes) override {
    void* data = bytes ? obtain(bytes) : nullptr;
    TORCH_CHECK_WITH(OutOfMemoryError, data || !bytes, "out of memory: tried to allocate ", bytes,
                     " bytes");
    return {data, data, release, c10::Device(c10::DeviceType::CPU)};
  }

  c10::DeleterFnPtr raw_deleter() const override { return release; }

  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }
};

}  // namespace

extern "C" void kb_allocate_tensors_with(Allocate obtain, c10::DeleterFnPtr release) {
  auto* allocator = new EmulatedAllocator;
  allocator->obtain = obtain;
  allocator->release = release;
  c10::SetCPUAllocator(allocator, /*priority=*/1);
}
