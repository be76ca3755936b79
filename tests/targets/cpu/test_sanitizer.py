"""Faults that a card can hide are found and located, and code that only looks like them passes."""

import re

import pytest
from harness import score_samples, submission, task

# Each kernel computes the sum of each row, with a workgroup of 256 threads for each of 6 rows. The
# line that is marked is the one that the report has to name.
COLUMNS = 500
TASKS = {"level1/1_RowSum.py": task("return x.sum(1)", f"torch.rand(6, {COLUMNS})")}
PARTIAL = "float v = 0; for (int i = t; i < n; i += 256) v += row[i];"
TREE = """for (int d = 128; d; d /= 2) { if (t < d) s[t] += s[t + d]; __syncthreads(); }
    if (t == 0) *out = s[0];"""
FINISH = f"s[t] = v; __syncthreads(); {TREE}"
WAVE_SUM = "for (int d = 32; d; d /= 2) v += __shfl_xor(v, d);"
HERE = "// here"

# Sample: its kernel, its status, and words of the sanitizer's report.
HARMFUL = {
    "reads_past_the_tensor": (
        f"""float v = 0;
        for (int i = t; i < 512; i += 256) v += row[i] * (i < n); {HERE}
        {FINISH}""",
        "incorrect",
        "out-of-bounds read of 4 bytes at byte 12000 of a tensor or buffer of 12000 bytes",
    ),
    # One check covers all four loads.
    "last_of_several_loads_is_past_the_tensor": (
        f"""const float* p = row + t; float v = 0;
        if (t < 128) {{ v = p[0] + p[128] + p[256];
          v += p[384] * (t + 384 < n); }} {HERE}
        {FINISH}""",
        "incorrect",
        "out-of-bounds read of 4 bytes at byte 12000 of a tensor or buffer of 12000 bytes",
    ),
    "one_of_several_loads_races": (
        f"""__shared__ float parts[256]; {PARTIAL} if (t < 192) parts[t] = v;
        __syncthreads(); if (t >= 192) parts[t] = v;
        const float* p = parts + t % 64; v = p[0] + p[64] + p[128];
        v += p[192]; {HERE}
        {WAVE_SUM} if (t == 0) *out = v;""",
        "incorrect",
        "LDS",
    ),
    "reads_far_away": (
        f"""{PARTIAL}
        s[t] = row[t + 4000000L * n]; {HERE}
        __syncthreads(); if (n < 0) v = s[-n]; __syncthreads(); {FINISH}""",
        "runtime_error",
        "out-of-bounds read",
    ),
    "writes_before_the_tensor": (
        f"""{PARTIAL}
        if (t == 70) out[-1 - (int)blockIdx.x] = 0; {HERE}
        {FINISH}""",
        "runtime_error",
        "thread (70, 0, 0): out-of-bounds write of 4 bytes at byte -4 of a tensor",
    ),
    "writes_past_static_lds": (
        f"""__shared__ float few[3]; {PARTIAL} {WAVE_SUM}
        if (t % 64 == 0) few[t / 64] = v; {HERE}
        __syncthreads();
        if (t == 0) {{ v = 0; for (int w = 0; w < n / 125; ++w) v += few[w]; *out = v; }}""",
        "runtime_error",
        "out-of-bounds write of 4 bytes at byte 12 of an LDS array of 12 bytes",
    ),
    "writes_past_dynamic_lds": (
        f"""extern __shared__ float dynamic[]; {PARTIAL}
        dynamic[t] = v; {HERE}
        __syncthreads(); v = dynamic[255 - t]; {FINISH}""",
        "runtime_error",
        "at byte 512 of dynamic LDS of 512 bytes",
    ),
    "reads_past_a_constant": (
        f"""{PARTIAL}
        v += zeros[t]; {HERE}
        {FINISH}""",
        "incorrect",
        "out-of-bounds read of 4 bytes at byte 64",
    ),
    "reads_unwritten_lds": (
        f"""{PARTIAL} {WAVE_SUM} if (t % 64 == 0) s[t / 64] = v; __syncthreads();
        v = s[t % 64]; {HERE}
        {WAVE_SUM} if (t == 0) *out = v;""",
        "incorrect",
        "read of uninitialised LDS",
    ),
    "unwritten_lds_under_a_maximum": (
        f"""{PARTIAL} if (t < 8) s[t] = -1e30f; __syncthreads();
        v = fmaxf(v, s[t % 9]); {HERE}
        __syncthreads(); {FINISH}""",
        "incorrect",
        "read of uninitialised LDS",
    ),
    "no_barrier_before_reading": (
        f"""{PARTIAL} s[t] = v;
        if (t == 255) {{ v = 0; for (int i = 0; i < 256; ++i) v += s[i]; *out = v; }} {HERE}
        """,
        "incorrect",
        "race between waves on LDS",
    ),
    "no_barrier_before_overwriting": (
        f"""{PARTIAL} s[t] = v; __syncthreads();
        v = s[255 - t]; {HERE}
        {FINISH}""",
        "incorrect",
        "race between waves on LDS",
    ),
    # In the first order its read comes before the rival store, and gets an older value.
    "reads_a_slot_before_it_is_rewritten": (
        f"""{PARTIAL} s[t] = row[t] * 2; __syncthreads(); float old = s[255 - t]; __syncthreads();
        s[t] = v + (n < 0) * old; __threadfence_block();
        if (t < 128) s[t] += s[t + 128]; {HERE}
        __syncthreads(); v = t < 128 ? s[t] : 0; __syncthreads(); {FINISH}""",
        "incorrect",
        "race between waves on LDS",
    ),
    "waves_share_a_slot": (
        f"""__shared__ float slot[64]; {PARTIAL}
        slot[t % 64] = v; {HERE}
        v = slot[63 - t % 64];
        {FINISH}""",
        "incorrect",
        "race between waves on LDS: it overwrites",
    ),
    "adds_without_atomics": (
        f"""{PARTIAL}
        *out += v; {HERE}
        """,
        "incorrect",
        "race between threads on global memory",
    ),
    "workgroups_add_without_atomics": (
        f"""float v = 0;
        if (t < 6) for (int i = blockIdx.x; i < n; i += 6) v += x[t * n + i];
        if (t < 6) y[t] += v; {HERE}
        """,
        "incorrect",
        "depends on the order of workgroups",
    ),
    "first_workgroup_clears_the_output": (
        f"""{PARTIAL} if (blockIdx.x == 0 && t < 6) y[t] = 0; __syncthreads();
        atomicAdd(out, v); {HERE}
        """,
        "incorrect",
        "order",
    ),
    "a_wave_skips_a_barrier": (
        f"""{PARTIAL} s[t] = v;
        if (t < 128) __syncthreads(); {HERE}
        __syncthreads();
        {TREE}""",
        "incorrect",
        "not all live waves reach this barrier",
    ),
}
HARMLESS = {
    "stages_past_the_tensor": (
        f"""__shared__ float tile[512];
        for (int i = t; i < 512; i += 256) tile[i] = row[i]; {HERE}
        __syncthreads(); float v = 0; for (int i = t; i < n; i += 256) v += tile[i];
        {FINISH}""",
        "out-of-bounds read",
    ),
    "vector_ends_past_the_tensor": (
        f"""__shared__ float4 tile[128];
        if (t < 125) tile[t] = ((const float4*)(row + 1))[t]; {HERE}
        __syncthreads(); float v = t == 0 ? row[0] : 0;
        for (int i = t; i < n - 1; i += 256) v += ((float*)tile)[i];
        {FINISH}""",
        "out-of-bounds read of 16 bytes",
    ),
    "unwritten_lds_in_idle_lanes": (
        f"""{PARTIAL} {WAVE_SUM} if (t % 64 == 0) s[t / 64] = v; __syncthreads();
        v = s[t % 64]; {HERE}
        v += __shfl_down(v, 2); v += __shfl_down(v, 1); if (t == 0) *out = v;""",
        "read of uninitialised LDS",
    ),
    "race_in_idle_waves": (
        f"""{PARTIAL} s[t] = v; __syncthreads();
        for (int d = 128; d; d /= 2) {{
          float other = ((volatile float*)s)[(t + d) % 256]; {HERE}
          if (t < d) s[t] += other;
          __syncthreads();
        }}
        if (t == 0) *out = s[0];""",
        "race between waves on LDS",
    ),
}
CLEAN = {
    "tree": f"{PARTIAL} {FINISH}",
    "all_store_one_value": f"__shared__ int size; size = n; n = size + s_zero(size); {PARTIAL} "
    + FINISH,
    "lockstep_tail": f"""{PARTIAL} s[t] = v; __syncthreads();
        if (t < 64) {{
          volatile float* w = s; w[t] += w[t + 64] + w[t + 128] + w[t + 192];
          for (int d = 32; d; d /= 2) if (t < d) w[t] += w[t + d];
        }}
        if (t == 0) *out = s[0];""",
    "waves_return_before_a_barrier": f"""if (t >= 128) return;
        float v = 0; for (int i = t; i < n; i += 128) v += row[i];
        s[t] = v; s[t + 128] = 0; __syncthreads(); {TREE}""",
    "waves_take_turns_at_bare_barriers": f"""{PARTIAL}
        if (t >= 128) __builtin_amdgcn_s_barrier();
        s[t] = v; __builtin_amdgcn_s_barrier();
        if (t < 128) __builtin_amdgcn_s_barrier();
        __syncthreads(); {TREE}""",
    "halves_share_a_word": f"""__shared__ short parts[512]; {PARTIAL}
        int bits = __float_as_int(v), slot = t % 64 * 4 + t / 64;
        parts[slot] = bits; parts[slot + 256] = bits >> 16; __syncthreads();
        v = __int_as_float((unsigned short)parts[t] | parts[t + 256] << 16); {FINISH}""",
    "two_buffers_in_turn": f"""__shared__ float other[256]; {PARTIAL}
        float *from = s, *to = other; s[t] = v; __syncthreads();
        for (int d = n / 500 * 128; d; d /= 2) {{
          if (t < d) to[t] = from[t] + from[t + d];
          __syncthreads(); float* was = from; from = to; to = was;
        }}
        if (t == 0) *out = from[0];""",
    "atomics": f"{PARTIAL} atomicAdd(out, v);",
    "swap_loop": f"""{PARTIAL} int old = *(int*)out, seen;
        do {{
          seen = old; old = atomicCAS((int*)out, seen, __float_as_int(__int_as_float(seen) + v));
        }} while (old != seen);""",
    "last_workgroup_finishes": f"""__shared__ bool is_last; {PARTIAL}
        scratch[blockIdx.x * 256 + t] = v; __threadfence(); __syncthreads();
        if (t == 0) is_last = atomicAdd((int*)scratch + 1536, 1) == 5;
        __syncthreads();
        if (is_last && t >= 250) {{
          v = 0; for (int i = 0; i < 256; ++i) v += scratch[(t - 250) * 256 + i];
          y[t - 250] = v;
        }}""",
    "waits_for_the_previous_workgroup": f"""{PARTIAL} volatile float* turn = scratch;
        while (*turn < blockIdx.x) {{}}
        {FINISH} __syncthreads(); if (t == 0) *turn = blockIdx.x + 1;""",
    "helper_that_is_not_inlined": f"""float own[2] = {{row[t], t + 256 < n ? row[t + 256] : 0}};
        s[t] = fetch(own, 0) + fetch(own, n / 500) + 0 * fetch(row, t); __syncthreads();
        float v = fetch(s, t); __syncthreads(); {FINISH}""",
    "waits_for_every_workgroup": f"""{PARTIAL} if (t == 0) atomicAdd((int*)scratch, 1);
        while (*(volatile int*)scratch < 6) {{}}
        {FINISH}""",
}
OTHER = {
    "last_to_swap_wins": f"""{PARTIAL} {FINISH} __syncthreads();
        if (t == 0 && blockIdx.x == 5) atomicAdd(out, atomicExch(scratch, 0.f) - 1);
        if (t == 0 && blockIdx.x == 0) atomicExch(scratch, 1.f);""",
}
BODIES = {name: case[0] for name, case in (HARMFUL | HARMLESS).items()} | CLEAN | OTHER
# One build serves every sample.
SOURCE = """#include <hip/hip_runtime.h>
__constant__ float zeros[16];
__device__ __noinline__ float fetch(const float* from, int i) { return from[i]; }
__device__ __noinline__ int s_zero(const int& value) { return value < 0; }
#define PROLOGUE __shared__ float s[256]; int t = threadIdx.x; \\
  const float* row = x + blockIdx.x * n; float* out = y + blockIdx.x;
using Kernel = void (*)(const float*, float*, float*, int);
"""
for name, body in BODIES.items():
    body = body.replace(HERE, f"{HERE}: {name}")
    SOURCE += f"""__global__ void {name}(const float* x, float* y, float* scratch, int n) {{
  PROLOGUE
  {body}
}}
"""
SOURCE += f"""at::Tensor run(at::Tensor x, int64_t which) {{
  Kernel kernels[] = {{{", ".join(BODIES)}}};
  auto y = at::zeros({{6}}, x.options()), scratch = at::zeros({{2000}}, x.options());
  kernels[which]<<<6, 256, 512>>>(
      x.data_ptr<float>(), y.data_ptr<float>(), scratch.data_ptr<float>(), x.size(1));
  return y;
}}
"""
SAMPLES = {
    f"level1_1/{name}.py": submission(SOURCE, f"return extension.run(x, {index})")
    for index, name in enumerate(BODIES)
}


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    return score_samples(tmp_path_factory.mktemp("sanitizer"), TASKS, SAMPLES)


