// The state that the parts of the runtime share. One launch runs at a time, on one thread.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#define KB_EXPORT extern "C" __attribute__((visibility("default")))

// What the running code needed and is not emulated, if anything. Read by worker/launches.py.
KB_EXPORT const char* kb_unsupported_feature;

namespace kernelbench {

constexpr uint32_t kWaveSize = 64;
constexpr uint32_t kMaxWorkgroupSize = 1024;
constexpr size_t kLdsLimitBytes = KB_LDS_LIMIT_BYTES;

struct Span {
  void* address;
  size_t bytes;
};

struct Kernel {
  std::string name;
  void (*entry)(void** arguments);
  bool needs_fibers;
  uint32_t launch_bound;
  std::vector<Span> static_lds;

  size_t static_lds_bytes() const {
    size_t total = 0;
    for (const Span& span : static_lds) total += span.bytes;
    return total;
  }
};

struct Launch {
  const Kernel* kernel;
  void** arguments;
  uint32_t grid[3];
  uint32_t block[3];
  size_t dynamic_lds_bytes;
};

struct Thread {
  uint32_t id[3];
  uint32_t lane;
};

// What the lanes that met at one place offered each other.
struct Exchange {
  uint64_t active;
  uint64_t nonzero;
  uint64_t values[kWaveSize];

  bool has(uint32_t lane) const { return active >> lane & 1; }
};

extern const Launch* running_launch;
extern const Thread* running_thread;
extern uint32_t running_workgroup[3];

// scheduler.cpp
void run_workgroup(const Launch& launch);
// Suspends this lane until the others that will reach this place have done so.
const Exchange& exchange(uint64_t value);
void wait_at_barrier();

// dispatch.cpp. False if the kernel needed something that is not emulated.
bool run_grid(const Launch& launch);
[[noreturn]] void stop_as_unsupported(const char* feature);

// registry.cpp. Null for an address that the host never registered.
const Kernel* find_kernel(const void* host_address);
const Span* find_variable(const void* host_address);

// faults.cpp
void report_faults_on_this_thread();

}  // namespace kernelbench
