"""A reason names the cause: the limit that was passed, the file that was built, the likely hint."""

import pytest
from harness import RELU_TASK, elementwise, score_samples, submission

LAUNCHER = """
__global__ void __launch_bounds__(256) bounded(float* y) {
  __shared__ float first[16];
  first[threadIdx.x % 16] = y[threadIdx.x];
  __syncthreads();
  y[threadIdx.x] = first[0];
}
torch::Tensor run(torch::Tensor x, int64_t blocks, int64_t threads, int64_t lds_bytes) {
  auto y = torch::empty_like(x);
  bounded<<<blocks, threads, lds_bytes>>>(y.data_ptr<float>());
  return y;
}
"""
STRAYS = elementwise("fmaxf(x[i + 3], 0.f)")
BOUND = STRAYS + 'PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }\n'
HALF_A_WAVE = elementwise(
    "total(x[i])",
    declarations="__device__ float total(float v) { "
    "for (int d = 16; d; d /= 2) v += __shfl_down(v, d); return v; }",
)


def launch(*shape):
    return submission(
        f"#include <hip/hip_runtime.h>{LAUNCHER}", f"return extension.run(x, *{shape})"
    )


# Sample: its text, and words of its reason.
CASES = {
    "bounds": (
        launch(1, 512, 0),
        "bounded was given 512 threads, and its __launch_bounds__ allow 256",
    ),
    "lds": (launch(1, 64, 163800), "163800 bytes of dynamic LDS and 64 of static"),
    "workgroup": (launch(1, 2048, 0), "may have 1,024 threads and not 2,048"),
    "empty_grid": (launch(0, 64, 0), "its grid is empty"),
    "long_grid": (launch(1 << 26, 64, 0), "under 2^32 threads and not 4,294,967,296"),
    "loads_a_file": (
        submission(STRAYS, load='load("op", ["op.hip"])'),
        "loads_a_file/op.hip:6,",
    ),
    "draft_first": (f'DRAFT = """{STRAYS}"""\n{submission(STRAYS)}', "draft_first/kernel.py:27,"),
    "hinted": (submission(HALF_A_WAVE), ". Hint: level1_1/hinted/kernel.py:9: a __shfl_down"),
}


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    samples = {f"level1_1/{name}/kernel.py": text for name, (text, _) in CASES.items()}
    samples["level1_1/loads_a_file/op.hip"] = BOUND
    return score_samples(tmp_path_factory.mktemp("reasons"), RELU_TASK, samples)


@pytest.mark.parametrize("name", CASES)
def test_the_reason_names_the_cause_in_the_terminal(scored, name):
    assert CASES[name][1] in scored.row(name)["reason"]
    assert CASES[name][1] in scored.output
