// Work is counted in units of about one instruction of one lane. See budget.cpp.
#pragma once

#include "emulator.h"

// Whatever does work takes it from here. Below zero, kb_renew_work is due.
KB_EXPORT int64_t kb_work_left;
// Why the emulator has stopped for good, as "kind reason". Read by runtime/child/sanitizer.py.
KB_EXPORT const char* kb_stop;

namespace kernelbench {

uint64_t work_done();
// In a new process, whose clock starts again.
void restart_meter();

// runtime/child/triton_interpreter.py calls these too.
KB_EXPORT void kb_begin_launch(const char* kernel, double work_per_operation);
KB_EXPORT void kb_end_workgroup();
KB_EXPORT void kb_end_launch();
// Null within the budget. Otherwise "kind what", where `what` follows the kernel's name.
KB_EXPORT const char* kb_spend_work(int64_t work);
KB_EXPORT void kb_record_stop(const char* stop, const char* kernel);

}  // namespace kernelbench
