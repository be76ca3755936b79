// Shares the workgroups of a long launch out among helpers, which are forked copies of this
// process.
//
// Each works on its own copy of memory, and what it has changed is merged at the end. If two have
// used the same bytes, or one meets anything unusual, all their work is dropped and done again
// here. So no result and no report depends on how the processes were scheduled.
#include "helpers.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstring>

#include "budget.h"

namespace kernelbench {
namespace {

// A process must have this much to do to pay for its fork, and for the merging of each byte.
constexpr double kLeastWork = 1.5e8, kLeastWorkPerByte = 20;
constexpr uint64_t kMostProcesses = 32;
constexpr uint64_t kLowBits = 0x0101010101010101;

// A buffer that the launch writes. The two arrays of words are shared by all the processes.
struct Output {
  Area* area;
  std::vector<char> before;
  uint64_t* flipped_bits;
  uint64_t* uses;
};

struct Totals {
  std::atomic<uint64_t> finished, work, lane_steps, lds_accesses;
};

std::vector<Output> outputs;
std::vector<pid_t> helpers;
Span shared;
bool is_helper, must_stay_whole;

size_t words_of(const Area& area) { return (area.bytes + 7) / 8; }

uint64_t word_at(const void* start, size_t bytes, size_t index) {
  uint64_t word = 0;
  const char* at = static_cast<const char*>(start) + 8 * index;
  8 * index + 8 <= bytes ? std::memcpy(&word, at, 8) : std::memcpy(&word, at, bytes % 8);
  return word;
}

// The low bit of each byte that is not zero.
uint64_t nonzero_bytes(uint64_t word) {
  return ((((word & 0x7F * kLowBits) + 0x7F * kLowBits) | word) >> 7) & kLowBits;
}

// Adds what this process has done to a buffer. False if another has written what it has used, or
// has used what it has written. Reads are known only on the calls that are watched for races.
bool publish(const Output& output) {
  const Area& area = *output.area;
  for (size_t index = 0; index < words_of(area); ++index) {
    const uint64_t flipped =
        word_at(area.address, area.bytes, index) ^ word_at(output.before.data(), area.bytes, index);
    if (flipped) {
      const uint64_t earlier = std::atomic_ref(output.flipped_bits[index]).fetch_or(flipped);
      if (nonzero_bytes(earlier) & nonzero_bytes(flipped)) return false;
    }
    const uint64_t own = area.uses.empty() ? 0 : word_at(area.uses.data(), area.bytes, index);
    const uint64_t others = own ? std::atomic_ref(output.uses[index]).fetch_or(own) : 0;
    static_assert(kWrites == 2);
    if ((own >> 1 & nonzero_bytes(others)) | (others >> 1 & nonzero_bytes(own))) return false;
  }
  return true;
}

void merge(const Output& output) {
  const char* flipped = reinterpret_cast<const char*>(output.flipped_bits);
  std::ranges::transform(output.before, std::string_view(flipped, output.area->bytes),
                         output.area->start(), std::bit_xor());
}

Totals* prepare(const std::vector<Area*>& written) {
  size_t bytes = sizeof(Totals);
  for (const Area* area : written) bytes += 16 * words_of(*area);
  void* address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED) return nullptr;
  shared = {address, bytes};
  Totals* totals = new (address) Totals{};
  uint64_t* words = reinterpret_cast<uint64_t*>(totals + 1);
  for (Area* area : written) {
    if (!area->cells.empty()) area->uses.assign(area->bytes, 0);
    outputs.push_back(
        {area, {area->start(), area->start() + area->bytes}, words, words + words_of(*area)});
    words += 2 * words_of(*area);
  }
  return totals;
}

bool run_share(uint64_t count, bool (*start_next)()) {
  for (; count && !must_stay_whole; --count) {
    if (!start_next()) return false;
  }
  return !must_stay_whole && std::ranges::all_of(outputs, publish);
}

[[noreturn]] void help(Totals& totals, uint64_t count, bool (*start_next)()) {
  is_helper = true;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // If it crashes, the process that does its work again will say so.
  close(STDERR_FILENO);
  restart_meter();
  const int64_t& lds_accesses_left = running_launch->kernel->history.lds_accesses_left;
  const uint64_t work = work_done(), lane_steps = kb_lane_steps, lds_accesses = lds_accesses_left;
  if (run_share(count, start_next)) {
    totals.work += work_done() - work;
    totals.lane_steps += kb_lane_steps - lane_steps;
    totals.lds_accesses += lds_accesses - lds_accesses_left;
    ++totals.finished;
  }
  kb_end_launch();
  _exit(0);
}

void wait_for_helpers() {
  for (pid_t helper : helpers) {
    while (waitpid(helper, nullptr, 0) < 0 && errno == EINTR) {
    }
  }
  helpers.clear();
}

void dismiss_helpers() {
  for (pid_t helper : helpers) kill(helper, SIGKILL);
  wait_for_helpers();
  for (const Output& output : outputs) output.area->uses.clear();
  outputs.clear();
  if (shared.address) munmap(shared.address, shared.bytes);
  shared = {};
}

}  // namespace

void run_with_helpers(uint64_t& unstarted, double work_per_workgroup, bool (*start_next)()) {
  const Kernel& kernel = *running_launch->kernel;
  if (must_stay_whole || kernel.may_poll || kernel.history.has_faulted ||
      kernel.history.has_failed_to_merge || !kb_conditions.sanitizes || is_sampled()) {
    return;
  }
  const std::vector<Area*> written = written_areas();
  double least_work = kLeastWork;
  for (const Area* area : written) least_work += kLeastWorkPerByte * area->bytes;
  const uint64_t all = unstarted, affordable = all * work_per_workgroup / least_work;
  const uint64_t processes = std::min({affordable, all, kb_conditions.cores, kMostProcesses});
  Totals* totals = processes > 1 ? prepare(written) : nullptr;
  if (!totals) return;
  const auto first_of = [&](uint64_t process) { return all * process / processes; };
  for (uint64_t process = 1; process < processes; ++process) {
    const pid_t helper = fork();
    if (helper < 0) return dismiss_helpers();
    if (helper == 0) {
      unstarted -= first_of(process);
      help(*totals, first_of(process + 1) - first_of(process), start_next);
    }
    helpers.push_back(helper);
  }
  if (run_share(first_of(1), start_next)) wait_for_helpers();
  kernel.history.has_failed_to_merge = !helpers.empty() || totals->finished != processes - 1;
  if (!kernel.history.has_failed_to_merge) {
    std::ranges::for_each(outputs, merge);
    unstarted = 0;
    kb_work_left -= totals->work;
    kb_lane_steps += totals->lane_steps;
    kernel.history.lds_accesses_left -= totals->lds_accesses;
    kb_end_workgroup();
    kb_renew_work(nullptr);
  }
  dismiss_helpers();
}

void keep_to_one_process() {
  if (is_helper) abandon_launch();
  must_stay_whole = true;
}

void note_use_for_helpers(const Site& site, Area* area) {
  if (site.flags & kSynchronises) keep_to_one_process();
  if (!(site.flags & kWrites) || (area && area->is_written)) return;
  // A helper has no copy of memory that is shared with the judge, and would write to the original.
  if (!area || shared.address || !is_private_allocation(area->address)) keep_to_one_process();
  if (area) area->is_written = true;
}

void end_helpers() {
  if (is_helper) {
    kb_end_launch();
    _exit(0);
  }
  dismiss_helpers();
  must_stay_whole = false;
}

}  // namespace kernelbench
