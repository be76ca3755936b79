"""Buffers, loads to LDS, transposing reads, packed atomics and assembly, against PyTorch."""

import pytest
from wave_cases import score_cases

DECLARATIONS = """
#define BY_NAME(result, name, intrinsic, ...) \\
  extern "C" __device__ result name(__VA_ARGS__) asm("llvm.amdgcn." intrinsic);
BY_NAME(__uint128_t, load_128, "raw.buffer.load.i128", Int4, int, int, int)
BY_NAME(void, store_16, "raw.buffer.store.i16", short, Int4, int, int, int)
BY_NAME(Int2, load_record, "struct.buffer.load.v2i32", Int4, int, int, int, int)
BY_NAME(int, buffer_max, "raw.buffer.atomic.smax.i32", int, Int4, int, int, int)
BY_NAME(int, buffer_swap_if, "raw.buffer.atomic.cmpswap.i32", int, int, Int4, int, int, int)
BY_NAME(void, load_lds, "raw.buffer.load.lds", Int4, __attribute__((address_space(3))) int*, int,
        int, int, int, int)
#define RESOURCE(base, bytes) B(make_buffer_rsrc)(base, 0, bytes, 0x20000)
#define WAIT asm volatile("s_waitcnt vmcnt(0) lgkmcnt(0)" ::: "memory")
#define LANDED WAIT; __syncthreads(); r = ((Int4*)s)[lane]
#define STORED __syncthreads(); r = ((Int4*)z)[lane]
#define CLEARED(array) array[lane] = 0; __syncthreads()
#define SUMMED(array) __syncthreads(); r.x = array[lane % 4]
using Rows = __attribute__((address_space(3))) int* [2];
__device__ __noinline__ int pick(Rows& rows, int which) { return *rows[which]; }
__device__ __noinline__ int through(__amdgpu_buffer_rsrc_t buffer, int offset) {
  return B(raw_buffer_load_b32)(buffer, offset, 0, 0);
}
"""
FIRST = "x[:256]"
INDEX = "torch.arange(256)"


def summed(dtype):
    """Lane l adds the pair (v & 3, 1) to word l % 4."""
    return f"pair((v & 3).view(16, 4).sum(0)[lane % 4], 0 * v + 16, torch.{dtype})"


def transposed(width, words_per_lane=2):
    """Each 16 lanes read a matrix of 16 columns, row after row, and get a column each."""
    matrices = f"fields(x[:{64 * words_per_lane}].view(4, -1), {width}).view(4, -1, 16)"
    return f"words({matrices}.transpose(1, 2).reshape(64, -1), {width})"


def vector_alu(text, *inputs, constraint="=v"):
    operands = ", ".join(f'"v"({value})' for value in inputs)
    return f'asm("{text}" : "{constraint}"(r.x) : {operands})'


