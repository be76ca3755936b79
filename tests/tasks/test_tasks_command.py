"""`kernelbench-amd tasks`, and the flaws of KernelBench's tasks that the gate closes."""

import json

import pytest
from harness import COMMAND, run, task, write_files

# Task: the trivial answer that KernelBench's own rule accepts for it, even at a reduced size.
CLOSED_FLAWS = {
    "level1/19_ReLU": "the input",
    "level1/32_HardTanh": "the input",
    "level2/9_Matmul_Subtract_Multiply_ReLU": "zeros",
    "level3/3_DeepNarrowMLP": "another input's output",
}
# KernelBench's rule accepts a trivial answer to it only at full size.
FLAWED_AT_FULL_SIZE = "level2/65_Conv2d_AvgPool_Sigmoid_Sum"
CONSTANT = ("level2/23_", "level2/36_", "level2/80_", "level2/83_")


def tasks_json(cwd, *arguments):
    outcome = run([*COMMAND, "tasks", "--json", "--kb-target=cpu", *arguments], cwd)
    assert outcome.returncode == 0, outcome.stdout
    rows = [json.loads(line) for line in outcome.stdout.splitlines() if line.startswith("{")]
    return {row["task"]: row for row in rows}


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    names = (*CLOSED_FLAWS, FLAWED_AT_FULL_SIZE, *CONSTANT, "level2/66_")
    return tasks_json(tmp_path_factory.mktemp("tasks"), "--check", *names)


def test_the_list_gives_shapes_flops_and_bytes(tmp_path):
    listed = run([*COMMAND, "tasks", "level1/1_"], tmp_path).stdout
    assert " ".join(listed.split()[-7:]) == "4096x4096, 4096x4096 4096x4096 137 G 201 MB"


@pytest.mark.parametrize("task_id", CLOSED_FLAWS)
@pytest.mark.slow
def test_the_gate_rejects_a_trivial_answer_that_kernelbench_accepts(checked, task_id):
    row = checked[task_id]
    assert CLOSED_FLAWS[task_id] in row["pass_kernelbench"]
    assert (row["status"], row["pass_our_gate"]) == ("ok", [])


@pytest.mark.slow
def test_a_task_whose_flaw_needs_the_full_size_is_healthy_when_reduced(checked):
    row = checked[FLAWED_AT_FULL_SIZE]
    assert (row["status"], row["pass_our_gate"]) == ("ok", [])


@pytest.mark.slow
def test_tasks_with_a_constant_output_are_invalid(checked):
    invalid = [name for name, row in checked.items() if row["status"] == "invalid_task"]
    assert [name[:10] for name in invalid] == list(CONSTANT)


@pytest.mark.slow
def test_only_a_task_that_draws_random_numbers_leaves_training_mode(checked):
    assert not checked["level2/66_Matmul_Dropout_Softmax"]["training"]
    assert checked["level3/3_DeepNarrowMLP"]["training"]


def test_each_broken_task_has_its_reason_and_the_rest_go_on(tmp_path):
    files = {
        "1_Syntax.py": ("def (", "SyntaxError"),
        "2_NoModel.py": ("def get_inputs(): ...", "does not define Model or get_init_inputs"),
        "3_Exits.py": ("raise SystemExit(3)", "SystemExit"),
        "4_NaN.py": (task("return x * float('nan')"), "no finite element"),
        "5_NoTensor.py": (task("return None"), "returns no tensor"),
        "6_Unseeded.py": (
            task(
                "return x * self.scale", layers="import time\nself.scale = time.time_ns() % 10**9"
            ),
            "disagrees with itself",
        ),
        "7_Chaotic.py": (
            task("return (x * 1e9 + 0.1).sin()"),
            "float32 and float64 results differ",
        ),
        "9_NeedsDataToBuild.py": (
            task(
                "return x * self.rates[1]",
                inputs="(x := torch.rand(6, 100)) / float(x.max())",
                layers="self.rates = torch.linspace(0, 1, 2).numpy().tolist()",
            ),
            None,
        ),
        "8_NeedsData.py": (task("return x * x.nonzero().numel() + x.max().item()"), None),
    }
    write_files(tmp_path / "KernelBench/level1", {name: text for name, (text, _) in files.items()})
    rows = tasks_json(tmp_path, "--check", f"--levels={tmp_path}")
    for (_, words), row in zip(map(files.get, sorted(files)), rows.values(), strict=True):
        assert row["status"] == ("invalid_task" if words else "ok")
        assert not words or words in row["reason"]


@pytest.mark.slow
def test_every_packaged_task_is_healthy_but_six(tmp_path):
    rows = tasks_json(tmp_path, "--check")
    assert len(rows) == 250
    invalid = [name[:10] for name, row in rows.items() if row["status"] != "ok"]
    assert invalid == [*CONSTANT, "level3/24_", "level3/28_"]
