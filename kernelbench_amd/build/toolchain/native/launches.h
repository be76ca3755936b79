// What the hooks for launches share.
#pragma once

#include <vector>

#include "hooks.h"

// The same layout as dim3. With it and plain pointers, no vendor header is needed.
struct Extent {
  unsigned x, y, z;
};

namespace kernelbench {

// hipLaunchConfig_t and cudaLaunchConfig_t.
struct Configuration {
  struct Attribute {
    int id;
    alignas(8) int value[16];
  };
  Extent grid, block;
  size_t lds_bytes;
  void* stream;
  const Attribute* attributes;
  unsigned attribute_count;

  bool is_cooperative() const {
    constexpr int kCooperative = 2;
    for (unsigned index = 0; index < attribute_count; ++index) {
      if (attributes[index].id == kCooperative) return attributes[index].value[0];
    }
    return false;
  }
};

// Makes the call, counts it and tells of it.
int launch(const void* kernel, const Configuration& how, bool is_cooperative, void** arguments,
           const std::function<int()>& call);
// Makes the call and counts it. The submission is then unsupported, as no plan can hold `what`.
int launch_unfollowed(const char* what, const std::function<int()>& call);
// Whether it stands for a kernel of an extension's, as one from hipGetFuncBySymbol does.
bool is_known_handle(const void* function);
std::vector<uint32_t> argument_sizes_of(const void* kernel);

}  // namespace kernelbench
