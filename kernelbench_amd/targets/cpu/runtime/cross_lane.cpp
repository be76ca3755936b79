// The instructions through which the lanes of a wave see each other.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <type_traits>

#include "emulator.h"

// See fiber_switch.S.
#pragma clang attribute push([[gnu::function_return("thunk-extern")]], apply_to = function)

namespace kernelbench {
namespace {

constexpr int kNoLane = -1;

template <class T>
uint64_t to_bits(T value) {
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  return bits;
}

template <class T>
T from_bits(uint64_t bits) {
  T value;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

// A lane that is switched off supplies zero.
template <class T>
T read_lane(T value, uint32_t source) {
  const Exchange& offered = exchange(to_bits(value));
  source %= kWaveSize;
  return from_bits<T>(offered.has(source) ? offered.values[source] : 0);
}

template <class T>
T read_first_lane(T value) {
  const Exchange& offered = exchange(to_bits(value));
  return from_bits<T>(offered.values[std::countr_zero(offered.active)]);
}

int quad_source(uint32_t pattern, int lane) {
  return (lane & ~3) | (pattern >> 2 * (lane & 3) & 3);
}

// The lane that a DPP control word has `lane` read. A row is 16 lanes.
int dpp_source(uint32_t control, int lane) {
  const int row_start = lane & ~15, column = lane & 15, amount = control & 15;
  if (control <= 0xFF) return quad_source(control, lane);
  switch (control & ~15u) {
    case 0x100:  // row_shl
      return column + amount < 16 ? lane + amount : kNoLane;
    case 0x110:  // row_shr
      return column >= amount ? lane - amount : kNoLane;
    case 0x120:  // row_ror
      return row_start | ((column - amount) & 15);
    case 0x150:  // row_newbcast
      return row_start | amount;
  }
  switch (control) {
    case 0x130:  // wave_shl
      return lane < 63 ? lane + 1 : kNoLane;
    case 0x134:  // wave_rol
      return (lane + 1) & 63;
    case 0x138:  // wave_shr
      return lane > 0 ? lane - 1 : kNoLane;
    case 0x13C:  // wave_ror
      return (lane - 1) & 63;
    case 0x140:  // row_mirror
      return lane ^ 15;
    case 0x141:  // row_half_mirror
      return lane ^ 7;
    case 0x142:  // row_bcast:15
      return lane >= 16 ? row_start - 1 : kNoLane;
    case 0x143:  // row_bcast:31
      return lane >= 32 ? 31 : kNoLane;
  }
  stop_as_unsupported("this DPP control word");
}

template <class T>
T update_dpp(T old, T value, uint32_t control, uint32_t rows, uint32_t banks, bool zero_if_absent) {
  const Exchange& offered = exchange(to_bits(value));
  const int lane = running_thread->lane;
  if (!(rows >> lane / 16 & 1) || !(banks >> lane % 16 / 4 & 1)) return old;
  const int source = dpp_source(control, lane);
  if (source == kNoLane || !offered.has(source)) return zero_if_absent ? T{} : old;
  return from_bits<T>(offered.values[source]);
}

// Returned in the same registers as LLVM's { i32, i32 }.
struct Pair {
  uint64_t first, second;
};

// `first` of the lanes that have the bit `distance` trades with `second` of those that lack it.
Pair swap_rows(uint32_t first, uint32_t second, uint32_t distance) {
  const uint32_t lane = running_thread->lane;
  const bool is_upper = lane & distance;
  const Exchange& offered = exchange(is_upper ? first : second);
  if (!offered.has(lane ^ distance)) {
    stop_as_unsupported("a permlane swap with a lane that is switched off");
  }
  const uint64_t received = offered.values[lane ^ distance];
  return is_upper ? Pair{received, second} : Pair{first, received};
}

template <class T, class Combine>
T reduce(T value, Combine combine) {
  const Exchange& offered = exchange(to_bits(value));
  T total = from_bits<T>(offered.values[std::countr_zero(offered.active)]);
  for (uint64_t rest = offered.active; rest &= rest - 1;) {
    total = combine(total, from_bits<T>(offered.values[std::countr_zero(rest)]));
  }
  return total;
}

// LLVM numbers a comparison of floats by the relations in which it holds.
enum Relation : uint32_t { kEqual = 1, kGreater = 2, kLess = 4, kUnordered = 8 };

template <class T>
uint64_t vote_on(T a, T b, uint32_t relations) {
  const Relation relation = a == b ? kEqual : a > b ? kGreater : a < b ? kLess : kUnordered;
  return exchange(relations & relation).nonzero;
}

template <class T>
uint64_t vote_on_integers(T a, T b, uint32_t predicate) {
  constexpr uint32_t kFirst = 32, kFirstOrdering = 34, kFirstSigned = 38;
  constexpr uint32_t kOrderings[] = {kGreater, kGreater | kEqual, kLess, kLess | kEqual};
  if (predicate < kFirstOrdering) return vote_on(a, b, predicate == kFirst ? kEqual : ~kEqual);
  const uint32_t relations = kOrderings[(predicate - kFirstOrdering) % 4];
  if (predicate < kFirstSigned) return vote_on(a, b, relations);
  return vote_on<std::make_signed_t<T>>(a, b, relations);
}

}  // namespace

// A one-bit argument arrives with its other bits undefined, so each is taken wide and masked.

KB_EXPORT void kb_amdgcn_s_barrier() { wait_at_barrier(); }
KB_EXPORT void kb_amdgcn_wave_barrier() { exchange(0); }
KB_EXPORT void kb_amdgcn_s_sleep(uint32_t) { exchange(0); }
KB_EXPORT uint64_t kb_amdgcn_ballot_i64(uint32_t vote) { return exchange(vote & 1).nonzero; }
KB_EXPORT uint32_t kb_amdgcn_ballot_i32(uint32_t vote) { return exchange(vote & 1).nonzero; }

KB_EXPORT bool kb_amdgcn_inverse_ballot_i64(uint64_t mask) {
  return mask >> running_thread->lane & 1;
}

KB_EXPORT uint64_t kb_amdgcn_icmp_i64_i16(uint32_t a, uint32_t b, uint32_t predicate) {
  return vote_on_integers<uint16_t>(a, b, predicate);
}

KB_EXPORT uint64_t kb_amdgcn_icmp_i64_i32(uint32_t a, uint32_t b, uint32_t predicate) {
  return vote_on_integers(a, b, predicate);
}

KB_EXPORT uint64_t kb_amdgcn_icmp_i64_i64(uint64_t a, uint64_t b, uint32_t predicate) {
  return vote_on_integers(a, b, predicate);
}

KB_EXPORT uint64_t kb_amdgcn_fcmp_i64_f32(float a, float b, uint32_t relations) {
  return vote_on(a, b, relations);
}

KB_EXPORT uint64_t kb_amdgcn_fcmp_i64_f64(double a, double b, uint32_t relations) {
  return vote_on(a, b, relations);
}

KB_EXPORT Pair kb_amdgcn_permlane16_swap(uint32_t a, uint32_t b) { return swap_rows(a, b, 16); }
KB_EXPORT Pair kb_amdgcn_permlane32_swap(uint32_t a, uint32_t b) { return swap_rows(a, b, 32); }

KB_EXPORT uint32_t kb_amdgcn_mov_dpp_i32(uint32_t value, uint32_t control, uint32_t rows,
                                         uint32_t banks, uint32_t bound_control) {
  return update_dpp(value, value, control, rows, banks, bound_control & 1);
}

KB_EXPORT uint32_t kb_amdgcn_ds_bpermute(uint32_t byte_address, uint32_t value) {
  return read_lane(value, byte_address / 4);
}

KB_EXPORT uint32_t kb_amdgcn_ds_permute(uint32_t byte_address, uint32_t value) {
  const Exchange& offered = exchange(uint64_t{byte_address / 4 % kWaveSize} << 32 | value);
  // Of several lanes that send to this one, the highest wins.
  for (int sender = kWaveSize - 1; sender >= 0; --sender) {
    if (offered.has(sender) && offered.values[sender] >> 32 == running_thread->lane) {
      return offered.values[sender];
    }
  }
  return 0;
}

KB_EXPORT uint32_t kb_amdgcn_ds_swizzle(uint32_t value, uint32_t pattern) {
  const uint32_t lane = running_thread->lane;
  if (pattern >= 0xC000) stop_as_unsupported("the rotate and FFT modes of ds_swizzle");
  if (pattern & 0x8000) return read_lane(value, quad_source(pattern, lane));
  const uint32_t keep = pattern & 31, set = pattern >> 5 & 31, flip = pattern >> 10 & 31;
  return read_lane(value, (lane & 32) | (((lane & keep) | set) ^ flip));
}

#define KB_DEFINE_FOR_TYPE(suffix, T)                                                        \
  KB_EXPORT T kb_amdgcn_readlane_##suffix(T value, uint32_t source) {                        \
    return read_lane(value, source);                                                         \
  }                                                                                          \
  KB_EXPORT T kb_amdgcn_readfirstlane_##suffix(T value) { return read_first_lane(value); }   \
  KB_EXPORT T kb_amdgcn_writelane_##suffix(T value, uint32_t target, T old) {                \
    const T uniform = read_first_lane(value);                                                \
    return running_thread->lane == target % kWaveSize ? uniform : old;                       \
  }                                                                                          \
  KB_EXPORT T kb_amdgcn_update_dpp_##suffix(T old, T value, uint32_t control, uint32_t rows, \
                                            uint32_t banks, uint32_t bound_control) {        \
    return update_dpp(old, value, control, rows, banks, bound_control & 1);                  \
  }

