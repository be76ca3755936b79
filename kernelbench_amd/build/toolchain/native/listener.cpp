// Passes what the hooks see on to Python.
#include <mutex>
#include <utility>
#include <vector>

#include "hooks.h"

// A row of the table in direct_calls.S. One with no function ends it.
struct DirectCall {
  const char* function;
  int64_t count;
};

extern "C" {
__attribute__((weak)) void* PyGILState_GetThisThreadState();
__attribute__((weak)) bool kb_is_capturing(const void* stream);
// It says whether the call is to be made.
bool (*kb_listener)(const char* line);
}

namespace kernelbench {
namespace {

constexpr int kNotSupported = 801;  // In both HIP and CUDA.

std::mutex guard;
// Never destroyed, as an extension may call the runtime until the process ends.
auto& unread_lines = *new std::string;
auto& direct_call_tables = *new std::vector<DirectCall*>;

}  // namespace

std::string line_of(const char* kind, std::initializer_list<uint64_t> numbers) {
  std::string line = kind;
  for (uint64_t number : numbers) line += " " + std::to_string(number);
  return line;
}

std::string bytes_of(const void* address, size_t count) {
  std::string word = " x";
  for (const auto* byte = static_cast<const uint8_t*>(address); count--; ++byte) {
    word += {"0123456789abcdef"[*byte >> 4], "0123456789abcdef"[*byte & 15]};
  }
  return word;
}

bool is_read_later() { return !kb_listener || !PyGILState_GetThisThreadState(); }

void tell(const std::string& line) {
  if (is_read_later()) {
    std::lock_guard lock(guard);
    unread_lines += line + "\n";
  } else {
    kb_listener(line.c_str());
  }
}

int observe(const std::string& line, const std::function<int()>& call) {
  if (is_read_later()) {
    const int code = call();
    if (!code) tell(line);
    return code;
  }
  if (!kb_listener(("before " + line).c_str())) return 0;
  // The listener holds other threads back until it hears the outcome, even of a call that throws.
  struct Outcome {
    int code = kNotSupported;
    ~Outcome() { kb_listener(code ? "refused" : "done"); }
  } outcome;
  return outcome.code = call();
}

int lacks(const char* function) {
  tell(std::string("lacks") + bytes_of(function, std::string(function).size()));
  return kNotSupported;
}

bool is_captured_by_emulator(const void* stream) {
  return kb_is_capturing && kb_is_capturing(stream);
}

extern "C" void kb_register_direct_calls(DirectCall* table) { direct_call_tables.push_back(table); }

extern "C" const char* kb_take_unread_lines() {
  static auto& lines = *new std::string;
  std::lock_guard lock(guard);
  lines = std::exchange(unread_lines, "");
  for (DirectCall* row : direct_call_tables) {
    for (; row->function; ++row) {
      const std::string name = row->function;
      if (uint64_t count = __atomic_exchange_n(&row->count, 0, __ATOMIC_RELAXED)) {
        lines += line_of("direct", {count}) + bytes_of(name.data(), name.size()) + "\n";
      }
    }
  }
  return lines.c_str();
}

}  // namespace kernelbench
