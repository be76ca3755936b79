// Limits device code by the work that it does, which no other load changes, and keeps the meter
// that takes its processor time off the judge's deadline.
#include "budget.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <ctime>
#include <map>

#include "sampling.h"

int64_t kb_work_left;
const char* kb_stop;

namespace kernelbench {
namespace {

constexpr double kWorkPerSecond = 4e9;
constexpr int64_t kWorkBetweenChecks = 8'000'000;
constexpr double kLeastCallWork = 20 * kWorkPerSecond;
constexpr double kCallsInTotal = 4;
// The largest task that is run at reduced size. A larger one may be too heavy for one workgroup.
constexpr double kMostOperations = 1e10;
constexpr uint32_t kLaunchesOfALoop = 16;

double timeout_work, task_operations;
double workgroup_limit, call_limit, total_limit;
uint64_t granted, call_start, launch_start, latest_finish;
std::map<std::string, uint32_t> launches_in_call;
bool is_relaunched;
uint64_t *meter_ns, metered_until_ns;

uint64_t thread_time_ns() {
  timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

void update_meter() {
  const uint64_t now_ns = thread_time_ns();
  std::atomic_ref(*meter_ns) += now_ns - metered_until_ns;
  metered_until_ns = now_ns;
}

}  // namespace

uint64_t work_done() { return granted - kb_work_left; }

void restart_meter() { metered_until_ns = 0; }

KB_EXPORT void kb_set_budget(double timeout_s, double operations, int meter) {
  timeout_work = timeout_s * kWorkPerSecond;
  task_operations = operations;
  meter_ns = static_cast<uint64_t*>(mmap(nullptr, 8, PROT_READ | PROT_WRITE, MAP_SHARED, meter, 0));
}

KB_EXPORT void kb_end_call() {
  call_start = work_done();
  launches_in_call.clear();
}

void kb_begin_launch(const char* kernel, double work_per_operation) {
  workgroup_limit = std::max(timeout_work, work_per_operation * task_operations);
  call_limit = std::max(workgroup_limit, kLeastCallWork);
  const double largest_call = std::max(timeout_work, work_per_operation * kMostOperations);
  total_limit = kCallsInTotal * std::min(call_limit, largest_call);
  if (is_sampled()) workgroup_limit = kb_sample.workgroup_work_limit;
  is_relaunched = ++launches_in_call[kernel] > kLaunchesOfALoop;
  launch_start = latest_finish = work_done();
  metered_until_ns = thread_time_ns();
}

void kb_end_workgroup() { latest_finish = work_done(); }
void kb_end_launch() { update_meter(); }

const char* kb_spend_work(int64_t work) {
  update_meter();
  const uint64_t done = work_done() + work;
  granted = done + (kb_work_left = kWorkBetweenChecks);
  const bool is_too_large = kb_sample.memory_bytes > 2 * kb_sample.memory_limit_bytes;
  if (done - latest_finish > workgroup_limit || (is_sampled() && is_too_large)) {
    return "endless was still running, with no workgroup finishing, after all the work that "
           "--kb-timeout allows. Look for a loop that never ends.";
  }
  if (is_sampled()) return nullptr;
  if (is_relaunched && done - call_start > call_limit) {
    return "endless was still being launched, again and again in one call, after all the work "
           "that --kb-timeout allows. Look for a loop on the host that never ends.";
  }
  // The launches of this call do not add up here, or a loop of them would be only too heavy.
  if (std::max(call_start, done - launch_start) > total_limit) {
    return "too_heavy makes progress, but needs more work than the emulator allows. A GPU can "
           "judge it, and so may a longer --kb-timeout.";
  }
  return nullptr;
}

void kb_record_stop(const char* stop, const char* kernel) {
  static std::string line;
  line = stop;
  kb_stop = line.insert(line.find(' '), std::string(" ") + kernel).c_str();
}

}  // namespace kernelbench
