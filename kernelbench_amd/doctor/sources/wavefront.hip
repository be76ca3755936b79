// The operations through which the 64 lanes of an AMD wavefront see each other.
#include "probe.h"

// clang has no builtin for it.
extern "C" __device__ int writelane(int, int, int) asm("llvm.amdgcn.writelane.i32");

namespace {

struct Lane {
  int id;
  int small;  // From -4 to 4.
  int v, u;   // No two lanes have the same.
};

// In the lanes that take no part, the record has -1.
#define IN_A_BRANCH(name, expression)           \
  {                                             \
    int result = -1;                            \
    if (lane.id % 5 > 1) result = (expression); \
    out.add(name " in a branch", result);       \
  }

#define MASK(name, expression)                    \
  {                                               \
    const unsigned long long mask = (expression); \
    out.add(name, low(mask), high(mask));         \
  }

__device__ void shuffles(Records& out, Lane lane) {
  out.add("__shfl(5 * lane + 1)", __shfl(lane.v, 5 * lane.id + 1));
  out.add("__shfl_up(33)", __shfl_up(lane.v, 33));
  out.add("__shfl_down(32)", __shfl_down(lane.v, 32));
  out.add("__shfl_xor(47)", __shfl_xor(lane.v, 47));
  out.add("__shfl_xor(16, width 16)", __shfl_xor(lane.v, 16, 16));
}

__device__ void votes(Records& out, Lane lane) {
  MASK("ballot", __builtin_amdgcn_ballot_w64(lane.small > 0));
  IN_A_BRANCH("ballot", high(__builtin_amdgcn_ballot_w64(lane.small > 0)));
  out.add("__any and __all", __any(lane.v > 600), __all(lane.v < 600));
  const unsigned long long voters = __builtin_amdgcn_ballot_w64(lane.small < 0);
  const int below = __builtin_amdgcn_mbcnt_lo(low(voters), 100);
  out.add("mbcnt_lo and mbcnt_hi", below, __builtin_amdgcn_mbcnt_hi(high(voters), below));
#if __has_builtin(__builtin_amdgcn_inverse_ballot_w64)
  out.add("inverse_ballot", __builtin_amdgcn_inverse_ballot_w64(voters >> 3));
#else
  out.lack("inverse_ballot");
#endif

  // The last arguments are LLVM's numbers for the comparisons.
  const int a = lane.small, b = lane.id % 3 - 1;
  MASK("icmp ==", __builtin_amdgcn_uicmp(a, b, 32));
  MASK("icmp !=", __builtin_amdgcn_uicmp(a, b, 33));
  MASK("icmp unsigned >", __builtin_amdgcn_uicmp(a, b, 34));
  MASK("icmp signed <", __builtin_amdgcn_sicmp(a, b, 40));
  MASK("icmp unsigned <= of 64 bits", __builtin_amdgcn_uicmpl(a, b, 37));
  MASK("icmp signed >= of 64 bits", __builtin_amdgcn_sicmpl(a, b, 39));
  const float or_nan = a == 4 ? __builtin_nanf("") : a;
  MASK("fcmp >=", __builtin_amdgcn_fcmpf(or_nan, b, 3));
  MASK("fcmp < or unordered", __builtin_amdgcn_fcmpf(or_nan, b, 12));
  MASK("fcmp != of doubles", __builtin_amdgcn_fcmp(or_nan, b, 6));
}

__device__ void single_lanes(Records& out, Lane lane) {
  out.add("readlane", __builtin_amdgcn_readlane(lane.v, 9), __builtin_amdgcn_readlane(lane.v, 50));
  out.add("readfirstlane", __builtin_amdgcn_readfirstlane(lane.v));
  IN_A_BRANCH("readfirstlane", __builtin_amdgcn_readfirstlane(lane.v));
  out.add("writelane", writelane(__builtin_amdgcn_readlane(lane.u, 9), 37, lane.v));
}

__device__ void permutes(Records& out, Lane lane) {
  const int scattered = 4 * (11 * lane.id + 7);  // In bytes, and past the last lane.
  out.add("ds_bpermute", __builtin_amdgcn_ds_bpermute(scattered, lane.v));
  IN_A_BRANCH("ds_bpermute", __builtin_amdgcn_ds_bpermute(scattered, lane.v));
  out.add("ds_permute", __builtin_amdgcn_ds_permute(scattered, lane.v));
  out.add("ds_permute, three to a lane", __builtin_amdgcn_ds_permute(lane.id / 3 * 4, lane.v));
  IN_A_BRANCH("ds_permute", __builtin_amdgcn_ds_permute(scattered, lane.v));
  out.add("ds_swizzle within fours", __builtin_amdgcn_ds_swizzle(lane.v, 0x8000 | 0x2D));
  out.add("ds_swizzle swap", __builtin_amdgcn_ds_swizzle(lane.v, 16 << 10 | 31));
  out.add("ds_swizzle and, or, xor", __builtin_amdgcn_ds_swizzle(lane.v, 5 << 10 | 3 << 5 | 26));
  IN_A_BRANCH("ds_swizzle", __builtin_amdgcn_ds_swizzle(lane.v, 1 << 10 | 31));
#ifdef __gfx950__
  const auto rows = __builtin_amdgcn_permlane16_swap(lane.v, lane.u, false, false);
  out.add("permlane16_swap", rows[0], rows[1]);
  const auto halves = __builtin_amdgcn_permlane32_swap(lane.v, lane.u, false, false);
  out.add("permlane32_swap", halves[0], halves[1]);
#endif
}

#define MOVED(control, rows, banks, zero_if_absent) \
  __builtin_amdgcn_update_dpp(lane.u, lane.v, control, rows, banks, zero_if_absent)

// The second register is with bound_ctrl.
#define DPP(name, control, rows, banks) \
  out.add("update_dpp " name, MOVED(control, rows, banks, false), MOVED(control, rows, banks, true))

__device__ void dpp(Records& out, Lane lane) {
  DPP("quad_perm:[1,3,2,0]", 0x2D, 15, 15);
  DPP("row_shl:3", 0x103, 15, 15);
  DPP("row_shr:5", 0x115, 15, 15);
  DPP("row_ror:7", 0x127, 15, 15);
  DPP("wave_shl:1", 0x130, 15, 15);
  DPP("wave_rol:1", 0x134, 15, 15);
  DPP("wave_shr:1", 0x138, 15, 15);
  DPP("wave_ror:1", 0x13C, 15, 15);
  DPP("row_mirror", 0x140, 15, 15);
  DPP("row_mirror within eights", 0x141, 15, 15);
  DPP("row_bcast:15", 0x142, 15, 15);
  DPP("row_bcast:15 row_mask:0xa", 0x142, 0xA, 15);
  DPP("row_bcast:31", 0x143, 15, 15);
  DPP("row_bcast:31 row_mask:0xc", 0x143, 0xC, 15);
  DPP("row_newbcast:6", 0x156, 15, 15);
  DPP("row_shr:1 row_mask:0x6 bank_mask:0xb", 0x111, 0x6, 0xB);
  IN_A_BRANCH("update_dpp row_shr:1", MOVED(0x111, 15, 15, false));
  IN_A_BRANCH("update_dpp row_shr:1 bound_ctrl", MOVED(0x111, 15, 15, true));
  out.add("mov_dpp row_shl:2 bound_ctrl", __builtin_amdgcn_mov_dpp(lane.v, 0x102, 15, 15, true));
}

#define REDUCE(name, value) \
  MASK("wave_reduce_" #name, (long long)__builtin_amdgcn_wave_reduce_##name(value, 0))

// `bits` has some bits that all lanes have, and some that none has.
#define INTEGER_REDUCTIONS(width, value, bits) \
  REDUCE(add_u##width, value);                 \
  REDUCE(sub_u##width, value);                 \
  REDUCE(min_i##width, value);                 \
  REDUCE(max_i##width, value);                 \
  REDUCE(min_u##width, value);                 \
  REDUCE(max_u##width, value);                 \
  REDUCE(and_b##width, bits);                  \
  REDUCE(or_b##width, bits);                   \
  REDUCE(xor_b##width, bits)

__device__ void reductions(Records& out, Lane lane) {
  const int mixed = lane.v - 200, bits = 16 * lane.v + 5;
#if __has_builtin(__builtin_amdgcn_wave_reduce_add_u64)
  INTEGER_REDUCTIONS(32, mixed, bits);
  INTEGER_REDUCTIONS(64, mixed * 0x10000001LL, bits * 0x10000001LL);
  IN_A_BRANCH("wave_reduce_add_u32", __builtin_amdgcn_wave_reduce_add_u32(mixed, 0));
#else
  out.lack("wave_reduce_");
#endif
#if __has_builtin(__builtin_amdgcn_wave_reduce_fadd_f32)
  REDUCE(fadd_f32, mixed);
  REDUCE(fsub_f32, mixed);
  REDUCE(fmin_f32, mixed);
  REDUCE(fmax_f32, mixed);
#else
  out.lack("wave_reduce_f");
#endif
}

#define IN_LDS(type, pointer) (__attribute__((address_space(3))) type*)(pointer)
using Words2 = int __attribute__((ext_vector_type(2)));
using Words3 = int __attribute__((ext_vector_type(3)));
using Shorts4 = short __attribute__((ext_vector_type(4)));

// Every address is inside `x`, whatever the card makes of the range.
__device__ void buffers(Records& out, Lane lane, const int* x) {
#if __has_builtin(__builtin_amdgcn_raw_buffer_load_b128)
  const auto load = [&](int scalar_offset, int flags) {
    const auto buffer = __builtin_amdgcn_make_buffer_rsrc(const_cast<int*>(x), 0, 598, flags);
    return __builtin_amdgcn_raw_buffer_load_b128(buffer, 16 * lane.id, scalar_offset, 0);
  };
  const auto ragged = load(0, 0x20000);
  out.add("buffer_load across the end", ragged[0], ragged[1], ragged[2], ragged[3]);
  out.add("buffer_load with soffset", load(256, 0x20000)[0]);
  out.add("buffer_load with no data format", load(0, 0)[0]);
#else
  out.lack("buffer_load");
#endif
}

#define LOAD_TO_LDS(bytes, offset)                                                             \
  for (int word = 0; word < 4; ++word) own[word] = 77;                                         \
  __syncthreads();                                                                             \
  __builtin_amdgcn_global_load_lds((__attribute__((address_space(1))) void*)(x + 4 * lane.id), \
                                   IN_LDS(void, lds), bytes, offset, 0);                       \
  __builtin_amdgcn_s_waitcnt(0);                                                               \
  __syncthreads();                                                                             \
  out.add("global_load_lds size:" #bytes " offset:" #offset, own[0], own[1], own[2], own[3])

__device__ void through_lds(Records& out, Lane lane, const int* x) {
  alignas(16) __shared__ int lds[4 * kLanes];
  int* own = lds + 4 * lane.id;
  LOAD_TO_LDS(1, 4);
  LOAD_TO_LDS(4, 4);
#ifdef __gfx950__
  LOAD_TO_LDS(12, 0);
  for (int word = 0; word < 4; ++word) own[word] = (4 * lane.id + word + 1) * 0x9E3779B1u;
  __syncthreads();
  const Shorts4 shorts = __builtin_amdgcn_ds_read_tr16_b64_v4i16(IN_LDS(Shorts4, own));
  out.add("ds_read_tr16", shorts[0], shorts[1], shorts[2], shorts[3]);
  const Words2 bytes = __builtin_amdgcn_ds_read_tr8_b64_v2i32(IN_LDS(Words2, own));
  out.add("ds_read_tr8", bytes[0], bytes[1]);
  const Words3 sixes = __builtin_amdgcn_ds_read_tr6_b96_v3i32(IN_LDS(Words3, own));
  out.add("ds_read_tr6", sixes[0], sixes[1], sixes[2]);
  const Words2 fours = __builtin_amdgcn_ds_read_tr4_b64_v2i32(IN_LDS(Words2, own));
  out.add("ds_read_tr4", fours[0], fours[1]);
#endif
}

}  // namespace

__global__ void __launch_bounds__(kLanes) wavefront(const int* x, int* rows) {
  Records out(rows);
  const int id = threadIdx.x;
  const Lane lane{id, x[id], 10 * id + 5 + x[id], 1000 + 10 * id + x[kLanes + id]};
  shuffles(out, lane);
  votes(out, lane);
  single_lanes(out, lane);
  permutes(out, lane);
  dpp(out, lane);
  reductions(out, lane);
  buffers(out, lane, x);
  through_lds(out, lane, x);
  out.end();
}

BIND_PROBE(wavefront)
