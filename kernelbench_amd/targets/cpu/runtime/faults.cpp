// Says which kernel and thread was running when device code brought the process down.
#include <signal.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "sanitizer.h"

namespace kernelbench {
namespace {

void report(const char* what, const Site* site) {
  if (!running_launch) return;
  dprintf(STDERR_FILENO, "\n%s in %s, %s\n", what, running_kernel(site).c_str(),
          running_position().c_str());
}

void on_signal(int number) {
  // The first access to a page of unknown memory is always checked, so that one is the latest.
  number == SIGFPE ? report("integer division by zero", nullptr)
                   : report("bad memory access", kb_site);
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
  report("failed assert or trap", kb_site);
  std::abort();
}

}  // namespace kernelbench
