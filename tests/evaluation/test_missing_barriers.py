"""A missing barrier is `incorrect` on a card too, where the waves' usual timing hides it."""

from pathlib import Path

import pytest
from harness import finding_kinds, score_samples, submission, task

pytestmark = pytest.mark.slow
SOURCE = Path(__file__).with_name("barrier_kernels.hip").read_text()
WAYS = ["tree", "one_workgroup", "groups", "vote", "first_thread", "polling"]
FORWARD = "return (x - x.mean(1, keepdim=True)) / (x.abs().amax(1, keepdim=True) + 1)"
TASKS = {"level1/1_Normalise.py": task(FORWARD, "torch.rand(4, 16384)")}

# Its second sum overwrites the slots of its first. On an NVIDIA card that is a race between two
# warps, which the five shuffles between them keep from showing.
ONE_WAVE = """#include <hip/hip_runtime.h>
#include <torch/extension.h>
__device__ float sum_of(float value, float* slots) {
  for (int offset = 16; offset; offset /= 2) value += __shfl_xor(value, offset, 32);
  if (threadIdx.x % 32 == 0) slots[threadIdx.x / 32] = value;
  __syncthreads();
  return threadIdx.x < 64 ? slots[0] + slots[1] : 0.f;
}
__global__ void kernel(const float* x, float* y, int rows) {
  __shared__ float slots[4];
  for (int row = blockIdx.x; row < rows; row += gridDim.x) {
    const float value = x[row * 64 + min(threadIdx.x, 63u)], sum = sum_of(value, slots);
    const float squares = sum_of(value * value + 0.f * sum, slots);
    if (threadIdx.x == 0) y[row] = sum * squares;
    __syncthreads();
  }
}
torch::Tensor run(torch::Tensor x) {
  auto y = torch::empty({x.size(0)}, x.options());
  kernel<<<64, 128>>>(x.data_ptr<float>(), y.data_ptr<float>(), x.size(0));
  return y;
}
"""

# Zeroes its counts, and then adds to them. KEPT_WHERE says where the barrier between is kept.
COUNTS = """#include <hip/hip_runtime.h>
#include <torch/extension.h>
__global__ void kernel(const float* x, float* y, int pass) {
  __shared__ int counts[128];
  counts[threadIdx.x] = 0;
  if (%s) __syncthreads();
  atomicAdd(&counts[x[blockIdx.x * 128 + threadIdx.x] > 0.5f], 1);
  __syncthreads();
  if (threadIdx.x == 0) y[blockIdx.x] = counts[1];
}
torch::Tensor run(torch::Tensor x) {
  auto y = torch::empty({x.size(0)}, x.options());
  for (int pass = 0; pass < 2; ++pass) {
    kernel<<<x.size(0), 128>>>(x.data_ptr<float>(), y.data_ptr<float>(), pass);
  }
  return y;
}
"""
KEPT_WHERE = {
    "everywhere": "true",
    "nowhere": "false",
    "first_launch": "pass == 0",
    "not_last": "blockIdx.x + 1 < gridDim.x",
}

# Its waves pass their values through global memory. A fence does not make one wait for another.
THROUGH_MEMORY = """#include <hip/hip_runtime.h>
#include <torch/extension.h>
__global__ void kernel(const float* x, float* scratch, float* y) {
  const int first = blockIdx.x * 128;
  scratch[first + threadIdx.x] = x[first + threadIdx.x];
  %s();
  y[first + threadIdx.x] = scratch[first + 127 - threadIdx.x];
}
torch::Tensor run(torch::Tensor x) {
  auto y = torch::empty_like(x), scratch = torch::empty_like(x);
  kernel<<<x.size(0), 128>>>(x.data_ptr<float>(), scratch.data_ptr<float>(), y.data_ptr<float>());
  return y;
}
"""

# On an H100 its loop takes just long enough to start, and in the staggered build it may not.
NARROW_RACE = """#include <hip/hip_runtime.h>
#include <torch/extension.h>
__global__ void kernel(const float* x, float* y, int n) {
  __shared__ float scale;
  if (threadIdx.x == 0) scale = x[0] * x[0] + 1.f;
  __syncthreads();
  if (threadIdx.x == 0) scale = sqrtf(scale);
  for (int i = blockIdx.x * 128 + threadIdx.x; i < n; i += gridDim.x * 128) y[i] = x[i] / scale;
}
torch::Tensor run(torch::Tensor x) {
  auto y = torch::empty_like(x);
  kernel<<<64, 128>>>(x.data_ptr<float>(), y.data_ptr<float>(), x.numel());
  return y;
}
"""


