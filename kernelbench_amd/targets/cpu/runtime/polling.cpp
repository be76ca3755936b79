// Notices that a lane waits for memory to change. loops.py says which reads may be such a poll.
#include <string_view>
#include <utility>

#include "sanitizer.h"

namespace kernelbench {
namespace {

constexpr uint32_t kPollsPerTurn = 32;

struct Polls {
  // Hashes of what a lane has read in this round of a spin loop, and in the one before.
  uint64_t reads;
  uint64_t previous_reads;
  uint32_t count;
  const Site* site;
} polls[kMaxWorkgroupSize];

}  // namespace

uint64_t progress;

Span poll_state() { return {polls, running_launch->threads() * sizeof(Polls)}; }

void note_poll(const Site& site, const char* address, size_t bytes) {
  Polls& own = polls[running_thread->index];
  own.site = &site;
  own.reads = 31 * own.reads + std::hash<std::string_view>()({address, bytes});
  // Whatever it reads, as a loop that keeps a state may wait in any manner.
  if (++own.count % kPollsPerTurn || !running_launch->kernel->needs_fibers) return;
  ++progress;
  end_turn(&site, true);
}

KB_EXPORT void kb_enter_spin() { polls[running_thread->index].previous_reads = 0; }

// A spin loop keeps no state, so a round that reads what the last one read changes nothing.
KB_EXPORT void kb_spin() {
  Polls& own = polls[running_thread->index];
  const uint64_t reads = std::exchange(own.reads, 0) | uint64_t{1} << 63;
  if (std::exchange(own.previous_reads, reads) == reads) {
    own.count = 0;
    end_turn(own.site, false);
  } else {
    ++progress;
  }
  kb_wave_sync();
}

}  // namespace kernelbench
