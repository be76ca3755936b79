"""The examples pass, from the checkout and from an installed copy."""

import shutil
import site
import sys
import venv
from pathlib import Path

import pytest
import torch
from harness import REPOSITORY, Run, run

EXAMPLES = REPOSITORY / "examples/kernels"


def score_examples(python, cwd, *options):
    command = [python, "-m", "pytest", f"--kernels={EXAMPLES}", "--kb-results=out", *options]
    outcome = run(command, cwd)
    assert outcome.returncode == 0, outcome.stdout
    rows = Run(0, "", cwd / "out").rows
    return {row["task"]: row["status"] for row in rows if row["submission"]}


@pytest.mark.slow
def test_all_20_pass_with_no_gpu(tmp_path):
    statuses = score_examples(sys.executable, tmp_path, "--kb-target=cpu", "-n", "2")
    assert list(statuses.values()) == ["passed"] * 20


@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.slow)])
def test_an_installed_copy_scores_with_its_packaged_tasks(tmp_path, source):
    # The new environment borrows this one's torch and pytest, but not its copy of the project.
    venv.create(tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    (packages,) = tmp_path.glob("venv/lib/python*/site-packages")
    # `make` may have borrowed torch itself, by a .pth file that only this environment reads.
    folders = [*site.getsitepackages(), str(Path(torch.__file__).parent.parent)]
    (packages / "borrowed.pth").write_text("\n".join(folders))
    pip = [python, "-m", "pip"]
    offline = ["--no-deps", "--no-index", "--no-build-isolation"]
    requirement = f"git+{REPOSITORY.as_uri()}"
    if source == "wheel":
        leftovers = shutil.ignore_patterns(".*", "results", "*.egg-info")
        shutil.copytree(REPOSITORY, tmp_path / "copy", ignore=leftovers)
        assert run([*pip, "wheel", *offline, "./copy"], tmp_path).returncode == 0
        (requirement,) = tmp_path.glob("*.whl")
    installed = run([*pip, "install", "--ignore-installed", *offline, requirement], tmp_path)
    assert installed.returncode == 0, installed.stdout

    levels = "from kernelbench_amd.tasks.task import *; t = find_tasks(); print(len(t), t[0].path)"
    assert run([python, "-c", levels], tmp_path).stdout.startswith(f"250 {packages}")
    statuses = score_examples(python, tmp_path, "--kb-target=cpu", "-k", "19_ReLU or 40_LayerNorm")
    assert list(statuses.values()) == ["passed"] * 2
