// Runs one workgroup. Each lane is a fiber that runs until it needs the others: see lockstep.py.
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <compare>

#include "sanitizer.h"

extern "C" void kb_switch_fiber(void** save_stack_here, void* resume_stack);

// Device code stores the number of the place here just before it waits.
extern "C" {
__attribute__((visibility("default"))) uint32_t kb_place;
}

namespace kernelbench {
namespace {

// The odd part spreads the stacks over the cache's sets.
constexpr size_t kStackBytes = 256 * 1024 + 5 * 64;
constexpr uint32_t kSavedRegisters = 6;
constexpr uint32_t kMaxCallDepth = 12;
// A wave that spins on a flag must let the wave that sets it run.
constexpr int kStepsPerTurn = 256;

struct Lane : Thread {
  void* stack;
  uint64_t value;
  bool at_barrier;
  const Site* barrier;
  // The places of the calls that the lane is inside, then the place where it waits.
  uint32_t call_depth;
  uint32_t path[kMaxCallDepth + 1];

  uint32_t& innermost_place() { return path[std::min(call_depth, kMaxCallDepth)]; }
  const uint32_t* path_end() const { return path + std::min(call_depth, kMaxCallDepth) + 1; }
};

struct Wave {
  Lane lanes[kWaveSize];
  uint64_t live;
  // Its active lanes are the ones to run next.
  Exchange exchange;
  // One of its lanes, if it waits at a barrier.
  const Lane* at_barrier;
};

Wave waves[kMaxWorkgroupSize / kWaveSize];
Wave* running_wave;
Lane* running_lane;
uint64_t lanes_due;
void* scheduler_stack;

template <class Visit>
void for_each_lane(uint64_t mask, Visit visit) {
  for (; mask; mask &= mask - 1) visit(std::countr_zero(mask));
}

// The stack of the next lane that is due in this step, or else the scheduler's.
void* take_next_stack() {
  if (!lanes_due) return scheduler_stack;
  running_thread = running_lane = &running_wave->lanes[std::countr_zero(lanes_due)];
  lanes_due &= lanes_due - 1;
  return running_lane->stack;
}

// Straight to the next lane, which waits in the same calls, so the CPU predicts its returns.
void suspend() {
  settle_last_store();
  void** own_stack = &running_lane->stack;
  kb_switch_fiber(own_stack, take_next_stack());
}

void lane_main() {
  running_launch->kernel->entry(running_launch->arguments);
  running_wave->live &= ~(uint64_t{1} << running_lane->lane);
  suspend();
}

void* new_stack(uint32_t thread) {
  static char* const stacks =
      static_cast<char*>(mmap(nullptr, kStackBytes * kMaxWorkgroupSize, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  void** top = reinterpret_cast<void**>(stacks + kStackBytes * (thread + 1));
  top[-1] = nullptr;  // lane_main's return address, which aligns the stack as a call would.
  top[-2] = reinterpret_cast<void*>(lane_main);
  return top - 2 - kSavedRegisters;
}

std::strong_ordering compare_progress(const Lane& a, const Lane& b) {
  if ((a.call_depth | b.call_depth) == 0) return a.path[0] <=> b.path[0];
  return std::lexicographical_compare_three_way(a.path, a.path_end(), b.path, b.path_end());
}

// Makes the lanes that lag furthest the active ones.
void gather_laggards(Wave& wave) {
  const Lane* laggard = &wave.lanes[std::countr_zero(wave.live)];
  uint64_t active = 0;
  for_each_lane(wave.live, [&](int index) {
    auto order = compare_progress(wave.lanes[index], *laggard);
    if (order < 0) {
      laggard = &wave.lanes[index];
      active = 0;
    }
    if (order <= 0) active |= uint64_t{1} << index;
  });
  wave.exchange.active = active;
  wave.exchange.nonzero = 0;
  for_each_lane(active, [&](int index) {
    wave.exchange.values[index] = wave.lanes[index].value;
    wave.exchange.nonzero |= uint64_t{wave.lanes[index].value != 0} << index;
  });
  // As on hardware, a barrier counts waves, whichever of their lanes reach it.
  wave.at_barrier = laggard->at_barrier ? laggard : nullptr;
}

void take_turn(Wave& wave) {
  running_wave = &wave;
  for (int step = 0; step < kStepsPerTurn && wave.live && !wave.at_barrier; ++step) {
    ++timeline.now;
    lanes_due = wave.exchange.active;
    kb_switch_fiber(&scheduler_stack, take_next_stack());
    if (wave.live) gather_laggards(wave);
  }
}

// The threads of the running launch, in the order in which their waves are to run.
const std::vector<Thread>& threads_in_order() {
  static std::vector<Thread> threads;
  if (timeline.workgroup_start > 1 && !threads.empty()) return threads;
  const uint32_t* block = running_launch->block;
  const uint32_t count = block[0] * block[1] * block[2];
  const uint32_t last_wave = (count - 1) / kWaveSize;
  threads.clear();
  for (uint32_t done = 0; done <= last_wave; ++done) {
    const uint32_t first = kWaveSize * (runs_in_reverse() ? last_wave - done : done);
    for (uint32_t index = first; index < std::min(first + kWaveSize, count); ++index) {
      const uint32_t row = index / block[0];
      threads.push_back({{index % block[0], row % block[1], row / block[1]}, index - first, index});
    }
  }
  return threads;
}

// The card only counts waves, so it would pair one __syncthreads with another.
void check_barrier(const Wave* end) {
  const Lane* first = nullptr;
  for (const Wave* wave = waves; wave != end && kb_conditions.sanitizes; ++wave) {
    const Lane* lane = wave->at_barrier;
    if (!wave->live || !lane->barrier) continue;
    if (!first) first = lane;
    if (lane->barrier == first->barrier || !is_new_fault("barrier", first->barrier)) continue;
    running_thread = first;
    report_fault("barrier", first->barrier,
                 "not all live waves reach this barrier: " + thread_name(lane->index) +
                     " waits at another" + place_of(lane->barrier));
  }
}

void run_as_fibers() {
  Wave* end = waves;
  for (const Thread& thread : threads_in_order()) {
    if (thread.lane == 0) {
      end->live = 0;
      end->at_barrier = nullptr;
      ++end;
    }
    Wave& wave = end[-1];
    wave.exchange.active = wave.live |= uint64_t{1} << thread.lane;
    Lane& lane = wave.lanes[thread.lane];
    static_cast<Thread&>(lane) = thread;
    lane.stack = new_stack(thread.index);
    lane.call_depth = 0;
  }
  auto can_run = [](const Wave& wave) { return wave.live && !wave.at_barrier; };
  while (std::any_of(waves, end, [](const Wave& wave) { return wave.live != 0; })) {
    if (std::none_of(waves, end, can_run)) {
      check_barrier(end);
      timeline.last_barrier = ++timeline.now;
      std::for_each(waves, end, [](Wave& wave) { wave.at_barrier = nullptr; });
    }
    std::for_each(waves, end, take_turn);
  }
}

void run_as_loop(const Launch& launch) {
  for (const Thread& thread : threads_in_order()) {
    running_thread = &thread;
    launch.kernel->entry(launch.arguments);
    settle_last_store();
  }
}

void wait_here(uint64_t value, bool at_barrier) {
  running_lane->value = value;
  running_lane->at_barrier = at_barrier;
  running_lane->innermost_place() = kb_place;
  suspend();
}

}  // namespace

void run_workgroup(const Launch& launch) {
  launch.kernel->needs_fibers ? run_as_fibers() : run_as_loop(launch);
}

const Exchange& exchange(uint64_t value) {
  wait_here(value, false);
  return running_wave->exchange;
}

void wait_at_barrier() {
  // A barrier in assembly sets no site, and finds that of an access.
  running_lane->barrier = kb_site && !kb_site->flags ? kb_site : nullptr;
  kb_site = nullptr;
  wait_here(0, true);
}

KB_EXPORT void kb_wave_sync() { wait_here(0, false); }

KB_EXPORT void kb_enter_call(uint32_t place) {
  running_lane->innermost_place() = place;
  ++running_lane->call_depth;
}

KB_EXPORT void kb_leave_call() { --running_lane->call_depth; }

}  // namespace kernelbench
