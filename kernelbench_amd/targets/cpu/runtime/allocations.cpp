// Hands out device memory, and remembers where each piece of it ends.
#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>

#include <cstring>
#include <map>
#include <mutex>

#include "sanitizer.h"

namespace kernelbench {
namespace {

constexpr size_t kAlignmentBytes = 256;
// A plan tells a kernel's pointers from its sizes by their values. The heap of a Python that is
// not position-independent lies below this, where the two look alike.
constexpr uintptr_t kLowestAddress = uintptr_t{1} << 40;

// Has malloc fill what it hands out with 0xFF and what it takes back with 0. An element of
// torch.empty that a kernel never writes is then a NaN, not the answer to an earlier call.
const int poisons_new_memory = mallopt(M_PERTURB, 0x100);

// Between blank tensors, so that a pointer which is biased by a few rows lands in no other.
constexpr size_t kGapBytes = 128 << 20;

struct Allocation {
  size_t bytes;
  size_t mapped_bytes;  // Zero if it is not mapped.
  bool is_ours;
};

std::mutex guard;
// Another thread may hold it as a helper is forked.
const int guards_forks =
    pthread_atfork([] { guard.lock(); }, [] { guard.unlock(); }, [] { guard.unlock(); });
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

void* map_pages(size_t bytes) {
  void* address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return address == MAP_FAILED ? nullptr : address;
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

bool is_private_allocation(const void* start) {
  std::lock_guard lock(guard);
  const auto found = allocations.find(reinterpret_cast<uintptr_t>(start));
  return found != allocations.end() && found->second.is_ours;
}

// As hipMemGetAddressRange.
KB_EXPORT int kbMemGetAddressRange(void** start, size_t* bytes, const void* address) {
  const std::optional<Span> span = find_allocation(address);
  if (span) *start = span->address, *bytes = span->bytes;
  return !span;
}

KB_EXPORT void kb_track(const void* address, size_t bytes) { remember(address, {bytes, 0, false}); }
KB_EXPORT void kb_untrack(const void* address) { forget(address); }

KB_EXPORT void* kb_allocate(size_t bytes) {
  // Pages that a dry run never touches cost nothing.
  size_t mapped_bytes = is_too_large_to_touch(bytes) ? bytes + kGapBytes : 0;
  void* address = nullptr;
  if (mapped_bytes) {
    if (!(address = map_pages(mapped_bytes))) return nullptr;
    madvise(address, bytes, MADV_NOHUGEPAGE);
  } else if (posix_memalign(&address, kAlignmentBytes, bytes)) {
    return nullptr;
  } else {
    if (kb_conditions.is_dry_run) std::memset(address, 0, bytes);
    if (bytes && reinterpret_cast<uintptr_t>(address) < kLowestAddress) {
      const char filling = *static_cast<char*>(address);
      free(address);
      if (!(address = map_pages(bytes))) return nullptr;
      std::memset(address, filling, bytes);
      mapped_bytes = bytes;
    }
  }
  remember(address, {bytes, mapped_bytes, true});
  return address;
}

KB_EXPORT void kb_release(void* address) {
  if (auto allocation = forget(address); allocation && allocation->mapped_bytes) {
    munmap(address, allocation->mapped_bytes);
  } else {
    free(address);
  }
}

}  // namespace kernelbench
