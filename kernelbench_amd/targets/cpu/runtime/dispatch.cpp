// Runs a launch, and answers a kernel's questions about its grid.
#include <unistd.h>

#include <csetjmp>
#include <mutex>
#include <stdexcept>

#include "budget.h"
#include "helpers.h"
#include "grid_sync.h"
#include "sanitizer.h"

// The part past the limit keeps a stray access away from the runtime's own data.
extern "C" {
alignas(256) __attribute__((visibility("default"))) char kb_dynamic_lds[1 << 20];
const char* kb_unsupported_feature;
kernelbench::Conditions kb_conditions;
const kernelbench::Site* kb_site;
}

namespace kernelbench {

const Launch* running_launch;
const Thread* running_thread;
uint32_t running_workgroup[3];
Timeline timeline;
std::vector<Span> running_lds;

// The hidden kernel arguments of code object version 5 and later.
struct ImplicitArguments {
  uint32_t block_count[3];
  uint16_t group_size[3];
  uint16_t remainder[3];
  uint64_t reserved[2];
  uint64_t global_offset[3];
  uint16_t grid_dimensions;
  void* printf;
  void* hostcall;
  void* grid_sync;
  char unused[24];
  uint32_t dynamic_lds_bytes;
  char tail[132];
};
static_assert(offsetof(ImplicitArguments, printf) == 72);
static_assert(offsetof(ImplicitArguments, dynamic_lds_bytes) == 120);

KB_EXPORT ImplicitArguments implicit_arguments asm("kb_implicit_arguments");
ImplicitArguments implicit_arguments;

namespace {

// Even one workgroup that does the whole task naively needs less than this for each operation.
constexpr double kWorkPerOperation = 200;
constexpr int64_t kLaunchWork = 4000;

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
std::jmp_buf after_launch;
bool is_supported;

void describe(const Launch& launch) {
  for (int axis = 0; axis < 3; ++axis) {
    implicit_arguments.block_count[axis] = launch.grid[axis];
    implicit_arguments.group_size[axis] = dispatch_packet.workgroup_size[axis] = launch.block[axis];
    dispatch_packet.grid_size[axis] = launch.grid[axis] * launch.block[axis];
  }
  implicit_arguments.grid_dimensions = dispatch_packet.setup = 3;
  implicit_arguments.printf = empty_printf_buffer();
  implicit_arguments.grid_sync = prepare_grid_sync(launch);
  implicit_arguments.dynamic_lds_bytes = launch.dynamic_lds_bytes;
  dispatch_packet.group_segment_bytes =
      launch.dynamic_lds_bytes + launch.kernel->static_lds_bytes();
}

void run_checked(const Launch& launch) {
  report_faults_on_this_thread();
  describe(launch);
  running_launch = &launch;
  running_lds = launch.kernel->static_lds;
  running_lds.insert(running_lds.begin(), {kb_dynamic_lds, launch.dynamic_lds_bytes});
  timeline = {};
  kb_site = nullptr;
  is_supported = true;
  kb_begin_launch(launch.kernel->name.c_str(), kWorkPerOperation);
  kb_work_left -= kLaunchWork;
  if (is_sampled()) {
    static std::string name;
    kb_sample.kernel_name = (name = kernel_name()).c_str();
  }
  begin_checks(launch);
  if (!setjmp(after_launch)) run_workgroups();
  end_helpers();
  end_checks();
  flush_printf_buffer();
  kb_end_launch();
  running_launch = nullptr;
}

}  // namespace

bool run_grid(const Launch& launch) {
  std::lock_guard lock(one_launch_at_a_time);
  if (kb_conditions.is_dry_run) return true;
  if (!kb_stop) run_checked(launch);
  // Host code may ignore an error and launch for ever. On another thread, nothing would catch this.
  if (kb_stop && gettid() == getpid()) throw std::runtime_error(kb_stop);
  return is_supported && !kb_stop;
}

void abandon_launch() {
  settle_last_store();
  std::longjmp(after_launch, 1);
}

void stop_as_unsupported(const char* feature) {
  kb_unsupported_feature = feature;
  is_supported = false;
  abandon_launch();
}

KB_EXPORT void kb_unsupported(const char* feature) { stop_as_unsupported(feature); }

KB_EXPORT void* kb_amdgcn_dispatch_ptr() { return &dispatch_packet; }
KB_EXPORT uint32_t kb_amdgcn_wavefrontsize() { return kWaveSize; }

}  // namespace kernelbench
