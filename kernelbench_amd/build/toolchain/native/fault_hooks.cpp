// Tells host code that has touched an NVIDIA card's memory from any other segmentation fault.
// With a large BAR the host can address all of an AMD card's memory, so such code may run there.
#include <signal.h>
#include <unistd.h>

extern "C" __attribute__((weak)) int cudaPointerGetAttributes(void* attributes,
                                                              const void* address);

namespace {

constexpr int kDeviceMemory = 2;  // cudaMemoryTypeDevice
constexpr int kExitCode = 117;    // As runtime/child_process.py has it.

void on_fault(int number, siginfo_t* fault, void*) {
  alignas(8) int attributes[64] = {};  // A cudaPointerAttributes, which starts with that type.
  // CUDA reserves the card's addresses in the host's space, with no right to them.
  if (fault->si_code == SEGV_ACCERR && !cudaPointerGetAttributes(attributes, fault->si_addr) &&
      attributes[0] == kDeviceMemory) {
    _exit(kExitCode);
  }
  raise(number);
}

__attribute__((constructor)) void watch_faults() {
  struct sigaction action = {};
  sigaction(SIGSEGV, nullptr, &action);
  // The emulator has a handler of its own, and may run beside a torch that has loaded CUDA.
  if (!cudaPointerGetAttributes || action.sa_handler != SIG_DFL) return;
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO | SA_RESETHAND;
  sigaction(SIGSEGV, &action, nullptr);
}

}  // namespace
