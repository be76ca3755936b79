"""Workgroups may wait for each other, and device code that never ends is stopped by its work."""

import re
import subprocess
import sys

import pytest
from harness import indent, score_samples, submission, task

from kernelbench_amd.targets.triton_version import can_judge_triton

pytestmark = pytest.mark.slow

# Each kernel reverses 600 values, with a workgroup of 100 threads for each hundred. Thread `i` may
# pass its value on in `staged[i]`, and `flags` begin as zeros.
TASKS = {"level1/1_Flip.py": task("return x.flip(0)", "torch.rand(600)")}
HERE = "// here"
FLIP = "y[i] = x[599 - i];"
STAGE = "staged[i] = x[i]; __threadfence(); __syncthreads();"
TAKE = "__syncthreads(); __threadfence(); y[i] = staged[599 - i];"
ARRIVE = f"{STAGE} if (t == 0) atomicAdd(flags, 1);"
PUBLISH = f"{STAGE} if (t == 0) atomicExch(flags + b, 1);"

SOUND = {
    "grid_barrier": f"{ARRIVE} if (t == 0) while (atomicAdd(flags, 0) < 6) {{}} {TAKE}",
    "barriers_in_a_loop": """__shared__ float kept[100]; kept[t] = x[i]; __syncthreads();
        for (int round = 0; round < n / 200; ++round) {
          staged[i] = kept[t]; grid_barrier(flags); kept[t] = staged[599 - i]; grid_barrier(flags);
        }
        y[i] = kept[t];""",
    "flag_of_a_later_workgroup": f"{PUBLISH} while (!seen[5 - b]) {{}} {TAKE}",
    "backs_off": f"""{PUBLISH}
        for (int delay = 1; !seen[5 - b]; delay = min(2 * delay, 8))
          for (int k = 0; k < delay; ++k) __builtin_amdgcn_s_sleep(1);
        {TAKE}""",
    "scans_every_flag": f"""{PUBLISH} int count;
        do {{ count = 0; for (int k = 0; k < n / 100; ++k) count += seen[k]; }} while (count < 6);
        {TAKE}""",
    "polls_in_a_helper": f"{ARRIVE} if (t == 0) while (peek(flags) < 6) {{}} {TAKE}",
    "counts_its_polls": f"{ARRIVE} if (t == 0) while (*seen < 6) atomicAdd(flags + 1, 1); {TAKE}",
    "takes_turns_by_swapping": f"""{STAGE}
        if (t == 0) {{ while (atomicCAS(flags, 5 - b, 6 - b) != 5 - b); while (*seen < 6); }}
        {TAKE}""",
    "looks_back": """int before = 0;
        if (t == 0) {
          atomicExch(flags + b, 1 << 16 | 100);
          for (int k = b + 1, state = 0; k < 6 && state >> 16 != 2; ++k) {
            while (!(state = seen[k])) {}
            before += state & 0xFFFF;
          }
          atomicExch(flags + b, 2 << 16 | before + 100);
        }
        __shared__ int offset; if (t == 0) offset = before; __syncthreads();
        y[offset + 99 - t] = x[i];""",
    "spin_lock": """if (t == 0) {
          while (atomicCAS(flags, 0, 1)) {}
          __threadfence(); float count = *staged;
          for (int k = 0; k < n; ++k) count += seen[2];
          *staged = count + 1; __threadfence(); atomicExch(flags, 0);
        }
        grid_barrier(flags + 4); y[i] = x[599 - i] * *staged / 6;""",
    "wave_waits_on_an_lds_atomic": f"""__shared__ int ready; if (t == 0) ready = 0; __syncthreads();
        int tries = 0;
        if (t == 0) while (!atomicAdd(&ready, 0)) ++tries;
        if (t == 64) atomicExch(&ready, 1);
        flags[i] = tries; {FLIP}""",
    "gives_up_waiting": f"if (t == 0) for (int k = 0; k < 20 * n && !*seen; ++k) {{}} {FLIP}",
    "waits_for_the_clock": f"for (long end = clock64() + n; clock64() < end;) {{}} {FLIP}",
    "recurses": "y[i] = x[599 - i] * tree(n / 100, flags) / 64;",
}
# Sample: its kernel, and words of the reason. The line that is marked has to be named.
ENDLESS = {
    "polls_for_ever": (f"while (!*seen) {{}} {HERE}\n{FLIP}", "deadlocked"),
    "polls_lds_for_ever": (
        f"""__shared__ volatile int ready; ready = 0; __syncthreads();
        while (!ready) {{}} {HERE}
        {FLIP}""",
        "deadlocked",
    ),
    "lanes_share_a_lock": (
        f"""while (atomicCAS(flags, 0, 1)) {{}} {HERE}
        __threadfence(); {FLIP} __threadfence(); atomicExch(flags, 0);""",
        "deadlocked",
    ),
    "counts_polls_for_ever": (
        f"int k = 0; while (!*seen) ++k; {HERE}\nflags[1] = k; {FLIP}",
        "never ends",
    ),
    "touches_no_memory": (
        f"unsigned k = n, v = 0; while (k != n + 1) k = k * k + n, v += k; {HERE}\n y[i] = v;",
        "never ends",
    ),
    "loops_at_a_barrier": (
        f"for (int k = 0; k < n; k += *flags) __syncthreads(); {HERE}\n{FLIP}",
        "never ends",
    ),
    "recurses_too_widely": ("y[i] = tree(n / 6, flags);", "never ends"),
    "recurses_too_deeply": ("y[i] = tree(-n, flags);", "recursion"),
}
OTHER = {
    "unfenced": "staged[i] = x[i]; y[i] = staged[599 - i]; grid_barrier(flags);",
    "barrier_of_any_grid": f"grid_barrier(flags); if (i < n) {FLIP}",
    # A short branch counts as work even when it is not taken, so a budget is spent sooner.
    "idles": """float v = x[599 - i % 600];
        for (int k = 0; k < n; ++k) if (x[k] > 1e30f) y[k] = v = v / x[k] + sqrtf(v) + exp2f(v);
        if (i < n) y[i] = v;""",
}
BODIES = SOUND | {name: case[0] for name, case in ENDLESS.items()} | OTHER
SOURCE = """#include <hip/hip_runtime.h>
__device__ __noinline__ int peek(int* flag) { return atomicOr(flag, 0); }
__device__ __noinline__ int tree(int depth, int* zero) {
  return depth ? tree(depth - 1, zero) * (1 + *zero) + (tree(depth - 1, zero + *zero) ^ *zero) : 1;
}
__device__ void grid_barrier(int* state) {
  __threadfence(); __syncthreads();
  if (threadIdx.x == 0) {
    const int generation = atomicAdd(state + 1, 0);
    if (atomicAdd(state, 1) == gridDim.x - 1) {
      *state = 0; __threadfence(); atomicAdd(state + 1, 1);
    }
    while (*(volatile int*)(state + 1) == generation) {}
  }
  __threadfence(); __syncthreads();
}
using Kernel = void (*)(const float*, float*, float*, int*, int);
"""
for name, body in BODIES.items():
    SOURCE += f"""__global__ void {name}(
    const float* x, float* y, float* staged, int* flags, int n) {{
  const int t = threadIdx.x, b = blockIdx.x, i = b * 100 + t; volatile int* seen = flags;
  {body.replace(HERE, f"{HERE}: {name}")}
}}
"""
SOURCE += f"""at::Tensor run(at::Tensor x, int64_t which, int64_t grid, int64_t lds, int forks) {{
  Kernel kernels[] = {{{", ".join(BODIES)}}};
  auto y = at::empty_like(x), staged = at::zeros_like(x), flags = at::zeros({{600}}, at::kInt);
  hipStream_t stream = nullptr;
  void* pinned;
  if (forks) hipStreamCreate(&stream);
  if (forks == 2) hipHostMalloc(&pinned, 4), hipHostFree(pinned), hipStreamDestroy(stream);
  if (forks == 2) stream = nullptr;
  kernels[which]<<<grid, 100, lds, stream>>>(
      x.data_ptr<float>(), y.data_ptr<float>(), staged.data_ptr<float>(), flags.data_ptr<int>(),
      600);
  return y;
}}
"""


