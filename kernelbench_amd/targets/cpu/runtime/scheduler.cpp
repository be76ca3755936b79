// Runs one workgroup. Each lane is a fiber that runs until it needs the others: see lockstep.py.
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <compare>
#include <cstring>
#include <utility>

#include "budget.h"
#include "sanitizer.h"

extern "C" void kb_switch_fiber(void** save_stack_here, void* resume_stack);

// Device code stores the number of the place here just before it waits.
extern "C" {
__attribute__((visibility("default"))) uint32_t kb_place;
uint64_t kb_lane_steps;
}

namespace kernelbench {
namespace {

// The odd page and lines spread the stacks over the sets of the TLB and of the cache.
constexpr size_t kStackBytes = 65 * 4096 + 5 * 64;
constexpr uint32_t kSavedRegisters = 6;
constexpr uint32_t kMaxCallDepth = 12;
// A wave that spins on a flag must let the wave that sets it run.
constexpr int kStepsPerTurn = 256;
constexpr int64_t kLaneStepWork = 30;
// More than a card gives a lane, and less than its stack here.
constexpr size_t kDeepestCallBytes = 192 << 10;
constexpr int32_t kFinished = INT32_MAX;

// The places of the calls that a lane is inside.
struct Calls {
  uint32_t depth;
  uint32_t places[kMaxCallDepth];
};

// An array for each property of its lanes, as a switch then touches the fewest cache lines.
struct Wave {
  // Two more than there are lanes, so that looking ahead needs no check.
  void* stacks[kWaveSize + 2];
  // Where each waits. It is odd at a barrier, and kFinished once the lane has returned.
  int32_t places[kWaveSize];
  uint64_t offers[kWaveSize];
  uint64_t nonzero_offers;
  bool has_new_offers;
  uint64_t live;
  uint64_t in_calls;
  const Thread* threads;
  // Its active lanes are the ones to run next.
  Exchange exchange;
  bool at_barrier;
  // The lanes that ended its latest turn by polling.
  uint64_t polling;
  Calls calls[kWaveSize];

