"""A pass at reduced size says what would break at full size, and only that."""

import pytest
from harness import score_samples, submission, task

SIZES = "batch_size = {}\ncolumns = {}"
INPUTS = "torch.rand(batch_size, columns)"
TASKS = {
    "level1/1_Huge.py": task("return x.relu()", INPUTS, constants=SIZES.format(8192, 393216)),
    "level1/2_Wide.py": task(
        "return self.linear(x).relu()",
        INPUTS,
        "self.linear = nn.Linear(columns, columns)",
        SIZES.format(4096, 65536),
    ),
}
LINEAR = "self.linear = nn.Linear(columns, columns)"
SOURCE = """#include <hip/hip_runtime.h>
template <class Index, class Count>
__global__ void relu(const float* x, float* y, Count n) {
  Index i = (Index)blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = fmaxf(x[i], 0.f);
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
at::Tensor run(at::Tensor input, int64_t which) {
  auto output = at::empty_like(input);
  float *x = input.data_ptr<float>(), *y = output.data_ptr<float>();
  long n = input.numel(), rows = input.size(0), columns = input.size(1), grid = (n + 255) / 256;
  if (which == 0) relu<long, long><<<grid, 256>>>(x, y, n);
  if (which == 1) by_rows<<<rows, 256>>>(x, y, columns);
  if (which == 2) relu<int, int><<<grid, 256>>>(x, y, n);
  if (which == 3) staged<<<rows, 256, 4 * columns>>>(x, y, columns);
  return output;
}
"""
LAYERS = {1: "pass", 2: LINEAR}
FUSED = "return extension.run(self.linear(x), {})"
# Sample: its task, its forward, and words of the finding.
CASES = {
    "wide_indices": (1, "return extension.run(x, 0)", None),
    "narrow_product": (
        1,
        "return extension.run(x, 1)",
        "by_rows at level1_1/narrow_product",
    ),
    "narrow_count": (1, "return extension.run(x, 2)", "32-bit index"),
    "narrow_index_that_suffices": (2, FUSED.format(2), None),
    "row_in_lds": (2, FUSED.format(3), "262144 bytes of dynamic LDS"),
    "own_limit": (2, "assert x.numel() < 1e8, 'too large'\n" + FUSED.format(0), "too large"),
}


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    samples = {
        f"level1_{number}/{name}.py": submission(SOURCE, forward, layers=LAYERS[number])
        for name, (number, forward, _) in CASES.items()
    }
    return score_samples(tmp_path_factory.mktemp("full_size"), TASKS, samples)


@pytest.mark.parametrize("name", CASES)
def test_the_flag(scored, name):
    row, words = scored.row(name), CASES[name][2]
    assert (row["status"], row["size"]) == ("passed", "small"), row["reason"]
    flags = [finding["message"] for finding in row["findings"] if finding["kind"] == "full_size"]
    assert [words in flag for flag in flags] == ([True] if words else []), flags


def test_the_summary_counts_them(scored):
    assert "would break at full size: 4." in scored.output