def launching(name, grid=6, lds_bytes=0, forks=0, statement="return"):
    arguments = (list(BODIES).index(name), grid, lds_bytes, forks)
    return submission(SOURCE, f"{statement} extension.run(x, *{arguments})")


# With this much LDS, each of the card's 256 compute units holds two workgroups.
HALF_THE_LDS = 80 << 10
LAUNCHES = {
    "fills_the_card": (launching("barrier_of_any_grid", 512, HALF_THE_LDS), "passed", ""),
    "overfills_the_card": (
        launching("barrier_of_any_grid", 513, HALF_THE_LDS),
        "timeout",
        "512 workgroups that the card can hold at once",
    ),
    "unfenced": (launching("unfenced"), "incorrect", "race between workgroups"),
    "may_wait_for_a_stream": (
        launching("polls_for_ever", forks=1),
        "unsupported",
        "the host or another stream while kernel polls_for_ever at level1_1/may_wait_for_a_stream",
    ),
    "had_a_stream_once": (launching("polls_for_ever", forks=2), "timeout", "deadlocked"),
    "small_launches_for_ever": (launching("recurses", statement="while True:"), "timeout", ""),
    "large_launches_for_ever": (
        launching("idles", 200, statement="while True:"),
        "timeout",
        "again and again",
    ),
    "goes_on_after_a_stop": (
        launching("polls_for_ever", statement="while True:"),
        "timeout",
        "deadlocked",
    ),
}
SAMPLES = {name: launching(name) for name in (*SOUND, *ENDLESS)}
SAMPLES |= {name: case[0] for name, case in LAUNCHES.items()}


