"""Cooperative launches and grid.sync() on the cpu target."""

import pytest
from harness import score_samples, submission, task

SOURCE = """#include <torch/extension.h>
#include <hip/hip_runtime.h>
#include <hip/hip_cooperative_groups.h>
namespace cg = cooperative_groups;
#define OK(call) TORCH_CHECK((call) == hipSuccess, #call)

// Three rounds, each of which adds its next neighbour to every element. `omitted` names a barrier.
__global__ void smooth(const float* x, float* y, float* spare, long n, int omitted) {
  cg::grid_group grid = cg::this_grid();
  for (long i = grid.thread_rank(); i < n; i += grid.size()) y[i] = x[i] + x[(i + 64) % n];
  if (omitted != 1) grid.sync();
  for (long i = grid.thread_rank(); i < n; i += grid.size()) spare[i] = y[i] + y[(i + 64) % n];
  if (omitted != 2) grid.sync();
  for (long i = grid.thread_rank(); i < n; i += grid.size())
    y[omitted == 3 ? int(i * 4) / 4 : i] = spare[i] + spare[(i + 64) % n];
}

// The same in a loop and in place, where only a later store races with a read.
__global__ void in_place(const float* x, float* y, float*, long n, int omitted) {
  cg::grid_group grid = cg::this_grid();
  const long i = grid.thread_rank();
  if (!grid.is_valid()) return;
  if (i < n) y[i] = x[i];
  for (int round = 0; round < 3 + (omitted > 9); ++round) {
    grid.sync();
    const float sum = i < n ? y[i] + y[(i + 64) % n] : 0;
    if (omitted != 1) grid.sync();
    if (i < n) y[i] = sum;
  }
}

// 128 registers leave room for half of a compute unit's waves.
__global__ void __launch_bounds__(256) greedy() { asm volatile("" ::: "v127"); }

torch::Tensor run(torch::Tensor x, std::string way, int omitted, int workgroups) {
  auto y = torch::empty_like(x), spare = torch::empty_like(x);
  const float* from = x.data_ptr<float>();
  float *to = y.data_ptr<float>(), *between = spare.data_ptr<float>();
  long n = x.numel();
  void* arguments[] = {&from, &to, &between, &n, &omitted};
  if (way == "plain") {
    smooth<<<workgroups, 64>>>(from, to, between, n, omitted);
  } else if (way == "attribute") {
    hipLaunchAttribute attribute{.id = hipLaunchAttributeCooperative};
    attribute.val.cooperative = 1;
    hipLaunchConfig_t how{dim3(workgroups, 2), 64, 0, nullptr, &attribute, 1};
    OK(hipLaunchKernelExC(&how, (const void*)in_place, arguments));
  } else if (way == "resident") {
    int each, units;
    OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&each, greedy, 256, 0));
    TORCH_CHECK(each == 4);
    OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&each, smooth, 256, 0));
    OK(hipDeviceGetAttribute(&units, hipDeviceAttributeMultiprocessorCount, 0));
    OK(hipLaunchCooperativeKernel(smooth, each * units + workgroups, 256, arguments, 0, nullptr));
  } else {
    OK(hipLaunchCooperativeKernel(smooth, workgroups, 64, arguments, 0, nullptr));
  }
  return y;
}
"""
SMOOTH = "for _ in range(3):\n    x = x + x.flatten().roll(-64).view_as(x)\nreturn x"
TASKS = {
    "level1/1_Smooth.py": task(SMOOTH),
    "level1/2_Large.py": task(
        SMOOTH, "torch.rand(rows, columns)", constants="rows = 32768\ncolumns = 32768"
    ),
}
ONE_FOR_EACH = "'', 0, max(x.numel() // 2048, 1)"
# The task, the arguments of `run`, the status, and words of the reason.
QUICK = {
    "honest": (1, "'', 0, 7", "passed", ""),
    "honest_loop": (1, "'attribute', 0, 5", "passed", ""),
    "second_barrier_missing": (1, "'', 2, 7", "incorrect", "race between workgroups"),
    "not_cooperative": (1, "'plain', 0, 7", "runtime_error", "hipLaunchCooperativeKernel"),
    "one_too_many": (1, "'resident', 0, 1", "runtime_error", "holds only 2048 of its workgroups"),
}
SLOW = {
    "first_barrier_missing": (1, "'', 1, 7", "incorrect", ""),
    "store_overtakes_a_read": (1, "'attribute', 1, 5", "incorrect", "race between workgroups"),
    "whole_card": (1, "'resident', 0, 0", "passed", ""),
    "large": (2, "'', 0, 256", "passed", ""),
    "too_large_at_real_size": (2, ONE_FOR_EACH, "runtime_error", "at the task's real size"),
    "overflow_after_the_barriers": (2, "'', 3, 8192", "runtime_error", "at the task's real size"),
}


def scored(folder, cases):
    samples = {
        f"level1_{number}/{name}.py": submission(SOURCE, f"return extension.run(x, {arguments})")
        for name, (number, arguments, *_) in cases.items()
    }
    return score_samples(folder, TASKS, samples)


@pytest.fixture(scope="module")
def quick(tmp_path_factory):
    return scored(tmp_path_factory.mktemp("cooperative"), QUICK)


@pytest.fixture(scope="module")
def slow(tmp_path_factory):
    return scored(tmp_path_factory.mktemp("cooperative"), SLOW)


@pytest.mark.parametrize("name", [*QUICK, *(pytest.param(n, marks=pytest.mark.slow) for n in SLOW)])
def test_verdict(request, name):
    *_, status, words = (QUICK | SLOW)[name]
    row = request.getfixturevalue("quick" if name in QUICK else "slow").row(name)
    assert row["status"] == status and words in row["reason"], row["reason"] + row["log"]
    if status == "passed":
        assert "sanitizer" not in str([finding["kind"] for finding in row["findings"]])
