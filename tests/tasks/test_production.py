"""The level `production`: each task has a source, an example that passes and a twin that fails."""

import ast
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from harness import COMMAND, REPOSITORY, run, write_files
from hypothesis import given
from hypothesis import strategies as st

from kernelbench_amd.tasks.loading import load_task
from kernelbench_amd.tasks.sizing.trace import on_meta
from kernelbench_amd.tasks.task import find_tasks

TASKS = {task.path.stem: task for task in find_tasks(Path("production"))}
EXAMPLES = REPOSITORY / "examples/production/kernels"
WRITE_TWINS = [sys.executable, REPOSITORY / "scripts/write_twins.py"]
SOURCE = re.compile(r"[\w-]+/[\w-]+\W+(?:\w+\W+){0,2}[0-9a-f]{7}\b|arXiv\s\d{4}\.\d{5}")
WITH_FP8 = [stem for stem, task in TASKS.items() if "ARCH" in task.source]
# The emulator needs some minutes for the whole level, so `make test` judges only this one.
QUICK = "36_Quantise_MXFP4"
E2M1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6], dtype=torch.float64)


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("twins")
    outcome = run([*WRITE_TWINS, folder], REPOSITORY)
    assert outcome.returncode == 0, outcome.stdout
    return folder


def file_for(stem, folder):
    (path,) = folder.glob(f"{stem}.*")
    return path


def check(stem, folder, *options):
    command = [*COMMAND, "check", file_for(stem, folder), f"--task=production/{stem}", "--json"]
    outcome = subprocess.run([*command, *options], capture_output=True, text=True, timeout=3600)
    assert outcome.stdout, outcome.stderr
    return json.loads(outcome.stdout)


def test_the_level_is_whole_and_its_page_lists_every_task():
    assert sorted(int(stem.partition("_")[0]) for stem in TASKS) == list(range(1, 42))
    page = (REPOSITORY / "docs/production.md").read_text()
    assert sorted(re.findall(r"^\| `(\d+_\w+)` \|", page, re.MULTILINE)) == sorted(TASKS)


@pytest.mark.parametrize("stem", TASKS)
def test_a_task_cites_a_source_and_draws_its_inputs_at_each_shape(stem):
    task = TASKS[stem]
    tree = ast.parse(task.source)
    assert SOURCE.search(ast.get_docstring(tree))
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            imported = getattr(node, "module", None) or node.names[0].name
            assert imported.partition(".")[0] in ("torch", "math")
    shapes = load_task(task, {}).WORKLOAD_SHAPES
    sizes = set()
    for shape in shapes:
        constants = {name: value for name, value in shape.items() if name != "name"}
        _, inputs = on_meta(task.with_constants(constants), {})
        sizes.add(tuple(getattr(value, "shape", value) for value in inputs))
    assert len(sizes) == len(shapes) > 0


@pytest.mark.parametrize("stem", TASKS)
def test_a_task_has_an_example_and_a_twin_that_differs(stem, twins):
    assert file_for(stem, twins).read_text() != file_for(stem, EXAMPLES).read_text()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ("old: i\nnew: j", "old occurs 2 times in 1_A.hip"),
        ("old: float\nnew: half", "old occurs 0 times in 1_A.hip"),
        ("old: '= 0'\nnew: '= 0'", "new is the same as old"),
        ("old: '= 0'\nnew: [1]", "new must be text"),
    ],
)
def test_an_edit_that_makes_no_twin_is_refused(tmp_path, edit, message):
    files = {"kernels/1_A.hip": "int i = 0;", "twins/1_A.yaml": f"fault: It is wrong.\n{edit}"}
    write_files(tmp_path, files)
    outcome = run([*WRITE_TWINS, "out", "--examples=."], tmp_path)
    assert outcome.returncode == 2 and f"1_A.yaml: {message}" in outcome.stdout


@given(st.lists(st.integers(-255, 255), min_size=32, max_size=32), st.integers(-100, 100))
def test_mxfp4_is_quantised_and_decoded_as_the_docstrings_say(integers, exponent):
    x = torch.tensor([integers], dtype=torch.float64) * 2.0**exponent
    packed, scales = load_task(TASKS[QUICK], {}).Model()(x.bfloat16())
    scale = next(2.0**e for e in range(-126, 128) if 6 * 2.0**e >= x.abs().max())
    # argmin takes the first of two that tie, so the even codes go first.
    magnitudes = torch.cat([E2M1[0::2], E2M1[1::2]]) * scale
    nearest = x.sign() * magnitudes[(x.abs()[..., None] - magnitudes).abs().argmin(dim=2)]
    assert scales.float().item() == scale
    for stem in ("5_MXFP4_GEMM", "17_MoE_MXFP4"):
        assert torch.equal(load_task(TASKS[stem], {}).decode(packed, scales).double(), nearest)


def judged_cases():
    for stem in TASKS:
        yield pytest.param(stem, "cpu", marks=[pytest.mark.slow] * (stem != QUICK))
        yield pytest.param(stem, "gpu", marks=pytest.mark.gpu)


@pytest.mark.parametrize(("stem", "kind"), list(judged_cases()))
def test_an_example_passes_and_its_twin_fails(stem, kind, twins, gpu_target):
    target = f"--kb-target={gpu_target if kind == 'gpu' else kind}"
    example = check(stem, EXAMPLES, target)
    assert example["status"] == "passed", example["reason"]
    assert len(example["workloads"]) >= len(load_task(TASKS[stem], {}).WORKLOAD_SHAPES)
    twin = check(stem, twins, target)
    is_bad_access = twin["status"] == "runtime_error" and re.search(
        "out of bounds|illegal memory access|[Mm]emory access fault", twin["reason"]
    )
    assert twin["status"] == "incorrect" or is_bad_access, twin["reason"]


@pytest.mark.slow
@pytest.mark.parametrize("stem", WITH_FP8)
def test_an_fp8_example_passes_with_the_fnuz_type(stem, tmp_path):
    (settings := tmp_path / "settings.yaml").write_text("arch: gfx942\n")
    row = check(stem, EXAMPLES, "--kb-target=cpu", f"--kb-config={settings}", "--kb-shape=1")
    assert row["status"] == "passed", row["reason"]
    assert "fnuz" in json.dumps(row["types"])