// These only move bits, so all that matters of a type is the kind of register that it comes in.
KB_DEFINE_FOR_TYPE(i16, uint64_t)
KB_DEFINE_FOR_TYPE(i32, uint64_t)
KB_DEFINE_FOR_TYPE(i64, uint64_t)
KB_DEFINE_FOR_TYPE(p0, uint64_t)
KB_DEFINE_FOR_TYPE(p1, uint64_t)
KB_DEFINE_FOR_TYPE(p3, uint64_t)
KB_DEFINE_FOR_TYPE(f16, double)
KB_DEFINE_FOR_TYPE(bf16, double)
KB_DEFINE_FOR_TYPE(f32, double)
KB_DEFINE_FOR_TYPE(f64, double)
KB_DEFINE_FOR_TYPE(v2i16, double)
KB_DEFINE_FOR_TYPE(v2f16, double)
KB_DEFINE_FOR_TYPE(v2bf16, double)
KB_DEFINE_FOR_TYPE(v2i32, double)
KB_DEFINE_FOR_TYPE(v2f32, double)
KB_DEFINE_FOR_TYPE(v4i16, double)
KB_DEFINE_FOR_TYPE(v4f16, double)

#define KB_DEFINE_REDUCTION(name, T, start, combined)           \
  KB_EXPORT T kb_amdgcn_wave_reduce_##name(T value) {           \
    return reduce<T>(start, [](T a, T b) { return combined; }); \
  }

