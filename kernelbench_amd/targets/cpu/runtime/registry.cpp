// Pairs the host's handles with device kernels and variables. Both halves of a source register
// as its library loads, in either order, under the id that stands in for its fat binary.
#include <map>

#include "emulator.h"

namespace kernelbench {
namespace {

using DeviceName = std::pair<std::string, std::string>;  // The module's id, and the symbol.

struct FatBinaryWrapper {
  uint32_t magic;
  uint32_t version;
  const char* module_id;
};

std::map<const void*, DeviceName> device_names;
std::map<DeviceName, Kernel> kernels;
std::map<DeviceName, Span> variables;
Kernel* newest_kernel;

template <class T>
const T* find(const std::map<DeviceName, T>& registered, const void* host_address) {
  auto name = device_names.find(host_address);
  if (name == device_names.end()) return nullptr;
  auto found = registered.find(name->second);
  return found == registered.end() ? nullptr : &found->second;
}

}  // namespace

const Kernel* find_kernel(const void* host_address) { return find(kernels, host_address); }
const Span* find_variable(const void* host_address) { return find(variables, host_address); }

KB_EXPORT void kb_register_kernel(const char* module_id, const char* name, void (*entry)(void**),
                                  uint32_t needs_fibers, uint32_t launch_bound, uint32_t may_poll) {
  newest_kernel = &(kernels[{module_id, name}] = {name, entry, needs_fibers || may_poll,
                                                  launch_bound, may_poll != 0});
}

KB_EXPORT void kb_register_lds(void* address, size_t bytes) {
  newest_kernel->static_lds.push_back({address, bytes});
}

KB_EXPORT void kb_register_variable(const char* module_id, const char* name, void* address,
                                    size_t bytes) {
  variables[{module_id, name}] = {address, bytes};
  kb_track(address, bytes);
}

// clang's host code calls these. Their trailing parameters are of no use here.

KB_EXPORT const FatBinaryWrapper* __hipRegisterFatBinary(const FatBinaryWrapper* binary) {
  return binary;
}

KB_EXPORT void __hipUnregisterFatBinary(const FatBinaryWrapper*) {}

KB_EXPORT int __hipRegisterFunction(const FatBinaryWrapper* binary, const void* host_address,
                                    const char* name) {
  device_names[host_address] = {binary->module_id, name};
  return 0;
}

KB_EXPORT void __hipRegisterVar(const FatBinaryWrapper* binary, const void* host_address,
                                const char* name) {
  device_names[host_address] = {binary->module_id, name};
}

}  // namespace kernelbench
