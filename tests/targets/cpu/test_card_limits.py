"""The cpu target draws the line where the chosen architecture does, to the byte and the thread."""

import pytest
from harness import RELU_TASK, score_samples, submission, write_files

# The first run for an architecture precompiles torch's headers for it.
pytestmark = pytest.mark.slow

LDS_BYTES = {"gfx950": 160 << 10, "gfx942": 64 << 10}
SOURCE = """#include <hip/hip_runtime.h>
__global__ void relu(const float* x, float* y, int n) {{
  __shared__ volatile float fixed[{static_bytes} / 4];
  int t = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
  if (t < n) fixed[t] = x[t], y[t] = fmaxf(fixed[t], 0.f);
}}

at::Tensor run(at::Tensor x, int width, int height, int depth, int dynamic_bytes) {{
  auto y = at::empty_like(x);
  relu<<<1, dim3(width, height, depth), dynamic_bytes>>>(
      x.data_ptr<float>(), y.data_ptr<float>(), x.numel());
  return y;
}}
"""
STATUSES = {
    "all_lds_static": "passed",
    "more_lds_static": "compile_error",
    "all_lds_in_sum": "passed",
    "more_lds_in_sum": "runtime_error",
    "all_threads": "passed",
    "more_threads": "runtime_error",
}


def launch(static_bytes=4096, dynamic_bytes=0, shape=(600, 1, 1)):
    call = f"return extension.run(x, *{shape}, {dynamic_bytes})"
    return submission(SOURCE.format(static_bytes=static_bytes), call)


@pytest.fixture(scope="module", params=LDS_BYTES)
def scored(request, tmp_path_factory):
    limit = LDS_BYTES[request.param]
    samples = {
        "all_lds_static": launch(static_bytes=limit),
        "more_lds_static": launch(static_bytes=limit + 4),
        "all_lds_in_sum": launch(dynamic_bytes=limit - 4096),
        "more_lds_in_sum": launch(dynamic_bytes=limit - 4096 + 1),
        "all_threads": launch(shape=(16, 8, 8)),
        "more_threads": launch(shape=(5, 5, 41)),
    }
    folder = tmp_path_factory.mktemp(request.param)
    write_files(folder, {"settings.yaml": f"arch: {request.param}\n"})
    files = {f"level1_1/{name}.py": text for name, text in samples.items()}
    return score_samples(folder, RELU_TASK, files, "--kb-config=settings.yaml")


@pytest.mark.parametrize("name", STATUSES)
def test_a_launch_may_reach_a_limit_and_not_pass_it(scored, name):
    row = scored.row(name)
    assert row["status"] == STATUSES[name], f"{row['reason']}\n{row['log']}"
    words = {"compile_error": "local memory", "runtime_error": "refused a launch"}
    assert words.get(row["status"], "") in row["reason"]
