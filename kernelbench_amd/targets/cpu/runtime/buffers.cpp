// The address and the range check of a buffer access: sections 9.1.5 and 9.1.8 of the CDNA4 guide.
// docs/fast-paths.md says where this follows AMD's own emulator instead.
#include <bit>

#include "fast_paths.h"

namespace kernelbench {
namespace {

struct Descriptor {
  uint64_t base : 48;
  uint64_t stride : 14;
  uint64_t swizzles_cache : 1;
  uint64_t swizzles : 1;
  uint64_t records : 32;
  uint64_t selects_and_number_format : 15;
  uint64_t data_format : 4;
  uint64_t paging_and_index_stride : 4;
  uint64_t adds_lane : 1;
  uint64_t rest : 8;
};

struct Reach {
  uint64_t offset_bytes;
  uint64_t bytes_in_range;
};

void report(const char* place, const char* what) {
  if (is_new_at("descriptor", place)) report_fault("descriptor", site_at(place), what);
}

// A tensor that goes on past the range shows that the author may not expect this zero.
void note_scalar_offset(const Descriptor& buffer, uint64_t offset_bytes, const char* place) {
  const char* base = reinterpret_cast<const char*>(buffer.base);
  const std::optional<Span> tensor = find_allocation(base);
  if (!tensor || base + offset_bytes >= static_cast<char*>(tensor->address) + tensor->bytes) return;
  report(place,
         "buffer access that only its scalar offset puts out of range, so it reads zero or writes "
         "nothing: the card counts that offset too against the descriptor's size");
}

}  // namespace

// `index` is negative for a raw access. Each piece of `piece_bytes` is in range or not by itself.
KB_EXPORT Reach kb_amdgcn_emulated_buffer_reach(uint64_t low, uint64_t high, int64_t index,
                                                uint32_t offset, uint32_t scalar_offset,
                                                uint32_t bytes, uint32_t piece_bytes,
                                                const char* place) {
  const uint64_t halves[] = {low, high};
  const auto buffer = std::bit_cast<Descriptor>(halves);
  if (buffer.adds_lane) stop_as_unsupported("a buffer descriptor with ADD_TID_ENABLE");
  if (!buffer.data_format) {
    if (buffer.records) {
      report(place,
             "access through a buffer descriptor whose DATA_FORMAT is 0, so it reads zero or "
             "writes nothing: pass 0x00020000 as its flags");
    }
    return {0, 0};
  }
  const uint64_t start = uint64_t{offset} + scalar_offset, records = buffer.records;
  if (index >= 0 && buffer.stride) {
    if (buffer.swizzles) stop_as_unsupported("an indexed access to a swizzled buffer");
    return {index * buffer.stride + start, uint64_t(index) < records ? bytes : 0};
  }
  if (start + bytes <= records) return {start, bytes};
  if (start < records) return {start, (records - start) / piece_bytes * piece_bytes};
  if (offset < records) note_scalar_offset(buffer, start, place);
  return {start, 0};
}

}  // namespace kernelbench
