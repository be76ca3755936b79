"""The cpu target's counts against ones worked out by hand, and the advice that follows them."""

import csv
import json
import math
import random
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from harness import BINDING, COMMAND, NO_KERNEL, score_samples, submission, task, write_files
from hypothesis import given
from hypothesis import strategies as st

from kernelbench_amd.evaluation.performance.counters import plain_name
from kernelbench_amd.evaluation.performance.estimate import kernel_ms
from kernelbench_amd.evaluation.performance.performance import performance_of
from kernelbench_amd.settings import Settings
from kernelbench_amd.targets.chips import chip_of
from kernelbench_amd.targets.triton_version import can_judge_triton
from kernelbench_amd.tasks.task import find_tasks

SOURCE = Path(__file__).with_name("counted_kernels.hip").read_text()
STRIDES = sorted({1, 2, 32, 33, 64, *random.Random(20).sample(range(1, 200), 8)})
KERNELS = submission(SOURCE, f"return extension.run(x, {STRIDES})")
HEADERS = "#include <hip/hip_runtime.h>\n#include <torch/extension.h>\n"
BY_THREADS = f"""{HEADERS}
__global__ void softmax(const float* x, float* y, int rows, int width) {{
  long row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  float top = -INFINITY, sum = 0;
  for (int i = 0; i < width; ++i) top = fmaxf(top, x[row * width + i]);  // scattered
  for (int i = 0; i < width; ++i) sum += expf(x[row * width + i] - top);
  for (int i = 0; i < width; ++i) y[row * width + i] = expf(x[row * width + i] - top) / sum;
}}
torch::Tensor run(torch::Tensor x) {{
  auto y = torch::empty_like(x);
  int rows = x.size(0);
  softmax<<<(rows + 63) / 64, 64>>>(x.data_ptr<float>(), y.data_ptr<float>(), rows, x.size(1));
  return y;
}}
{BINDING}"""
BY_WAVES = f"""{HEADERS}
__global__ void softmax(const float* x, float* y, int width) {{
  x += long(blockIdx.x) * width, y += long(blockIdx.x) * width;
  float top = -INFINITY, sum = 0;
  for (int i = threadIdx.x; i < width; i += 64) top = fmaxf(top, x[i]);
  for (int step = 32; step; step /= 2) top = fmaxf(top, __shfl_xor(top, step));
  for (int i = threadIdx.x; i < width; i += 64) sum += expf(x[i] - top);
  for (int step = 32; step; step /= 2) sum += __shfl_xor(sum, step);
  for (int i = threadIdx.x; i < width; i += 64) y[i] = expf(x[i] - top) / sum;
}}
torch::Tensor run(torch::Tensor x) {{
  auto y = torch::empty_like(x);
  softmax<<<x.size(0), 64>>>(x.data_ptr<float>(), y.data_ptr<float>(), x.size(1));
  return y;
}}
{BINDING}"""
PRODUCTS = f"""{HEADERS}
using float4v = float __attribute__((ext_vector_type(4)));
__global__ void naive(const float* a, const float* b, float* c, int n) {{
  int row = blockIdx.y * 16 + threadIdx.y, column = blockIdx.x * 16 + threadIdx.x;
  if (row >= n || column >= n) return;
  float sum = 0;
  for (int k = 0; k < n; ++k) sum += a[row * n + k] * b[k * n + column];  // products
  c[row * n + column] = sum;
}}
__global__ void matrix(const float* a, const float* b, float* c, int n) {{
  int row = blockIdx.y * 16, column = blockIdx.x * 16, i = threadIdx.x % 16, j = threadIdx.x / 16;
  float4v sum = {{}};
  for (int k = j; k < n + j; k += 4) {{
    float left = k < n && row + i < n ? a[(row + i) * n + k] : 0;
    float right = k < n && column + i < n ? b[k * n + column + i] : 0;
    sum = __builtin_amdgcn_mfma_f32_16x16x4f32(left, right, sum, 0, 0, 0);
  }}
  for (int r = 0; r < 4; ++r)
    if (row + 4 * j + r < n && column + i < n) c[(row + 4 * j + r) * n + column + i] = sum[r];
}}
torch::Tensor run(torch::Tensor a, torch::Tensor b, bool is_naive) {{
  auto c = torch::empty_like(a);
  int n = a.size(0), tiles = (n + 15) / 16;
  auto kernel = is_naive ? naive : matrix;
  kernel<<<dim3(tiles, tiles), is_naive ? dim3(16, 16) : dim3(64)>>>(
      a.data_ptr<float>(), b.data_ptr<float>(), c.data_ptr<float>(), n);
  return c;
}}
"""
LIBRARY = f"""{HEADERS}#include <hipblas/hipblas.h>
__global__ void relu(float* y) {{ y[threadIdx.x] = fmaxf(y[threadIdx.x], 0); }}
torch::Tensor run(torch::Tensor x, torch::Tensor w) {{
  static hipblasHandle_t handle;
  if (!handle) hipblasCreate(&handle);
  auto y = torch::empty({{32, 16}}, x.options().dtype(torch::kFloat));
  const float one = 1, zero = 0;
  hipblasGemmEx(handle, HIPBLAS_OP_N, HIPBLAS_OP_N, 16, 32, 64, &one, w.data_ptr(), HIP_R_16F, 16,
                x.data_ptr(), HIP_R_16F, 64, &zero, y.data_ptr(), HIP_R_32F, 16,
                HIPBLAS_COMPUTE_32F, HIPBLAS_GEMM_DEFAULT);
  relu<<<1, 512>>>(y.data_ptr<float>());
  return y;
}}
"""
SIDE = 128
TASKS = {
    "level1/1_ReLU.py": task("return torch.relu(x)", "torch.rand(64, 256)"),
    "level1/2_Product.py": task(
        "return x @ w", f"torch.rand({SIDE}, {SIDE}), torch.rand({SIDE}, {SIDE})", arguments="x, w"
    ),
    "level1/4_Half.py": task(
        "return (x.float() @ w.float()).relu()",
        "torch.rand(32, 64).half(), torch.rand(64, 16).half()",
        arguments="x, w",
    ),
    "level1/3_Linear.py": task(
        "return torch.relu(self.layer(x))", "torch.rand(64, 100)", "self.layer = nn.Linear(100, 30)"
    ),
}
SAMPLES = {
    "level1/1_ReLU/kernels.py": KERNELS,
    "level1/2_Product/naive.py": submission(PRODUCTS, "return extension.run(x, more[0], True)"),
    "level1/2_Product/matrix.py": submission(PRODUCTS, "return extension.run(x, more[0], False)"),
    "level1/4_Half/library.py": submission(LIBRARY, "return extension.run(x, more[0])"),
    "level1/3_Linear/epilogue.py": submission(
        forward="return extension.run(self.layer(x))", layers="self.layer = nn.Linear(100, 30)"
    ),
}


