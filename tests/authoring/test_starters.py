"""A starter builds, launches and gives outputs of the right shapes. Only its values are wrong."""

import pytest
from harness import task, write_files
from rows import command

import kernelbench_amd as kb
from kernelbench_amd.authoring.starter import starter
from kernelbench_amd.settings import Settings
from kernelbench_amd.tasks.task import find_tasks

ODD = task(
    "return self.conv(x) * float, (new > 0).sum(1)",
    "torch.rand(batch_size, 3, width), 0.5, torch.randn(batch_size, 7)",
    layers="self.conv = nn.Conv1d(3, 5, 3, stride=2)",
    constants="batch_size, width = 512, 65536",
    arguments="x, float, new",
)


@pytest.fixture(scope="module")
def judge():
    with kb.Evaluator(target="cpu") as evaluator:
        yield evaluator


@pytest.mark.parametrize("name", ["k.hip", "k.py"])
def test_with_numbers_keywords_and_two_outputs(judge, tmp_path, capsys, name):
    reference = write_files(tmp_path, {"odd.py": ODD}) / "odd.py"
    code, said = command(capsys, "new", reference, f"--out={tmp_path / name}")
    assert code == 0 and f"--task={reference}" in said
    result = judge.evaluate(reference, (tmp_path / name).read_text())
    assert result.status == "incorrect" and "all zeros" in result.reason, result.reason


@pytest.mark.slow
@pytest.mark.parametrize("found", find_tasks()[::5], ids=lambda found: found.id)
def test_for_the_packaged_tasks(judge, found):
    result = judge.evaluate(found.id, starter(found, Settings(), found.number % 2, None))
    assert result.status == "invalid_task" or (result.compiled and result.status == "incorrect")
