"""The sanitizer on the fast paths: reads before their waits, bounds, races and descriptors."""

import re

import pytest
from harness import score_samples, submission, task
from hypothesis import given, seed
from hypothesis import strategies as st

from kernelbench_amd.targets.cpu.fast_paths.assembly_text import AssemblyLine, WaitCounter

# Each kernel of 256 threads reverses the sum of 8 rows. The report has to name the marked line.
TASKS = {"level1/1_Sum.py": task("return x.sum(1).flip(1)", "torch.rand(2, 8, 256)")}
HERE = "// here"
ALL = "for (int k = 0; k < 8; ++k) FETCH(k);"
SUM = "for (int k = 0; k < 8; ++k) v += s[k][255 - t];"
PLAIN = "for (int k = 0; k < 8; ++k) s[k][t] = row[256 * k + t]; __syncthreads();"


def pipelined(wait, read="v += s[k][255 - t];"):
    """Two rows are under way while one is read."""
    return f"""FETCH(0); FETCH(1);
        _Pragma("nounroll") for (int k = 0; k < n; ++k) {{
          if (k + 2 < n) {{ FETCH(k + 2); {wait} }} else {{ WAIT(vmcnt(0)); }}
          BARRIER;
          {read} {HERE}
        }}"""


def prefetched(wait):
    """A register carries the next row's load round the loop."""
    return f"""float next; GLOBAL_LOAD(next, row + 255 - t);
        _Pragma("nounroll") for (int k = 1; k <= n; ++k) {{
          {wait}
          v += next; {HERE}
          asm volatile("" : "+v"(v)); GLOBAL_LOAD(next, row + k % n * 256 + 255 - t);
        }} WAIT(vmcnt(0));"""


def along_with_wait(barriers):
    return f"""{ALL} {"BARRIER;" * barriers} float a;
        DS_READ(a, &s[0][255 - t]); {HERE}
        WAIT(vmcnt(0)); BARRIER; WAIT_FOR(a, lgkmcnt(0));
        v = a; for (int k = 1; k < 8; ++k) v += s[k][255 - t];"""