def line_of(mark, text=KERNELS, name="level1/1_ReLU/kernels.py"):
    (number,) = (n for n, line in enumerate(text.splitlines(), 1) if line.endswith(f"// {mark}"))
    return f"{name}:{number}"


def named(row, name):
    assert row["status"] == "passed", row["reason"]
    return [kernel for kernel in row["cost"]["kernels"] if plain_name(kernel["name"]) == name]


def waste(kernel, kind):
    return next((each for each in kernel["wastes"] if each["kind"] == kind), None)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return score_samples(tmp_path_factory.mktemp("cost"), TASKS, SAMPLES, "--kb-size=full")


@pytest.fixture(scope="module")
def kernel(run):
    return lambda name: named(run.row("kernels"), name)[0]


def test_bytes_and_cache_lines(kernel):
    figures = ("bytes_read", "bytes_written", "accesses", "cache_lines", "memory_bytes")
    # 16,384 floats are 256 waves' worth, and 512 lines of 128 bytes.
    assert [kernel("plain")[name] for name in figures] == [65536, 65536, 512, 1024, 131072]
    assert [kernel("vectors")[name] for name in figures] == [65536, 65536, 128, 1024, 131072]
    assert [kernel("columns")[name] for name in figures] == [65536, 65536, 512, 16896, 131072]
    scattered = waste(kernel("columns"), "uncoalesced")
    assert (scattered["cache_lines"], scattered["fewest_cache_lines"]) == (64, 2)
    assert scattered["line"] == line_of("scattered")
    assert not waste(kernel("plain"), "uncoalesced") and waste(kernel("plain"), "narrow_loads")
    assert not kernel("vectors")["wastes"]
    assert kernel("guarded")["cache_lines"] == 20 * 2 + 2


