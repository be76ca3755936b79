// Words the sanitizer's faults, and keeps them for runtime/sanitizer.py.
#include <cxxabi.h>
#include <dlfcn.h>

#include <cstring>
#include <utility>

#include "helpers.h"
#include "sanitizer.h"

namespace kernelbench {
namespace {

constexpr size_t kMaxFaultsOfAKind = 4;

std::vector<std::pair<const char*, const Site*>> known_faults;
std::string untaken_lines;

std::string triple(const uint32_t* id) {
  return "(" + std::to_string(id[0]) + ", " + std::to_string(id[1]) + ", " + std::to_string(id[2]) +
         ")";
}

}  // namespace

std::string kernel_name() {
  const char* mangled = running_launch->kernel->name.c_str();
  char* demangled = abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr);
  std::string name = demangled ? demangled : mangled;
  free(demangled);
  // Its parameters would only bury the rest.
  if (name.starts_with("void ")) name.erase(0, 5);
  for (size_t at = name.size(), depth = 0; name.ends_with(')') && at-- > 0;) {
    depth += (name[at] == ')') - (name[at] == '(');
    if (depth == 0) return name.substr(0, at);
  }
  return name;
}

bool is_new_fault(const char* kind, const Site* site) {
  size_t of_this_kind = 0;
  for (const auto& [known_kind, known_site] : known_faults) {
    if (std::strcmp(known_kind, kind)) continue;
    if (known_site == site || (known_site && site && known_site->place == site->place))
      return false;
    ++of_this_kind;
  }
  if (of_this_kind >= kMaxFaultsOfAKind) return false;
  known_faults.emplace_back(kind, site);
  return true;
}

// The judge turns what is in braces into a line of the submitted file.
std::string place_of(const Site* site) {
  Dl_info library;
  if (!site || !*site->place || !dladdr(site->place, &library)) return "";
  const char* slash = std::strrchr(library.dli_fname, '/');
  return std::string(" at {") + (slash ? slash + 1 : library.dli_fname) + "|" + site->place + "}";
}

std::string thread_name(uint32_t index) {
  const uint32_t* block = running_launch->block;
  const uint32_t id[] = {index % block[0], index / block[0] % block[1],
                         index / block[0] / block[1]};
  return "thread " + triple(id);
}

std::string running_position() {
  return "workgroup " + triple(running_workgroup) + ", " + thread_name(running_thread->index);
}

std::string running_kernel(const Site* site) { return "kernel " + kernel_name() + place_of(site); }

void report_fault(const char* kind, const Site* site, const std::string& what) {
  keep_to_one_process();
  const std::string position = site ? ", " + running_position() : "";
  untaken_lines += std::string(kind) + " " + running_kernel(site) + position + ": " + what + "\n";
}

// A line of "kind message" for each fault since the last call.
KB_EXPORT const char* kb_take_faults() {
  static std::string lines;
  lines = std::exchange(untaken_lines, "");
  known_faults.clear();
  return lines.c_str();
}

}  // namespace kernelbench
