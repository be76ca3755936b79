"""A package is installed by pip, and works where this project cannot be imported."""

import sys

import pytest
from harness import BINDING, COMMAND, elementwise, run, submission, task, write_files

LINEAR = task(
    "return self.norm(self.linear(x)).relu(), x.sum(1)",
    "torch.rand(batch_size, 40)",
    "self.linear = nn.Linear(40, 24)\nself.norm = nn.BatchNorm1d(24)",
    "batch_size = 16",
)
FILES = {
    "linear.py": LINEAR,
    "relu.py": task("return x.relu()"),
    "bare.hip": '#include "csrc/relu.h"\n' + BINDING,
    "csrc/relu.h": elementwise(),
    # Its kernel is in cpp_sources, and it sets CXX: torch's own builder would fail on either.
    "fused.py": submission(
        forward="assert batch_size\nreturn extension.run(self.norm(self.linear(x))), x.sum(1)",
        layers="self.linear = nn.Linear(40, 24)\nself.norm = nn.BatchNorm1d(24)",
    ),
}
USES_IT = """
import copy, os, sys, warnings
sys.modules["kernelbench_amd"] = None
import pytest, torch
from torch._subclasses import FakeTensorMode
import fused, relu_hip

assert os.environ.get("CXX") != "hipcc"
reference, model = fused.reference.Model(), copy.deepcopy(fused.Model())
model.load_state_dict(reference.state_dict())
with FakeTensorMode():
    assert torch.ops.relu_hip.forward(torch.empty(3, 5)).shape == (3, 5)
with pytest.raises(RuntimeError, match="GPU"):
    relu_hip.Model()(torch.rand(6, 100))
any_batch = (({0: torch.export.Dim.DYNAMIC},),)
graph = torch.export.export(model, (torch.rand(16, 40),), dynamic_shapes=any_batch)
assert "fused.forward" in str(graph) and graph.range_constraints

if torch.cuda.is_available():
    x = torch.randn(6, 100, device="cuda")
    torch.library.opcheck(relu_hip.forward, (x,))
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**8)
        assert torch.equal(relu_hip.forward(x * 2), (x * 2).relu())
    with pytest.raises(TypeError, match="float32"):
        relu_hip.forward(x.half())
    with pytest.warns(UserWarning, match="judged for"):
        assert torch.equal(relu_hip.forward(x.T), x.T.relu())
    reference, model = reference.cuda(), model.cuda()
    compiled = torch.compile(lambda x: model(x + 1)[0] * 2, fullgraph=True)
    for rows in (16, 32, 48):
        x = torch.randn(rows, 40, device="cuda")
        torch.testing.assert_close(compiled(x), reference(x + 1)[0] * 2)
    torch.testing.assert_close(model.norm.running_mean, reference.norm.running_mean)
"""


def test_two_packages_side_by_side(tmp_path, target):
    write_files(tmp_path, FILES)
    for words in (
        "bare.hip --task=relu.py --out=a",
        "fused.py --task=linear.py --out=b --name=fused",
    ):
        outcome = run([*COMMAND, "package", *words.split(), f"--target={target}"], tmp_path)
        assert outcome.returncode == 0, outcome.stdout
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--target=site"]
    installed = run([sys.executable, "-m", "pip", "install", *offline, "./a", "./b"], tmp_path)
    assert installed.returncode == 0, installed.stdout
    environment = {"PYTHONPATH": str(tmp_path / "site"), "TORCH_EXTENSIONS_DIR": str(tmp_path)}
    environment |= {"CUDA_VISIBLE_DEVICES": ""} if target == "cpu" else {}
    for words in (["-c", USES_IT], ["-m", "pytest", "b"]):
        outcome = run([sys.executable, "-P", *words], tmp_path, environment)
        assert outcome.returncode == 0, outcome.stdout
    assert ("2 passed" if target == "cpu" else "4 passed") in outcome.stdout


@pytest.mark.slow
def test_a_kernel_that_fails_gets_no_package(tmp_path):
    write_files(tmp_path, {"19_ReLU.hip": elementwise("x[i]") + BINDING})
    outcome = run([*COMMAND, "package", "19_ReLU.hip", "--out=made", "--target=cpu"], tmp_path)
    assert outcome.returncode == 1 and not (tmp_path / "made").exists()
