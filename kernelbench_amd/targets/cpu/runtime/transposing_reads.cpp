// DS_READ_*_TR_*: section 11.4 of the CDNA4 guide.
//
// What 16 lanes have read, in order, is a matrix of 16 columns, and each of them gets one column.
#include <cstring>

#include "fast_paths.h"

namespace kernelbench {

// A lane offers `part` of what it has read at `source`. Only 6-bit elements come in two parts.
KB_EXPORT void kb_amdgcn_emulated_transpose(void* column, uint64_t bits, uint32_t element_bits,
                                            uint32_t part, const void* source, const char* place) {
  constexpr uint32_t kColumns = 16;
  const bool is_wide = element_bits == 6;
  if (lds_address(source).value_or(0) % (is_wide ? 4 : 8)) {
    if (is_new_at("misaligned", place)) {
      report_fault("misaligned", site_at(place), "transposing LDS read at a misaligned address");
    }
    if (kb_conditions.sanitizes) std::memset(&bits, kb_conditions.poison_byte, sizeof bits);
  }
  const Exchange& offered = exchange(bits);
  if (~offered.active) stop_as_unsupported("a transposing LDS read that only some lanes reach");
  const uint32_t rows = is_wide ? kColumns : 64 / element_bits, per_part = is_wide ? 8 : rows;
  const uint32_t lane = running_thread->lane, element = lane % rows;
  if (element / per_part != part) return;
  const uint64_t* first = offered.values + (lane & -kColumns) + lane % kColumns / rows;
  const uint32_t shift = element % per_part * element_bits, mask = (1 << element_bits) - 1;
  unsigned __int128 gathered = 0;
  for (uint32_t row = rows; row-- > 0;) {
    gathered = gathered << element_bits | (first[row * (kColumns / rows)] >> shift & mask);
  }
  std::memcpy(column, &gathered, sizeof gathered);
}

}  // namespace kernelbench
