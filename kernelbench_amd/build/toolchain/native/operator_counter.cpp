// Counts PyTorch's operators on every thread, whether Python or C++ calls them. It is cheap enough
// for timed calls. Of nested operators it counts the one that a dispatch mode would see.
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/record_function.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <mutex>
#include <string>
#include <unordered_map>
#include <utility>

namespace {

struct Operator {
  std::string name;
  // It only calls other operators, which are counted in its place.
  bool is_transparent;
  int64_t count;
};

struct InsideOperator : at::ObserverContext {};

c10::DispatchKey backend;
std::mutex guard;
// By the address of the name, which lasts as long as the operator's schema.
std::unordered_map<const char*, Operator> operators;
thread_local bool is_inside_operator = false;
bool left_the_stream = false;

bool is_on_another_stream() {
  if (backend != c10::DispatchKey::CUDA) return false;
  const auto* cards = c10::impl::getDeviceGuardImpl(c10::DeviceType::CUDA);
  const c10::Device card(c10::DeviceType::CUDA, 0);
  return cards->getStream(card) != cards->getDefaultStream(card);
}

bool is_transparent(const at::RecordFunction& call) {
  const auto name = call.operator_name();
  if (!name || !name->name.starts_with("aten::")) return true;
  const auto handle = c10::Dispatcher::singleton().findSchema(*name);
  return !handle || (handle->hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd) &&
                     !handle->hasKernelForDispatchKey(backend));
}

std::unique_ptr<at::ObserverContext> on_enter(const at::RecordFunction& call) {
  if (is_inside_operator) return nullptr;
  std::lock_guard lock(guard);
  auto [entry, is_new] = operators.try_emplace(call.name());
  if (is_new) {
    entry->second = {std::string(call.name()) + " " + call.overload_name(), is_transparent(call),
                     0};
  }
  if (entry->second.is_transparent) return nullptr;
  ++entry->second.count;
  left_the_stream |= is_on_another_stream();
  is_inside_operator = true;
  return std::make_unique<InsideOperator>();
}

void on_exit(const at::RecordFunction&, at::ObserverContext* context) {
  if (context) is_inside_operator = false;
}

}  // namespace

extern "C" void kb_start_counting_operators(bool is_on_card) {
  backend = is_on_card ? c10::DispatchKey::CUDA : c10::DispatchKey::CPU;
  at::addGlobalCallback(
      at::RecordFunctionCallback(on_enter, on_exit).scopes({at::RecordScope::FUNCTION}));
}

// Whether an operator has run on another stream than the default one since the last call.
extern "C" bool kb_take_left_the_stream() {
  std::lock_guard lock(guard);
  return std::exchange(left_the_stream, false);
}

// A line of "count name overload" for each operator that has run since the last call.
extern "C" const char* kb_take_operator_counts() {
  static std::string lines;
  std::lock_guard lock(guard);
  lines.clear();
  for (auto& [address, entry] : operators) {
    if (entry.count) lines += std::to_string(entry.count) + " " + entry.name + "\n";
    entry.count = 0;
  }
  return lines.c_str();
}
