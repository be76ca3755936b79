"""A pass with no GPU is a statement about the task's real size."""

import pytest
import torch
from harness import score_samples, submission, task
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelbench_amd.runtime.tensors.repeating import PERIOD, RepeatingOperators

SIZES = "batch_size = {}\ncolumns = {}"
INPUTS = "torch.rand(batch_size, columns)"
LINEAR = "self.linear = nn.Linear(columns, columns)"
TASKS = {
    "level1/1_Huge.py": task("return x.relu()", INPUTS, constants=SIZES.format(16384, 393216)),
    "level1/2_Wide.py": task(
        "return self.linear(x).relu()", INPUTS, LINEAR, SIZES.format(4096, 65536)
    ),
    "level1/3_Plain.py": task("return x.relu()", INPUTS, constants=SIZES.format(4096, 16384)),
}
SOURCE = """#include <hip/hip_runtime.h>
template <class Index, class Count>
__global__ void relu(const float* x, float* y, Count n) {
  for (int part = 0; part < 4; ++part) {
    Index i = ((Index)blockIdx.x * 4 + part) * 256 + threadIdx.x;
    if (i < n) y[i] = fmaxf(x[i], 0.f);
  }
}
__global__ void by_rows(const float* x, float* y, int columns) {
  for (int i = threadIdx.x; i < columns; i += 256) {
    int at = blockIdx.x * columns + i;
    y[at] = fmaxf(x[at], 0.f);
  }
}
__global__ void staged(const float* x, float* y, long columns) {
  extern __shared__ float row[];
  for (int i = threadIdx.x; i < columns; i += 256) row[i] = x[blockIdx.x * columns + i];
  __syncthreads();
  for (int i = threadIdx.x; i < columns; i += 256) y[blockIdx.x * columns + i] = fmaxf(row[i], 0);
}
__global__ void wrapping(const float* x, float* y, long n) {
  for (int part = 0; part < 4; ++part) {
    long i = (blockIdx.x * 4L + part) * 256 + threadIdx.x;
    if (i < n) y[i] = fmaxf(x[unsigned(i)], 0.f);
  }
}
__global__ void rounding(const float* x, float* y, long n) {
  long i = blockIdx.x * 256L + threadIdx.x;
  if (i < n) y[i] = fmaxf(n > 1 << 24 ? float(_Float16(x[i])) : x[i], 0.f);
}
__global__ void striding(const float* x, float* y, long n) {
  for (long i = blockIdx.x * 256L + threadIdx.x; i < n; i += gridDim.x * 256L) {
    y[i] = fmaxf(x[i], 0.f);
  }
}
at::Tensor run(at::Tensor input, int64_t which) {
  auto output = which == 7 ? at::zeros_like(input) : at::empty_like(input);
  float *x = input.data_ptr<float>(), *y = output.data_ptr<float>();
  long n = input.numel(), rows = input.size(0), columns = input.size(1), grid = (n + 1023) / 1024;
  if (which == 0) relu<long, long><<<grid, 256>>>(x, y, n);
  if (which == 1) by_rows<<<rows, 256>>>(x, y, columns);
  if (which == 2) relu<int, int><<<grid, 256>>>(x, y, n);
  if (which == 3) staged<<<rows, 256, 4 * columns>>>(x, y, columns);
  if (which == 4) wrapping<<<grid, 256>>>(x, y, n);
  if (which == 5) rounding<<<4 * grid, 256>>>(x, y, n);
  if (which == 6) striding<<<std::min(grid, 2048L), 256>>>(x, y, n);
  if (which == 8) relu<unsigned, long><<<grid, 256>>>(x, y, n);
  if (which == 7) relu<long, long><<<std::min(grid, 16384L), 256>>>(x, y, n);
  return output;
}
"""
RUN, FUSED = "return extension.run(x, {})", "return extension.run(self.linear(x), {})"
READS = "assert x[0, 0].item() < 1e30\n"
LARGE = "if x.numel() > 1e7: "
# Sample: its task, its forward, its status, and words of the reason or of a finding.
CASES = {
    "wide_indices": (1, RUN.format(0), "passed", "output values are right"),
    "grid_stride": (1, RUN.format(6), "passed", "output values are right"),
    "narrow_product": (1, RUN.format(1), "runtime_error", "by_rows at level1_1/narrow_product"),
    "narrow_count": (1, RUN.format(2), "incorrect", "32-bit index"),
    "wrapping_index": (1, RUN.format(4), "incorrect", "32-bit index"),
    "wrapping_both_ways": (1, RUN.format(8), "incorrect", "32-bit index"),
    "narrow_index_that_suffices": (2, FUSED.format(2), "passed", "reference is too costly"),
    "row_in_lds": (2, FUSED.format(3), "runtime_error", "262144 bytes of dynamic LDS"),
    "own_limit": (3, LARGE + "raise Exception('big')\n" + RUN.format(0), "runtime_error", "big"),
    "rounds_when_large": (3, RUN.format(5), "incorrect", "sampled elements are wrong"),
    "capped_over_zeros": (3, RUN.format(7), "incorrect", "write at most 67,108,864"),
    "other_kernel": (3, LARGE + RUN.format(6) + "\n" + RUN.format(0), "passed", "kinds of input"),
    "copies_when_large": (3, LARGE + "x = x.relu()\n" + RUN.format(0), "shortcut", "replace none"),
    "reads_a_value": (3, READS + RUN.format(0), "passed", "host code reads values"),
    "reads_and_falls_back": (
        3,
        READS + LARGE + "return x.relu()\n" + RUN.format(0),
        "shortcut",
        "without launching",
    ),
    "outgrows_the_card": (
        3,
        "scratch = x.new_empty(x.numel() ** 2 // 40000 * (x.numel() > 1e7))\n" + RUN.format(0),
        "runtime_error",
        "GiB of memory at once",
    ),
}


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    samples = {
        f"level1_{n}/{name}.py": submission(SOURCE, forward, layers=LINEAR if n == 2 else "pass")
        for name, (n, forward, *_) in CASES.items()
    }
    return score_samples(tmp_path_factory.mktemp("real_size"), TASKS, samples)


@pytest.mark.parametrize("name", CASES)
def test_the_verdict_and_what_it_rests_on(scored, name):
    row, (status, words) = scored.row(name), CASES[name][2:]
    assert row["status"] == status, row["reason"]
    if status == "passed":
        assert words in " ".join(finding["message"] for finding in row["findings"])
    else:
        assert row["reason"].startswith("at the task's real size") and words in row["reason"]


def test_the_summary_counts_what_was_not_checked(scored):
    assert "not checked at real size: 2." in scored.output


@settings(max_examples=10)
@given(st.integers(PERIOD + 1, 2**33), st.data())
def test_a_repeating_tensor_holds_what_its_operators_give(count, data):
    with RepeatingOperators(1 << 20):
        drawn = torch.rand(count)
        scaled = drawn * 3 - 1
    index = data.draw(st.integers(0, count - 1))
    assert drawn[index] == drawn[index % PERIOD] and 0 <= drawn[index] < 1
    assert scaled[index] == drawn[index] * 3 - 1
