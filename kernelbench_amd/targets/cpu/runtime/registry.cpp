// Pairs the host's handles with device kernels and variables. Both halves of a source register
// as its library loads, in either order, under the id that stands in for its fat binary.
#include <dlfcn.h>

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
const char* newest_module_id;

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
  newest_module_id = module_id;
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

// A line of "address bytes name" for each.
KB_EXPORT const char* kb_emulated_variables(const FatBinaryWrapper* binary) {
  static std::string lines;
  lines.clear();
  for (const auto& [name, span] : variables) {
    if (name.first != binary->module_id) continue;
    lines += std::to_string(reinterpret_cast<uintptr_t>(span.address)) + " " +
             std::to_string(span.bytes) + " " + name.second + "\n";
  }
  return lines.c_str();
}

// A replay loads the device half alone, through functions shaped like HIP's for modules.

KB_EXPORT int kbModuleLoad(const char** module_id, const char* path) {
  newest_module_id = nullptr;
  return !(dlopen(path, RTLD_NOW) && (*module_id = newest_module_id));
}

KB_EXPORT int kbModuleGetFunction(const void** function, const char* module_id, const char* name) {
  const auto found = kernels.find({module_id, name});
  if (found == kernels.end()) return 1;
  device_names[*function = &found->second] = found->first;
  return 0;
}

KB_EXPORT int kbModuleGetGlobal(void** address, size_t* bytes, const char* module_id,
                                const char* name) {
  const auto found = variables.find({module_id, name});
  if (found == variables.end()) return 1;
  *address = found->second.address, *bytes = found->second.bytes;
  return 0;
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