  int first_active() const { return std::countr_zero(exchange.active); }
  // A lane offers the site of the barrier that it waits at.
  const Site* barrier() const { return reinterpret_cast<const Site*>(offers[first_active()]); }
};

Wave waves[kMaxWorkgroupSize / kWaveSize];
Wave *waves_end, *running_wave;
uint32_t running_lane;
uint64_t lanes_due;
void* scheduler_stack;
bool waits_for_global_memory;

uint64_t bit(uint32_t lane) { return uint64_t{1} << lane; }

// The stack of the next lane that is due in this step, or else the scheduler's.
void* take_next_stack() {
  if (!lanes_due) return scheduler_stack;
  Wave& wave = *running_wave;
  const uint32_t lane = running_lane = std::countr_zero(lanes_due);
  lanes_due &= lanes_due - 1;
  running_thread = wave.threads + lane;
  __builtin_prefetch(wave.stacks[lane + 2]);
  __builtin_prefetch(static_cast<char*>(wave.stacks[lane + 2]) + 64);
  return wave.stacks[lane];
}

// Straight to the next lane, with no detour through the scheduler.
void wait_at(int32_t place) {
  running_wave->places[running_lane] = place;
  settle_last_store();
  void** own_stack = &running_wave->stacks[running_lane];
  kb_switch_fiber(own_stack, take_next_stack());
}

void lane_main() {
  running_launch->kernel->entry(running_launch->arguments);
  running_wave->live &= ~bit(running_lane);
  wait_at(kFinished);
}

char* stack_top(uint32_t thread) {
  static char* const stacks =
      static_cast<char*>(mmap(nullptr, kStackBytes * kMaxWorkgroupSize, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  return stacks + kStackBytes * (thread + 1);
}

void* new_stack(uint32_t thread) {
  void** top = reinterpret_cast<void**>(stack_top(thread));
  top[-1] = nullptr;  // lane_main's return address, which aligns the stack as a call would.
  top[-2] = reinterpret_cast<void*>(lane_main);
  return top - 2 - kSavedRegisters;
}

uint64_t lanes_at_lowest_place(const Wave& wave) {
  int32_t lowest = kFinished, count = 0;
  for (int32_t place : wave.places) lowest = std::min(lowest, place);
  for (int32_t place : wave.places) count += place == lowest;
  if (count == std::popcount(wave.live)) return wave.live;
  uint64_t lanes = 0;
  for (uint32_t lane = 0; lane < kWaveSize; ++lane) {
    lanes |= uint64_t{wave.places[lane] == lowest} << lane;
  }
  return lanes;
}

std::strong_ordering compare_progress(const Wave& wave, int first, int second) {
  for (uint32_t depth = 0;; ++depth) {
    auto is_inside = [&](int lane) {
      return depth < std::min(wave.calls[lane].depth, kMaxCallDepth);
    };
    auto place = [&](int lane) -> uint32_t {
      return is_inside(lane) ? wave.calls[lane].places[depth] : wave.places[lane] / 2;
    };
    const auto order = place(first) <=> place(second);
    if (order != 0) return order;
    if (!is_inside(first) || !is_inside(second)) return is_inside(first) <=> is_inside(second);
  }
}

uint64_t lanes_with_least_progress(const Wave& wave) {
  uint64_t lanes = 0;
  for (uint64_t left = wave.live; left; left &= left - 1) {
    const int lane = std::countr_zero(left);
    const auto order = compare_progress(wave, lane, lanes ? std::countr_zero(lanes) : lane);
    if (order <= 0) lanes = (order < 0 ? 0 : lanes) | bit(lane);
  }
  return lanes;
}

// Makes the lanes that lag furthest the active ones.
void gather_laggards(Wave& wave) {
  Exchange& exchange = wave.exchange;
  exchange.active = wave.in_calls ? lanes_with_least_progress(wave) : lanes_at_lowest_place(wave);
  exchange.nonzero = wave.nonzero_offers & exchange.active;
  if (std::exchange(wave.has_new_offers, false)) std::ranges::copy(wave.offers, exchange.values);
  // As on hardware, a barrier counts waves, whichever of their lanes reach it.
  wave.at_barrier = wave.places[wave.first_active()] % 2;
}

void take_turn(Wave& wave) {
  if (!wave.live || wave.at_barrier) return;
  running_wave = &wave;
  const uint64_t polled = std::exchange(wave.polling, 0), first_lanes = wave.exchange.active;
  for (int step = 0; step < kStepsPerTurn && wave.live && !wave.at_barrier && !wave.polling;
       ++step) {
    ++timeline.now;
    lanes_due = wave.exchange.active;
    kb_lane_steps += std::popcount(lanes_due);
    kb_work_left -= kLaneStepWork * std::popcount(lanes_due);
    kb_switch_fiber(&scheduler_stack, take_next_stack());
    if (wave.live) gather_laggards(wave);
  }
  progress += polled != first_lanes || wave.polling != polled || wave.exchange.active != polled;
}

// The threads of the running launch, in the order in which their waves are to run.
const std::vector<Thread>& threads_in_order() {
  static std::vector<Thread> threads;
  if (timeline.workgroup_start > 1 && !threads.empty()) return threads;
  const uint32_t* block = running_launch->block;
  const uint32_t count = running_launch->threads();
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
void check_barrier() {
  const Wave* first = nullptr;
  for (const Wave* wave = waves; wave != waves_end && kb_conditions.sanitizes; ++wave) {
    if (!wave->live || !wave->barrier()) continue;
    if (!first) first = wave;
    if (wave->barrier() == first->barrier() || !is_new_fault("barrier", first->barrier())) continue;
    running_thread = first->threads + first->first_active();
    report_fault("barrier", first->barrier(),
                 "not all live waves reach this barrier: " +
                     thread_name(wave->threads[wave->first_active()].index) + " waits at another" +
                     place_of(wave->barrier()));
  }
}

void make_fibers() {
  empty_mfma_queues();
  Wave*& end = waves_end = waves;
  for (const Thread& thread : threads_in_order()) {
    if (thread.lane == 0) {
      // An abandoned workgroup may have left lanes inside calls.
      if (end->in_calls) std::ranges::fill(end->calls, Calls{});
      std::ranges::fill(end->places, kFinished);
      end->live = end->in_calls = end->polling = 0;
      end->at_barrier = false;
      end->threads = &thread;
      ++end;
    }
    Wave& wave = end[-1];
    wave.exchange.active = wave.live |= bit(thread.lane);
    wave.stacks[thread.lane] = new_stack(thread.index);
  }
}

void run_as_loop(const Launch& launch) {
  kb_lane_steps += launch.threads();
  scheduler_stack = __builtin_frame_address(0);
  for (const Thread& thread : threads_in_order()) {
    running_thread = &thread;
    launch.kernel->entry(launch.arguments);
    settle_last_store();
  }
}

}  // namespace

const Site* waiting_site;

bool start_workgroup() {
  const Launch& launch = *running_launch;
  kb_work_left -= kLaneStepWork * launch.threads();
  if (launch.kernel->may_poll) std::memset(poll_state().address, 0, poll_state().bytes);
  launch.kernel->needs_fibers ? make_fibers() : run_as_loop(launch);
  return !launch.kernel->needs_fibers || continue_workgroup();
}

bool continue_workgroup() {
  auto can_run = [](const Wave& wave) { return wave.live && !wave.at_barrier; };
  waits_for_global_memory = false;
  while (std::any_of(waves, waves_end, [](const Wave& wave) { return wave.live != 0; })) {
    if (waits_for_global_memory) return false;
    if (std::none_of(waves, waves_end, can_run)) {
      check_barrier();
      timeline.last_barrier = ++timeline.now;
      std::for_each(waves, waves_end, [](Wave& wave) { wave.at_barrier = false; });
    }
    const uint64_t before = progress;
    std::for_each(waves, waves_end, take_turn);
    if (progress == before) return false;
  }
  return true;
}

std::vector<Span> fiber_state() {
  std::vector<Span> spans{{waves, (waves_end - waves) * sizeof(Wave)}};
  for (const Wave* wave = waves; wave != waves_end; ++wave) {
    for (uint64_t left = wave->live; left; left &= left - 1) {
      const int lane = std::countr_zero(left);
      char* stack = static_cast<char*>(wave->stacks[lane]);
      spans.push_back({stack, size_t(stack_top(wave->threads[lane].index) - stack)});
    }
  }
  return spans;
}

void end_turn(const Site* site, bool must_stop) {
  // Lanes that read in one step see one value, so the step is broken only if it does not end.
  if (must_stop && running_wave->polling & bit(running_lane)) return wait_at(0);
  running_wave->polling |= bit(running_lane);
  waiting_site = site;
  waits_for_global_memory |= !site || !(site->flags & kInLds);
}

// For the attribute, see fiber_switch.S.
[[gnu::function_return("thunk-extern")]] const Exchange& exchange(uint64_t value) {
  Wave& wave = *running_wave;
  wave.offers[running_lane] = value;
  wave.nonzero_offers &= ~bit(running_lane);
  wave.nonzero_offers |= uint64_t{value != 0} << running_lane;
  wave.has_new_offers = true;
  wait_at(2 * kb_place);
  return wave.exchange;
}

void wait_at_barrier() {
  // A barrier in assembly sets no site, and finds that of an access.
  const Site* site = kb_site && !kb_site->flags ? kb_site : nullptr;
  running_wave->offers[running_lane] = reinterpret_cast<uintptr_t>(site);
  kb_site = nullptr;
  wait_at(2 * kb_place + 1);
}

void kb_wave_sync() { wait_at(2 * kb_place); }

KB_EXPORT void kb_check_stack(const Site* site) {
  void* top =
      running_launch->kernel->needs_fibers ? stack_top(running_thread->index) : scheduler_stack;
  if (uintptr_t(top) - uintptr_t(__builtin_frame_address(0)) < kDeepestCallBytes) return;
  stop_launch(
      "endless recurses deeper than a card's stack allows. Look for a recursion that never ends.",
      site);
}

KB_EXPORT void kb_enter_call(uint32_t place) {
  Calls& calls = running_wave->calls[running_lane];
  if (calls.depth < kMaxCallDepth) calls.places[calls.depth] = place;
  ++calls.depth;
  running_wave->in_calls |= bit(running_lane);
}

KB_EXPORT void kb_leave_call() {
  if (--running_wave->calls[running_lane].depth == 0) running_wave->in_calls &= ~bit(running_lane);
}

}  // namespace kernelbench
