"""A suite that has its own --kernels or --levels keeps them."""

import sys

import pytest
from harness import RELU_TASK, run, submission, write_files

OWN_FLAGS = """def pytest_addoption(parser):
    parser.addoption("--kernels", default="none")
    parser.addoption("--levels", type=int, default=0)
"""
BY_A_LOOP = """def pytest_addoption(parser):
    for name in ("kernels", "levels"):
        parser.addoption(f"--{name}", default="0")
"""
SAYS_THEM = """def test_it(pytestconfig):
    print("given", pytestconfig.option.kernels, pytestconfig.option.levels)
"""


@pytest.mark.parametrize(
    ("files", "arguments", "given"),
    [
        ({"conftest.py": OWN_FLAGS}, "", "none 0"),
        ({"conftest.py": OWN_FLAGS}, "--kernels=kernels --levels 3", "kernels 3"),
        ({"tests/conftest.py": OWN_FLAGS}, "--kernels=kernels", "kernels 0"),
        ({"tests/unit/conftest.py": OWN_FLAGS}, "", "none 0"),
        ({"conftest.py": BY_A_LOOP}, "--kernels=matmul --levels=2", "matmul 2"),
        ({"theirs.py": BY_A_LOOP}, "-p theirs --kernels=kernels", "kernels 0"),
    ],
)
def test_its_tests_run_with_its_flags(tmp_path, files, arguments, given):
    write_files(tmp_path, files | {"tests/unit/test_it.py": SAYS_THEM, "kernels/a.hip": ""})
    outcome = run([sys.executable, "-m", "pytest", "-s", *arguments.split()], tmp_path)
    assert outcome.returncode == 0 and f"given {given}" in outcome.stdout, outcome.stdout


@pytest.mark.parametrize(
    ("conftest", "arguments"),
    [
        ("conftest.py", "--kb-kernels=kernels --kernels=gemm --levels=levels"),
        ("kernels/conftest.py", "--kernels kernels --levels levels"),
        ("kernels/conftest.py", "@arguments.txt"),
    ],
)
def test_scoring_beside_it_never_runs_its_conftest(tmp_path, conftest, arguments):
    write_files(tmp_path / "levels", RELU_TASK)
    files = {conftest: f"{OWN_FLAGS}\nraise SystemExit(9)", "kernels/1_ReLU.py": submission()}
    write_files(tmp_path, files | {"arguments.txt": "--kernels=kernels\n--levels=levels\n"})
    outcome = run(
        [sys.executable, "-m", "pytest", "--collect-only", "-q", *arguments.split()], tmp_path
    )
    assert outcome.returncode == 0 and "kernels::level1/1_ReLU" in outcome.stdout, outcome.stdout
