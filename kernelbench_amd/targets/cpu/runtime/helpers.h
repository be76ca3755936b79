// Running a launch on several cores. See helpers.cpp.
#pragma once

#include "sanitizer.h"

namespace kernelbench {

// Runs some or all of the `unstarted` workgroups, each by a call of `start_next`, which takes one
// off that count and says whether it has finished. The result is that of running them in turn.
void run_with_helpers(uint64_t& unstarted, double work_per_workgroup, bool (*start_next)());
// The launch does something whose effect could not be merged. Due before it does so.
void keep_to_one_process();
// For each access to global memory, or to unknown memory, that the sanitizer is asked about.
void note_use_for_helpers(const Site& site, Area* area);
// Due after every launch, however it has ended.
void end_helpers();

}  // namespace kernelbench
