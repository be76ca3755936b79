// Gives LDS the 32-bit addresses that it has on a card, where the first array starts at zero.
#include <cstdlib>

#include "fast_paths.h"

namespace kernelbench {
namespace {

// The upper half of a flat address that is in LDS. No address of the host's has it.
constexpr uint64_t kAperture = uint64_t{1} << 48;
// A card packs its arrays. With a gap between them, a stray address is in none.
constexpr int64_t kArrayAlignment = 4096, kGapBytes = 1024;
constexpr int64_t kFurthestStrayBytes = 32 << 10;

struct Nearest {
  int64_t start = 0;
  char* pointer = nullptr;
  int64_t offset = 0;
  int64_t distance = INT64_MAX;
};

// The array that is nearest to a place, which `offset_from` measures from an array's start.
template <class Measure>
Nearest nearest_array(Measure offset_from) {
  Nearest nearest;
  int64_t start = 0;
  // Dynamic LDS is first in the list, and last on a card.
  for (size_t index = 1; index <= running_lds.size(); ++index) {
    const Span& span = running_lds[index == running_lds.size() ? 0 : index];
    char* pointer = static_cast<char*>(span.address);
    const int64_t bytes = span.bytes, offset = offset_from(start, pointer);
    const int64_t distance = std::max<int64_t>({-offset, offset - bytes + 1, 0});
    if (distance < nearest.distance) nearest = {start, pointer, offset, distance};
    if (distance == 0) break;
    start = (start + bytes + kGapBytes + kArrayAlignment - 1) & -kArrayAlignment;
  }
  return nearest;
}

}  // namespace

std::optional<int32_t> lds_address(const void* pointer) {
  const Nearest array =
      nearest_array([=](int64_t, char* first) { return intptr_t(pointer) - intptr_t(first); });
  if (array.distance > kFurthestStrayBytes) return std::nullopt;
  return array.start + array.offset;
}

char* kb_amdgcn_emulated_lds_pointer(int32_t address) {
  const Nearest array = nearest_array([=](int64_t start, char*) { return address - start; });
  // However wild the address, it must not land in some other memory.
  const int64_t excess = std::max<int64_t>(array.distance - kFurthestStrayBytes, 0);
  return array.pointer + array.offset + (array.offset < 0 ? excess : -excess);
}

KB_EXPORT uint64_t kb_amdgcn_emulated_card_address(const void* pointer) {
  const std::optional<int32_t> address = lds_address(pointer);
  return address ? kAperture + *address : reinterpret_cast<uintptr_t>(pointer);
}

KB_EXPORT void* kb_amdgcn_emulated_flat_pointer(uint64_t address) {
  const int64_t offset = address - kAperture;
  if (offset == int32_t(offset)) return kb_amdgcn_emulated_lds_pointer(offset);
  return reinterpret_cast<void*>(address);
}

}  // namespace kernelbench
