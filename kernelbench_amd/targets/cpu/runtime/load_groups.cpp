// Checks several loads at once, that lie at constant offsets from one pointer. See load_groups.py.
#include <cstring>
#include <span>

#include "sanitizer.h"

namespace kernelbench {
namespace {

constexpr size_t kMostOpenGroups = 32, kMostSpanBytes = 1 << 15;

struct GroupedLoad {
  Site* site;
  int64_t offset;
  uint64_t bytes;
};

// Its own site has the bases from which every one of its loads needs no check.
struct LoadGroup : Site {
  uint64_t slot;
  uint64_t count;
  GroupedLoad loads[];
};

void let_group_pass(LoadGroup& group) {
  uintptr_t start = 0, end = UINTPTR_MAX;
  for (const GroupedLoad& load : std::span(group.loads, group.count)) {
    if (!load.site->extent || load.site->area != group.loads[0].site->area) return;
    start = std::max(start, load.site->start - load.offset);
    end = std::min(end, load.site->start + load.site->extent - load.offset);
  }
  if (start >= end) return;
  note_use(group);
  group.start = start, group.extent = end - start, group.area = group.loads[0].site->area;
}

}  // namespace

// Returns the base to use. If any load is to read something else, that is the base of a copy.
KB_EXPORT char* kb_check_loads(LoadGroup* group, char* base, const char* origin) {
  // The odd line spreads them over the sets of the cache.
  alignas(64) static char copies[kMostOpenGroups][kMostSpanBytes + 64];
  char* const copy = copies[group->slot] - (group->loads[0].offset & -kMostSpanBytes);
  bool is_copied = false;
  for (const GroupedLoad& load : std::span(group->loads, group->count)) {
    char* const address = base + load.offset;
    const bool is_known = uintptr_t(address) - load.site->start < load.site->extent;
    const void* source =
        is_known ? address : kb_check_access(load.site, address, origin, load.bytes);
    if (source != address && !is_copied) {
      is_copied = true;
      for (const GroupedLoad* earlier = group->loads; earlier != &load; ++earlier) {
        std::memcpy(copy + earlier->offset, base + earlier->offset, earlier->bytes);
      }
    }
    if (!is_copied) continue;
    char* const place = copy + load.offset;
    load.bytes == 4 ? std::memcpy(place, source, 4) : std::memcpy(place, source, load.bytes);
  }
  let_group_pass(*group);
  return is_copied ? copy : base;
}

}  // namespace kernelbench
