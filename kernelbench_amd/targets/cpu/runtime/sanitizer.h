// What the parts of the sanitizer share. instrument.py writes the checks that call it.
#pragma once

#include <optional>

#include "emulator.h"
#include "sampling.h"

namespace kernelbench {

enum SiteFlag : uint64_t {
  kReads = 1,
  kWrites = 2,
  kSynchronises = 4,  // It is atomic or volatile.
  kAcquires = 8,      // That, and the value that it reads is used.
  kPolls = 16,        // A loop may wait for what it reads to change.
  kInLds = 32,
  kInGlobalMemory = 64,
  kVariesInSize = 128,
};

// The latest store to a few bytes.
struct Cell {
  uint32_t time;  // Zero if there was none in this launch.
  uint16_t thread : 14;
  bool is_agreed : 1;     // Unordered threads stored the same value.
  bool is_contested : 1;  // They stored different ones.
  uint16_t workgroup;
  const Site* site;
};

// A tensor, a variable or an LDS array that the running launch has touched.
struct Area : Span {
  enum Kind { kGlobal, kStaticLds, kDynamicLds } kind;
  // Empty until the area is watched. Each stands for 2^cell_shift bytes.
  std::vector<Cell> cells;
  uint32_t cell_shift = 2;
  Footprint* footprint = nullptr;
  bool is_written = false;
  // While it is watched and helpers run, kReads and kWrites for each byte.
  std::vector<uint8_t> uses;

  bool is_lds() const { return kind != kGlobal; }
  char* start() const { return static_cast<char*>(address); }
  bool holds(const char* at, size_t count) const {
    return count <= bytes && size_t(at - start()) <= bytes - count;
  }
};

// One instruction. It needs no check while `address - start < extent`.
struct Site {
  uintptr_t start;
  uintptr_t extent;
  Area* area;
  const char* place;
  uint64_t flags;
};

// allocations.cpp
std::optional<Span> find_allocation(const void* address);
bool is_private_allocation(const void* start);

// accesses.cpp
void begin_checks(const Launch& launch);
void end_checks();
// Returns the address that the access is to use.
KB_EXPORT void* kb_check_access(Site* site, char* address, const char* origin, size_t bytes);
// Due before a site is given a range or an area, so that it loses them when the launch ends.
void note_use(Site& site);
std::vector<Area*> written_areas();
// Exchanges what is known of the stores to LDS, as a workgroup is suspended or resumed.
void swap_lds_areas(std::vector<Area>& saved);
// A copy of `bytes` bytes, all poison, for a read to take its value from.
char* poisoned_copy(size_t bytes);

// races.cpp. Returns the address that the access is to use.
char* watch_access(const Site& site, Area& area, char* address, size_t bytes);
extern bool is_store_pending;
void settle_pending_store();
// Due before the running thread accesses anything else, or stops.
inline void settle_last_store() {
  if (is_store_pending) settle_pending_store();
}
// The running thread has seen a flag that any other may have set.
void acquire(bool from_other_workgroups);
void forget_acquisitions();
Span acquisition_state();

// pending_loads.cpp. Due whenever another workgroup is to run.
void land_pending_loads();

// reports.cpp. runtime/sanitizer.py and checks/sanitizer_faults.py know the kinds.
// True the first time in a call, when the fault is worth describing.
bool is_new_fault(const char* kind, const Site* site);
void report_fault(const char* kind, const Site* site, const std::string& what);
std::string kernel_name();
std::string place_of(const Site* site);
std::string thread_name(uint32_t index);
std::string running_kernel(const Site* site);
std::string running_position();

}  // namespace kernelbench
