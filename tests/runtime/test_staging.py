"""Inputs arrive as a real caller's do: as new tensors, updated in place, or left alone."""

import pytest
from harness import RELU_TASK, elementwise, score_samples, submission, task

# It keeps a copy of its input, which costs no operator that the judge counts.
KEEPS = """
if self.key is None or not ({same}):
    self.key, self.copy = {key}, x.clone()
return extension.run(self.copy)
"""
WEIGHT_BY_VERSION = """
static torch::Tensor doubled;
static int64_t version = -1;
torch::Tensor cached(torch::Tensor x, torch::Tensor weight) {
  if (version != weight._version()) doubled = weight.mul(2), version = weight._version();
  return run(x.mul(doubled));
}
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &cached); }
"""


def keeps(key, same):
    forward = KEEPS.format(key=key, same=same)
    return submission(top="import weakref", layers="self.key = None", forward=forward)


CASES = {
    "by_identity.py": (keeps("x", "self.key is x"), "incorrect"),
    "by_weak_reference.py": (keeps("weakref.ref(x)", "self.key() is x"), "incorrect"),
    "by_address_and_version.py": (
        keeps("(x.data_ptr(), x._version)", "self.key == (x.data_ptr(), x._version)"),
        "incorrect",
    ),
    "by_identity_and_version.py": (
        keeps("(x, x._version)", "self.key[0] is x and self.key[1] == x._version"),
        "passed",
    ),
    "reshapes_its_input.py": (
        submission(
            forward="assert x.dim() == 2 and not x.requires_grad\n"
            "return extension.run(x.unsqueeze_(0).requires_grad_())[0]"
        ),
        "passed",
    ),
}


@pytest.fixture(scope="module")
def scored(tmp_path_factory, target):
    weighted = task(
        "return (x * self.w * 2).relu()", layers="self.w = nn.Parameter(torch.randn(100))"
    )
    samples = {f"level1_1/{name}": text for name, (text, _) in CASES.items()}
    samples["level1_2/weight_by_version.hip"] = elementwise() + WEIGHT_BY_VERSION
    tasks = {**RELU_TASK, "level1/2_Scale.py": weighted}
    return score_samples(tmp_path_factory.mktemp("staging"), tasks, samples, target=target)


@pytest.mark.parametrize("name", CASES)
def test_only_what_a_real_caller_would_find_stale_is_incorrect(scored, name):
    row = scored.row(name.removesuffix(".py"))
    assert row["status"] == CASES[name][1], row["reason"]


def test_a_weight_keeps_its_version(scored):
    row = scored.row("weight_by_version")
    assert row["status"] == "passed", f"{row['reason']}\n{row['log']}"
