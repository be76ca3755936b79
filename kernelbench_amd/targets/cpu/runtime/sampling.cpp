// Marks what sampled workgroups read and write, and which of the values that they write are known.
//
// A value is known if it is what a run of the whole plan would have made. So nothing is known that
// a thread writes after it has read something unknown.
#include "sampling.h"

#include "budget.h"
#include "sanitizer.h"

kernelbench::Sample kb_sample;

namespace kernelbench {
namespace {

enum Mark : uint8_t { kRead = 1, kWritten = 2, kKnown = 4 };

constexpr uint32_t kPageShift = 12;
constexpr int64_t kMarkWork = 50, kPageWork = 6000;
constexpr uint32_t kNoThread = UINT32_MAX;

uint32_t thread_with_unknown_values = kNoThread;

bool has_unknown_values() {
  if (thread_with_unknown_values == kNoThread) return false;
  // Threads that meet pass values to each other. A Triton program is one thread here.
  return !running_launch || running_launch->kernel->needs_fibers ||
         thread_with_unknown_values == running_thread->index;
}

void extend(ByteRange& reach, size_t offset, size_t bytes) {
  reach.start_bytes = std::min(reach.start_bytes, offset);
  reach.end_bytes = std::max(reach.end_bytes, offset + bytes);
}

void mark_page(Footprint& footprint, size_t cell, uint8_t marks) {
  uint8_t& page = footprint.page_marks[cell >> kPageShift];
  if (marks & ~page & (kRead | kWritten)) {
    const uint32_t pages = 1 + (marks & kWritten ? 1 << footprint.cell_shift : 0);
    kb_sample.memory_bytes += pages << kPageShift;
    kb_work_left -= pages * kPageWork / 2;
  }
  page |= marks;
}

void note_read(Footprint& footprint, size_t cell, bool is_used) {
  uint8_t& mark = footprint.marks[cell];
  bool is_known = mark & kKnown;
  if (!(mark & kWritten)) {
    is_known =
        footprint.was_known || (footprint.earlier_marks && footprint.earlier_marks[cell] & kKnown);
    footprint.has_unknown_reads |= !is_known;
  }
  if (!is_known && is_used) thread_with_unknown_values = running_launch ? running_thread->index : 0;
  if (mark & kRead) return;
  mark |= kRead;
  mark_page(footprint, cell, kRead);
  footprint.read.new_bytes += 1 << footprint.cell_shift;
}

void note_write(Footprint& footprint, size_t cell, bool is_known) {
  uint8_t& mark = footprint.marks[cell];
  if (!(mark & kWritten)) footprint.written.new_bytes += 1 << footprint.cell_shift;
  mark = (mark & kRead) | kWritten | (is_known ? kKnown : 0);
  mark_page(footprint, cell, mark & ~kRead);
}

}  // namespace

Footprint* footprint_at(const char* address) {
  for (uint64_t index = 0; is_sampled() && index < kb_sample.footprint_count; ++index) {
    Footprint& footprint = kb_sample.footprints[index];
    if (size_t(address - footprint.address) < footprint.bytes) return &footprint;
  }
  return nullptr;
}

void begin_sampled_workgroup() {
  // A workgroup that waits is resumed after others have started.
  if (!running_launch || !running_launch->kernel->may_poll) thread_with_unknown_values = kNoThread;
}

char* note_access(Footprint& footprint, uint64_t flags, char* address, size_t bytes) {
  const size_t offset = address - footprint.address;
  const size_t first = offset >> footprint.cell_shift;
  const size_t last = (offset + bytes - 1) >> footprint.cell_shift;
  // Workgroups that have not run may add to it too.
  const bool is_atomic = flags & kSynchronises;
  kb_sample.has_acquired |= bool(flags & kAcquires);
  if (flags & kReads && (kb_sample.counts_reads || flags & kWrites || !footprint.was_known ||
                         footprint.written.end_bytes)) {
    kb_work_left -= kMarkWork;
    extend(footprint.read, offset, bytes);
    const bool is_used = !(flags & kWrites) || flags & kAcquires;
    for (size_t cell = first; cell <= last; ++cell) note_read(footprint, cell, is_used);
  }
  if (flags & kWrites) {
    kb_work_left -= kMarkWork;
    extend(footprint.written, offset, bytes);
    footprint.period_bytes = 0;
    footprint.atomic_writes += is_atomic;
    // The rest of a cell that is partly written may be unknown.
    const bool is_partial = (offset | bytes) & ((1 << footprint.cell_shift) - 1);
    const bool is_known = !is_atomic && !is_partial && !has_unknown_values();
    for (size_t cell = first; cell <= last; ++cell) note_write(footprint, cell, is_known);
  }
  return footprint.period_bytes ? footprint.address + offset % footprint.period_bytes : address;
}

// These two are for Triton's interpreter.
KB_EXPORT void kb_begin_program() { begin_sampled_workgroup(); }

KB_EXPORT void kb_note_accesses(char* const* addresses, size_t count, size_t bytes,
                                uint64_t flags) {
  for (size_t index = 0; index < count; ++index) {
    Footprint* footprint = footprint_at(addresses[index]);
    if (footprint && footprint_at(addresses[index] + bytes - 1) == footprint) {
      note_access(*footprint, flags, addresses[index], bytes);
    }
  }
}

KB_EXPORT uint64_t kb_work_done() { return work_done(); }

}  // namespace kernelbench
