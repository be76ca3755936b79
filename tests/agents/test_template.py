"""The `template` submitter on tasks that it has never seen, through the real gate."""

import pytest
from harness import generate_and_score, task, write_files
from hypothesis import given, settings
from hypothesis import strategies as st
from kernelbench_amd.agents.codegen.launch import Launch, launches_near

import kernelbench_amd as kb
from kernelbench_amd.agents.codegen.writer import writer_for
from kernelbench_amd.tasks.task import task_at

F = "torch.nn.functional"
# Each with the operators that may stay in PyTorch.
FUSED = {
    "broadcast": (
        task(
            "return torch.tanh(x * self.a - self.b).clamp(max=0.5) / 3, 2 - x.abs()",
            "torch.rand(3, 5, 7)",
            "self.a, self.b = nn.Parameter(torch.randn(5, 1)), nn.Parameter(torch.randn(3, 1, 7))",
        ),
        "",
    ),
    "across_rows": (task("return x.softmax(1), x.min(1)[0]", "torch.rand(3, 70, 12)"), ""),
    "few_long_rows": (
        task("return (x - x.mean(1, keepdim=True)).pow(2).logsumexp(1)", "torch.rand(2, 30002)"),
        "",
    ),
    "few_long_columns": (task("return x / x.norm(dim=0)", "torch.rand(9000, 6)"), ""),
    "norms": (
        task(
            f"return self.batch({F}.mish(self.group(self.conv(x)))).relu_()",
            "torch.rand(batch, 2, 9, 9)",
            "self.conv = nn.Conv2d(2, 6, 3)\n"
            "self.group, self.batch = nn.GroupNorm(2, 6), nn.BatchNorm2d(6)",
            "batch = 4",
        ),
        "add convolution",
    ),
    "seen_through_a_view": (
        task("y = x * 2\nview = y.t()\ny.sigmoid_()\nreturn view + 1, y", "torch.rand(8, 12)"),
        "sigmoid",
    ),
}
DECLINED = {
    "product": (task("return x @ x.t()"), "no elementwise operator"),
    "branch": (task("return x.relu() if x.sum() > 0 else x"), "cannot trace"),
}


@pytest.fixture(scope="module")
def rows(tmp_path_factory, target):
    folder, cases = tmp_path_factory.mktemp("template"), FUSED | DECLINED
    write_files(folder, {f"levels/own/{n}_{c}.py": cases[c][0] for n, c in enumerate(cases)})
    scored = generate_and_score(folder, "template", target=target)
    return dict(zip(cases, scored.rows, strict=True))


@pytest.mark.parametrize("name", FUSED)
def test_it_fuses_all_that_it_can_and_passes(rows, name):
    findings = {finding["kind"]: finding["message"] for finding in rows[name]["findings"]}
    assert rows[name]["status"] == "passed", rows[name]["reason"] + rows[name]["log"]
    kept = findings.pop("pytorch_operators", "").replace("_", "").replace(",", "")
    assert (kept, findings) == (FUSED[name][1], {})


@pytest.mark.parametrize("name", DECLINED)
def test_it_declines_the_rest_and_says_why(rows, name):
    assert rows[name]["status"] == "missing" and DECLINED[name][1] in rows[name]["reason"]


def test_plain_kernels_are_short_and_pass(tmp_path, target):
    mixed = task("return (x.softmax(1) @ x.t()).relu() * x.size(1)")
    files = {"own/1_Broadcast.py": FUSED["broadcast"][0], "own/2_Mixed.py": mixed}
    write_files(tmp_path / "levels", files)
    scored = generate_and_score(tmp_path, "template", "--kb-option=plain=true", target=target)
    assert [row["status"] for row in scored.rows] == ["passed"] * 2, scored.output
    assert "Pack" not in (tmp_path / "out/kernels/own/1_Broadcast.py").read_text()


@pytest.mark.slow
def test_a_number_that_follows_the_size_is_not_baked_in(tmp_path):
    layers = "self.scale, self.norm = width**-0.5, nn.LayerNorm(width)"
    forward = "return self.norm(x * self.scale + x.size(0))"
    text = task(forward, "torch.rand(batch_size, width)", layers, "batch_size, width = 8192, 65536")
    write_files(tmp_path / "levels", {"own/1_Scaled.py": text})
    (row,) = generate_and_score(tmp_path, "template").rows
    assert (row["status"], row["size"], row["findings"]) == ("passed", "small", [])


STEPS = (
    *(f"{F}.{name}(x)" for name in ("gelu", "silu", "softplus", "hardswish", "elu", "selu")),
    *("x * x.sigmoid()", "x + y", "1 - 0.5 * x", "torch.maximum(x, y)", "x.softmax({d})"),
    *("x.log_softmax({d})", "x - x.mean({d}, keepdim=True)", "x.amax({d}, keepdim=True)"),
    *("x.sum({d}, keepdim=True)", f"{F}.normalize(x, dim={{d}})", "x.flip({d})"),
)


@pytest.mark.slow
def test_any_chain_with_any_launch_and_precision_passes(tmp_path):
    @settings(max_examples=20)
    @given(
        st.lists(st.tuples(st.sampled_from(STEPS), st.integers(0, 2)), min_size=1, max_size=5),
        st.tuples(*[st.sampled_from([2, 3, 8, 33, 130])] * 3).filter(lambda s: s.count(130) < 3),
        st.sampled_from(launches_near(Launch())),
        st.sampled_from(["fp32", "fp32", "bf16", "fp16"]),
    )
    def check(steps, shape, launch, precision):
        lines = ["x = x * y", *(f"x = {step.format(d=d)}" for step, d in steps), "return x"]
        inputs = f"torch.rand{shape}, torch.rand({shape[1]}, 1)"
        write_files(tmp_path, {"own/1_Chain.py": task("\n".join(lines), inputs, arguments="x, y")})
        path = tmp_path / "own/1_Chain.py"
        source = writer_for(task_at(path), precision, "fusion")(launch)
        result = kb.evaluate(path, source, target="cpu", precision=precision)
        assert result.status in ("passed", "invalid_task"), result.reason + result.log

    check()