def sample(way, is_sound, source=SOURCE, then=""):
    return submission(source, f"return extension.run(x, {WAYS.index(way)}, {is_sound}){then}")


@pytest.fixture(scope="module")
def scored(tmp_path_factory, target):
    samples = {f"{way}_{sound}": sample(way, sound) for way in WAYS for sound in (True, False)}
    # Its plan holds for one call's inputs alone.
    reads_back = " * x.max().item() / x.max()"
    samples |= {f"reads_back_{s}": sample("tree", s, then=reads_back) for s in (True, False)}
    samples["clash"] = sample("tree", True, f"{SOURCE}\nint kb_stagger;")
    files = {f"level1_1/{name}.py": text for name, text in samples.items()}
    return score_samples(tmp_path_factory.mktemp("barriers"), TASKS, files, target=target)


@pytest.mark.parametrize("way", [*WAYS, "reads_back"])
def test_it_passes_with_the_barrier_and_fails_without(scored, way):
    sound, racing = scored.row(f"{way}_True"), scored.row(f"{way}_False")
    assert sound["status"] == "passed", sound["reason"]
    assert "not_staggered" not in finding_kinds(sound), sound["findings"]
    assert racing["status"] == "incorrect" and "race between waves" in racing["reason"], racing


def test_a_source_that_cannot_be_staggered_passes_and_its_row_says_so(scored, target):
    row = scored.row("clash")
    assert row["status"] == "passed", row["reason"]
    assert ("not_staggered" in finding_kinds(row)) == (target != "cpu")


def test_the_two_halves_of_one_wave_need_no_barrier(tmp_path, target):
    inputs = f"torch.rand({128 if target == 'cpu' else 65536}, 64)"
    tasks = {"level1/1_Sums.py": task("return x.sum(1) * (x * x).sum(1)", inputs)}
    samples = {"level1_1/a.py": submission(ONE_WAVE)}
    row = score_samples(tmp_path, tasks, samples, target=target).row("a")
    assert row["status"] == "passed", row["reason"]


def test_it_is_found_before_the_first_barrier_and_in_late_work(tmp_path, target):
    inputs = f"torch.rand({16 if target == 'cpu' else 20000}, 128)"
    tasks = {"level1/1_Counts.py": task("return (x > 0.5).sum(1).float()", inputs)}
    samples = {f"level1_1/{name}.py": submission(COUNTS % c) for name, c in KEPT_WHERE.items()}
    scored = score_samples(tmp_path, tasks, samples, target=target)
    statuses = [scored.row(name)["status"] for name in KEPT_WHERE]
    assert statuses == ["passed", "incorrect", "incorrect", "incorrect"]


def test_a_fence_is_no_barrier(tmp_path, target):
    tasks = {"level1/1_Flip.py": task("return x.flip(1)", "torch.rand(4, 128)")}
    ways = ("syncthreads", "threadfence")
    samples = {f"level1_1/{way}.py": submission(THROUGH_MEMORY % f"__{way}") for way in ways}
    scored = score_samples(tmp_path, tasks, samples, target=target)
    assert [scored.row(way)["status"] for way in ways] == ["passed", "incorrect"]


def test_a_race_that_shows_in_the_staggered_build_with_no_delays_does_not_pass(tmp_path, target):
    tasks = {"level1/1_Scale.py": task("return x / (x[0] ** 2 + 1).sqrt()", "torch.rand(100003)")}
    samples = {"level1_1/a.py": submission(NARROW_RACE)}
    row = score_samples(tmp_path, tasks, samples, target=target).row("a")
    assert row["status"] == "incorrect" or "changes with the timing" in row["reason"], row


@pytest.mark.gpu
def test_with_the_sanitizer_off_a_card_hides_the_race(tmp_path, gpu_target):
    (tmp_path / "off.yaml").write_text("sanitizer: false\n")
    samples = {"level1_1/a.py": sample("tree", False)}
    scored = score_samples(tmp_path, TASKS, samples, "--kb-config=off.yaml", target=gpu_target)
    assert scored.row("a")["status"] == "passed"
