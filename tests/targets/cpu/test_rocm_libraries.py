"""hipCUB, rocPRIM and rocThrust run on the cpu target from their own headers, with no setting."""

import pytest
from harness import score_samples, submission, task

pytestmark = pytest.mark.slow

# One workgroup of 256 threads. Thread `t` has the two items `v` of `x`, and its statements leave
# what PyTorch's expression gives. `USE` declares a primitive `P` with its storage `s`.
PRIMITIVES = [
    (
        "USE(BlockReduce<int, 256>) int r = P(s).Sum(v); v[0] = t ? 0 : r, v[1] = 0;",
        "(i == 0) * x.sum()",
    ),
    (
        "USE(BlockReduce<float, 256, BLOCK_REDUCE_RAKING>)"
        "int r = P(s).Reduce(float(v[0]), Max(), 100); v[0] = t ? 0 : r, v[1] = 0;",
        "(i == 0) * x[:200:2].max()",
    ),
    (
        "USE(BlockReduce<KeyValuePair<int, int>, 256>)"
        "int r = P(s).Reduce({t, v[0]}, ArgMax()).key; v[0] = t ? 0 : r, v[1] = 0;",
        "(i == 0) * x[::2].argmax()",
    ),
    ("USE(BlockScan<int, 256>) P(s).InclusiveSum(v, v);", "x.cumsum(0)"),
    ("USE(BlockScan<int, 256, BLOCK_SCAN_WARP_SCANS>) P(s).ExclusiveSum(v, v);", "x.cumsum(0) - x"),
    (
        "USE(BlockLoad<int, 256, 2, BLOCK_LOAD_WARP_TRANSPOSE>) P(s).Load(x, v, 500, 7);",
        "torch.where(i < 500, x, 7)",
    ),
    ("USE(BlockStore<int, 256, 2, BLOCK_STORE_TRANSPOSE>) P(s).Store(y, v); return;", "x"),
    ("USE(BlockRadixSort<int, 256, 2>) P(s).Sort(v);", "x.sort()[0]"),
    (
        "USE(BlockRadixSort<float, 256, 2, int>) float k[] = {float(v[0]), float(v[1])};"
        "v[0] = 2 * t, v[1] = 2 * t + 1; P(s).SortDescending(k, v);",
        "x.sort(descending=True, stable=True)[1]",
    ),
    (
        "USE(BlockMergeSort<int, 256, 2>) P(s).Sort(v, rocprim::less<int>());",
        "x.sort()[0]",
    ),
    ("USE(BlockExchange<int, 256, 2>) P(s).BlockedToStriped(v, v);", "x.view(2, 256).T.flatten()"),
    (
        "USE(BlockDiscontinuity<bool, 256>) bool k[] = {v[0] > 0, v[1] > 0};"
        "P(s).FlagHeads(v, k, Inequality());",
        "(i == 0) | ((x > 0) != (x > 0).roll(1))",
    ),
    (
        "USE(BlockAdjacentDifference<int, 256>) int k[] = {v[0], v[1]};"
        "P(s).SubtractLeft(k, v, Difference());",
        "x - (i > 0) * x.roll(1)",
    ),
    *(
        (
            f"USE(BlockHistogram<unsigned, 256, 2, 512, BLOCK_HISTO_{algorithm}>)"
            "__shared__ unsigned bins[512]; unsigned k[] = {v[0] + 100u, v[1] + 100u};"
            "P(s).Histogram(k, bins); __syncthreads(); v[0] = bins[2 * t], v[1] = bins[2 * t + 1];",
            "(x + 100 == i[:, None]).sum(1)",
        )
        for algorithm in ("ATOMIC", "SORT")
    ),
    (
        "USE_EACH(4, WarpReduce<double>) int r = P(s[t / 64]).Sum(v[0] + v[1]);"
        "v[0] = t % 64 ? 0 : r, v[1] = 0;",
        "(i % 128 == 0) * x.view(4, 128).sum(1)[i // 128]",
    ),
    (
        "USE_EACH(16, WarpScan<int, 16>) for (int& e : v) P(s[t / 16]).InclusiveSum(e, e);",
        "x.view(16, 16, 2).cumsum(1).flatten()",
    ),
    (
        "USE_EACH(4, WarpExchange<int, 2>) P(s[t / 64]).BlockedToStriped(v, v);",
        "x.view(4, 2, 64).mT.flatten()",
    ),
    (
        "using P = rocprim::block_reduce<int, 256>; __shared__ P::storage_type s; int r;"
        "P().reduce(v, r, s, rocprim::minimum<int>()); v[0] = t ? 0 : r, v[1] = 0;",
        "(i == 0) * x.min()",
    ),
    (
        "for (int& e : v) rocprim::warp_sort<int, 64>().sort(e);",
        "x.view(4, 64, 2).sort(1)[0].flatten()",
    ),
    (
        "using C = thrust::complex<float>; for (int& e : v) e = (C(e, 1) * C(2, 3)).imag();",
        "3 * x + 2",
    ),
]
# In the place of a right use: the statements, and what they were meant to give.
MISTAKES = {
    "sum_in_every_thread": (
        "USE(BlockReduce<int, 256>) v[0] = v[1] = P(s).Sum(v);",
        "x.sum() + 0 * x",
    ),
    "too_few_threads": (
        "USE(BlockScan<int, 128, BLOCK_SCAN_WARP_SCANS>) P(s).InclusiveSum(v, v);",
        "x.cumsum(0)",
    ),
    "storage_reused_with_no_barrier": (
        "USE(BlockExchange<int, 256, 2>) P(s).BlockedToStriped(v, v); P(s).BlockedToStriped(v, v);",
        "x.view(4, 128).T.flatten()",
    ),
    "warps_of_32": (
        "USE_EACH(8, WarpReduce<int>) int r = P(s[t / 32]).Sum(v[0] + v[1]);"
        "v[0] = t % 32 ? 0 : r, v[1] = 0;",
        "(i % 64 == 0) * x.view(8, 64).sum(1)[i // 64]",
    ),
}
BLOCK_SOURCE = """#include <hip/hip_runtime.h>
#include <thrust/complex.h>
#include <hipcub/hipcub.hpp>
using namespace hipcub;
#define USE(...) using P = __VA_ARGS__; __shared__ P::TempStorage s;
#define USE_EACH(count, ...) using P = __VA_ARGS__; __shared__ P::TempStorage s[count];
#define KERNEL(name, ...)                       \\
  __global__ void name(const int* x, int* y) {  \\
    const int t = threadIdx.x;                  \\
    int v[] = {x[2 * t], x[2 * t + 1]};         \\
    __VA_ARGS__                                 \\
    y[2 * t] = v[0], y[2 * t + 1] = v[1];       \\
  }
KERNELS
at::Tensor run(at::Tensor x, int first, int count) {
  auto y = at::empty({count, 512}, x.options());
  void (*kernels[])(const int*, int*) = {NAMES};
  for (int row = 0; row < count; ++row) {
    kernels[first + row]<<<1, 256>>>(x.data_ptr<int>(), y.data_ptr<int>() + 512 * row);
  }
  return y;
}
"""
ALL_CASES = [*PRIMITIVES, *MISTAKES.values()]
BLOCK_SOURCE = BLOCK_SOURCE.replace(
    "KERNELS", "\n".join(f"KERNEL(k{n}, {case[0]})" for n, case in enumerate(ALL_CASES))
).replace("NAMES", ", ".join(f"k{n}" for n in range(len(ALL_CASES))))

