// Hands out device memory, and remembers where each piece of it ends.
#include <malloc.h>
#include <sys/mman.h>

#include <cstring>
#include <map>
#include <mutex>

#include "sanitizer.h"

namespace kernelbench {
namespace {

constexpr size_t kAlignmentBytes = 256;

// Has malloc fill what it hands out with 0xFF and what it takes back with 0. An element of
// torch.empty that a kernel never writes is then a NaN, not the answer to an earlier call.
const int poisons_new_memory = mallopt(M_PERTURB, 0x100);

struct Allocation {
  size_t bytes;
  bool is_mapped;
};

std::mutex guard;
// Never destroyed, as tensors are freed until the process ends.
auto& allocations = *new std::map<uintptr_t, Allocation>;

void remember(const void* address, Allocation allocation) {
  std::lock_guard lock(guard);
  allocations[reinterpret_cast<uintptr_t>(address)] = allocation;
}

std::optional<Allocation> forget(const void* address) {
  std::lock_guard lock(guard);
  auto node = allocations.extract(reinterpret_cast<uintptr_t>(address));
  return node ? std::optional(node.mapped()) : std::nullopt;
}

}  // namespace

std::optional<Span> find_allocation(const void* address) {
  std::lock_guard lock(guard);
  const auto at = reinterpret_cast<uintptr_t>(address);
  auto found = allocations.upper_bound(at);
  if (found == allocations.begin()) return std::nullopt;
  const auto& [start, allocation] = *--found;
  if (at - start >= allocation.bytes) return std::nullopt;
  return Span{reinterpret_cast<void*>(start), allocation.bytes};
}

KB_EXPORT void kb_track(const void* address, size_t bytes) { remember(address, {bytes, false}); }
KB_EXPORT void kb_untrack(const void* address) { forget(address); }

KB_EXPORT void* kb_allocate(size_t bytes) {
  // Pages that a dry run never touches cost nothing.
  const bool is_mapped = is_too_large_to_touch(bytes);
  void* address = nullptr;
  if (is_mapped) {
    address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (address == MAP_FAILED) return nullptr;
    madvise(address, bytes, MADV_NOHUGEPAGE);
  } else if (posix_memalign(&address, kAlignmentBytes, bytes)) {
    return nullptr;
  } else if (kb_conditions.is_dry_run) {
    std::memset(address, 0, bytes);
  }
  remember(address, {bytes, is_mapped});
  return address;
}

KB_EXPORT void kb_release(void* address) {
  if (auto allocation = forget(address); allocation && allocation->is_mapped) {
    munmap(address, allocation->bytes);
  } else {
    free(address);
  }
}

}  // namespace kernelbench
