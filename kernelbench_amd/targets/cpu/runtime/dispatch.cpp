// Runs a grid, workgroup by workgroup, and answers a kernel's questions about it.
#include <csetjmp>
#include <cstring>
#include <mutex>

#include "sanitizer.h"

// The part past the limit keeps a stray access away from the runtime's own data.
extern "C" {
alignas(256) __attribute__((visibility("default"))) char kb_dynamic_lds[1 << 20];
__attribute__((visibility("default"))) const char* kb_unsupported_feature;
kernelbench::Conditions kb_conditions;
const kernelbench::Site* kb_site;
}

namespace kernelbench {

const Launch* running_launch;
const Thread* running_thread;
uint32_t running_workgroup[3];
Timeline timeline;

namespace {

// A recurrence launches one kernel thousands of times.
constexpr uint32_t kDryRunsOfAKernel = 3;

// With no room in it, a kernel's printf prints nothing and goes on.
struct PrintfBuffer {
  uint32_t used_bytes;
  uint32_t capacity_bytes;
} printf_buffer;

// The hidden kernel arguments of code object version 5 and later.
struct ImplicitArguments {
  uint32_t block_count[3];
  uint16_t group_size[3];
  uint16_t remainder[3];
  uint64_t reserved[2];
  uint64_t global_offset[3];
  uint16_t grid_dimensions;
  PrintfBuffer* printf;
  char unused[40];
  uint32_t dynamic_lds_bytes;
  char tail[132];
} implicit_arguments;
static_assert(offsetof(ImplicitArguments, printf) == 72);
static_assert(offsetof(ImplicitArguments, dynamic_lds_bytes) == 120);

// hsa_kernel_dispatch_packet_t
struct DispatchPacket {
  uint16_t header;
  uint16_t setup;
  uint16_t workgroup_size[3];
  uint32_t grid_size[3];
  uint32_t private_segment_bytes;
  uint32_t group_segment_bytes;
  uint64_t tail[4];
} dispatch_packet;
static_assert(offsetof(DispatchPacket, grid_size) == 12);

std::mutex one_launch_at_a_time;
std::jmp_buf after_launch, after_workgroup;
bool is_supported;

void describe(const Launch& launch) {
  for (int axis = 0; axis < 3; ++axis) {
    implicit_arguments.block_count[axis] = launch.grid[axis];
    implicit_arguments.group_size[axis] = dispatch_packet.workgroup_size[axis] = launch.block[axis];
    dispatch_packet.grid_size[axis] = launch.grid[axis] * launch.block[axis];
  }
  implicit_arguments.grid_dimensions = dispatch_packet.setup = 3;
  implicit_arguments.printf = &printf_buffer;
  implicit_arguments.dynamic_lds_bytes = launch.dynamic_lds_bytes;
  dispatch_packet.group_segment_bytes =
      launch.dynamic_lds_bytes + launch.kernel->static_lds_bytes();
}

void poison_lds(const Launch& launch) {
  std::memset(kb_dynamic_lds, kb_conditions.poison_byte, launch.dynamic_lds_bytes);
  for (const Span& span : launch.kernel->static_lds) {
    std::memset(span.address, kb_conditions.poison_byte, span.bytes);
  }
}

void run_numbered(const Launch& launch, uint64_t number) {
  for (int axis = 0; axis < 3; ++axis) {
    running_workgroup[axis] = number % launch.grid[axis];
    number /= launch.grid[axis];
  }
  timeline.workgroup_start = timeline.last_barrier = ++timeline.now;
  poison_lds(launch);
  begin_workgroup_checks();
  run_workgroup(launch);
}

void dry_run(const Launch& launch, uint64_t number) {
  if (!setjmp(after_workgroup)) run_numbered(launch, number);
}

void run_workgroups(const Launch& launch) {
  const uint64_t last = uint64_t{launch.grid[0]} * launch.grid[1] * launch.grid[2] - 1;
  if (kb_conditions.is_dry_run) {
    dry_run(launch, 0);
    dry_run(launch, last);
    return;
  }
  for (uint64_t done = 0; done <= last; ++done) {
    run_numbered(launch, runs_in_reverse() ? last - done : done);
  }
}

}  // namespace

bool run_grid(const Launch& launch) {
  std::lock_guard lock(one_launch_at_a_time);
  if (kb_conditions.is_dry_run && ++launch.kernel->history.dry_runs > kDryRunsOfAKernel) {
    return true;
  }
  report_faults_on_this_thread();
  describe(launch);
  running_launch = &launch;
  timeline = {};
  kb_site = nullptr;
  is_supported = true;
  begin_checks(launch);
  if (!setjmp(after_launch)) run_workgroups(launch);
  end_checks();
  running_launch = nullptr;
  return is_supported;
}

void abandon_launch() {
  settle_last_store();
  std::longjmp(after_launch, 1);
}

void abandon_workgroup() { std::longjmp(after_workgroup, 1); }

void stop_as_unsupported(const char* feature) {
  kb_unsupported_feature = feature;
  is_supported = false;
  abandon_launch();
}

KB_EXPORT void kb_unsupported(const char* feature) { stop_as_unsupported(feature); }

KB_EXPORT uint32_t kb_amdgcn_workitem_id_x() { return running_thread->id[0]; }
KB_EXPORT uint32_t kb_amdgcn_workitem_id_y() { return running_thread->id[1]; }
KB_EXPORT uint32_t kb_amdgcn_workitem_id_z() { return running_thread->id[2]; }
KB_EXPORT uint32_t kb_amdgcn_workgroup_id_x() { return running_workgroup[0]; }
KB_EXPORT uint32_t kb_amdgcn_workgroup_id_y() { return running_workgroup[1]; }
KB_EXPORT uint32_t kb_amdgcn_workgroup_id_z() { return running_workgroup[2]; }
KB_EXPORT void* kb_amdgcn_implicitarg_ptr() { return &implicit_arguments; }
KB_EXPORT void* kb_amdgcn_dispatch_ptr() { return &dispatch_packet; }
KB_EXPORT uint32_t kb_amdgcn_wavefrontsize() { return kWaveSize; }

}  // namespace kernelbench
