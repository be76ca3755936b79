"""The `template` submitter on tasks that it has never seen, through the real gate."""

import pytest
from harness import generate_and_score, generate_command, run, task, write_files
from template_cases import QUICK, THOROUGH

import kernelbench_amd as kb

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
            "torch.rand(batch, 12, 9, 9)",
            "self.conv = nn.Conv2d(12, 6, 3)\n"
            "self.group, self.batch = nn.GroupNorm(2, 6), nn.BatchNorm2d(6)",
            "batch = 4",
        ),
        "convolution",
    ),
    "seen_through_a_view": (
        task("y = x * 2\nview = y.t()\nview.sigmoid_()\nreturn view + 1, y", "torch.rand(8, 12)"),
        "sigmoid",
    ),
    "a_product_and_more": (task("return (x @ x.t()).relu()"), "mm"),
    "only_a_product": (task("return x @ x.t()"), ""),
}
DECLINED = {
    "sort": (task("return x.sort()[0]"), "no operator that a kernel can be written for"),
    "branch": (task("return x.relu() if x.sum() > 0 else x"), "branches on a value"),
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


def passes_strictly(folder, cases, target, *options):
    write_files(folder, {f"levels/own/{n}_{c}.py": cases[c] for n, c in enumerate(cases)})
    scored = generate_and_score(folder, "template", "--kb-policy=strict", *options, target=target)
    found = {row["task"]: (row["status"], row["reason"], row["findings"]) for row in scored.rows}
    assert found == {f"own/{n}_{c}": ("passed", "", []) for n, c in enumerate(cases)}


def test_under_the_strict_policy_its_kernels_do_everything(tmp_path, target):
    passes_strictly(tmp_path, QUICK, target)


@pytest.mark.slow
def test_every_kind_of_operator_passes(tmp_path, target):
    passes_strictly(tmp_path, THOROUGH, target, "-n2")


def test_under_the_strict_policy_it_names_what_it_cannot_write(tmp_path):
    write_files(tmp_path, {"levels/own/1_Sorted.py": task("return x.sort()[0].relu()")})
    said = run(generate_command("template", "--policy=strict"), tmp_path).stdout
    assert "sort would stay in PyTorch" in said


@pytest.mark.slow
def test_a_file_is_for_one_precision_and_says_so(tmp_path, target):
    write_files(tmp_path, {"levels/own/1_Layers.py": QUICK["convolutions"]})
    run(generate_command("template", "--precision=bf16"), tmp_path)
    path, source = (
        tmp_path / "levels/own/1_Layers.py",
        (tmp_path / "made/own/1_Layers.py").read_text(),
    )
    assert kb.evaluate(path, source, target=target, precision="bf16").status == "passed"
    assert "Generate it again with --precision" in kb.evaluate(path, source, target=target).reason


@pytest.mark.slow
def test_plain_kernels_are_short_and_pass(tmp_path, target):
    mixed = task("return (x.softmax(1) @ x.t()).relu() * x.size(1)")
    files = {"own/1_Convolutions.py": QUICK["convolutions"], "own/2_Mixed.py": mixed}
    write_files(tmp_path / "levels", files)
    scored = generate_and_score(tmp_path, "template", "--kb-option=plain=true", target=target)
    assert [row["status"] for row in scored.rows] == ["passed"] * 2, scored.output
    assert "Pack" not in (tmp_path / "out/kernels/own/1_Convolutions.py").read_text()


@pytest.mark.slow
def test_a_number_that_follows_the_size_is_not_baked_in(tmp_path):
    layers = "self.scale, self.norm = width**-0.5, nn.LayerNorm(width)"
    forward = "return self.norm(x * self.scale + x.size(0))"
    text = task(forward, "torch.rand(batch_size, width)", layers, "batch_size, width = 8192, 65536")
    write_files(tmp_path / "levels", {"own/1_Scaled.py": text})
    (row,) = generate_and_score(tmp_path, "template").rows
    assert (row["status"], row["size"]) == ("passed", "small")
    assert "hard_coded_size" not in [finding["kind"] for finding in row["findings"]]