# Host code that fills `y` from the `n` items of `x`. TWICE asks for the workspace, and then works.
ALGORITHMS = {
    "reduce": ("TWICE(hipcub::DeviceReduce::Sum, x, y, n)", "(i == 0) * x.sum()"),
    "scan": ("TWICE(hipcub::DeviceScan::InclusiveSum, x, y, n)", "x.cumsum(0)"),
    "radix_sort": ("TWICE(hipcub::DeviceRadixSort::SortKeys, x, y, n)", "x.sort()[0]"),
    "segmented_reduce": (
        "auto at = "
        "rocprim::make_transform_iterator(rocprim::counting_iterator<int>(0), Times100());"
        "TWICE(hipcub::DeviceSegmentedReduce::Max, x, y, n / 100, at, at + 1)",
        "torch.nn.functional.pad(x.view(-1, 100).amax(1), (0, len(x) - len(x) // 100))",
    ),
    "select": (
        "TWICE(hipcub::DeviceSelect::If, x, y + 1, y, n - 1, IsPositive())",
        "torch.cat([(k := x[:-1] > 0).sum()[None], (x[:-1] * k)[k.argsort(stable=True, "
        "descending=True)]])",
    ),
    "histogram": (
        "TWICE(hipcub::DeviceHistogram::HistogramEven, x, y, 201, -100, 100, n)",
        "torch.zeros_like(x).index_add(0, x + 100, torch.ones_like(x))",
    ),
    "thrust_transform": ("thrust::transform(thrust::device, x, x + n, y, Times100());", "100 * x"),
    "thrust_scan": ("thrust::inclusive_scan(thrust::device, x, x + n, y);", "x.cumsum(0)"),
    "thrust_sort": (
        "thrust::copy(thrust::device, x, x + n, y); thrust::sort(thrust::device, y, y + n);",
        "x.sort()[0]",
    ),
}
DEVICE_SOURCE = """#include <hip/hip_runtime.h>
#include <thrust/execution_policy.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <thrust/transform.h>
#include <hipcub/hipcub.hpp>
// Nothing in this source says that it has device code.
struct Times100 { constexpr int operator()(int v) const { return 100 * v; } };
struct IsPositive { constexpr bool operator()(int v) const { return v > 0; } };
#define TWICE(algorithm, ...)                                               \\
  size_t bytes = 0;                                                         \\
  TORCH_CHECK(algorithm(nullptr, bytes, __VA_ARGS__) == hipSuccess);        \\
  auto space = at::empty({long(bytes)}, input.options().dtype(at::kByte));  \\
  TORCH_CHECK(algorithm(space.data_ptr(), bytes, __VA_ARGS__) == hipSuccess);
at::Tensor run(at::Tensor input) {
  auto output = at::zeros_like(input);
  int *x = input.data_ptr<int>(), *y = output.data_ptr<int>(), n = input.numel();
  STATEMENTS
  return output;
}
"""


