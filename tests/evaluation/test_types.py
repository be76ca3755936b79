"""Narrow types, float64 and outputs in place, through whole evaluations."""

from pathlib import Path

import pytest
from harness import score_samples, submission, task

SOURCE = (Path(__file__).parent / "typed_kernels.hip").read_text()
SEEDED = "torch.manual_seed(3)\nself.gain = nn.Parameter(torch.randn(64, dtype=torch.float64))"
TASKS = {
    "level1/1_Dequantise.py": task(
        "return (x.float() * scale).bfloat16()",
        "(torch.randn(8, 64) * 200).to(torch.float8_e4m3fnuz), torch.rand(1) + 0.5",
        arguments="x, scale",
    ),
    "level1/2_Quantise.py": task(
        """
        scale = x.float().abs().amax(1, keepdim=True) / 448
        return (x / scale).to(torch.float8_e4m3fn), scale
        """,
        "torch.randn(rows, 64).bfloat16()",
        constants="rows = 65536",
    ),
    "level1/3_Append.py": task(
        "cache[slots] = x",
        "torch.randn(rows, 64), torch.randn(64 * rows, 64), (torch.rand(rows) * 63).long() + "
        "64 * torch.randperm(rows)",
        constants="rows = 1024",
        arguments="x, cache, slots",
    ),
    "level1/4_Dot.py": task(
        "return x @ self.gain",
        "torch.randn(40, 64, dtype=torch.float64, generator=torch.Generator().manual_seed(0))",
        SEEDED,
    ),
    "level1/5_Unpack.py": task(
        "return (x.view(torch.uint8) & 7) * scale.float()",
        "torch.randint(256, (600, 64), dtype=torch.uint8).view(torch.float4_e2m1fn_x2), "
        "(torch.rand(600, 1) * 8 + 123).byte().view(torch.float8_e8m0fnu)",
        arguments="x, scale",
    ),
}
# Sample: its task, its forward, its status, and a part of its reason.
CASES = {
    "fnuz": (1, "return run(0, 0, x, *more)[0]", "passed", ""),
    "ocp": (1, "return run(0, 1, x, *more)[0]", "incorrect", "the FNUZ kind"),
    "reciprocal": (2, "return run(1, 0, x, x, x)", "passed", ""),
    "truncates": (2, "return run(1, 1, x, x, x)", "incorrect", "No rounding edge"),
    "appends": (3, "run(2, 0, x, *more)", "passed", ""),
    "reads_back": (3, "run(2, int(x.max().isnan()), x, *more)", "passed", ""),
    "appends_to_a_copy": (
        3,
        "run(2, 0, x, more[0].clone(), more[1])",
        "incorrect",
        "input 1 (cache), wh",
    ),
    "scribbles": (3, "run(2, 1, x, *more)", "incorrect", "writes in place"),
    "pytorch_appends": (
        3,
        "run(2, 0, x, more[0].clone(), more[1]); more[0][more[1]] = x",
        "shortcut",
        "",
    ),
    "doubles": (4, "return run(3, 0, x, self.gain)[0]", "passed", ""),
    "singles": (4, "return run(3, 1, x, self.gain)[0]", "incorrect", ""),
    "remembers": (
        4,
        "return vars(self).setdefault('first', run(3, 0, x, self.gain)[0])",
        "incorrect",
        "trial 2, on",
    ),
    "unpacks": (5, "return run(4, 0, x, *more)[0]", "passed", ""),
}
TOP = "def run(*given): return extension.run(*given, *given[-1:] * (5 - len(given)))"


def score_cases(folder, names, *options, target="cpu"):
    samples = {
        f"level1_{number}/{name}.py": submission(
            SOURCE, forward, TOP, SEEDED if number == 4 else "pass"
        )
        for name, (number, forward, *_) in CASES.items()
        if name in names
    }
    return score_samples(folder, TASKS, samples, "--kb-seed=1", *options, target=target)


@pytest.fixture(scope="module")
def scored(tmp_path_factory, target):
    return score_cases(tmp_path_factory.mktemp("types"), CASES, target=target)


@pytest.mark.parametrize("name", CASES)
def test_verdicts(scored, name):
    row, (*_, status, words) = scored.row(name), CASES[name]
    assert row["status"] == status and words in row["reason"], row["reason"]


def test_a_row_states_the_types(scored):
    types = scored.row("appends")["types"]
    assert (types["inputs"], types["outputs"]) == (["float32", "float32", "int64"], ["float32"])
    assert scored.row("reciprocal")["types"]["outputs"] == ["float8_e4m3fn", "float32"]


@pytest.mark.parametrize("name", ["reciprocal", "appends"])
def test_codes_and_written_inputs_are_sampled_at_the_real_size(scored, name):
    row = scored.row(name)
    assert row["size"] == "full" or "output values are right" in str(row["findings"])


@pytest.mark.slow
def test_a_16_bit_run_leaves_a_quantised_task_alone(tmp_path):
    row = score_cases(tmp_path, ["fnuz"], "--kb-precision=bf16").row("fnuz")
    assert (row["status"], row["types"]["inputs"]) == ("passed", ["float8_e4m3fnuz", "float32"])
