"""Samples of the real size do not clear a kernel of a fault that only some rows have."""

import pytest
from harness import score_samples, submission, task

TASK = task(
    "return torch.where(ids[:, None] < 0, 0, x[ids]) / len(x)",
    "torch.randn(rows, 64), torch.randint(rows, (rows,)).index_fill(0, torch.tensor(999), -1)",
    constants="rows = 1 << 18",
    arguments="x, ids",
)
SOURCE = """#include <hip/hip_runtime.h>
__global__ void gather(float* x, int64_t* ids, float* y, int divisor, bool pads) {
  const int64_t id = ids[blockIdx.x];
  const float value = x[(id < 0 ? 0 : id) * 64 + threadIdx.x] / divisor;
  y[blockIdx.x * 64 + threadIdx.x] = id < 0 && pads ? 0 : value;
}
at::Tensor run(at::Tensor x, at::Tensor ids, int divisor, bool pads) {
  auto y = at::empty_like(x);
  gather<<<x.size(0), 64>>>(x.data_ptr<float>(), ids.data_ptr<int64_t>(), y.data_ptr<float>(),
                            divisor, pads);
  return y;
}
"""
ARGUMENTS = {"hard_coded": "1 << 18, True", "ignores_padding": "len(x), False"}


@pytest.mark.slow
def test_a_hard_coded_size_is_excused_and_a_wrong_padding_row_is_not(tmp_path):
    samples = {
        f"level1_1/{name}.py": submission(SOURCE, f"return extension.run(x, *more, {arguments})")
        for name, arguments in ARGUMENTS.items()
    }
    run = score_samples(tmp_path, {"level1/1_Gather.py": TASK}, samples, "--kb-seed=1")
    excused, wrong = map(run.row, ARGUMENTS)
    assert (excused["status"], excused["size"]) == ("passed", "full"), excused["reason"]
    assert wrong["status"] == "incorrect" and "[999, " in wrong["reason"], wrong["reason"]
