// What the runtime's halves of fast_paths/ share.
#pragma once

#include <optional>

#include "sanitizer.h"

namespace kernelbench {

// lds_addresses.cpp
std::optional<int32_t> lds_address(const void* pointer);
KB_EXPORT char* kb_amdgcn_emulated_lds_pointer(int32_t address);

// pending_loads.cpp
// Device code names a line of the source by a constant string.
const Site* site_at(const char* place);
// True the first time in a call, when the fault is worth describing.
inline bool is_new_at(const char* kind, const char* place) {
  return kb_conditions.sanitizes && is_new_fault(kind, site_at(place));
}

}  // namespace kernelbench
