"""A submission's own operator runs the kernel that it has for the card, on every target."""

import pytest
from harness import RELU_TASK, elementwise, score_samples, submission

pytestmark = pytest.mark.slow

CALL = "return torch.ops.mine.op(x)"
DEFINED = """
library = torch.library.Library("mine", "DEF")
library.define("op(Tensor x) -> Tensor")

def kernel(x):
    return torch.empty(x.shape, device=x.device).copy_(extension.run(x))
"""
CUSTOM = """
@torch.library.custom_op("mine::op", mutates_args=(), device_types={})
def op(x: torch.Tensor) -> torch.Tensor:
    return {}
"""
IN_CPP = (
    elementwise()
    + """
torch::Tensor on_host(torch::Tensor x) { return x.relu(); }
TORCH_LIBRARY(mine, m) {
  m.def("op(Tensor x) -> Tensor");
  m.def("host_op(Tensor x) -> Tensor");
  m.def("keyed_op(Tensor x) -> Tensor");
  m.impl("keyed_op", torch::kCUDA, &run);
  m.impl("keyed_op", torch::dispatch(c10::DispatchKey::CPU, &on_host));
}
TORCH_LIBRARY_IMPL(mine, CUDA, m) { m.impl("op", &run); }
TORCH_LIBRARY_IMPL(mine, CPU, m) {
  m.impl("op", &on_host);
  m.impl("host_op", &run);
}
"""
)
AS_LIBRARY = 'load_inline("mine", "", SOURCE, is_python_module=False)'
ON_THE_CARD = 'torch.empty(x.shape, device="cuda").copy_(extension.run(x))'


def registered(lines, forward=CALL):
    return submission(top=DEFINED + lines, forward=forward)


CASES = {
    "custom_op": (submission(top=CUSTOM.format('"cuda"', ON_THE_CARD), forward=CALL), "passed"),
    "any_device": (submission(top=CUSTOM.format(None, ON_THE_CARD), forward=CALL), "passed"),
    "register_kernel": (
        submission(
            top=CUSTOM.format(None, "x.relu()")
            + 'op.register_kernel("cuda", lambda x: extension.run(x))',
            forward="return op(x)",
        ),
        "passed",
    ),
    "impl": (registered('torch.library.impl("mine::op", "cuda", kernel)'), "passed"),
    "key_of_the_library": (
        registered('own = torch.library.Library("mine", "IMPL", "CUDA")\nown.impl("op", kernel)'),
        "passed",
    ),
    "then_one_for_the_cpu": (
        registered('library.impl("op", kernel, "CUDA")\nlibrary.impl("op", torch.relu, "CPU")'),
        "passed",
    ),
    "for_autograd": (registered('library.impl("op", kernel, "AutogradCUDA")'), "passed"),
    "in_place_of_atens": (
        registered(
            'own = torch.library.Library("aten", "IMPL")\nown.impl("relu", kernel, "CUDA")',
            "return torch.relu(x)",
        ),
        "passed",
    ),
    "kernel_only_for_the_cpu": (
        registered('library.impl("op", kernel, "CPU")\nlibrary.impl("op", torch.relu, "CUDA")'),
        "shortcut",
    ),
    "for_the_key_hip": (registered('library.impl("op", kernel, "HIP")'), "runtime_error"),
    "in_cpp": (submission(IN_CPP, CALL, load=AS_LIBRARY), "passed"),
    "in_cpp_by_argument": (
        submission(IN_CPP, "return torch.ops.mine.keyed_op(x)", load=AS_LIBRARY),
        "passed",
    ),
    "in_cpp_for_the_cpu": (
        submission(IN_CPP, "return torch.ops.mine.host_op(x)", load=AS_LIBRARY),
        "runtime_error",
    ),
}


@pytest.fixture(scope="module")
def scored(tmp_path_factory, target):
    samples = {f"level1_1/{name}.py": text for name, (text, _) in CASES.items()}
    return score_samples(tmp_path_factory.mktemp("operators"), RELU_TASK, samples, target=target)


@pytest.mark.parametrize("name", CASES)
def test_the_verdict(scored, name):
    row = scored.row(name)
    assert row["status"] == CASES[name][1], f"{row['reason']}\n{row['log']}"
