// Checks each access that its site does not already know to be in bounds.
#include <algorithm>
#include <cstring>
#include <deque>

#include "budget.h"
#include "counting.h"
#include "helpers.h"
#include "grid_sync.h"
#include "sanitizer.h"

namespace kernelbench {
namespace {

constexpr uintptr_t kPageBytes = 4096;
// torch maps a card's memory in pieces of this size, so a read any further out can fault there.
constexpr ptrdiff_t kFaultingDistanceBytes = 2 << 20;
constexpr size_t kLargestStrayCopyBytes = 1 << 20;
// Workgroups use LDS alike, so those at either end of the grid speak for the rest.
constexpr int64_t kWatchedLdsAccessesPerCall = 2'000'000;
// To watch a buffer takes four times its memory.
constexpr size_t kLargestWatchedSampleBytes = 1 << 20;
constexpr int64_t kCheckWork = 40;

std::deque<Area> areas;
std::vector<Site*> used_sites;
bool watches_races;
Area no_lds{{nullptr, 0}, Area::kStaticLds};
Area no_buffer{{nullptr, 0}, Area::kGlobal};

void let_pass(Site& site, const void* start, size_t bytes, size_t access_bytes) {
  if (site.flags & (kPolls | kVariesInSize)) return;
  note_use(site);
  site.start = reinterpret_cast<uintptr_t>(start);
  site.extent = bytes - access_bytes + 1;
}

Area* area_at(const char* address) {
  if (!address) return nullptr;
  for (Area& area : areas) {
    if (address == area.address || area.holds(address, 1)) return &area;
  }
  if (Footprint* footprint = footprint_at(address)) {
    Area& area = areas.emplace_back(Span{footprint->address, footprint->bytes}, Area::kGlobal);
    area.footprint = footprint;
    return &area;
  }
  const std::optional<Span> span = find_allocation(address);
  return span ? &areas.emplace_back(*span, Area::kGlobal) : nullptr;
}

// Null for memory of unknown extent, such as a thread's stack.
Area* area_of(Site& site, const char* address, const char* origin, size_t bytes) {
  if (site.area && site.area->holds(address, bytes)) return site.area;
  Area* area = area_at(origin);
  if (!area) area = area_at(address);
  if (!area && site.flags & (kInLds | kInGlobalMemory)) area = site.area;
  if (!area && site.flags & kInGlobalMemory && kb_conditions.is_replay) return &no_buffer;
  if (!area) return site.flags & kInLds ? &no_lds : nullptr;
  note_use(site);
  return site.area = area;
}

std::string describe_stray(const Site& site, const Area& area, ptrdiff_t offset, size_t bytes) {
  const std::string access = std::string(site.flags & kWrites ? "write" : "read") + " of " +
                             std::to_string(bytes) + " bytes";
  if (&area == &no_lds) return "out-of-bounds " + access + " outside every LDS array";
  if (&area == &no_buffer) return access + " outside every tensor and buffer";
  const char* names[] = {"a tensor or buffer", "an LDS array", "dynamic LDS"};
  return "out-of-bounds " + access + " at byte " + std::to_string(offset) + " of " +
         names[area.kind] + " of " + std::to_string(area.bytes) + " bytes";
}

char* stray_access(const Site& site, const Area& area, char* address, size_t bytes) {
  const ptrdiff_t offset = address - area.start();
  const bool is_far = !area.is_lds() && (offset < -kFaultingDistanceBytes ||
                                         offset > ptrdiff_t(area.bytes) + kFaultingDistanceBytes);
  const bool is_fatal = site.flags & kWrites || is_far || bytes > kLargestStrayCopyBytes;
  const char* kind = is_fatal ? "bad_access" : "out_of_bounds";
  if (is_new_fault(kind, &site)) {
    report_fault(kind, &site, describe_stray(site, area, offset, bytes));
  }
  if (is_fatal) abandon_launch();
  // Part of a vector may be in bounds, and only that part used.
  char* copy = poisoned_copy(bytes);
  for (size_t index = 0; index < bytes; ++index) {
    if (area.holds(address + index, 1)) copy[index] = address[index];
  }
  return copy;
}

// HIP adds to a 16-bit number by an atomic on the aligned word around it. With an odd count of them
// that word ends past the array, in padding that a card has too.
bool is_atomic_on_last_word(const Site& site, const Area& area, const char* address, size_t bytes) {
  return site.flags & kSynchronises && bytes == 4 && area.holds(address, 2) &&
         (address - area.start()) % 4 == 0;
}

bool is_watched(const Site& site, Area& area) {
  if (!watches_races) return false;
  if (area.is_lds()) {
    if (--running_launch->kernel->history.lds_accesses_left < 0) return false;
  } else if (is_sampled() && area.bytes > kLargestWatchedSampleBytes) {
    return false;
  } else if (area.cells.empty()) {
    // What no thread writes has no race, and that is most of what a kernel reads.
    if (!(site.flags & kWrites)) return false;
    for (Site* used : used_sites) {
      if (used->area == &area) used->extent = 0;
    }
  }
  return true;
}

[[gnu::always_inline]] char* access_in_bounds(Site& site, Area& area, char* address, size_t bytes) {
  char* source = address;
  if (area.footprint) source = note_access(*area.footprint, site.flags, address, bytes);
  if (is_watched(site, area)) return watch_access(site, area, address, bytes);
  if (!area.footprint) let_pass(site, area.address, area.bytes, bytes);
  return source;
}

}  // namespace

KB_EXPORT bool kb_has_stored_atomically;  // hip_streams.cpp

void note_use(Site& site) {
  if (!site.area && !site.extent) used_sites.push_back(&site);
}

char* poisoned_copy(size_t bytes) {
  static std::vector<char> copy;
  copy.assign(bytes, kb_conditions.poison_byte);
  return copy.data();
}

void begin_checks(const Launch& launch) {
  for (const Span& span : running_lds) {
    areas.emplace_back(span, areas.empty() ? Area::kDynamicLds : Area::kStaticLds);
  }
  // Watching is slow, so a kernel gets one call of it in each order, unless that finds a fault.
  History& history = launch.kernel->history;
  uint64_t& first_call = history.first_call[kb_conditions.is_reversed];
  if (!first_call) first_call = kb_conditions.call;
  if (history.latest_call != kb_conditions.call) {
    history.latest_call = kb_conditions.call;
    history.lds_accesses_left = kWatchedLdsAccessesPerCall;
  }
  watches_races =
      kb_conditions.sanitizes && (first_call == kb_conditions.call || history.has_faulted);
}

void swap_lds_areas(std::vector<Area>& saved) {
  saved.resize(running_lds.size());
  for (size_t index = 0; index < saved.size(); ++index) {
    std::swap(areas[index].cells, saved[index].cells);
    std::swap(areas[index].cell_shift, saved[index].cell_shift);
  }
}

void end_checks() {
  for (Site* site : used_sites) *site = {0, 0, nullptr, site->place, site->flags};
  used_sites.clear();
  areas.clear();
}

std::vector<Area*> written_areas() {
  std::vector<Area*> written;
  for (Area& area : areas) {
    if (area.is_written) written.push_back(&area);
  }
  return written;
}

[[gnu::noinline]] static char* check_in_full(Site* site, char* address, const char* origin,
                                             size_t bytes) {
  if (!bytes) return address;
  if (char* used = kb_is_counting ? count_access(*site, address, bytes) : nullptr) return used;
  kb_site = site;
  if (follow_grid_sync(*site, address, bytes)) return address;
  if ((site->flags & (kWrites | kSynchronises | kInLds)) == (kWrites | kSynchronises)) {
    kb_has_stored_atomically = true;
  }
  settle_last_store();
  Area* area = kb_conditions.sanitizes ? area_of(*site, address, origin, bytes) : nullptr;
  // How often unknown memory comes here depends on where its pages begin, which is left to chance.
  if (area || site->flags & (kPolls | kVariesInSize)) kb_work_left -= kCheckWork + bytes / 8;
  if (!area || !area->is_lds()) note_use_for_helpers(*site, area);
  if (area && !area->holds(address, bytes)) {
    if (!is_atomic_on_last_word(*site, *area, address, bytes)) {
      return stray_access(*site, *area, address, bytes);
    }
    if (area->footprint) note_access(*area->footprint, site->flags, address, 2);
    return address;
  }
  if (site->flags & kPolls) note_poll(*site, address, bytes);
  if (!area) {
    if (site->flags & kAcquires) acquire(true);
    const auto page = reinterpret_cast<uintptr_t>(address) & ~(kPageBytes - 1);
    let_pass(*site, reinterpret_cast<void*>(page), kPageBytes, 1);
    return address;
  }
  return access_in_bounds(*site, *area, address, bytes);
}

void* kb_check_access(Site* site, char* address, const char* origin, size_t bytes) {
  // What is watched or sampled comes here again and again, and is mostly in bounds.
  Area* area = site->area;
  if (!area || !area->holds(address, bytes) || kb_is_counting || is_store_pending ||
      site->flags & (kSynchronises | kPolls | kVariesInSize)) {
    return check_in_full(site, address, origin, bytes);
  }
  kb_site = site;
  kb_work_left -= kCheckWork + bytes / 8;
  return access_in_bounds(*site, *area, address, bytes);
}

}  // namespace kernelbench
