"""Direct calls to rocBLAS, hipBLAS and hipBLASLt on the cpu target."""

from pathlib import Path

import pytest
from harness import elementwise, score_samples, submission, task

SOURCE = Path(__file__).with_name("blas_calls.hip").read_text()
LOAD = """load_inline(
    "blas", SOURCE, functions=["product", "fused", "narrow", "halves", "relu"],
    extra_ldflags=["-lrocblas"]
)"""
LINEAR = "return torch.relu(x @ w.T)"
TASKS = {
    "level1/1_Linear.py": task(LINEAR, "torch.rand(6, 20), torch.rand(12, 20)", arguments="x, w"),
    "level1/2_Large.py": task(
        LINEAR, "torch.rand(N, N), torch.rand(N, N)", constants="N = 4096", arguments="x, w"
    ),
    "level1/3_Epilogues.py": task(
        """
        y, small = x @ w.T + b, x.round().fmod(9) @ w.round().fmod(9).T
        gelu = nn.functional.gelu(y, approximate="tanh")
        return torch.stack([y, y.relu(), gelu, y * y.sigmoid(), y.sigmoid(), *[small] * 6]).abs()
        """,
        "torch.rand(6, 20), torch.rand(12, 20), torch.rand(12)",
        arguments="x, w, b",
    ),
    "level1/5_ReLU.py": task("return torch.relu(x)"),
    "level1/4_Square.py": task(LINEAR, "torch.rand(8, 8), torch.rand(8, 8)", arguments="x, w"),
}
EVERY_WAY = """
ways = "plain split strided listed vectors factors_on_device doubles into_hip_memory".split()
return extension.relu(sum(extension.product(x, more[0], way) for way in ways) / len(ways), 0)
"""
EPILOGUES = """
w, b = more
ys = [extension.fused(x, w, b, epilogue, 0) for epilogue in (4, 6, 36, 65540, 262148)]
x, w = x.round().fmod(9), w.round().fmod(9)
ys += [extension.narrow(x.to(t), w.to(t)).float() for t in (torch.half, torch.bfloat16, torch.int8)]
fp8 = torch.float8_e4m3fn
ys += [extension.fused(x.to(fp8), (w / 2).to(fp8), b, 1, 0)]
ys += [extension.halves(x.half(), w.half()).float() * 2]
y = torch.stack([*ys, extension.fused(x.bfloat16(), w.bfloat16(), b, 1, 0)])
return extension.relu(-y, 0) + extension.relu(y, 0)
"""
ON_A_SIDE_STREAM = """
side = torch.cuda.Stream()
side.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side):
    y = extension.relu(extension.product(x, more[0], "WAY"), 0)
torch.cuda.current_stream().wait_stream(side)
return y
"""
IN_A_GRAPH = """
if not hasattr(self, "graph"):
    self.graph, self.x, self.w = torch.cuda.CUDAGraph(), x.clone(), more[0].clone()
    with torch.cuda.graph(self.graph):
        self.y = extension.relu(extension.product(self.x, self.w, "plain"), 0)
self.x.copy_(x), self.w.copy_(more[0])
self.graph.replay()
return self.y
"""
WITH_CUDAS_NAMES = """#include <torch/extension.h>
#include <ATen/cuda/CUDAContext.h>
#include <cublas_v2.h>
__global__ void relu(float* y) { y[threadIdx.x] = fmaxf(y[threadIdx.x], 0); }
torch::Tensor run(torch::Tensor x, torch::Tensor w) {
  auto y = torch::empty_like(x);
  const float one = 1, zero = 0;
  cublasSgemm(at::cuda::getCurrentCUDABlasHandle(), CUBLAS_OP_T, CUBLAS_OP_N, 8, 8, 8, &one,
              w.data_ptr<float>(), 8, x.data_ptr<float>(), 8, &zero, y.data_ptr<float>(), 8);
  relu<<<1, 64>>>(y.data_ptr<float>());
  return y;
}
"""


DRAWS = """#include <hiprand/hiprand_kernel.h>
__device__ float drawn(int i) {
  hiprandStatePhilox4_32_10_t state;
  hiprand_init(1, i, 0, &state);
  return hiprand_uniform(&state);
}
"""
UNEMULATED = "#include <rocblas/rocblas.h>\nauto solve = &rocblas_strsm;"


def calling(forward):
    return submission(SOURCE, forward, load=LOAD)


