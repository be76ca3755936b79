// The state that the parts of the runtime share. One launch runs at a time, on one thread of
// each process that has a part in it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "card.h"

// Protected, so that the runtime reaches its own symbols directly.
#define KB_EXPORT extern "C" __attribute__((visibility("protected")))

// What the running code needed and is not emulated, if anything. Read by runtime/sanitizer.py.
KB_EXPORT const char* kb_unsupported_feature;

namespace kernelbench {

struct Site;

// How the current call is to run. Mirrored by runtime/sanitizer.py.
struct Conditions {
  uint64_t call = 1;
  bool sanitizes = true;
  // Workgroups, and the waves in each, run from the last to the first.
  bool is_reversed = false;
  // At real size on blank data, to record a plan. Launches are checked, and do not run.
  bool is_dry_run = false;
  uint8_t poison_byte = 0xFF;
  // All that a kernel may use is then known, and the rest of the process is the judge's.
  bool is_replay = false;
  // How many a launch may use.
  uint64_t cores = 1;
};

}  // namespace kernelbench

KB_EXPORT kernelbench::Conditions kb_conditions;
// The latest access that was checked, or the barrier or trap that device code is about to reach.
KB_EXPORT const kernelbench::Site* kb_site;
// How often a lane has been started or resumed: a measure of cost that no other load disturbs.
KB_EXPORT uint64_t kb_lane_steps;

namespace kernelbench {

constexpr uint32_t kWaveSize = 64;
constexpr uint32_t kMaxWorkgroupSize = 1024;
constexpr size_t kLdsLimitBytes = KB_LDS_LIMIT_BYTES;

struct Span {
  void* address;
  size_t bytes;
};

// What earlier launches of a kernel have shown.
struct History {
  uint64_t first_call[2];  // Forwards, and in reverse.
  uint64_t latest_call;
  int64_t lds_accesses_left;
  bool has_faulted;
  bool has_failed_to_merge;
};

struct Kernel {
  std::string name;
  void (*entry)(void** arguments);
  bool needs_fibers;
  uint32_t launch_bound;
  // It may wait for a flag that another workgroup sets.
  bool may_poll;
  std::vector<Span> static_lds;
  mutable History history;

  size_t static_lds_bytes() const {
    size_t total = 0;
    for (const Span& span : static_lds) total += span.bytes;
    return total;
  }

  // Workgroups on one compute unit, if its registers are few enough for full occupancy.
  size_t occupancy(uint32_t threads, size_t dynamic_lds_bytes) const {
    if (threads > kMaxWorkgroupSize) return 0;
    const size_t by_waves = kMaxWavesPerComputeUnit / ((threads + kWaveSize - 1) / kWaveSize);
    const size_t lds_bytes = static_lds_bytes() + dynamic_lds_bytes;
    return std::min(by_waves, kLdsLimitBytes / std::max<size_t>(lds_bytes, 1));
  }
};

struct Launch {
  const Kernel* kernel;
  void** arguments;
  uint32_t grid[3];
  uint32_t block[3];
  size_t dynamic_lds_bytes;
  // All of its workgroups are resident at once, and may meet at grid.sync().
  bool is_cooperative = false;

  uint32_t threads() const { return block[0] * block[1] * block[2]; }
};

struct Thread {
  uint32_t id[3];
  uint32_t lane;
  uint32_t index;
};

// A clock that ticks whenever lanes have met, and when it last showed two larger meetings.
struct Timeline {
  uint32_t now;
  uint32_t last_barrier;
  uint32_t workgroup_start;
  // The low bits of its number, which tell it from the others that have run since it started.
  uint16_t workgroup;
};

// What the lanes that met at one place offered each other.
struct Exchange {
  uint64_t active;
  uint64_t nonzero;
  uint64_t values[kWaveSize];

  bool has(uint32_t lane) const { return active >> lane & 1; }
};

extern const Launch* running_launch;
// Device code reads these two itself: see lane_positions.py.
KB_EXPORT const Thread* running_thread asm("kb_running_thread");
KB_EXPORT uint32_t running_workgroup[3] asm("kb_running_workgroup");
extern Timeline timeline;
// The running launch's dynamic LDS, and then its static LDS.
extern std::vector<Span> running_lds;

inline bool runs_in_reverse() {
  return kb_conditions.is_reversed &&
         (!running_launch->kernel->may_poll || running_launch->is_cooperative);
}

inline bool is_too_large_to_touch(size_t bytes) {
  return kb_conditions.is_dry_run && bytes >= 1 << 18;
}

// scheduler.cpp. True once the workgroup has finished, and false if it waits at `waiting_site`.
bool start_workgroup();
bool continue_workgroup();
extern const Site* waiting_site;
std::vector<Span> fiber_state();
// Lets other waves run after this step. If `must_stop`, the lane may never end the step by itself.
void end_turn(const Site* site, bool must_stop);
KB_EXPORT void kb_wave_sync();
// Suspends this lane until the others that will reach this place have done so.
const Exchange& exchange(uint64_t value);
void wait_at_barrier();

// dispatch.cpp. False if the kernel needed something that is not emulated.
bool run_grid(const Launch& launch);
[[noreturn]] void stop_as_unsupported(const char* feature);
[[noreturn]] void abandon_launch();

// residency.cpp
void run_workgroups();
// `stop` is worded as by kb_spend_work.
[[noreturn]] void stop_launch(std::string stop, const Site* site);
KB_EXPORT void kb_renew_work(const Site* site);
// Of a second stream, or of memory that the host can write while a kernel runs.
void add_other_writer(const void* handle);
void remove_other_writer(const void* handle);

// matrix_queue.cpp
void empty_mfma_queues();
std::vector<Span> mfma_state();

// polling.cpp
void note_poll(const Site& site, const char* address, size_t bytes);
Span poll_state();
// It grows unless all that runs is known to repeat itself.
extern uint64_t progress;

// registry.cpp. Null for an address that the host never registered.
const Kernel* find_kernel(const void* host_address);
const Span* find_variable(const void* host_address);

// allocations.cpp
KB_EXPORT void* kb_allocate(size_t bytes);
KB_EXPORT void kb_release(void* address);
KB_EXPORT void kb_track(const void* address, size_t bytes);

// faults.cpp
void report_faults_on_this_thread();

// printing.cpp
void* empty_printf_buffer();
void flush_printf_buffer();

}  // namespace kernelbench
