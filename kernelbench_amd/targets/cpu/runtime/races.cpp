// Finds reads of LDS that nothing wrote, and accesses that nothing orders after another's store.
//
// Only stores are remembered. A read that comes before its rival comes after it on the next call,
// which runs waves and workgroups in reverse.
#include <algorithm>
#include <bit>
#include <cstring>
#include <span>

#include "budget.h"
#include "grid_sync.h"
#include "sanitizer.h"

namespace kernelbench {
namespace {

// Whether a store changes anything is known only once it has been made.
struct PendingStore {
  Area* area;
  char* address;
  size_t bytes;
  Cell cell;
  std::vector<char> old_bytes;
} pending;

struct Acquisitions {
  uint32_t wave_times[kMaxWorkgroupSize / kWaveSize];
  bool from_other_workgroups;
} acquired;

bool is_of_other_workgroup(const Cell& cell) {
  return cell.time < timeline.workgroup_start || cell.workgroup != timeline.workgroup;
}

bool is_unwritten(const Cell& cell, const Area& area) {
  return area.is_lds() ? cell.time < timeline.workgroup_start : cell.time == 0;
}

// Of a cell that has been written.
bool is_unordered(const Cell& cell, const Area& area) {
  if (cell.time < last_grid_sync) return false;
  if (!area.is_lds() && is_of_other_workgroup(cell)) return !acquired.from_other_workgroups;
  const uint32_t thread = running_thread->index, wave = thread / kWaveSize;
  if (cell.time < timeline.last_barrier || cell.thread == thread) return false;
  // A wave's lanes are kept in step on LDS, and elsewhere only by meeting.
  if (cell.thread / kWaveSize == wave) return !area.is_lds() && cell.time == timeline.now;
  return acquired.wave_times[wave] < timeline.last_barrier;
}

Cell* cells_of(Area& area, size_t offset, size_t bytes) {
  const uint32_t shift = std::min<uint32_t>(area.cell_shift, std::countr_zero(offset | bytes));
  if (area.cells.empty() || shift < area.cell_shift) {
    std::vector<Cell> finer((area.bytes >> shift) + 1);
    for (size_t index = 0; index < finer.size() && !area.cells.empty(); ++index) {
      finer[index] = area.cells[index >> (area.cell_shift - shift)];
    }
    kb_work_left -= 16 * finer.size();
    area.cells = std::move(finer);
    area.cell_shift = shift;
  }
  return &area.cells[offset >> shift];
}

void report_race(const Site& site, const Area& area, const Cell& earlier, const char* action) {
  running_launch->kernel->history.has_faulted = true;
  if (!is_new_fault("race", &site)) return;
  const bool is_across_workgroups = is_of_other_workgroup(earlier);
  const bool is_in_one_wave = earlier.thread / kWaveSize == running_thread->index / kWaveSize;
  const char* between = is_across_workgroups ? "workgroups" : is_in_one_wave ? "threads" : "waves";
  report_fault("race", &site,
               std::string("race between ") + between + " on " +
                   (area.is_lds() ? "LDS" : "global memory") + ": it " + action + " what " +
                   thread_name(earlier.thread) +
                   (is_across_workgroups ? " of another workgroup" : "") + " wrote" +
                   place_of(earlier.site) +
                   (is_across_workgroups ? ", so the result depends on the order of workgroups"
                                         : ", with no barrier between"));
}

// Whether a card could give this read some other value.
bool is_uncertain(const Site& site, const Area& area, const Cell& cell) {
  if (is_unwritten(cell, area)) {
    // It holds poison already.
    if (area.is_lds() && is_new_fault("uninitialised", &site)) {
      running_launch->kernel->history.has_faulted = true;
      report_fault("uninitialised", &site, "read of uninitialised LDS, before it is written");
    }
    return false;
  }
  if (cell.is_contested) return true;
  // The last to arrive at a barrier reads its own update, which carries those of all the others.
  if (site.flags & kAcquires && cell.site->flags & kReads) acquire(!area.is_lds());
  if (cell.is_agreed || !is_unordered(cell, area)) return false;
  if (site.flags & kAcquires) acquire(!area.is_lds());
  const bool was_atomic = cell.site->flags & kSynchronises;
  if (was_atomic && site.flags & kSynchronises) return false;
  report_race(site, area, cell, site.flags & kWrites ? "updates" : "reads");
  // A look at a running maximum is right whichever value it gets.
  return !was_atomic;
}

Cell stored_now(const Site& site) {
  return {timeline.now, uint16_t(running_thread->index), false, false, timeline.workgroup, &site};
}

void begin_store(const Site& site, Area& area, char* address, size_t bytes, Cell* cells) {
  const Cell stored = stored_now(site);
  const size_t count = bytes >> area.cell_shift;
  const auto is_fresh = [&](const Cell& cell) { return is_unwritten(cell, area); };
  if (site.flags & kSynchronises || std::all_of(cells, cells + count, is_fresh)) {
    std::fill_n(cells, count, stored);
    return;
  }
  pending.area = &area;
  pending.address = address;
  pending.bytes = bytes;
  pending.cell = stored;
  pending.old_bytes.assign(address, address + bytes);
  is_store_pending = true;
}

}  // namespace

bool is_store_pending;

void acquire(bool from_other_workgroups) {
  acquired.wave_times[running_thread->index / kWaveSize] = timeline.now;
  acquired.from_other_workgroups |= from_other_workgroups;
}

void forget_acquisitions() { acquired = {}; }
Span acquisition_state() { return {&acquired, sizeof acquired}; }

[[gnu::noinline]] static char* watch_in_full(const Site& site, Area& area, char* address,
                                             size_t bytes) {
  Cell* cells = cells_of(area, address - area.start(), bytes);
  const uint32_t shift = area.cell_shift;
  if (!area.uses.empty()) {
    uint8_t* uses = &area.uses[address - area.start()];
    for (size_t index = 0; index < bytes; ++index) uses[index] |= site.flags & (kReads | kWrites);
  }
  char* answer = address;
  for (size_t index = 0; index < bytes >> shift && site.flags & kReads; ++index) {
    if (!is_uncertain(site, area, cells[index]) || site.flags & kSynchronises) continue;
    // With poison in its place, the output shows whether the value matters.
    if (answer == address) {
      answer = static_cast<char*>(std::memcpy(poisoned_copy(bytes), address, bytes));
    }
    std::memset(answer + (index << shift), kb_conditions.poison_byte, size_t{1} << shift);
  }
  if (site.flags & kWrites) begin_store(site, area, address, bytes, cells);
  return answer;
}

// Nearly every access is a read of what was written before a barrier, or a first store.
char* watch_access(const Site& site, Area& area, char* address, size_t bytes) {
  const size_t offset = address - area.start(), shift = area.cell_shift;
  const uint64_t role = site.flags & (kReads | kWrites | kSynchronises | kAcquires);
  if (!area.cells.empty() && area.uses.empty() && !((offset | bytes) & ((1 << shift) - 1))) {
    const std::span cells(&area.cells[offset >> shift], bytes >> shift);
    const auto is_fresh = [&](const Cell& cell) { return is_unwritten(cell, area); };
    const auto is_settled = [](const Cell& cell) {
      return !is_of_other_workgroup(cell) && cell.time < timeline.last_barrier &&
             !cell.is_contested;
    };
    if (role == kReads && std::ranges::all_of(cells, is_settled)) return address;
    if (role == kWrites && std::ranges::all_of(cells, is_fresh)) {
      std::ranges::fill(cells, stored_now(site));
      return address;
    }
  }
  return watch_in_full(site, area, address, bytes);
}

void settle_pending_store() {
  is_store_pending = false;
  Area& area = *pending.area;
  const uint32_t shift = area.cell_shift;
  Cell* cells = &area.cells[(pending.address - area.start()) >> shift];
  for (size_t index = 0; index < pending.bytes >> shift; ++index) {
    Cell& cell = cells[index];
    const size_t offset = index << shift;
    const bool is_written = !is_unwritten(cell, area);
    const bool is_rivalled = is_written && is_unordered(cell, area);
    const bool is_same = is_written && !std::memcmp(&pending.old_bytes[offset],
                                                    pending.address + offset, 1 << shift);
    if (is_same && is_rivalled) {
      cell.is_agreed = true;
    } else if (!is_same || cell.is_contested) {
      if (is_rivalled) report_race(*pending.cell.site, area, cell, "overwrites");
      cell = pending.cell;
      cell.is_contested = is_rivalled;
    }
  }
}

}  // namespace kernelbench