EARLY = "read of an asynchronous load before its wait"
# Sample: its kernel, its status, and words of the sanitizer's report, if it is to have one.
CASES = {
    "waits": (f"{ALL} WAIT(vmcnt(0)); BARRIER; {SUM}", "passed", None),
    "waits_by_builtin": (f"{ALL} B(s_waitcnt)(0x0F70); BARRIER; {SUM}", "passed", None),
    "syncthreads_waits_for_builtins": (f"{ALL} __syncthreads(); {SUM}", "passed", None),
    "fetches_no_more_in_the_last_round": (
        """FETCH(0); _Pragma("nounroll") for (int k = 0; k < n; ++k) {
          __syncthreads(); if (k + 1 < n) FETCH(k + 1);
          v += s[k][255 - t] + s[k][t] * (n - 8);
        }""",
        "passed",
        None,
    ),
    "counts_its_wait": (pipelined("WAIT(vmcnt(2));"), "passed", None),
    "counts_a_plain_load_too": (
        f"""{ALL} asm volatile("" ::: "memory"); float more = y[512 + t];
        WAIT(vmcnt(1)); BARRIER; {SUM} if (n < 0) v = more;""",
        "passed",
        None,
    ),
    "waits_for_its_register": (prefetched("WAIT_FOR(next, vmcnt(0));"), "passed", None),
    "sets_a_flag": (
        f"""__shared__ int ready; if (t == 0) ready = 0; __syncthreads();
        {ALL} WAIT(vmcnt(0)); if (t % 64 == 0) atomicAdd(&ready, 1);
        while (__atomic_load_n(&ready, __ATOMIC_ACQUIRE) < 4) {{}} {SUM}""",
        "passed",
        None,
    ),
    # With two arrays, the compiler can tell which load a read depends on.
    "the_compiler_waits": (
        f"""__shared__ float last[256]; {PLAIN} {SUM} last[t] = v; __syncthreads();
        TO_LDS(row + t, &last[t]);
        v += (last[t] - row[t]); {HERE}""",
        "passed",
        "this compiler has added a wait",
    ),
    "never_waits": (
        f"""{ALL} B(s_waitcnt)(0xC07F); BARRIER;
        {SUM} {HERE}""",
        "incorrect",
        EARLY,
    ),
    "counts_one_too_many": (pipelined("WAIT(vmcnt(3));"), "incorrect", "vmcnt(2) or less"),
    "waits_after_the_barrier": (
        f"""{ALL} BARRIER; WAIT(vmcnt(0));
        {SUM} {HERE}""",
        "incorrect",
        EARLY,
    ),
    "syncthreads_does_not_know_assembly": (
        f"""for (int k = 0; k < 8; ++k) asm volatile("s_mov_b32 m0, %0\\n s_nop 0\\n"
          "global_load_lds_dword %1, off" :: "s"(B(readfirstlane)(ADDRESS(&s[k][t]))),
          "v"(row + 256 * k + t) : "memory");
        __syncthreads();
        {SUM} {HERE}""",
        "incorrect",
        EARLY,
    ),
    "uses_a_register_early": (prefetched(""), "incorrect", "needs s_waitcnt vmcnt(0)"),
    "counts_lds_reads_wrongly": (
        f"""{PLAIN} for (int k = 0; k < 8; k += 2) {{
          float a, b; DS_READ(a, &s[k][255 - t]); DS_READ(b, &s[k + 1][255 - t]);
          asm volatile("s_waitcnt lgkmcnt(1)" : "+v"(a), "+v"(b)); v += a;
          v += b; {HERE}
        }}""",
        "incorrect",
        "needs s_waitcnt lgkmcnt(0)",
    ),
    # A tied operand that is still needed makes the compiler copy the register.
    "copies_a_register_early": (
        f"""{PLAIN} float a;
        DS_READ(a, &s[0][255 - t]); {HERE}
        float b = a; WAIT_FOR(b, lgkmcnt(0)); v = a * 0.5f + b * 0.5f;
        for (int k = 1; k < 8; ++k) v += s[k][255 - t];""",
        "passed",
        "touches the registers of this load before its wait",
    ),
    "reads_a_new_load_along_with_its_wait": (along_with_wait(1), "incorrect", EARLY),
    "reads_an_old_load_along_with_its_wait": (along_with_wait(6), "passed", "just before the wait"),
    "discards_an_early_read": (
        f"""{ALL} BARRIER;
        float early = s[3][t]; {HERE}
        asm volatile("" : "+v"(early)); WAIT(vmcnt(0)); BARRIER; {SUM}""",
        "passed",
        EARLY,
    ),
    "overwrites_what_others_read": (
        f"""for (int k = 0; k < 8; ++k) {{
          TO_LDS(row + 256 * k + t, &s[0][t]); WAIT(vmcnt(0)); BARRIER;
          v += s[0][255 - t]; {HERE}
        }}""",
        "incorrect",
        EARLY,
    ),
    "loads_past_lds": (
        f"""{PLAIN} {SUM}
        TO_LDS(row + t, &s[7][t + n]); {HERE}""",
        "runtime_error",
        "out-of-bounds write of 4 bytes at byte 8192 of an LDS array",
    ),
    "range_is_larger_than_the_tensor": (
        f"""{PLAIN} {SUM}
        B(raw_buffer_store_b32)(0, BUFFER(y, 1 << 20, 0x20000), 4 * t, 1024 * n, 0); {HERE}""",
        "runtime_error",
        "out-of-bounds write of 4 bytes at byte 8192 of a tensor",
    ),
    "descriptor_has_no_format": (
        f"""for (int k = 0; k < 8; ++k)
          v += READ(BUFFER(row, 8192, 0), 1024 * k + 4 * (255 - t), 0); {HERE}""",
        "incorrect",
        "DATA_FORMAT is 0",
    ),
    "scalar_offset_leaves_the_range": (
        f"""for (int k = 0; k < 8; ++k)
          v += READ(BUFFER(row, 1024, 0x20000), 4 * (255 - t), 1024 * k); {HERE}""",
        "incorrect",
        "only its scalar offset puts out of range",
    ),
    "assembly_races": (
        f"""for (int k = 0; k < 8; ++k) v += row[256 * k + t];
        asm volatile("ds_write_b32 %0, %1" :: "v"(ADDRESS(&s[0][t])), "v"(v));
        DS_READ(v, &s[0][255 - t]); {HERE}
        WAIT_FOR(v, lgkmcnt(0));""",
        "incorrect",
        "race between waves on LDS",
    ),
    "transposes_from_an_odd_address": (
        f"""{PLAIN}
        v = B(ds_read_tr8_b64_v2i32)(LDS(Int2, &s[0][t]))[0]; {HERE}""",
        "incorrect",
        "misaligned",
    ),
}
UNSUPPORTED = {
    'asm volatile("v_mov_b32 v[%0], 0" :: "n"(40));': "on fixed registers (v_mov_b32 v[40], 0)",
    'asm volatile("s_getreg_b32 %0, hwreg(HW_REG_HW_ID)" : "=s"(n));': "assembly (s_getreg_b32",
    "if (t % 2) v = B(ds_read_tr8_b64_v2i32)(LDS(Int2, s))[0];": "only some lanes reach",
}
CASES |= {
    f"unsupported_{number}": (f"{PLAIN} {body}", "unsupported", words)
    for number, (body, words) in enumerate(UNSUPPORTED.items())
}
SOURCE = """#include <hip/hip_runtime.h>
using Int2 = int __attribute__((ext_vector_type(2)));
#define B(name) __builtin_amdgcn_##name
#define LDS(type, pointer) ((__attribute__((address_space(3))) type*)(pointer))
#define ADDRESS(pointer) ((unsigned)(size_t)(pointer))
#define TO_LDS(from, to) B(load_to_lds)(from, LDS(void, to), 4, 0, 0)
#define FETCH(k) TO_LDS(row + 256 * (k) + t, &s[k][t])
#define BARRIER B(s_barrier)()
#define WAIT(count) asm volatile("s_waitcnt " #count ::: "memory")
#define WAIT_FOR(value, count) asm volatile("s_waitcnt " #count : "+v"(value) :: "memory")
#define DS_READ(to, from) asm volatile("ds_read_b32 %0, %1" : "=v"(to) : "v"(ADDRESS(from)))
#define GLOBAL_LOAD(to, from) asm volatile("global_load_dword %0, %1, off" : "=v"(to) : "v"(from))
#define BUFFER(base, bytes, flags) B(make_buffer_rsrc)(base, 0, bytes, flags)
#define READ(...) __builtin_bit_cast(float, B(raw_buffer_load_b32)(__VA_ARGS__, 0))
"""
for name, (body, _, _) in CASES.items():
    SOURCE += f"""__global__ void {name}(float* x, float* y, int n) {{
  __shared__ float s[8][256]; int t = threadIdx.x; float *row = x + 2048 * blockIdx.x, v = 0;
  {body.replace(HERE, f"{HERE}: {name}")}
  y[256 * blockIdx.x + t] = v;
}}
"""
SOURCE += f"""at::Tensor run(at::Tensor x, int64_t which) {{
  void (*kernels[])(float*, float*, int) = {{{", ".join(CASES)}}};
  auto y = at::zeros({{3, 256}}, x.options());
  kernels[which]<<<2, 256>>>(x.data_ptr<float>(), y.data_ptr<float>(), 8);
  return y.narrow(0, 0, 2);
}}
"""
SAMPLES = {
    f"level1_1/{name}.py": submission(SOURCE, f"return extension.run(x, {index})")
    for index, name in enumerate(CASES)
}


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    return score_samples(tmp_path_factory.mktemp("waits"), TASKS, SAMPLES)


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_the_verdict_and_the_report(scored, name):
    (_, status, words), row = CASES[name], scored.row(name)
    reports = [finding["message"] for finding in row["findings"] if finding["kind"] == "sanitizer"]
    assert row["status"] == status, f"{row['reason']}\n{row['log']}"
    if words is None:
        assert reports == []
        return
    report = reports[0] if status == "passed" else row["reason"]
    assert words in report
    path = f"level1_1/{name}.py"
    for number, line in enumerate(SAMPLES[path].splitlines(), start=1):
        if line.endswith(f"{HERE}: {name}"):
            assert re.search(rf"{path}:{number}\b", report)


@seed(0)
@given(st.integers(0, 62), st.integers(0, 14), st.sampled_from([" ", " & ", ", "]))
def test_a_wait_means_the_same_in_words_and_as_a_number(vector, lds, between):
    expected = {WaitCounter.VMCNT: vector, WaitCounter.LGKMCNT: lds}
    in_words = between.join([f"vmcnt({vector})", "expcnt(7)", f"lgkmcnt(({lds} + 1) - 1)"])
    number = vector % 16 + 0x70 + 256 * lds + 0x4000 * (vector // 16)
    for operand in (f" {in_words}", f" {number:#x}", f"({number})"):
        assert AssemblyLine.parse(f"s_waitcnt{operand}").waits == expected