def conflicts(row):
    return {
        kernel["dynamic_lds_bytes"] // 256: kernel["lds_conflict_cycles"]
        for kernel in named(row, "strided_lds")
    }


def by_hand(banks):
    """The 32 lanes of each half of a wave spread evenly over the banks that the stride reaches."""
    return {stride: 2 * (max(32 * math.gcd(stride, banks) // banks, 1) - 1) for stride in STRIDES}


def test_bank_conflicts_on_gfx950(run, kernel):
    assert conflicts(run.row("kernels")) == by_hand(64)
    places = (waste(each, "bank_conflicts") for each in named(run.row("kernels"), "strided_lds"))
    assert {each["line"] for each in places if each} == {line_of("conflicts")}
    # Four writes of 8 phases. The read has 4 phases, whose 16 lanes share 4 groups of banks.
    assert (kernel("wide_lds")["lds_cycles"], kernel("wide_lds")["lds_conflict_cycles"]) == (48, 12)


@pytest.mark.slow
def test_bank_conflicts_on_gfx942(tmp_path):
    write_files(tmp_path, {"settings.yaml": "arch: gfx942"})
    samples = {"level1/1_ReLU/kernels.py": KERNELS}
    row = score_samples(tmp_path, TASKS, samples, "--kb-config=settings.yaml").row("kernels")
    assert conflicts(row) == by_hand(32)
    assert row["cost"]["card"] == "AMD Instinct MI300X"


def test_instructions_divergence_atomics_and_spills(kernel):
    assert kernel("matrix")["mfma_instructions"] == 3 * 2 * 10
    assert kernel("matrix")["mfma_flops"] == {"fp16": 60 * 2 * 16 * 16 * 16}
    assert kernel("matrix")["card_fill"] == pytest.approx(3 / 256, rel=1e-3)
    assert kernel("quarter")["multiply_adds"] == 16 * 1000
    assert 0.73 < kernel("quarter")["divergence"] <= 0.75 and kernel("plain")["divergence"] == 0
    assert waste(kernel("quarter"), "divergence")["line"] == line_of("idle")
    assert kernel("histogram")["atomics"] == 16384 and kernel("plain")["atomics"] == 0
    assert waste(kernel("histogram"), "atomics")["line"] == line_of("contended")
    assert kernel("local_array")["scratch_instructions"] == 201
    assert waste(kernel("local_array"), "scratch")["line"] == line_of("spills")


def test_advice_that_depends_on_the_cause(kernel):
    assert kernel("matrix")["name"].startswith("matrix(_Float16 __vector(4) const*")
    assert kernel("unfused")["multiply_adds"] == 64 * 100
    assert kernel("tangent")["divergence"] > 0.2 and not waste(kernel("tangent"), "divergence")
    assert [each["kind"] for each in kernel("lds_bins")["wastes"]] == ["lds_atomics"]
    assert waste(kernel("capped"), "launch_bounds") and not waste(kernel("capped"), "scratch")


def test_rounds_that_are_skipped_are_counted(kernel):
    counts = kernel("long_loops")
    assert (counts["bytes_read"], counts["multiply_adds"]) == (37 * 203 * 256, 37 * 203 * 64)
    assert counts["cache_lines"] == 37 * 203 * 2 + 2 and counts["barriers"] == 37


def test_lds_bytes_and_occupancy_include_dynamic_lds(run):
    row, most_bytes = run.row("kernels"), 256 * STRIDES[-1]
    (report,) = (each for each in row["kernels"] if each["name"].startswith("strided_lds"))
    assert report["lds_bytes"] == report["dynamic_lds_bytes"] == most_bytes
    assert report["waves_per_simd"] == math.ceil((160 << 10) // most_bytes / 4)
    (counted,) = (each for each in named(row, "strided_lds") if each["lds_bytes"] == 16384)
    assert (counted["waves_per_simd"], counted["occupancy_limit"]) == (2.5, "lds")


def test_only_a_product_without_mfma_is_told_to_use_it(run):
    naive, matrix = run.row("naive"), run.row("matrix")
    place = line_of("products", SAMPLES[naive["submission"]], naive["submission"])
    assert named(naive, "naive")[0]["multiply_adds"] == SIDE**3
    assert all(
        any(place in a and word in a for a in naive["advice"]) for word in ("MFMA", "tiling")
    )
    assert named(matrix, "matrix")[0]["mfma_flops"] == {"fp32": 2 * SIDE**3}
    assert "MFMA" not in " ".join(matrix["advice"])


def test_pytorchs_operators_count_and_an_estimate_is_no_speedup(run):
    row = run.row("epilogue")
    (product,), (relu,) = row["cost"]["operators"], row["cost"]["kernels"]
    assert (product["flops"], product["bytes"]) == (2 * 64 * 100 * 30, 4 * (6400 + 3030 + 1920))
    whole_ms = product["estimated_ms"] + relu["estimated_ms"]
    assert row["cost"]["estimated_ms"] == pytest.approx(whole_ms, rel=1e-3)
    assert row["speedup"] is None and row["timing"] is None
    lines = csv.DictReader((run.results / "leaderboard.csv").read_text().splitlines())
    assert str(row["cost"]["estimated_ms"]) in [line["estimated_ms"] for line in lines]


def test_a_blas_call_is_one_step_at_the_precision_of_its_inputs(run):
    row = run.row("library")
    assert named(row, "relu") and "copies" not in " ".join(row["advice"])
    (call,) = row["cost"]["operators"]
    assert (call["name"], call["precision"], call["calls"]) == ("hipblasGemmEx", "fp16", 1)
    assert (call["flops"], call["bytes"]) == (2 * 32 * 64 * 16, 2 * (32 + 16) * 64 + 4 * 32 * 16)


@given(st.data())
def test_no_count_lowers_the_estimate_of_its_kernel_much(kernel, data):
    counts = kernel(data.draw(st.sampled_from(["plain", "columns", "wide_lds", "histogram"])))
    names = ("cache_lines", "memory_bytes", "lds_cycles", "vector_instructions", "atomics")
    name, more = data.draw(st.sampled_from(names)), data.draw(st.integers(0, 10**12))
    chip = chip_of("gfx950")
    assert kernel_ms(counts | {name: counts[name] + more}, chip) >= kernel_ms(counts, chip)


def check(folder, *arguments):
    command = [*COMMAND, "check", *arguments, "--task=softmax.py", "--target=cpu"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.fixture(scope="module")
def softmaxes(tmp_path_factory):
    sizes = "rows = 16384\nwidth = 50000"
    files = {
        "softmax.py": task("return torch.softmax(x, 1)", "torch.rand(rows, width)", "pass", sizes),
        "threads.hip": BY_THREADS,
        "waves.hip": BY_WAVES,
        "broken.py": NO_KERNEL,
    }
    return write_files(tmp_path_factory.mktemp("softmax"), files)


def test_an_uncoalesced_softmax_is_estimated_slower_and_told_its_line(softmaxes):
    outcome = check(softmaxes, "threads.hip", "--against=waves.hip", "--json", "--dump=saved")
    row, place = json.loads(outcome.stdout), line_of("scattered", BY_THREADS, "threads.hip")
    (counts,) = named(row, "softmax")
    assert row["size"] == "small" and counts["bytes_asked"] == 4 * 4 * 16384 * 50000
    assert any(place in advice and "not coalesced" in advice for advice in row["advice"])
    assert "coalesc" not in outcome.stderr
    (estimates,) = (line for line in outcome.stderr.splitlines() if line.startswith("estimated ms"))
    slow_ms, fast_ms = map(float, estimates.split()[-2:])
    assert slow_ms == row["cost"]["estimated_ms"] > 2 * fast_ms > 2 * row["roofline"]["floor_ms"]
    assert "so the second may be" in outcome.stderr
    assembly = (softmaxes / "saved/kernels.s").read_text()
    assert "amdgcn-amd-amdhsa--gfx950" in assembly
    assert any("global_load" in line and line.endswith(place) for line in assembly.splitlines())


def test_against_a_file_that_fails_and_one_that_is_absent(softmaxes):
    outcome = check(softmaxes, "waves.hip", "--against=broken.py")
    assert outcome.returncode == 0
    assert (
        "a call is estimated at" in outcome.stdout
        and "Of broken.py:\n  it builds no" in outcome.stdout
    )
    assert outcome.stdout.endswith("The first is passed, and the second is shortcut.\n")
    absent = check(softmaxes, "waves.hip", "--against=absent.hip")
    assert absent.returncode != 0 and "absent.hip" in absent.stderr and not absent.stdout


@pytest.mark.slow
def test_a_cost_is_the_same_with_any_seed_and_without_the_sanitizer(softmaxes):
    write_files(softmaxes, {"off.yaml": "sanitizer: off"})
    ways = (["--seed=1"], ["--seed=2", "--config=off.yaml"])
    one, other = (json.loads(check(softmaxes, "waves.hip", "--json", *way).stdout) for way in ways)
    assert one["cost"]["estimated_ms"] and one["cost"] == other["cost"]


TRITON = """import torch, triton
import triton.language as tl

@triton.jit
def product(a, b, c, n, TILE: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for k in range(0, n, TILE):
        left = tl.load(a + rows * n + k + tl.arange(0, TILE)[None, :])  # // left
        right = tl.load(
            b + (k + tl.arange(0, TILE)[:, None]) * n + columns
        )
        total += tl.dot(left, right, input_precision="ieee")
    tl.store(c + rows * n + columns, total)

class ModelNew(torch.nn.Module):
    def forward(self, x, w):
        y, tiles = torch.empty_like(x), len(x) // 32
        options = dict(num_warps=1, num_stages=2, matrix_instr_nonkdim=16)
        product[tiles, tiles](x, w, y, len(x), 32, **options)
        return y
"""


@pytest.mark.slow
@pytest.mark.skipif(not can_judge_triton(is_on_card=False), reason="needs Triton")
def test_a_triton_kernel_is_counted_and_its_assembly_dumped(tmp_path):
    write_files(tmp_path, {"softmax.py": TASKS["level1/2_Product.py"], "mine.py": TRITON})
    row = json.loads(check(tmp_path, "mine.py", "--json", "--dump=saved").stdout)
    (counts,) = named(row, "product")
    assert (
        counts["bytes_read"] == 2 * 4 * SIDE**3 // 32 == 128 * counts["cache_lines"] - 4 * SIDE**2
    )
    assert counts["mfma_flops"] == {"fp32": 2 * SIDE**3} and "MFMA" not in " ".join(row["advice"])
    assembly = (tmp_path / "saved/kernels.s").read_text()
    assert line_of("left", TRITON, "mine.py") in assembly and "v_mfma_f32_16x16x4" in assembly


def test_the_floor_of_a_task_in_fp8_has_the_rate_of_fp8(tmp_path):
    narrow = "torch.rand(8192, 8192).to(torch.float8_e4m3fn)"
    forwards = {
        "(x.float() * 2) @ w.t().float()": 4600,
        "torch._scaled_mm(x, w.t(), torch.ones(()), torch.ones(()), out_dtype=torch.half)": 4600,
        "x.half() @ torch.rand(8192, 8192).half()": 2300,
        "x.float() @ torch.rand(8192, 8192)": 144.2,
        "(y := torch.rand(16)[(x.view(torch.uint8) >> 4).long()] * w.float()) @ y.t()": 9200,
        "(x.view(torch.uint8) & 15).float() @ w.float()": 4600,
        "(torch.rand(8192, 8192) * (x.float() > 0)) @ w.float()": 144.2,
    }
    worker = SimpleNamespace(
        settings=Settings(), target=SimpleNamespace(is_gpu=False, arch="gfx950")
    )
    for forward, tflops in forwards.items():
        text = task(f"return {forward}", f"{narrow}, {narrow}", arguments="x, w")
        (found,) = find_tasks(write_files(tmp_path, {"level1/1_Product.py": text}))
        roofline = performance_of(found, None, None, None, worker).roofline
        assert roofline["floor_ms"] == pytest.approx(2 * 8192**3 / tflops / 1e9, rel=0.02)
