// Runs one workgroup. Each lane is a fiber that runs until it needs the others: see lockstep.py.
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <compare>

#include "emulator.h"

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
  bool finished;
  bool at_barrier;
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
  bool at_barrier;
};

Wave waves[kMaxWorkgroupSize / kWaveSize];
Wave* running_wave;
Lane* running_lane;
void* scheduler_stack;

template <class Visit>
void for_each_lane(uint64_t mask, Visit visit) {
  for (; mask; mask &= mask - 1) visit(std::countr_zero(mask));
}

void suspend() { kb_switch_fiber(&running_lane->stack, scheduler_stack); }

void lane_main() {
  running_launch->kernel->entry(running_launch->arguments);
  running_lane->finished = true;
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
  wave.at_barrier = laggard->at_barrier;
}

void take_turn(Wave& wave) {
  running_wave = &wave;
  for (int step = 0; step < kStepsPerTurn && wave.live && !wave.at_barrier; ++step) {
    for_each_lane(wave.exchange.active, [&](int index) {
      running_thread = running_lane = &wave.lanes[index];
      kb_switch_fiber(&scheduler_stack, running_lane->stack);
      if (running_lane->finished) wave.live &= ~(uint64_t{1} << index);
    });
    if (wave.live) gather_laggards(wave);
  }
}

template <class Visit>
void for_each_thread(const Launch& launch, Visit visit) {
  uint32_t index = 0;
  for (uint32_t z = 0; z < launch.block[2]; ++z)
    for (uint32_t y = 0; y < launch.block[1]; ++y)
      for (uint32_t x = 0; x < launch.block[0]; ++x, ++index)
        visit(index, Thread{{x, y, z}, index % kWaveSize});
}

void run_as_fibers(const Launch& launch) {
  Wave* end = waves;
  for_each_thread(launch, [&](uint32_t index, const Thread& thread) {
    Wave& wave = waves[index / kWaveSize];
    if (thread.lane == 0) {
      wave.live = 0;
      wave.at_barrier = false;
      ++end;
    }
    wave.exchange.active = wave.live |= uint64_t{1} << thread.lane;
    wave.lanes[thread.lane] = Lane{thread, new_stack(index)};
  });
  auto can_run = [](const Wave& wave) { return wave.live && !wave.at_barrier; };
  while (std::any_of(waves, end, [](const Wave& wave) { return wave.live != 0; })) {
    if (std::none_of(waves, end, can_run)) {
      std::for_each(waves, end, [](Wave& wave) { wave.at_barrier = false; });
    }
    std::for_each(waves, end, take_turn);
  }
}

void run_as_loop(const Launch& launch) {
  static Thread only;
  running_thread = &only;
  for_each_thread(launch, [&](uint32_t, const Thread& thread) {
    only = thread;
    launch.kernel->entry(launch.arguments);
  });
}

void wait_here(uint64_t value, bool at_barrier) {
  running_lane->value = value;
  running_lane->at_barrier = at_barrier;
  running_lane->innermost_place() = kb_place;
  suspend();
}

}  // namespace

void run_workgroup(const Launch& launch) {
  launch.kernel->needs_fibers ? run_as_fibers(launch) : run_as_loop(launch);
}

const Exchange& exchange(uint64_t value) {
  wait_here(value, false);
  return running_wave->exchange;
}

void wait_at_barrier() { wait_here(0, true); }

KB_EXPORT void kb_wave_sync() { wait_here(0, false); }

KB_EXPORT void kb_enter_call(uint32_t place) {
  running_lane->innermost_place() = place;
  ++running_lane->call_depth;
}

KB_EXPORT void kb_leave_call() { --running_lane->call_depth; }

}  // namespace kernelbench
