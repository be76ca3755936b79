// Running some workgroups of a launch at real size. Mirrored by runtime/sampler/footprints.py.
#pragma once

#include "emulator.h"

namespace kernelbench {

// What the workgroups of one run have read of a buffer, or written to it.
struct ByteRange {
  uint64_t new_bytes;  // Those that no earlier run of the launch reached.
  uint64_t start_bytes, end_bytes;
};

// One of the buffers that a launch can reach. A cell is one of its elements.
struct Footprint {
  char* address;
  uint64_t bytes;
  // Not zero while the buffer repeats its start, which then serves every read.
  uint64_t period_bytes;
  uint32_t cell_shift;
  // Whether it held the right values before the launch. If not, `earlier_marks` may say where.
  bool was_known;
  const uint8_t* earlier_marks;
  // A byte for each cell, and one for each page of those.
  uint8_t* marks;
  uint8_t* page_marks;
  ByteRange read, written;
  uint64_t atomic_writes;
  bool has_unknown_reads;
};

struct Sample {
  const uint64_t* workgroups;  // Null unless a launch is being sampled.
  uint64_t count;
  Footprint* footprints;
  uint64_t footprint_count;
  // No workgroup starts once the run has done this much work, or touched this much new memory.
  double work_limit;
  uint64_t memory_limit_bytes;
  double workgroup_work_limit;
  bool counts_reads;
  // The emulator sets the rest.
  uint64_t started;
  uint64_t memory_bytes;
  bool has_finished;
  // A workgroup has looked at a flag or a counter, so its work may depend on which others ran.
  bool has_acquired;
  const char* kernel_name;
};

}  // namespace kernelbench

KB_EXPORT kernelbench::Sample kb_sample;

namespace kernelbench {

inline bool is_sampled() { return kb_sample.workgroups; }
Footprint* footprint_at(const char* address);
void begin_sampled_workgroup();
// Marks the cells, and returns the address that the access is to use.
char* note_access(Footprint& footprint, uint64_t flags, char* address, size_t bytes);

}  // namespace kernelbench
