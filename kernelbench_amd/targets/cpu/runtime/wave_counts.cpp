// Puts the traces of a workgroup's threads in step, and counts its waves' instructions.
#include <array>
#include <bit>
#include <map>
#include <span>
#include <unordered_map>
#include <utility>

#include "counting.h"
#include "sanitizer.h"

namespace kernelbench {
namespace {

constexpr uint32_t kWidestAccessBytes = 16, kBankBytes = 4, kMostBanks = 64;

// What the lanes of a wave ask for with one instruction.
struct Request {
  const Site* site;
  AccessKind kind;
  int16_t buffer;
  uint32_t bytes;
  uint64_t lanes;
  uint64_t offsets[kWaveSize];

  uint64_t first_offset() const { return offsets[std::countr_zero(lanes)]; }
};

// How many lines have entered the first and the last level of cache. Each drops its oldest.
struct Intake {
  double first, last;
};

// Rounds of a loop that stand for others, and the wave's intake before them.
struct Stretch {
  float weight;
  Intake before;
};

struct TracedWave {
  std::vector<std::span<const TraceEvent>> lanes;
  std::unordered_map<uint32_t, double> runs_of_block;
  Intake intake{};
  std::vector<Stretch> stretches{{1, {}}};
};

std::map<uint32_t, BlockCount> blocks;
std::map<std::tuple<const Site*, uint32_t, int>, SiteCount> sites;
// When each line entered the caches. One that is written is apart from one that is read.
std::unordered_map<uint64_t, Intake> cached;
Intake intake;

template <typename Visit>
void for_each_lane(uint64_t lanes, Visit visit) {
  for (; lanes; lanes &= lanes - 1) visit(std::countr_zero(lanes));
}

void keep_distinct(std::vector<uint64_t>& values) {
  if (!std::ranges::is_sorted(values)) std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

void take_in(TracedWave& wave, Intake lines) {
  for (Intake* total : {&intake, &wave.intake}) {
    total->first += lines.first;
    total->last += lines.last;
  }
}

// Rounds that were skipped would have pushed lines out of the caches too.
void follow_weight(TracedWave& wave, float weight) {
  while (wave.stretches.back().weight > weight) {
    const Stretch ended = wave.stretches.back();
    wave.stretches.pop_back();
    const double others = ended.weight / std::max(weight, wave.stretches.back().weight) - 1;
    take_in(wave, {others * (wave.intake.first - ended.before.first),
                   others * (wave.intake.last - ended.before.last)});
    if (wave.stretches.back().weight < weight) wave.stretches.push_back({weight, ended.before});
  }
  if (wave.stretches.back().weight < weight) wave.stretches.push_back({weight, wave.intake});
}

void count_banks(const Request& request, double weight, SiteCount& count) {
  const int width = (request.bytes > 4) + (request.bytes > 8);
  const BankRule& rule = kb_counter.bank_rules[request.kind != kLdsRead][width];
  std::array<uint64_t, kWaveSize / 8> phases{};
  for_each_lane(request.lanes, [&](int lane) { phases[rule.phase_of_lane[lane]] |= 1ull << lane; });
  static std::vector<uint64_t> words;
  for (uint64_t lanes : phases) {
    if (!lanes) continue;
    words.clear();
    for_each_lane(lanes, [&](int lane) {
      const uint64_t start = request.offsets[lane], last = (start + request.bytes - 1) / kBankBytes;
      for (uint64_t word = start / kBankBytes; word <= last; ++word) words.push_back(word);
    });
    // Lanes that read or write one word share a cycle, but atomics take turns.
    if (request.kind != kLdsAtomic) keep_distinct(words);
    std::array<uint16_t, kMostBanks> loads{};
    uint16_t cycles = 0;
    for (uint64_t word : words) cycles = std::max(cycles, ++loads[word & (rule.banks - 1)]);
    count.lines += weight * cycles;
    count.fewest_lines += weight;
  }
  if (request.kind == kLdsAtomic) count.atomics += weight * std::popcount(request.lanes);
}

void count_lines(TracedWave& wave, const Request& request, double weight, SiteCount& count) {
  static std::vector<uint64_t> offsets, lines;
  offsets.clear();
  for_each_lane(request.lanes, [&](int lane) { offsets.push_back(request.offsets[lane]); });
  keep_distinct(offsets);
  const int shift = std::countr_zero(kb_counter.line_bytes);
  lines.clear();
  for (uint64_t offset : offsets) {
    for (uint64_t line = offset >> shift; line <= (offset + request.bytes - 1) >> shift; ++line) {
      if (lines.empty() || lines.back() < line) lines.push_back(line);
    }
  }
  count.lines += weight * lines.size();
  count.fewest_lines += weight * (((offsets.size() * request.bytes - 1) >> shift) + 1);
  // The compiler combines the atomics of a wave whose lanes all have one address.
  if (request.kind == kAtomic) {
    count.atomics += weight * (offsets.size() == 1 ? 1 : std::popcount(request.lanes));
  }
  const bool writes = request.kind != kLoad;
  double misses = 0;
  for (uint64_t line : lines) {
    const uint64_t key = (line << 16 | uint16_t(request.buffer)) << 1 | writes;
    const auto [entry, is_new] = cached.try_emplace(key);
    Intake& entered = entry->second;
    // The first level keeps nothing that is written.
    if (!is_new && !writes && intake.first - entered.first <= kb_counter.first_cache_lines)
      continue;
    const bool is_fetched = is_new || intake.last - entered.last > kb_counter.last_cache_lines;
    entered = {intake.first, is_fetched ? intake.last : entered.last};
    take_in(wave, {double(!writes), double(is_fetched)});
    (is_new ? count.new_lines : count.evicted_lines) += weight * is_fetched;
    ++misses;
  }
  count.l2_lines += weight * misses;
  count.instructions_that_miss += weight * (misses > 0);
}

bool continues(const Request& first, const Request& next) {
  bool is_adjacent = first.lanes == next.lanes && first.buffer == next.buffer;
  for_each_lane(is_adjacent ? first.lanes : 0, [&](int lane) {
    is_adjacent &= next.offsets[lane] == first.offsets[lane] + first.bytes;
  });
  return is_adjacent;
}

// The IR has four loads for a float4. They are merged as far as the card's compiler has done so.
void merge(std::vector<Request>& requests, AccessKind kind, size_t wanted, uint32_t widest_bytes) {
  static std::vector<Request*> sorted;
  sorted.clear();
  for (Request& request : requests) {
    if (request.kind == kind) sorted.push_back(&request);
  }
  size_t left = sorted.size();
  if (left <= wanted) return;
  std::ranges::stable_sort(sorted, {}, [](const Request* request) {
    return std::pair(request->buffer, request->first_offset());
  });
  Request* first = nullptr;
  for (Request* next : sorted) {
    if (first && left > wanted && first->bytes + next->bytes <= widest_bytes &&
        continues(*first, *next)) {
      first->bytes += std::exchange(next->bytes, 0);
      --left;
    } else {
      first = next;
    }
  }
}

AccessKind kind_of(const TraceEvent& event) {
  const bool is_lds = event.buffer < 0, writes = event.site->flags & kWrites;
  if (writes && event.site->flags & kReads) return is_lds ? kLdsAtomic : kAtomic;
  return AccessKind(2 * is_lds + writes);
}

void take_requests(TracedWave& wave, uint64_t lanes, std::vector<Request>& requests) {
  while (true) {
    Request* request = nullptr;
    for_each_lane(lanes, [&](int lane) {
      std::span<const TraceEvent>& events = wave.lanes[lane];
      if (events.empty() || !events[0].site) return void(lanes &= ~(1ull << lane));
      const TraceEvent& event = events[0];
      if (!request) {
        request = &requests.emplace_back(event.site, kind_of(event), event.buffer, event.bytes);
      }
      if (event.site != request->site || event.buffer != request->buffer) return;
      request->lanes |= 1ull << lane;
      request->offsets[lane] = event.value;
      events = events.subspan(1);
    });
    if (!request) return;
  }
}

void count_requests(TracedWave& wave, uint32_t block, uint64_t lanes, double weight, double share) {
  static std::vector<Request> requests;
  requests.clear();
  take_requests(wave, lanes, requests);
  const std::span merges(kb_counter.merges, kb_counter.merge_count);
  const auto found = std::ranges::lower_bound(merges, block, {}, &BlockAccesses::block);
  const BlockAccesses made =
      found != merges.end() && found->block == block ? *found : BlockAccesses{};
  auto widest_bytes = [&](AccessKind kind) {
    return kind < kAtomic && made.count[kind] ? made.widest_bytes[kind] : kWidestAccessBytes;
  };
  for (AccessKind kind : {kLoad, kStore, kLdsRead, kLdsWrite}) {
    merge(requests, kind, made.count[kind], widest_bytes(kind));
  }
  for (Request& request : requests) {
    if (!request.bytes) continue;
    SiteCount& count = sites[{request.site, block, request.buffer}];
    if (!count.place) count = {request.site->place, block, request.kind, request.buffer};
    count.asked_bytes += weight * share * request.bytes * std::popcount(request.lanes);
    for (uint32_t left = request.bytes; left; left -= request.bytes) {
      request.bytes = std::min(left, widest_bytes(request.kind));
      count.instructions += weight;
      request.buffer < 0 ? count_banks(request, weight, count)
                         : count_lines(wave, request, weight, count);
      for_each_lane(request.lanes, [&](int lane) { request.offsets[lane] += request.bytes; });
    }
  }
}

// Runs the block of the lanes that lag furthest, as lockstep.py has it. False at the wave's end.
bool run_block(TracedWave& wave) {
  uint64_t lanes = 0, lowest = 0;
  for (size_t lane = 0; lane < wave.lanes.size(); ++lane) {
    if (wave.lanes[lane].empty()) continue;
    const uint64_t value = wave.lanes[lane][0].value;
    if (!lanes || uint32_t(value) < uint32_t(lowest)) lanes = 0, lowest = value;
    if (value == lowest) lanes |= 1ull << lane;
  }
  if (!lanes) return follow_weight(wave, 1), false;
  float weight = 0;
  double lane_weights = 0;
  for_each_lane(lanes, [&](int lane) {
    weight = std::max(weight, wave.lanes[lane][0].weight);
    lane_weights += wave.lanes[lane][0].weight;
    wave.lanes[lane] = wave.lanes[lane].subspan(1);
  });
  follow_weight(wave, weight);
  const uint32_t block = lowest >> 32;
  blocks[block].waves += weight;
  blocks[block].lanes += lane_weights;
  wave.runs_of_block[block] += weight;
  count_requests(wave, block, lanes, weight, lane_weights / weight / std::popcount(lanes));
  return true;
}

}  // namespace

void forget_counts() {
  blocks.clear();
  sites.clear();
}

void count_workgroup(const std::vector<const Trace*>& threads) {
  cached.clear();
  intake = {};
  std::vector<TracedWave> waves((threads.size() - 1) / kb_counter.lanes + 1);
  for (size_t index = 0; index < threads.size(); ++index) {
    waves[index / kb_counter.lanes].lanes.emplace_back(*threads[index]);
  }
  // Waves take turns, so that they share cache lines as they would on a card.
  while (std::ranges::count_if(waves, run_block)) continue;
  for (auto& [block, count] : blocks) {
    double most = 0;
    for (TracedWave& wave : waves) most = std::max(most, wave.runs_of_block[block]);
    count.block = block;
    count.in_busiest_wave += most;
  }
}

void publish_counts() {
  static std::vector<BlockCount> block_counts;
  static std::vector<SiteCount> site_counts;
  block_counts.clear();
  site_counts.clear();
  for (const auto& [key, count] : blocks) block_counts.push_back(count);
  for (const auto& [key, count] : sites) site_counts.push_back(count);
  kb_counter.blocks = block_counts.data();
  kb_counter.block_count = block_counts.size();
  kb_counter.sites = site_counts.data();
  kb_counter.site_count = site_counts.size();
}

}  // namespace kernelbench
