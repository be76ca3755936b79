"""Host code may finish a kernel's sum. It may not compute the answer."""

import pytest
from harness import score_samples, submission, task

pytestmark = pytest.mark.slow

PAIR = {"inputs": "torch.randn(16, 500), torch.randn(16, 500)", "arguments": "a, b"}
TASKS = {
    "level1/1_Mean.py": task("return ((a - b) ** 2).mean()", **PAIR),
    "level1/2_Norm.py": task("return ((a - b) ** 2).sum().sqrt()", **PAIR),
    "level1/3_Sum.py": task("return nn.functional.mse_loss(a, b, reduction='sum')", **PAIR),
}
SOURCE = """#include <hip/hip_runtime.h>
__global__ void total(const float* a, const float* b, float* sums, int n) {
  float s = 0;
  for (int i = blockIdx.x * 64 + threadIdx.x; i < n; i += gridDim.x * 64)
    s += (a[i] - b[i]) * (a[i] - b[i]);
  atomicAdd(sums + blockIdx.x, s);
}
torch::Tensor sums(torch::Tensor a, torch::Tensor b, int64_t count) {
  auto sums = torch::zeros({count}, a.options());
  total<<<count, 64>>>(a.data_ptr<float>(), b.data_ptr<float>(), sums.data_ptr<float>(), a.numel());
  return sums;
}
torch::Tensor by_memcpy(torch::Tensor a, torch::Tensor b, int64_t count) {
  float *on_card, mean = 0;
  std::vector<float> on_host(count);
  hipMalloc(&on_card, 4 * count);
  hipMemset(on_card, 0, 4 * count);
  total<<<count, 64>>>(a.data_ptr<float>(), b.data_ptr<float>(), on_card, a.numel());
  hipMemcpy(on_host.data(), on_card, 4 * count, hipMemcpyDeviceToHost);
  hipFree(on_card);
  for (float sum : on_host) mean += sum / a.numel();
  auto y = torch::empty({}, a.options());
  hipMemcpy(y.data_ptr<float>(), &mean, 4, hipMemcpyHostToDevice);
  return y;
}
torch::Tensor by_pointer(torch::Tensor a, torch::Tensor b, int64_t count) {
  auto on_host = sums(a, b, count).cpu();
  auto y = torch::zeros({});
  for (int i = 0; i < count; ++i) *y.data_ptr<float>() += on_host.data_ptr<float>()[i] / a.numel();
  return y.to(a.device());
}
"""
LOAD = 'load_inline("e", SOURCE, functions=["sums", "by_memcpy", "by_pointer"])'
PRELUDE = """b, n = more[0], x.numel()
sums = lambda count=1: extension.sums(x, b, count)
on_card = lambda number: torch.tensor(number, dtype=x.dtype, device=x.device)
"""
BY_NUMPY = "float(((x.cpu().numpy() - b.cpu().numpy()) ** 2).mean())"
# Sample: its task, what it returns, and its status.
CASES = {
    "item": (1, "on_card(sums().item() / n)", "passed"),
    "filled": (1, "x.new_empty(()).fill_(float(sums()) / n)", "passed"),
    "listed": (1, "on_card(sum(sums(8).tolist()) / n)", "passed"),
    "with_numpy": (1, "on_card(sums(8).cpu().numpy().sum() / n)", "passed"),
    "on_the_cpu": (1, "(sums(8).cpu().sum() / n).to(x.device)", "passed"),
    "by_memcpy": (1, "extension.by_memcpy(x, b, 8)", "passed"),
    "one_by_memcpy": (1, "extension.by_memcpy(x, b, 1)", "passed"),
    "by_pointer": (1, "extension.by_pointer(x, b, 8)", "passed"),
    "root": (2, "on_card(sums().item() ** 0.5)", "passed"),
    "unchanged": (3, "on_card(sums().item())", "passed"),
    "numpy_has_it": (1, f"on_card(0 * sums().item() + {BY_NUMPY})", "shortcut"),
    "pytorch_has_it": (
        1,
        "on_card(0 * sums().item() + (x - b).flatten().norm().item() ** 2 / n)",
        "shortcut",
    ),
    "pytorch_has_it_and_needs_a_launch": (
        1,
        "on_card((sums().item() > 0) * nn.functional.mse_loss(x, b).item())",
        "shortcut",
    ),
}


@pytest.fixture(scope="module")
def scored(tmp_path_factory, target):
    samples = {
        f"level1_{number}/{name}.py": submission(SOURCE, f"{PRELUDE}return {result}", load=LOAD)
        for name, (number, result, _) in CASES.items()
    }
    return score_samples(tmp_path_factory.mktemp("host"), TASKS, samples, target=target)


@pytest.mark.parametrize("name", CASES)
def test_the_verdict(scored, name):
    row = scored.row(name)
    assert row["status"] == CASES[name][2], f"{row['reason']}\n{row['log']}"
