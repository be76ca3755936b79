// On these cards grid.sync() is plain device code, __ockl_grid_sync: one thread of each workgroup
// adds to a counter, and polls it until all have. This file gives it that counter, and tells the
// sanitizer what it means.
#include "grid_sync.h"

namespace kernelbench {
namespace {

// The device library's mg_info.
struct GridInformation {
  void* multi_grid_barrier;
  uint32_t grid_id, grid_count;
  uint64_t earlier_threads, all_threads;
  // The low half counts arrivals, and the high half the barriers that have opened.
  uint32_t counter, reserved;
  uint32_t workgroups;
} grid;
static_assert(offsetof(GridInformation, counter) == 32);
static_assert(offsetof(GridInformation, workgroups) == 40);

constexpr uint32_t kArrivalsMask = 0xFFFF;

}  // namespace

uint32_t last_grid_sync;

void* prepare_grid_sync(const Launch& launch) {
  last_grid_sync = 0;
  if (!launch.is_cooperative) return nullptr;
  // A sampled workgroup passes the barrier alone, so that the addresses after it are checked too.
  // It then lacks what the others would have written, and no value that it makes is known.
  const bool is_alone = is_sampled() && launch.kernel->may_poll;
  for (uint64_t index = 0; is_alone && index < kb_sample.footprint_count; ++index) {
    kb_sample.footprints[index].was_known = false;
    kb_sample.footprints[index].earlier_marks = nullptr;
  }
  const uint32_t workgroups = launch.grid[0] * launch.grid[1] * launch.grid[2];
  grid = {.grid_count = 1,
          .all_threads = uint64_t{workgroups} * launch.threads(),
          .workgroups = is_alone ? 1 : workgroups};
  return &grid;
}

bool follow_grid_sync(const Site& site, const char* address, size_t bytes) {
  const auto at = reinterpret_cast<uintptr_t>(address);
  if (at == offsetof(GridInformation, workgroups) && running_launch->kernel->may_poll) {
    report_fault("bad_access", &site,
                 "read through a null pointer, as grid.sync() makes in a launch that is not "
                 "cooperative. Launch the kernel with hipLaunchCooperativeKernel");
    abandon_launch();
  }
  if (at - reinterpret_cast<uintptr_t>(&grid) >= sizeof grid) return false;
  if (address != reinterpret_cast<const char*>(&grid.counter)) return true;
  if (site.flags & kWrites) {
    // The barrier orders all that a flag did, and a later race must not hide behind that flag.
    forget_acquisitions();
    if ((grid.counter & kArrivalsMask) + 1 == grid.workgroups) last_grid_sync = ++timeline.now;
    ++progress;
  } else if (site.flags & kPolls) {
    note_poll(site, address, bytes);
  }
  return true;
}

}  // namespace kernelbench