def stacked(expressions, items):
    rows = ", ".join(f"({expression}).int()" for expression in expressions)
    return task(
        f"i = torch.arange(len(x))\nreturn torch.stack([{rows}])",
        inputs=f"torch.randint(-100, 100, ({items},), dtype=torch.int32)",
    )


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    groups = {"primitives": PRIMITIVES} | {name: [case] for name, case in MISTAKES.items()}
    tasks, samples = {}, {}
    for number, (name, cases) in enumerate(groups.items(), start=1):
        tasks[f"level1/{number}_Cases.py"] = stacked([case[1] for case in cases], 512)
        call = f"return extension.run(x, {ALL_CASES.index(cases[0])}, {len(cases)})"
        samples[f"level1_{number}/{name}.py"] = submission(BLOCK_SOURCE, call)
    return score_samples(tmp_path_factory.mktemp("libraries"), tasks, samples)


def test_block_and_warp_primitives_agree_with_pytorch(scored):
    row = scored.row("primitives")
    assert row["status"] == "passed", f"{row['reason']}\n{row['log']}"


@pytest.mark.parametrize("name", MISTAKES)
def test_a_primitive_that_is_used_wrongly_fails(scored, name):
    row = scored.row(name)
    assert row["status"] in ("incorrect", "runtime_error"), row["reason"]


@pytest.mark.parametrize("name", ALGORITHMS)
def test_an_algorithm_over_the_whole_device_gets_no_wrong_verdict(tmp_path, name):
    statements, expression = ALGORITHMS[name]
    tasks = {"level1/1_Cases.py": stacked([expression], 20_000)}
    source = DEVICE_SOURCE.replace("STATEMENTS", statements)
    samples = {"level1_1/a.py": submission(source, "return extension.run(x)[None]")}
    (row,) = score_samples(tmp_path, tasks, samples).rows
    assert row["status"] == "passed", f"{row['reason']}\n{row['log']}"
