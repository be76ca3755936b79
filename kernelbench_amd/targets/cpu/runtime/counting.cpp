// Keeps each thread's trace while a cost is counted, and moves long loops on.
#include "counting.h"

#include <array>
#include <map>

#include "sanitizer.h"

bool kb_is_counting;
kernelbench::Counter kb_counter;

// A loop's counters and then its gaps. See block_counters.py.
extern "C" {
__attribute__((visibility("default"))) int64_t kb_loop_values[256];
}

namespace kernelbench {
namespace {

constexpr uint32_t kPlaceBits = 24;
// The first rounds of a loop meet cold caches, and may load ahead.
constexpr uint32_t kFirstTypicalRound = 2;
constexpr size_t kLargestAccessBytes = 4096;

struct LoopState {
  uint32_t block;
  uint64_t round;
  size_t first_event;
  std::vector<int64_t> values, steps;
};

struct Lane {
  Trace trace;
  std::vector<LoopState> loops;
  // By the low bits of a function's number.
  std::array<uint32_t, 16> latest_places{};
};

struct Workgroup {
  bool is_counted;
  std::vector<Lane> lanes;
};

using Position = std::array<uint32_t, 3>;
std::map<Position, Workgroup> workgroups;
Position latest_position;
Workgroup* latest_workgroup;

Lane& running_lane() {
  const Position position{running_workgroup[0], running_workgroup[1], running_workgroup[2]};
  if (!latest_workgroup || position != latest_position) {
    const bool is_counted = workgroups.size() < kb_counter.workgroup_limit;
    latest_workgroup = &workgroups.try_emplace(position, is_counted).first->second;
    latest_workgroup->lanes.resize(running_launch->threads());
    latest_position = position;
  }
  return latest_workgroup->lanes[running_thread->index];
}

void record(Lane& lane, const TraceEvent& event) {
  if (++kb_counter.events > kb_counter.event_limit) abandon_launch();
  if (latest_workgroup->is_counted) lane.trace.push_back(event);
}

uint32_t& latest_place(Lane& lane, uint32_t place) {
  return lane.latest_places[(place >> kPlaceBits) % lane.latest_places.size()];
}

LoopState& state_of(Lane& lane, uint32_t block) {
  const auto found = std::ranges::find(lane.loops, block, &LoopState::block);
  return found == lane.loops.end() ? lane.loops.emplace_back(block) : *found;
}

// The loop has run `rounds` typical rounds. They will stand for all but two of those that are left.
void move_on(Lane& lane, const LoopState& loop, int64_t rounds, size_t counters, size_t gaps) {
  auto is_steady = [&](size_t index) {
    return uint64_t(kb_loop_values[index]) - loop.values[index] ==
           uint64_t(rounds) * loop.steps[index];
  };
  int64_t rounds_left = INT64_MAX;
  for (size_t index = counters; index < counters + gaps; ++index) {
    const int64_t gap = kb_loop_values[index], step = loop.steps[index];
    if (!is_steady(index)) continue;
    if (gap > 0 && step < 0) rounds_left = std::min(rounds_left, (gap - 1) / -step + 1);
    if (gap <= 0 && step > 0) rounds_left = std::min(rounds_left, -gap / step + 1);
  }
  const int64_t skipped = rounds_left - 2;
  if (rounds_left == INT64_MAX || skipped <= 0) return;
  for (size_t index = 0; index < counters; ++index) {
    if (is_steady(index)) kb_loop_values[index] += uint64_t(skipped) * loop.steps[index];
  }
  const float factor = double(skipped + rounds) / rounds;
  for (size_t index = loop.first_event; index < lane.trace.size(); ++index) {
    lane.trace[index].weight *= factor;
  }
  kb_counter.has_skipped = true;
}

}  // namespace

KB_EXPORT void kb_count_block(uint32_t block, uint32_t place) {
  Lane& lane = running_lane();
  latest_place(lane, place) = place;
  record(lane, {nullptr, uint64_t{block} << 32 | place, 1});
}

// The places of the loop's blocks lie from `start` to `place`.
KB_EXPORT void kb_count_round(uint32_t block, uint32_t place, uint32_t start, uint32_t rounds,
                              uint32_t counters, uint32_t gaps) {
  if (kb_counter.skips_rounds) {
    Lane& lane = running_lane();
    LoopState& loop = state_of(lane, block);
    const uint32_t before = latest_place(lane, place);
    loop.round = start <= before && before <= place ? loop.round + 1 : 0;
    if (loop.round == kFirstTypicalRound) {
      loop.first_event = lane.trace.size();
      loop.values.assign(kb_loop_values, kb_loop_values + counters + gaps);
    } else if (loop.round == kFirstTypicalRound + 1) {
      loop.steps.resize(loop.values.size());
      for (size_t index = 0; index < loop.values.size(); ++index) {
        loop.steps[index] = uint64_t(kb_loop_values[index]) - loop.values[index];
      }
    } else if (loop.round == kFirstTypicalRound + rounds) {
      move_on(lane, loop, rounds, counters, gaps);
    }
  }
  kb_count_block(block, place);
}

char* count_access(const Site& site, char* address, size_t bytes) {
  alignas(64) static char dropped[kLargestAccessBytes];
  auto record_at = [&](uint64_t offset, int16_t buffer) {
    for (size_t done = 0; done < bytes; done += kLargestAccessBytes) {
      const uint16_t piece = std::min(bytes - done, kLargestAccessBytes);
      record(running_lane(), {&site, offset + done, 1, buffer, piece});
    }
    return site.flags & kPolls ? nullptr : address;
  };
  auto holds = [&](const void* start, size_t size) {
    return bytes <= size && size_t(address - static_cast<const char*>(start)) <= size - bytes;
  };
  for (const Span& span : running_lds) {
    if (holds(span.address, span.bytes)) return record_at(address - (char*)span.address, -1);
  }
  for (uint64_t index = 0; index < kb_counter.buffer_count; ++index) {
    const CountedBuffer& buffer = kb_counter.buffers[index];
    if (!holds(buffer.address, buffer.bytes)) continue;
    const size_t offset = address - buffer.address;
    char* used = record_at(offset, index);
    if (!used || !buffer.period_bytes || site.flags & kSynchronises || bytes > sizeof dropped) {
      return used;
    }
    return site.flags & kWrites ? dropped : buffer.address + offset % buffer.period_bytes;
  }
  return nullptr;
}

// Counts the traces of the latest launch, or drops them if it was abandoned.
KB_EXPORT void kb_finish_counting(bool has_finished) {
  forget_counts();
  kb_counter.workgroups = 0;
  for (const auto& [position, workgroup] : workgroups) {
    if (!has_finished || !workgroup.is_counted) continue;
    std::vector<const Trace*> threads;
    for (const Lane& lane : workgroup.lanes) threads.push_back(&lane.trace);
    count_workgroup(threads);
    ++kb_counter.workgroups;
  }
  publish_counts();
  workgroups.clear();
  latest_workgroup = nullptr;
}

}  // namespace kernelbench
