// Decides which workgroup of a grid runs. One that waits is suspended while others run, and as many
// are resident at once as the card could hold.
#include <algorithm>
#include <cstring>
#include <list>
#include <mutex>
#include <set>
#include <utility>

#include "budget.h"
#include "helpers.h"
#include "sanitizer.h"

namespace kernelbench {
namespace {

// A write shows in what is read a pass later, and passes go in either direction in turn.
constexpr int kIdlePassesOfADeadlock = 4;
constexpr int64_t kBytesCopiedPerWork = 4;
// Enough to tell how long a launch is, and which buffers it writes.
constexpr uint64_t kWorkBeforeHelpers = 4'000'000;

// Every workgroup runs at the same addresses, so one that is suspended is a copy of them.
struct Suspended {
  uint64_t number;
  Timeline timeline;
  std::vector<Span> spans;
  std::string bytes;
  std::vector<Area> lds_areas;
};

std::list<Suspended> suspended;
uint64_t count, capacity, unstarted;
std::set<const void*> other_writers;
std::mutex other_writers_mutex;

bool has_other_writers() {
  std::lock_guard lock(other_writers_mutex);
  return !other_writers.empty();
}

void enter(uint64_t number) {
  land_pending_loads();
  timeline.workgroup = uint16_t(number);
  for (int axis = 0; axis < 3; ++axis) {
    running_workgroup[axis] = number % running_launch->grid[axis];
    number /= running_launch->grid[axis];
  }
}

void suspend(Suspended& state) {
  state.timeline = timeline;
  state.spans = fiber_state();
  for (const std::vector<Span>& more : {running_lds, mfma_state()}) {
    state.spans.insert(state.spans.end(), more.begin(), more.end());
  }
  state.spans.insert(state.spans.end(), {poll_state(), acquisition_state()});
  state.bytes.clear();
  for (const Span& span : state.spans) {
    state.bytes.append(static_cast<char*>(span.address), span.bytes);
  }
  kb_work_left -= state.bytes.size() / kBytesCopiedPerWork;
  swap_lds_areas(state.lds_areas);
}

// These four return whether the workgroup has finished.
bool leave(bool has_finished) {
  if (kb_work_left < 0) kb_renew_work(has_finished ? nullptr : waiting_site);
  if (has_finished) kb_end_workgroup();
  return has_finished;
}

bool start(uint64_t number) {
  enter(number);
  timeline.workgroup_start = timeline.last_barrier = ++timeline.now;
  for (const Span& span : running_lds) {
    std::memset(span.address, kb_conditions.poison_byte, span.bytes);
    kb_work_left -= span.bytes / 32;
  }
  forget_acquisitions();
  begin_sampled_workgroup();
  return leave(start_workgroup());
}

bool start_next() {
  --unstarted;
  uint64_t number = runs_in_reverse() ? unstarted : count - 1 - unstarted;
  if (is_sampled()) number = kb_sample.workgroups[kb_sample.started++];
  if (start(number)) return true;
  suspend(suspended.emplace_back(number));
  return false;
}

bool resume(Suspended& state) {
  enter(state.number);
  state.timeline.now = timeline.now;
  timeline = state.timeline;
  const char* saved = state.bytes.data();
  for (const Span& span : state.spans) {
    std::memcpy(span.address, saved, span.bytes);
    saved += span.bytes;
  }
  swap_lds_areas(state.lds_areas);
  if (leave(continue_workgroup())) return true;
  suspend(state);
  return false;
}

void resume_each(bool is_newest_first) {
  const uint64_t before = work_done();
  if (is_newest_first) suspended.reverse();
  suspended.remove_if(resume);
  if (is_newest_first) suspended.reverse();
  // Workgroups that only seem to wait must not all be left unfinished until the budget is gone.
  const uint64_t until = work_done() + (work_done() - before) / 4;
  for (uint64_t seen = 0; !suspended.empty() && seen != progress && work_done() < until;) {
    seen = progress;
    if (resume(suspended.front())) suspended.pop_front();
  }
}

}  // namespace

void add_other_writer(const void* handle) {
  std::lock_guard lock(other_writers_mutex);
  other_writers.insert(handle);
}

void remove_other_writer(const void* handle) {
  std::lock_guard lock(other_writers_mutex);
  other_writers.erase(handle);
}

void run_workgroups() {
  const Launch& launch = *running_launch;
  count =
      is_sampled() ? kb_sample.count : uint64_t{launch.grid[0]} * launch.grid[1] * launch.grid[2];
  const uint64_t work_before = work_done();
  suspended.clear();
  capacity =
      KB_COMPUTE_UNITS * launch.kernel->occupancy(launch.threads(), launch.dynamic_lds_bytes);
  unstarted = count;
  bool has_sought_help = false;
  for (int pass = 0, idle_passes = 0; unstarted || !suspended.empty(); ++pass) {
    while (unstarted && suspended.size() < capacity) {
      start_next();
      const double work = work_done() - work_before;
      if (work > kWorkBeforeHelpers && !std::exchange(has_sought_help, true) && suspended.empty()) {
        run_with_helpers(unstarted, work / (count - unstarted), start_next);
      }
      if (is_sampled() &&
          (work > kb_sample.work_limit || kb_sample.memory_bytes > kb_sample.memory_limit_bytes)) {
        unstarted = 0;
      }
    }
    const uint64_t before = progress;
    // So a chain of waits takes two passes, whichever way it points.
    resume_each(pass % 2);
    idle_passes = progress == before ? idle_passes + 1 : 0;
    if (idle_passes < kIdlePassesOfADeadlock || suspended.empty()) continue;
    stop_launch(
        "endless is deadlocked: every wave that is left waits for a value that none of them will "
        "write. Check what sets it. If that is another lane of the same wave, it never gets to "
        "run.",
        waiting_site);
  }
  kb_sample.has_finished = true;
}

void stop_launch(std::string stop, const Site* site) {
  // It may wait for a workgroup that is not in the sample, or only be too heavy.
  if (is_sampled()) abandon_launch();
  keep_to_one_process();
  if (stop.starts_with("endless") && !suspended.empty()) {
    if (has_other_writers()) {
      static std::string feature;
      feature = "a way to run the host or another stream while " + running_kernel(site) + " waits";
      stop_as_unsupported(feature.c_str());
    }
    if (unstarted && suspended.size() == capacity) {
      stop = "endless waits for ever, in all of the " + std::to_string(capacity) +
             " workgroups that the card can hold at once, so the rest never start. "
             "A wait for those would hang on the card too. Launch no more "
             "workgroups than can be resident, or split the kernel at its grid barrier.";
    }
  }
  kb_record_stop(stop.c_str(), running_kernel(site).c_str());
  abandon_launch();
}

void kb_renew_work(const Site* site) {
  if (const char* stop = kb_spend_work(0)) stop_launch(stop, site);
}

}  // namespace kernelbench