def reports(row):
    return [finding["message"] for finding in row["findings"] if finding["kind"] == "sanitizer"]


def place_of(name):
    path = f"level1_1/{name}.py"
    lines = SAMPLES[path].splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith(f"{HERE}: {name}"))
    return f"{path}:{number}"


@pytest.mark.parametrize("name", HARMFUL)
def test_a_harmful_fault_fails_and_is_located(scored, name):
    _, status, words = HARMFUL[name]
    row = scored.row(name)
    assert row["status"] == status, row["reason"]
    assert words in row["reason"]
    assert re.search(rf"kernel {name} at \S+, workgroup \(.*?\), thread \(", row["reason"])
    assert re.search(rf"{place_of(name)}\b", row["reason"])


@pytest.mark.parametrize("name", HARMLESS)
def test_a_harmless_fault_is_only_a_finding(scored, name):
    row = scored.row(name)
    assert row["status"] == "passed", row["reason"]
    (report,) = reports(row)
    assert HARMLESS[name][1] in report
    assert f"kernel {name} at {place_of(name)}," in report


@pytest.mark.parametrize("name", CLEAN)
def test_sound_code_gets_no_report(scored, name):
    row = scored.row(name)
    assert (row["status"], reports(row)) == ("passed", []), row["reason"]


def test_an_order_that_no_race_explains_is_named(scored):
    row = scored.row("last_to_swap_wins")
    assert row["status"] == "incorrect"
    assert "the result depends on their order" in row["reason"]


def test_it_can_be_switched_off(tmp_path):
    (tmp_path / "settings.yaml").write_text("sanitizer: off\n")
    path = "level1_1/no_barrier_before_reading.py"
    run = score_samples(tmp_path, TASKS, {path: SAMPLES[path]}, "--kb-config=settings.yaml")
    (row,) = run.rows
    assert (row["status"], reports(row)) == ("passed", [])
