// Counting what a few workgroups would cost a card. Mirrored by runtime/sampler/counter_state.py.
//
// Each thread leaves a trace of its blocks and accesses. The traces of a wave are then put in step,
// as a card would run them, and that gives its instructions.
#pragma once

#include <vector>

#include "emulator.h"

namespace kernelbench {

enum AccessKind : uint32_t { kLoad, kStore, kLdsRead, kLdsWrite, kAtomic, kLdsAtomic };

struct CountedBuffer {
  char* address;
  uint64_t bytes;
  // If not zero, so much of its start serves every plain read, and plain writes are dropped.
  uint64_t period_bytes;
};

// How the card's compiler has merged the accesses of a block. Both are by their kind.
struct BlockAccesses {
  uint32_t block;
  uint32_t count[4];
  uint32_t widest_bytes[4];
};

// The lanes of one phase share the banks for a cycle.
struct BankRule {
  uint32_t banks;
  uint8_t phase_of_lane[kWaveSize];
};

struct BlockCount {
  uint32_t block;
  double waves, lanes;
  double in_busiest_wave;
};

// Of one site, in one block and on one buffer.
struct SiteCount {
  const char* place;
  uint32_t block, kind;
  int32_t buffer;
  double instructions, asked_bytes;
  // In LDS these two count cycles, and not cache lines.
  double lines, fewest_lines;
  double l2_lines, new_lines, evicted_lines, instructions_that_miss;
  double atomics;
};

struct Counter {
  CountedBuffer* buffers;
  uint64_t buffer_count;
  const BlockAccesses* merges;  // Sorted.
  uint64_t merge_count;
  uint32_t lanes, line_bytes;
  // A workgroup's share of the first and of the last level of cache.
  double first_cache_lines, last_cache_lines;
  BankRule bank_rules[2][3];  // For reads and writes, of up to 4, up to 8, and more bytes.
  // The launch is abandoned when its traces reach this length.
  uint64_t event_limit;
  bool skips_rounds;
  // Only this many workgroups are counted, though more may have to run.
  uint64_t workgroup_limit;
  // The emulator sets the rest, and kb_finish_counting the counts.
  uint64_t events, workgroups;
  bool has_skipped;
  const BlockCount* blocks;
  uint64_t block_count;
  const SiteCount* sites;
  uint64_t site_count;
};

struct TraceEvent {
  const Site* site;  // Null at the start of a block.
  // An offset in its buffer or in LDS, or else the block's key above its place.
  uint64_t value;
  float weight;  // How many like it this stands for.
  int16_t buffer;
  uint16_t bytes;
};

using Trace = std::vector<TraceEvent>;

}  // namespace kernelbench

KB_EXPORT bool kb_is_counting;
KB_EXPORT kernelbench::Counter kb_counter;

namespace kernelbench {

// counting.cpp. The address to use, or null if the sanitizer is to look at the access.
char* count_access(const Site& site, char* address, size_t bytes);

// wave_counts.cpp
void forget_counts();
void count_workgroup(const std::vector<const Trace*>& threads);
void publish_counts();

}  // namespace kernelbench
