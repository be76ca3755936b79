// Says which kernel and thread was running when device code brought the process down.
#include <cxxabi.h>
#include <signal.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "emulator.h"

namespace kernelbench {
namespace {

void report(const char* what) {
  if (!running_launch) return;
  const char* mangled = running_launch->kernel->name.c_str();
  const char* demangled = abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr);
  const uint32_t *thread = running_thread->id, *workgroup = running_workgroup;
  dprintf(STDERR_FILENO, "\n%s in kernel %s, workgroup (%u, %u, %u), thread (%u, %u, %u)\n", what,
          demangled ? demangled : mangled, workgroup[0], workgroup[1], workgroup[2], thread[0],
          thread[1], thread[2]);
}

void on_signal(int number) {
  report(number == SIGFPE ? "integer division by zero" : "bad memory access");
  raise(number);
}

}  // namespace

void report_faults_on_this_thread() {
  thread_local bool installed = false;
  if (installed) return;
  installed = true;
  // The fault may be a lane's stack running out.
  constexpr size_t kHandlerStackBytes = 1 << 18;
  stack_t stack{.ss_sp = new char[kHandlerStackBytes], .ss_size = kHandlerStackBytes};
  sigaltstack(&stack, nullptr);
  struct sigaction action = {};
  action.sa_handler = on_signal;
  action.sa_flags = SA_ONSTACK | SA_RESETHAND | SA_NODEFER;
  for (int number : {SIGSEGV, SIGBUS, SIGFPE}) sigaction(number, &action, nullptr);
}

KB_EXPORT void kb_trap() {
  report("failed assert or trap");
  std::abort();
}

}  // namespace kernelbench