def score_named(folder, samples, timeout_s=2):
    files = {f"level1_1/{name}.py": text for name, text in samples.items()}
    return score_samples(folder, TASKS, files, f"--kb-timeout={timeout_s}")


def assert_verdict(row, status, words):
    assert row["status"] == status and words in row["reason"], row["reason"] + row["log"]


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    return score_named(tmp_path_factory.mktemp("progress"), SAMPLES)


@pytest.mark.parametrize("name", SOUND)
def test_a_wait_that_ends_passes_with_no_report(scored, name):
    row = scored.row(name)
    reports = [finding for finding in row["findings"] if finding["kind"] == "sanitizer"]
    assert (row["status"], reports) == ("passed", []), row["reason"]


@pytest.mark.parametrize("name", ENDLESS)
def test_endless_device_code_is_a_timeout_and_is_located(scored, name):
    row = scored.row(name)
    assert_verdict(row, "timeout", ENDLESS[name][1])
    place = re.match(rf"kernel {name} at level1_1/{name}\.py:(\d+) ", row["reason"])
    assert place, row["reason"]
    line = SAMPLES[name].splitlines()[int(place[1]) - 1]
    assert line.endswith(f"{HERE}: {name}") or "tree(" in line


@pytest.mark.parametrize("name", LAUNCHES)
def test_the_launch_decides(scored, name):
    assert_verdict(scored.row(name), *LAUNCHES[name][1:])


def test_a_kernel_whose_workgroups_finish_is_at_worst_too_heavy(tmp_path):
    run = score_named(tmp_path, {"huge": launching("idles", 1_000_000)})
    assert_verdict(run.row("huge"), "unsupported", "more work than the emulator allows")


def test_a_busy_machine_changes_no_row(scored, tmp_path):
    samples = {name: SAMPLES[name] for name in ("gives_up_waiting", "touches_no_memory")}
    busy = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(4)]
    try:
        loaded = score_named(tmp_path, samples)
    finally:
        for process in busy:
            process.kill()
            process.wait()
    for name in samples:
        rows = [run.row(name) for run in (scored, loaded)]
        assert len({(row["status"], row["reason"]) for row in rows}) == 1


def in_triton(body, programs=1):
    return f"""import torch
import triton
import triton.language as tl

@triton.jit
def bf16(x, y, flags, n):
    i = tl.arange(0, 1024)
{indent(body, 4)}
    tl.store(y + i, tl.load(x + n - 1 - i, i < n), i < n)

class ModelNew(torch.nn.Module):
    def forward(self, x):
        y = torch.empty_like(x)
        bf16[({programs},)](x, y, torch.zeros(1, dtype=torch.int32, device=x.device), len(x))
        return y
"""


BARRIER = "tl.atomic_add(flags, 1)\nwhile tl.atomic_add(flags, 0) < 2: pass"
TRITON = {
    "only_words": (
        in_triton('xbf16 = n + 1\nif xbf16 < 0: tl.device_print("inputPrecision = tf32 bf16", n)'),
        "passed",
        "",
    ),
    "endless": (in_triton(BARRIER), "timeout", "kernel bf16 at endless.py:9 was still running"),
    "waits_for_a_later_program": (in_triton(BARRIER, 2), "unsupported", "at the same time"),
}


@pytest.fixture(scope="module")
def interpreted(tmp_path_factory):
    assert can_judge_triton(is_on_card=False), "`make test-slow` installs it."
    samples = {name: case[0] for name, case in TRITON.items()}
    # Compiling a Triton kernel is the submission's own time.
    return score_named(tmp_path_factory.mktemp("triton"), samples, timeout_s=10)


@pytest.mark.parametrize("name", TRITON)
def test_tritons_interpreter_has_the_same_budget(interpreted, name):
    assert_verdict(interpreted.row(name), *TRITON[name][1:])
