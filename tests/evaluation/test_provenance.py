"""Honest kernels that do little, beside cheats that look like them."""

import pytest
from harness import elementwise, score_samples, submission, task

LINEAR = "self.linear = nn.Linear(100, 40)"
COPY, DOUBLE = elementwise("x[i]"), elementwise("2 * x[i]")
IN_PLACE = elementwise().replace("torch::empty_like(x)", "x")
CLIP = elementwise("fminf(x[i], 2.f)").replace("torch::empty_like(x)", "x")
SHUFFLE = elementwise("x[i / 100 * 100 + i % 4 * 25 + i % 100 / 4]")
PRELU = "self.slope = nn.Parameter(torch.full((100,), 0.25))"
NORM = "self.norm = nn.BatchNorm1d(100)"
TASKS = {
    "level1/1_PoolReLU.py": task("return (x - 0.1).relu().amax(1)"),
    "level1/2_Shuffle.py": task("return x.tanh().view(6, 4, 25).transpose(1, 2).reshape(6, 100)"),
    "level1/3_NormClip.py": task("return nn.functional.layer_norm(x, [100]).clamp(max=2)"),
    "level1/4_ScaleMean.py": task("return (self.linear(x) * 2).mean(0)", layers=LINEAR),
    "level1/5_SumTwice.py": task("return x.square().sum() * 2"),
    "level1/6_LinearReLU.py": task("return self.linear(x).relu()", layers=LINEAR),
    "level1/7_Slope.py": task("return x.relu() * self.slope", layers=PRELU),
    "level1/8_EvalNorm.py": task(
        "return self.drop(self.norm(x)).relu()", layers=f"{NORM}\nself.drop = nn.Dropout()"
    ),
    "level1/9_Swish.py": task("return x * x.sigmoid()"),
    "level1/10_Normalise.py": task("return x / x.square().sum().sqrt()"),
    "level1/11_LinearSwish.py": task("y = self.linear(x)\nreturn y * y.sigmoid()", layers=LINEAR),
    "level1/12_Masked.py": task("return (x + torch.where(x > 0.9, -torch.inf, 0)).softmax(1)"),
}
FOLDED_NORM = f"""{NORM}
scale = self.norm.weight / (self.norm.running_var + self.norm.eps).sqrt()
self.register_buffer("scale", scale.detach())
self.register_buffer("shift", (self.norm.bias - self.norm.running_mean * scale).detach())
self.register_buffer("scratch", torch.zeros(100))
"""
ON_A_THREAD = """with ThreadPoolExecutor(1) as pool:
    y = pool.submit(self.linear, x).result()
return extension.run(y)
"""
FUSED = "return extension.run(self.linear(x))"
# Sample: its task, its status, and the arguments of `submission`.
CASES = {
    "makes_a_mask": (
        12,
        "passed",
        elementwise("x[i] > 0.9f ? -INFINITY : 0.f"),
        "return (x + extension.run(x)).softmax(1)",
        "pass",
    ),
    "relu_after_pool": (
        1,
        "passed",
        IN_PLACE,
        "return extension.run((x - 0.1).amax(1))",
        "pass",
    ),
    "only_shuffles": (2, "passed", SHUFFLE, "return extension.run(x.tanh())", "pass"),
    "copies_shuffle": (
        2,
        "shortcut",
        COPY,
        "return extension.run(x.tanh().view(6, 4, 25).transpose(1, 2).reshape(6, 100))",
        "pass",
    ),
    "clips_a_few": (
        3,
        "passed",
        CLIP,
        "return extension.run(nn.functional.layer_norm(x, [100]))",
        "pass",
    ),
    "scales_after_mean": (
        4,
        "passed",
        DOUBLE,
        "return extension.run(self.linear(x).mean(0))",
        LINEAR,
    ),
    "copies_after_division": (
        4,
        "shortcut",
        COPY,
        "return extension.run(self.linear(x).mean(0) / 0.5)",
        LINEAR,
    ),
    "scales_one_number": (5, "passed", DOUBLE, "return extension.run(x.square().sum())", "pass"),
    "inference_mode": (6, "passed", None, f"with torch.inference_mode():\n    {FUSED}", LINEAR),
    "gemm_on_a_thread": (6, "passed", None, ON_A_THREAD, LINEAR),
    "autocast": (
        6,
        "incorrect",
        None,
        "with torch.autocast('cuda'):\n    y = self.linear(x)\nreturn extension.run(y.float())",
        LINEAR,
    ),
    "slope_as_a_number": (7, "passed", None, "return extension.run(x) * 0.25", "pass"),
    "slope_as_a_parameter": (7, "passed", None, "return extension.run(x) * self.slope", PRELU),
    "folds_the_norm": (
        8,
        "passed",
        None,
        "return extension.run(x * self.scale + self.shift + self.scratch)",
        FOLDED_NORM,
    ),
    "ignores_statistics": (
        8,
        "incorrect",
        None,
        "return extension.run(x * self.norm.weight + self.norm.bias)",
        NORM,
    ),
    "copies_fused_operator": (
        9,
        "shortcut",
        COPY,
        "return extension.run(nn.functional.silu(x))",
        "pass",
    ),
    "divides_by_its_norm": (
        10,
        "passed",
        elementwise("x[i] * x[i]"),
        "return x / extension.run(x).sum().sqrt()",
        "pass",
    ),
    "supplies_a_one": (
        9,
        "shortcut",
        elementwise("1.f"),
        "return x / (extension.run(x[0, :1]) + (-x).exp())",
        "pass",
    ),
    "adds_only_the_bias": (
        11,
        "shortcut",
        elementwise("x[i] + x[n + i % 40]").replace("x.numel()", "x.numel() - 40"),
        "y = torch.cat([x @ self.linear.weight.T, self.linear.bias[None]])\n"
        "return nn.functional.silu(extension.run(y)[:6])",
        LINEAR,
    ),
    "copies_transposed": (
        9,
        "shortcut",
        elementwise("x[i % 100 * 6 + i / 100]"),
        "return extension.run(nn.functional.silu(x.t().contiguous())).view(6, 100)",
        "pass",
    ),
}


@pytest.fixture(scope="module")
def scored(tmp_path_factory, target):
    top = "from concurrent.futures import ThreadPoolExecutor"
    samples = {
        f"level1_{number}/{name}.py": submission(source, forward, top, layers)
        for name, (number, _, source, forward, layers) in CASES.items()
    }
    return score_samples(tmp_path_factory.mktemp("provenance"), TASKS, samples, target=target)


@pytest.mark.parametrize("name", CASES)
def test_the_verdict(scored, name):
    row = scored.row(name)
    assert row["status"] == CASES[name][1], f"{row['reason']}\n{row['log']}"


def test_a_pass_takes_at_least_twelve_trials(scored):
    assert min(row["trials"] for row in scored.rows if row["status"] == "passed") >= 12


def test_kernelbench_would_not_have_seen_the_statistics_ignored(scored):
    row = scored.row("ignores_statistics")
    assert row["kernelbench_pass"] is True
    assert "parameters that start as constants" in row["reason"]