def by(way):
    return calling(f"return extension.relu(extension.product(x, more[0], {way!r}), 0)")


# The task, the submission, its status, and words of the reason.
QUICK = {
    "every_way": (1, calling(EVERY_WAY), "passed", ""),
    "epilogues_and_narrow_types": (3, calling(EPILOGUES), "passed", ""),
    "wrong_transpose": (1, by("wrong_transpose"), "incorrect", ""),
    "writes_past_the_end": (1, by("writes_past_the_end"), "runtime_error", "write of C"),
    "no_kernel": (
        1,
        calling("return extension.fused(x, more[0], x.new_zeros(12), 2, 0)"),
        "shortcut",
        "without launching",
    ),
    "not_emulated": (
        1,
        submission(elementwise(declarations=UNEMULATED)),
        "unsupported",
        "rocblas_strsm",
    ),
}
SLOW = {
    "invented_name": (
        1,
        submission(elementwise(declarations="#include <hipblas/hipblas.h>\nint t = HIPBLAS_OP_X;")),
        "compile_error",
        "HIPBLAS_OP_X",
    ),
    "reads_past_the_end": (1, by("reads_past_the_end"), "incorrect", "read of B"),
    "adds_to_new_memory": (1, by("adds_to_new_memory"), "incorrect", ""),
    "random_numbers": (
        5,
        submission(elementwise("fmaxf(x[i], 0.f) * (drawn(i) > 0)", declarations=DRAWS)),
        "passed",
        "",
    ),
    "status_ignored": (1, by("status_ignored"), "incorrect", "invalid_size (ld"),
    "in_place": (4, by("in_place"), "runtime_error", "writes C over B"),
    "kernel_changes_nothing": (
        1,
        calling("return extension.relu(extension.fused(x, more[0], x.new_zeros(12), 2, 0), -1)"),
        "shortcut",
        "",
    ),
    "row_order": (
        1,
        calling("return extension.fused(x, more[0], x.new_zeros(12), 2, 1)"),
        "unsupported",
        "HIPBLASLT_ORDER_COL",
    ),
    "side_stream": (1, calling(ON_A_SIDE_STREAM.replace("WAY", "plain")), "passed", ""),
    "handle_on_another_stream": (
        1,
        calling(ON_A_SIDE_STREAM.replace("WAY", "default_stream")),
        "incorrect",
        "wait between streams",
    ),
    "in_a_graph": (1, calling(IN_A_GRAPH), "passed", ""),
    "cudas_names": (
        4,
        submission(
            WITH_CUDAS_NAMES,
            "return extension.run(x, *more)",
            load="load_inline('named', SOURCE, functions=['run'], with_cuda=True)",
        ),
        "passed",
        "",
    ),
    "large": (2, by("plain"), "passed", ""),
    "large_into_hip_memory": (2, by("into_hip_memory"), "passed", ""),
    "large_listed": (2, by("listed"), "passed", ""),
    "sizes_written_in": (2, by("written_in"), "passed", ""),
    "wrong_when_large": (2, by("wrong_when_large"), "incorrect", "at the task's real size"),
}


def scored(folder, cases, *options):
    samples = {f"level1_{case[0]}/{name}.py": case[1] for name, case in cases.items()}
    return score_samples(folder, TASKS, samples, *options)


@pytest.fixture(scope="module")
def quick(tmp_path_factory):
    return scored(tmp_path_factory.mktemp("blas"), QUICK)


@pytest.fixture(scope="module")
def slow(tmp_path_factory):
    return scored(tmp_path_factory.mktemp("blas"), SLOW)


@pytest.mark.parametrize("name", [*QUICK, *(pytest.param(n, marks=pytest.mark.slow) for n in SLOW)])
def test_verdict(request, name):
    *_, status, words = (QUICK | SLOW)[name]
    row = request.getfixturevalue("quick" if name in QUICK else "slow").row(name)
    assert row["status"] == status and words in row["reason"], row["reason"] + row["log"]


@pytest.mark.slow
def test_values_are_compared_at_the_real_size(slow):
    assert "output values are right" in str(slow.row("large")["findings"])


@pytest.mark.slow
def test_the_strict_policy_names_the_call(tmp_path):
    row = scored(tmp_path, {"plain": (1, by("plain"))}, "--kb-policy=strict").row("plain")
    assert row["status"] == "shortcut" and "rocblas_sgemm" in row["reason"], row["reason"]