#define KB_DEFINE_INTEGER_REDUCTIONS(bits)                                 \
  KB_DEFINE_REDUCTION(add_i##bits, uint##bits##_t, value, a + b)           \
  KB_DEFINE_REDUCTION(sub_i##bits, uint##bits##_t, -value, a + b)          \
  KB_DEFINE_REDUCTION(min_i##bits, int##bits##_t, value, std::min(a, b))   \
  KB_DEFINE_REDUCTION(max_i##bits, int##bits##_t, value, std::max(a, b))   \
  KB_DEFINE_REDUCTION(umin_i##bits, uint##bits##_t, value, std::min(a, b)) \
  KB_DEFINE_REDUCTION(umax_i##bits, uint##bits##_t, value, std::max(a, b)) \
  KB_DEFINE_REDUCTION(and_i##bits, uint##bits##_t, value, (a & b))         \
  KB_DEFINE_REDUCTION(or_i##bits, uint##bits##_t, value, a | b)            \
  KB_DEFINE_REDUCTION(xor_i##bits, uint##bits##_t, value, a ^ b)

KB_DEFINE_INTEGER_REDUCTIONS(32)
KB_DEFINE_INTEGER_REDUCTIONS(64)
KB_DEFINE_REDUCTION(fadd_f32, float, value, a + b)
KB_DEFINE_REDUCTION(fsub_f32, float, -value, a + b)
KB_DEFINE_REDUCTION(fmin_f32, float, value, std::fmin(a, b))
KB_DEFINE_REDUCTION(fmax_f32, float, value, std::fmax(a, b))

}  // namespace kernelbench

#pragma clang attribute pop
