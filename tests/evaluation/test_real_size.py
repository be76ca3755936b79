"""A pass with no GPU is a statement about the task's real size."""

from random import Random
from types import SimpleNamespace

import pytest
import torch
from harness import score_samples, submission, task
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelbench_amd.runtime.sampler.footprints import ByteRange, SampleRun
from kernelbench_amd.runtime.sampler.sampled_launch import SampledLaunch
from kernelbench_amd.runtime.tensors.repeating import PERIOD, RepeatingOperators

SIZES = "batch_size = {}\ncolumns = {}"
INPUTS = "torch.rand(batch_size, columns)"
LINEAR = "self.linear = nn.Linear(columns, columns)"
# Only at the real size does the slice drop any rows.
CROPPED = "return x.exp()[:7700].relu()"
TASKS = {
    "level1/1_Huge.py": task("return x.relu()", INPUTS, constants=SIZES.format(16384, 393216)),
    "level1/2_Wide.py": task(
        "return self.linear(x).relu()", INPUTS, LINEAR, SIZES.format(4096, 65536)
    ),
    "level1/3_Plain.py": task("return x.relu()", INPUTS, constants=SIZES.format(4096, 16384)),
    "level1/4_Total.py": task("return x.abs().sum()", INPUTS, constants=SIZES.format(32768, 32768)),
    "level1/5_Argmax.py": task("return x.argmax(1)", INPUTS, constants=SIZES.format(16384, 16384)),
    "level1/6_Max.py": task("return x.amax(1)", INPUTS, constants=SIZES.format(65536, 32768)),
    "level1/7_Cropped.py": task(CROPPED, INPUTS, constants=SIZES.format(8192, 8192)),
    "level1/8_FirstRows.py": task(
        "return x[:3000].relu()", INPUTS, constants=SIZES.format(8192, 8192)
    ),
    "level1/9_CropsAnother.py": task(
        "return x.abs().sum() * torch.arange(1.0, 4.0)[:2].prod()",
        INPUTS,
        constants=SIZES.format(32768, 32768),
    ),
    "level1/10_InBlocks.py": task(
        "return sum(x[i : i + 4096].abs().sum() for i in range(0, len(x), 4096))",
        INPUTS,
        constants=SIZES.format(32768, 32768),
    ),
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
__global__ void with_a_hole(const float* x, float* y) {
  long i = blockIdx.x * 256L + threadIdx.x;
  if (i != 300) y[i] = fmaxf(x[i], 0.f);
}
__global__ void striding(const float* x, float* y, long n) {
  for (long i = blockIdx.x * 256L + threadIdx.x; i < n; i += gridDim.x * 256L) {
    y[i] = fmaxf(x[i], 0.f);
  }
}
__global__ void add_up(const float* x, float* sums, int span, bool is_atomic) {
  float sum = 0;
  for (int i = 0; i < span; ++i) sum += fabsf(x[long(blockIdx.x) * span + i]);
  if (is_atomic) atomicAdd(sums, sum);
  else sums[blockIdx.x] = sum;
}
// Part `blockIdx.y` of the row `blockIdx.x`. Its results lie part by part.
__global__ void best_of_part(const float* x, long* best, int columns) {
  const float* row = x + long(blockIdx.x) * columns;
  int span = columns / gridDim.y, at = blockIdx.y * span;
  for (int i = blockIdx.y * span; i < (blockIdx.y + 1) * span; ++i) at = row[i] > row[at] ? i : at;
  best[blockIdx.y * gridDim.x + blockIdx.x] = at;
}
__global__ void merge(const float* x, const long* best, long* y, int columns, bool takes_last) {
  const float* row = x + long(blockIdx.x) * columns;
  long first = best[blockIdx.x], second = best[gridDim.x + blockIdx.x];
  y[blockIdx.x] = row[second] > row[first] || (takes_last && row[second] == row[first]) ? second
                                                                                         : first;
}
at::Tensor argmax(at::Tensor input, bool takes_last) {
  int rows = input.size(0), columns = input.size(1), parts = input.numel() > 1 << 26 ? 2 : 1;
  auto best = at::empty({parts, rows}, at::kLong), y = at::empty({rows}, at::kLong);
  float* x = input.data_ptr<float>();
  best_of_part<<<dim3(rows, parts), 1>>>(x, best.data_ptr<long>(), columns);
  if (parts == 1) return best[0];
  merge<<<rows, 1>>>(x, best.data_ptr<long>(), y.data_ptr<long>(), columns, takes_last);
  return y;
}
// A part is 8,192 columns. Negative floats are not in the order of their bits.
__global__ void max_of_part(const float* x, float* y, int columns, bool minds_the_sign) {
  float top = -INFINITY;
  for (int i = blockIdx.y * 8192; i < min(columns, (blockIdx.y + 1) * 8192); ++i) {
    top = fmaxf(top, x[long(blockIdx.x) * columns + i]);
  }
  if (gridDim.y == 1) y[blockIdx.x] = top;
  else if (top >= 0 || !minds_the_sign) atomicMax((int*)y + blockIdx.x, __float_as_int(top));
  else atomicMin((unsigned*)y + blockIdx.x, __float_as_uint(top));
}
at::Tensor maxima(at::Tensor x, bool minds_the_sign) {
  auto y = at::full({x.size(0)}, -INFINITY);
  max_of_part<<<dim3(x.size(0), (x.size(1) + 8191) / 8192), 1>>>(
      x.data_ptr<float>(), y.data_ptr<float>(), x.size(1), minds_the_sign);
  return y;
}
at::Tensor sums(at::Tensor x, int span, bool is_atomic) {
  auto y = at::zeros({is_atomic ? 1 : x.numel() / span});
  add_up<<<x.numel() / span, 1>>>(x.data_ptr<float>(), y.data_ptr<float>(), span, is_atomic);
  return y;
}
struct Part { float count, mean; };
__global__ void mean_of_part(const float* x, Part* parts) {
  float sum = 0;
  for (int i = 0; i < 8192; ++i) sum += fabsf(x[blockIdx.x * 8192L + i]);
  parts[blockIdx.x] = {8192, sum / 8192};
}
__global__ void join(const volatile Part* parts, float* y, int count) {
  double sum = 0;
  for (int i = 0; i < count; ++i) {
    if (parts[i].count > 0) sum += parts[i].count * parts[i].mean;
  }
  *y = sum;
}
at::Tensor by_parts(at::Tensor x, long most) {
  long count = x.numel() / 8192;
  auto parts = at::empty({count, 2}), y = at::empty({});
  mean_of_part<<<count, 1>>>(x.data_ptr<float>(), (Part*)parts.data_ptr());
  join<<<1, 1>>>((Part*)parts.data_ptr(), y.data_ptr<float>(), std::min(count, most));
  return y;
}
at::Tensor run(at::Tensor input, int64_t which) {
  if (which < 0) return by_parts(input, -which);
  if (which >= 64) return sums(input, which / 2, which % 2);
  if (which >= 20) return maxima(input, which == 20);
  if (which == 10 || which == 11) return argmax(input, which == 11);
  bool is_zeroed = which == 7 || which == 12 || which == 13;
  auto output = is_zeroed ? at::zeros_like(input) : at::empty_like(input);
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
  if (which == 9) relu<long, long><<<std::min(grid, 65535L), 256>>>(x, y, n);
  if (which == 12) relu<long, long><<<grid / 4, 256>>>(x, y, n);
  if (which == 13) relu<long, long><<<grid, 256>>>(x, y, n / 4);
  if (which == 14) with_a_hole<<<4 * grid, 256>>>(x, y);
  if (which == 7) relu<long, long><<<std::min(grid, 16384L), 256>>>(x, y, n);
  return output;
}
"""
RUN, FUSED = "return extension.run(x, {})", "return extension.run(self.linear(x), {})"
READS = "assert x[0, 0].item() < 1e30\n"
ON_THE_HOST = "return x.new_tensor(sum(extension.run(x, 2048){}.tolist()))"
TWO_STAGES = "return extension.run(x, 4096){}.sum()"
CACHES = """if x.numel() > 1e7:
    if getattr(self, "key", None) != x.data_ptr():
        self.key, self.kept = x.data_ptr(), extension.run(x, 0)
    x = self.kept
"""
MOST_ROWS = "part = x[:24576]\nreturn extension.run(part, 4096).sum() * (len(x) / len(part))"
LARGE = "if x.numel() > 1e7: "
# Sample: its task, its forward, its status, and words of the reason or of a finding.
CASES = {
    "wide_indices": (1, RUN.format(0), "passed", "output values are right"),
    "grid_stride": (1, RUN.format(6), "passed", "output values are right"),
    "narrow_product": (1, RUN.format(1), "runtime_error", "by_rows at level1_1/narrow_product"),
    "narrow_count": (1, RUN.format(2), "incorrect", "32-bit index"),
    "wrapping_index": (1, RUN.format(4), "incorrect", "sampled elements are wrong"),
    "wrapping_both_ways": (1, RUN.format(8), "incorrect", "32-bit index"),
    "narrow_index_that_suffices": (2, FUSED.format(2), "passed", "reference is too costly"),
    "row_in_lds": (2, FUSED.format(3), "runtime_error", "262144 bytes of dynamic LDS"),
    "own_limit": (3, LARGE + "raise Exception('big')\n" + RUN.format(0), "runtime_error", "big"),
    "rounds_when_large": (3, RUN.format(5), "incorrect", "sampled elements are wrong"),
    "capped_over_zeros": (3, RUN.format(7), "incorrect", "write at most 67,108,864"),
    "capped_before_a_step": (3, RUN.format(9) + ".abs()", "incorrect", "abs reads the end"),
    "short_at_any_size": (3, RUN.format(12), "incorrect", "write at most 67,108,864"),
    "mostly_idle": (3, RUN.format(13), "incorrect", "write at most"),
    "other_kernel": (3, LARGE + RUN.format(6) + "\n" + RUN.format(0), "passed", "kinds of input"),
    "copies_when_large": (3, LARGE + "x = x.relu()\n" + RUN.format(0), "shortcut", "replace none"),
    "few_atomics": (4, RUN.format(2 * 8192 + 1) + "[0]", "passed", "an estimate of its result"),
    "many_atomics": (4, RUN.format(2 * 128 + 1) + "[0]", "incorrect", "8,388,608 atomic additions"),
    "finished_on_host": (4, ON_THE_HOST.format(""), "passed", "host code reads values"),
    "host_reads_a_part": (4, ON_THE_HOST.format("[:4096]"), "incorrect", "the host reads at most"),
    "two_stages": (4, TWO_STAGES.format("[:]"), "passed", "an estimate of its result"),
    "drops_what_it_has_read": (
        4,
        TWO_STAGES.format(".mul(torch.arange(x.numel() // 2048) < 2**18)"),
        "incorrect",
        "its result is about",
    ),
    "skips_empty_parts": (4, RUN.format(-(2**30)), "passed", "an estimate of its result"),
    "joins_the_first_parts": (4, RUN.format(-(2**16)), "incorrect", "join reads at most"),
    "reads_a_slice": (7, "return extension.run(x.exp()[:7700], 0)", "passed", "values are right"),
    "reads_less_than_the_slice": (
        7,
        "y = x.exp()\nreturn extension.run(y[:7000], 0)[torch.arange(len(y))[:7700] % 7000]",
        "incorrect",
        "reads at most",
    ),
    "reads_the_first_rows": (8, "return extension.run(x[:3000], 0)", "passed", "values are right"),
    "reads_less_of_what_is_not_cropped": (9, MOST_ROWS + " * 2", "incorrect", "reads at most"),
    "leaves_out_blocks": (10, MOST_ROWS, "incorrect", "reads at most"),
    "caches_when_large": (3, CACHES + RUN.format(0), "shortcut", "same tensors again"),
    "atomic_maximum": (6, RUN.format(20), "passed", "kinds of input"),
    "atomic_maximum_of_bits": (6, RUN.format(21), "incorrect", "the atomics of max_of_part"),
    "split_rows": (5, RUN.format(10), "passed", "kinds of input"),
    "merge_takes_the_last": (5, RUN.format(11), "incorrect", "Only that size runs merge"),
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
    samples["level1_3/hole.py"] = submission(SOURCE, RUN.format(14))
    return score_samples(tmp_path_factory.mktemp("real_size"), TASKS, samples)


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_the_verdict_and_what_it_rests_on(scored, name):
    row, (status, words) = scored.row(name), CASES[name][2:]
    assert row["status"] == status, row["reason"]
    if status == "passed":
        assert words in " ".join(finding["message"] for finding in row["findings"])
    else:
        assert row["reason"].startswith("at the task's real size") and words in row["reason"]


@pytest.mark.slow
def test_samples_do_not_clear_a_kernel_of_an_element_that_it_never_writes(scored):
    row = scored.row("hole")
    assert row["status"] == "incorrect" and "1 of" in row["reason"], row["reason"]


def test_drift_is_found_though_it_cancels_on_the_first_draw(tmp_path):
    number, forward, status, words = CASES["many_atomics"]
    samples = {f"level1_{number}/a.py": submission(SOURCE, forward)}
    row = score_samples(tmp_path, TASKS, samples, "--kb-seed=644412419602809").row("a")
    assert row["status"] == status and words in row["reason"]


@pytest.mark.slow
def test_the_summary_counts_what_was_not_checked(scored):
    assert "not checked at real size: 6." in scored.output


def test_narrow_tiles_that_no_sample_met_are_not_taken_to_write_whole_ones():
    """Whether a sample meets one is a matter of chance, so these samples are chosen."""
    row_bytes, tile_bytes, tiles, rows = 1000, 400, 3, 50
    footprints = SimpleNamespace(each=[SimpleNamespace(atomic_writes=0)])
    launch = SampledLaunch(footprints, [], (tiles, rows, 1), 1, Random(0), rows)
    for number in (0, 1, 3, tiles * rows - 1):
        row, tile = divmod(number, tiles)
        start = row * row_bytes + tile * tile_bytes
        end = min(start + tile_bytes, (row + 1) * row_bytes)
        launch.singles[number] = SampleRun(1, 0, [], [ByteRange(end - start, start, end)])
    launch.runs = list(launch.singles.values())
    assert launch.least_written_bytes(0) == rows * row_bytes


@settings(max_examples=10)
@given(st.integers(PERIOD + 1, 2**33), st.data())
def test_a_repeating_tensor_holds_what_its_operators_give(count, data):
    with RepeatingOperators(1 << 20):
        drawn = torch.rand(count)
        scaled = drawn * 3 - 1
    index = data.draw(st.integers(0, count - 1))
    assert drawn[index] == drawn[index % PERIOD] and 0 <= drawn[index] < 1
    assert scaled[index] == drawn[index] * 3 - 1