# Each pair is a kernel's statements and PyTorch's columns.
GROUPS = {
    "buffers": [
        # The range ends inside a lane's access, and inside a dword.
        (
            "r = B(raw_buffer_load_b128)(RESOURCE(x, 410), 16 * lane, 0, 0)",
            f"{FIRST} * ({INDEX} < 102)",
        ),
        (
            "r.xyz = B(raw_buffer_load_b96)(RESOURCE(x, 2048), 12 * lane, 1600, 0)",
            "nn.functional.pad(x[400:], (0, 80))",
        ),
        (
            "r.x = B(raw_buffer_load_b8)(RESOURCE(x, 33), lane, 0, 0);"
            "r.y = B(raw_buffer_load_b16)(RESOURCE(x, 64), 2 * (lane - 8), 0, 0)",
            "fields(x[:16], 8) * (lane < 33), nn.functional.pad(fields(x[:16], 16), (8, 24))",
        ),
        (
            "r = AS(Int4, load_128(descriptor(x, 800), 16 * lane, 0, 0))",
            f"{FIRST} * ({INDEX} < 200)",
        ),
        (
            "r.xy = load_record(descriptor(x, 40, 24), lane, 8, 4, 0)",
            "x[:384].view(64, 6)[:, 3:5] * (lane < 40)[:, None]",
        ),
        (
            "r.x = through(v & 1 ? RESOURCE(x, 100) : RESOURCE(z + 64, 256), 4 * lane)",
            "torch.where(v & 1 > 0, v * (lane < 25), u)",
        ),
        (
            "B(raw_buffer_store_b128)(Int4(u), RESOURCE(z, 600), 16 * lane, 0, 0); STORED",
            f"torch.where({INDEX} < 150, u.repeat_interleave(4), {FIRST})",
        ),
        (
            "store_16(u, descriptor(z, 800), v & 1 ? 16 * lane : 1 << 31, 0, 0); STORED; r.yzw = 0",
            "torch.where((v & 1 > 0) & (lane < 50), x[:256:4] & -65536 | u & 65535, x[:256:4])",
        ),
        (
            "r.x = buffer_max(u, descriptor(z, 128), 4 * lane, 0, 0); r.y = z[lane]",
            "v * (lane < 32), torch.where(lane < 32, v.maximum(u), v)",
        ),
        (
            "Int4 words = descriptor(x + 64, 128);"
            "r.x = through(*(__amdgpu_buffer_rsrc_t*)&words, 4 * lane)",
            "u * (lane < 32)",
        ),
        (
            "buffer_swap_if(7, v & ~1, descriptor(z, 256), 4 * lane, 0, 0); r.x = z[lane]",
            "torch.where(v & 1 > 0, v, 7)",
        ),
    ],
    "lds": [
        (
            "B(global_load_lds)(GLOBAL(x + 256 + 4 * lane), LDS(void, s), 16, 0, 0); LANDED",
            "x[256:]",
        ),
        # The offset moves both addresses, and the base is the first lane's.
        (
            "B(load_to_lds)(x + 300 - lane, LDS(void, s + 7 * lane), 4, 32, 0); LANDED",
            "torch.cat([x[:8], x[245:309].flip(0), x[72:256]])",
        ),
        (
            "B(global_load_lds)(GLOBAL(x + 256 + 3 * lane), LDS(void, s), 12, 0, 0); LANDED",
            "x[256:448], x[3:256:4]",
        ),
        (
            "B(global_load_lds)(GLOBAL((char*)x + lane), LDS(void, s), 1, 0, 0);"
            "B(global_load_lds)(GLOBAL((short*)x + lane), LDS(void, s + 64), 2, 0, 0);"
            "WAIT; r.x = s[lane]; r.y = s[64 + lane]",
            "fields(x[:16], 8), fields(x[:32], 16)",
        ),
        (
            "B(raw_ptr_buffer_load_lds)(RESOURCE(x, 2048), LDS(void, s), 16, 16 * lane, "
            "1544, 0, 0);"
            "LANDED",
            "nn.functional.pad(x[386:], (0, 130))",
        ),
        (
            "if (lane % 3) load_lds(descriptor(x, 2048), LDS(int, ADDRESS(s + 64)), 4, 4 * lane, "
            "0, 0, 0); WAIT; r.x = s[64 + lane]",
            "torch.where(lane % 3 > 0, v, u)",
        ),
        (
            "r.xy = AS(Int2, B(ds_read_tr16_b64_v4f16)((__attribute__((address_space(3))) "
            "Vector<__fp16, 4>*)(s + 2 * lane)))",
            transposed(16),
        ),
        ("r.xy = B(ds_read_tr8_b64_v2i32)(LDS(Int2, s + 2 * lane))", transposed(8)),
        ("r.xy = B(ds_read_tr4_b64_v2i32)(LDS(Int2, s + 2 * lane))", transposed(4)),
        ("r.xyz = B(ds_read_tr6_b96_v3i32)(LDS(Int3, s + 3 * lane))", transposed(6, 3)),
        (
            "Rows rows = {LDS(int, s + 64 + lane), LDS(int, s + lane)}; r.x = pick(rows, v & 1)",
            "torch.where(v & 1 > 0, v, u)",
        ),
        # An address is a small number, so it may be swizzled, or kept in 16 bits.
        (
            "extern __shared__ int d[]; d[lane] = u; "
            "volatile unsigned short at = ADDRESS(s + lane);"
            "r.x = *LDS(int, at ^ 1028); r.y = *LDS(int, ADDRESS(d) + (4 * lane ^ 4)); r.z = at",
            "x[lane ^ 257], u[lane ^ 1], 4 * lane",
        ),
    ],
    "atomics": [
        (
            "CLEARED(z); unsafeAtomicAdd((__half2*)z + lane % 4, __half2(v & 3, 1)); SUMMED(z)",
            summed("half"),
        ),
        (
            "CLEARED(s); unsafeAtomicAdd((__hip_bfloat162*)s + lane % 4,"
            "__hip_bfloat162(float(v & 3), 1.f)); SUMMED(s)",
            summed("bfloat16"),
        ),
        (
            "CLEARED(z); B(global_atomic_fadd_v2bf16)((Vector<short, 2>*)z + lane % 4,"
            "Vector<short, 2>{AS(short, __bf16(v & 3)), 0x3F80}); SUMMED(z)",
            summed("bfloat16"),
        ),
        (
            "CLEARED(s); B(ds_atomic_fadd_v2f16)(LDS(Half2, s + lane % 4),"
            "Half2{_Float16(v & 3), 1}); SUMMED(s)",
            summed("half"),
        ),
        (
            "CLEARED(z); B(raw_ptr_buffer_atomic_fadd_v2f16)(Half2{_Float16(v & 3), 1},"
            "RESOURCE(z, 12), lane % 4 * 4, 0, 0); SUMMED(z)",
            f"{summed('half')} * (lane % 4 < 3)[:, None]",
        ),
        (
            'CLEARED(z); asm volatile("buffer_atomic_pk_add_bf16 %0, %1, %2, 0 offen" :: '
            '"v"(AS(short, __bf16(v & 3)) | 0x3F800000), "v"(lane % 4 * 4), '
            '"s"(descriptor(z, 16)));'
            "WAIT; SUMMED(z)",
            summed("bfloat16"),
        ),
        (
            'asm volatile("global_atomic_add %0, %1, %2, off sc0\\n ds_max_i32 %3, '
            '%2\\n s_waitcnt 0"'
            ': "=&v"(r.x) : "v"(z + lane), "v"(u), "v"(ADDRESS(s + lane)) : "memory");'
            "r.y = z[lane]; r.z = s[lane]",
            "v, v + u, v.maximum(u)",
        ),
    ],
    "memory_assembly": [
        (
            'asm volatile("ds_read_b128 %0, %1 offset:%2*4\\n s_waitcnt lgkmcnt(0)" : "=v"(r) : '
            '"v"(ADDRESS(s + 4 * lane)), "i"(8) : "memory")',
            "x[8:264]",
        ),
        (
            'Int2 a, b; asm volatile("ds_read2_b32 %0, %2 offset0:3 offset1:1\\n'
            'ds_read2st64_b32 %1, %2 offset1:2\\n s_waitcnt lgkmcnt(0)" : "=&v"(a), "=&v"(b) : '
            '"v"(LDS(int, s + lane)) : "memory"); r.xy = a; r.zw = b',
            "x[3:67], x[1:65], v, x[128:192]",
        ),
        (
            'asm volatile("ds_write2_b64 %0, %1, %2 offset0:1 offset1:0\\n'
            'ds_write_b16_d16_hi %0, %3" :: "v"(ADDRESS(s) + 16 * lane), "v"(Int2{1, v}),'
            '"v"(Int2{0, u}), "v"(v) : "memory"); LANDED',
            "v >> 16 & 65535, u, 0 * v + 1, v",
        ),
        (
            'asm volatile("ds_read_i8 %0, %2 offset:1\\n ds_read_u16 %1, '
            '%2 offset:0x2\\n s_waitcnt 0"'
            ': "=&v"(r.x), "=&v"(r.y) : "v"(4 * lane), "v"(ADDRESS(s)) : "memory")',
            "v << 16 >> 24, v >> 16 & 65535",
        ),
        (
            'Int2 a; asm volatile("ds_read_b64_tr_b16 %0, %1\\n s_waitcnt lgkmcnt(0)" : "=v"(a) : '
            '"v"(ADDRESS(s + 2 * lane)) : "memory"); r.xy = a',
            transposed(16),
        ),
        (
            'Int4 a; asm volatile("global_load_dwordx4 %0, %1, off offset:-16\\n '
            "s_waitcnt vmcnt(0)\\n"
            'global_store_dwordx4 %2, %0, %3" : "=&v"(a) : "v"(x + 12 + 4 * lane), "v"(16 * lane),'
            '"s"(z) : "memory"); WAIT; STORED',
            "x[8:264]",
        ),
        (
            'asm volatile("buffer_load_dwordx4 %0, %1, %2, %3 offen offset:16\\n '
            's_waitcnt vmcnt(0)" :'
            '"=v"(r) : "v"(16 * lane), "s"(descriptor(x, 2048)), "s"(1200) : "memory")',
            "nn.functional.pad(x[304:], (0, 48))",
        ),
        (
            'asm volatile("s_mov_b32 m0, %0\\n s_nop 0\\n buffer_load_dwordx4 %1, %2, '
            '0 offen lds" ::'
            '"s"(ADDRESS(s)), "v"(1024 + 16 * lane), "s"(descriptor(x, 2048)) : "memory");'
            'asm volatile("s_add_u32 m0, 256, m0\\n s_nop 0\\n global_load_lds_dword %0, off" ::'
            '"v"(x + lane) : "memory"); LANDED',
            "torch.cat([x[256:320], v, x[384:]])",
        ),
        # Composable Kernel masks an access in this way.
        (
            'asm volatile("v_cmpx_le_u32 exec, 1, %3\\n buffer_store_dword %0, %1, %2, 0 offen\\n'
            's_mov_b64 exec %4" :: "v"(u), "v"(4 * lane), "s"(descriptor(z, 256)), "v"(v & 1),'
            '"s"(B(read_exec)()) : "memory"); WAIT; r.x = z[lane]',
            "torch.where(v & 1 > 0, u, v)",
        ),
    ],
    "register_assembly": [
        (
            vector_alu("v_cvt_pk_bf16_f32 %0, %1, %2", "257 * f", "g / 3"),
            "pair(257 * f, g / 3, torch.bfloat16)",
        ),
        (vector_alu("v_fma_f32 %0, -%1, |%2|, 0.5", "f", "g"), "bits(-f * g.abs() + 0.5)"),
        (vector_alu("v_max3_f32 %0, %1, %2, 4.0", "f", "g"), "bits(f.maximum(g).clamp(min=4))"),
        (
            vector_alu("v_add_f32_e64 %0, %1, %2 clamp div:2", "f / 64", "g / 64"),
            "bits(((f + g) / 128).clamp(0, 1))",
        ),
        (
            vector_alu("v_exp_f32 %0, %1\\n s_nop 0\\n v_cvt_i32_f32 %0, %0", "f"),
            "(2 ** f.double()).clamp(max=2**31 - 1)",
        ),
        (
            "r.x = u;"
            + vector_alu(
                "v_add_u32_sdwa %0, sext(%1), %0 dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE "
                "src0_sel:BYTE_1 src1_sel:WORD_0",
                "v",
                constraint="+v",
            ),
            "(v << 16 >> 24) + u << 16 | u & 65535",
        ),
        (
            vector_alu(
                "v_fma_mix_f32 %0, %1, -%1, %2 op_sel:[1,0,0] op_sel_hi:[1,1,0]",
                *("Half2{_Float16(f), _Float16(g)}", "0.5f"),
            ),
            "bits(0.5 - f * g)",
        ),
        (vector_alu("v_cvt_off_f32_i4 %0, %1", "v"), "bits((v << 28 >> 28) / 16)"),
        (
            'long m; r.x = u; asm("v_cmp_gt_f32 vcc, 0, %2\\n s_and_saveexec_b64 %1, vcc\\n"'
            '"v_not_b32 %0, %0\\n s_mov_b64 exec, %1" : "+v"(r.x), "=&s"(m) : "v"(f) : "vcc")',
            "torch.where(f < 0, ~u, u)",
        ),
        (vector_alu("v_lshl_add_u32 %0, %1, 35, %2", "v", "u"), "(v << 3) + u"),
        (vector_alu("v_mul_hi_i32 %0, %1, %2", "v", "u"), "v.long() * u >> 32"),
        (vector_alu("v_bfi_b32 %0, %1, %2, -1", "v", "u"), "v & u | ~v"),
        (
            'Float2 a; asm("v_pk_fma_f32 %0, %1, %2, %1 op_sel:[1,0,0] op_sel_hi:[0,1,1] '
            'neg_hi:[0,0,1]" : "=v"(a) : "v"(Float2{f, g}), "v"(Float2{2, 3}));'
            "r.xy = __builtin_convertvector(a, Int2)",
            "2 * g + f, 3 * f - g",
        ),
        (
            vector_alu("v_pk_add_f16 %0, %1, %2", "Half2{_Float16(f), 1}", "Half2{3, _Float16(g)}"),
            "pair(f + 3, g + 1, torch.half)",
        ),
        (
            'long m; asm("v_cmp_lt_i32_e64 %0, %2, %3\\n v_cndmask_b32_e64 %1, %2, 9, '
            '%0" : "=&s"(m),'
            '"=v"(r.x) : "v"(v), "v"(u)); r.y = __popcll(m)',
            "torch.where(v < u, 9, v), (v < u).sum().expand(64)",
        ),
        (
            'asm("v_add_co_u32 %0, vcc, %2, %3\\n v_addc_co_u32 %1, vcc, 0, %3, vcc" : "=&v"(r.x),'
            '"=v"(r.y) : "v"(v), "v"(u) : "vcc")',
            "v + u, u + (fields(v, 32) + fields(u, 32) >> 32)",
        ),
        (
            "r.x = u;"
            + vector_alu(
                "v_subrev_u32_dpp %0, %1, %0 row_shr:2 row_mask:0xd", "v", constraint="+v"
            ),
            "torch.where((lane % 16 > 1) & (lane // 16 != 1), u - v.roll(2), u)",
        ),
        (
            vector_alu("v_mov_b32_dpp %0, %1 quad_perm:[1, 0, 3, 3] bound_ctrl:0", "v"),
            "v.view(16, 4)[:, [1, 0, 3, 3]]",
        ),
        (
            'r.x = v, r.y = u; asm("v_permlane16_swap_b32 %0, %1" : "+v"(r.x), "+v"(r.y))',
            "torch.where(lane & 16 > 0, u[lane ^ 16], v), torch.where(lane & 16 > 0, u, "
            "v[lane ^ 16])",
        ),
        ('asm("v_xor_b32 %0, %1, %2" : "=v"(r.x) : "s"(B(readlane)(u, 3)), "v"(v))', "v ^ u[3]"),
        (
            'Float4 d; asm("v_mfma_f32_16x16x4_f32 %0, %1, %2, 1.0\\n s_nop 15" : "=a"(d) : "v"(f),'
            '"v"(g)); r = __builtin_convertvector(d, Int4)',
            "(f.view(4, 16).T @ g.view(4, 16) + 1).view(4, 4, 16).transpose(1, 2)",
        ),
        (
            "Vector<__bf16, 8> a = {__bf16(f), 1}, b = {__bf16(g), 2}; Float4 d = 5;"
            'asm("v_mfma_f32_16x16x32_bf16 %0, %1, %2, %0\\n s_nop 15" : "+v"(d) : "v"(a), "v"(b));'
            "r = __builtin_convertvector(d, Int4)",
            "(f.view(4, 16).T @ g.view(4, 16) + 13).view(4, 4, 16).transpose(1, 2)",
        ),
        # The scales are 4 and 1/2. The lanes of A start 16 apart in K, and those of B, all 3, 32.
        (
            "Vector<int, 8> a = {B(cvt_pk_fp8_f32)(v % 8, 0, 0, false)}; Float4 d;"
            'asm("v_mfma_scale_f32_16x16x128_f8f6f4 %0, %1, %2, 0, %3, %3 op_sel:[1,0,0] '
            'op_sel_hi:[0,1,0] blgp:4\\n s_nop 15" : "=&v"(d) : "v"(a), "v"(Int4{5}), '
            '"v"(0x7E8100));'
            "r = __builtin_convertvector(d, Int4)",
            "6 * v.fmod(8).view(4, 16)[::2].sum(0).view(4, 1, 4).expand(4, 16, 4)",
        ),
        (
            "r.x = u;"
            + vector_alu("v_cvt_pk_fp8_f32 %0, %1, %2 op_sel:[0,0,1]", "f", "g", constraint="+v"),
            "u & 65535 | bits(torch.stack([0 * lane, 0 * lane, f, g], "
            "1).to(torch.float8_e4m3fn))[:, 0]",
        ),
        (
            'Float2 a; asm("v_cvt_scalef32_pk_f32_fp4 %0, %1, 2.0 op_sel:[0,1,0]" : "=v"(a) : '
            '"v"(v & 0x77777777)); r.xy = __builtin_convertvector(a, Int2)',
            "torch.tensor([0, 1, 2, 3, 4, 6, 8, 12])[fields(v[:, None], 4)[:, 4:6] & 7]",
        ),
    ],
}


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    return score_cases(tmp_path_factory.mktemp("fast_paths"), GROUPS, DECLARATIONS)


@pytest.mark.parametrize("group", GROUPS)
def test_the_kernels_agree_with_pytorch_and_get_no_report(scored, group):
    row = scored.row(group)
    assert row["status"] == "passed", f"{row['reason']}\n{row['log']}"
    assert [finding for finding in row["findings"] if finding["kind"] == "sanitizer"] == []
