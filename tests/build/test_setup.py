"""Set-up is safe when it is interrupted, raced or handed the wrong file. Doctor tells the truth."""

import hashlib
import subprocess
import sys

import pytest
from harness import COMMAND, RELU_TASK, run, score, submission, write_files

from kernelbench_amd.build.toolchain import downloads
from kernelbench_amd.errors import HarnessError
from kernelbench_amd.files.cache import CACHE_VARIABLE
from kernelbench_amd.targets.cpu.compiler import CpuCompiler

FILLER = """
import os, pathlib, sys, time
from kernelbench_amd.files.cache import ensure_entry

def fill(folder):
    (folder / f"part-{os.getpid()}").touch()
    print("filling", flush=True)
    input()
    (folder / "whole").touch()

ensure_entry(pathlib.Path("entry"), fill, lambda message: print("waiting", flush=True))
"""


def start_filler(folder):
    return subprocess.Popen(
        [sys.executable, "-c", FILLER], cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )


@pytest.mark.parametrize("first_is_killed", [False, True])
def test_of_two_racing_processes_one_makes_the_entry_whole(tmp_path, first_is_killed):
    with start_filler(tmp_path) as first:
        assert first.stdout.readline() == b"filling\n"
        with start_filler(tmp_path) as second:
            assert second.stdout.readline() == b"waiting\n"
            assert not (tmp_path / "entry").exists()
            first.kill() if first_is_killed else first.communicate(b"\n")
            second.communicate(b"\n")
    maker = second if first_is_killed else first
    assert second.returncode == 0
    assert {path.name for path in (tmp_path / "entry").iterdir()} == {f"part-{maker.pid}", "whole"}


def test_a_download_is_used_only_if_it_has_the_pinned_hash(tmp_path, monkeypatch):
    write_files(tmp_path, {"channel/linux-64/tool-1.conda": b"package", "tool-1.conda": b"pack"})
    monkeypatch.setenv(downloads.CHANNEL_VARIABLE, (tmp_path / "channel").as_uri())
    monkeypatch.setattr(downloads, "_ATTEMPTS", 1)
    pinned = hashlib.sha256(b"package").hexdigest()
    assert downloads.download_conda_package("tool-1", pinned, tmp_path).read_bytes() == b"package"
    with pytest.raises(HarnessError, match="does not have the expected SHA-256"):
        downloads.download_conda_package("tool-1", "0" * 64, tmp_path)
    assert not (tmp_path / "tool-1.conda").exists()


def test_doctor_builds_and_runs_a_kernel(tmp_path):
    outcome = run([*COMMAND, "doctor", "--kb-target=cpu"], tmp_path)
    assert outcome.returncode == 0, outcome.stdout
    assert "a known kernel was built and passed" in outcome.stdout


def test_doctor_says_why_the_toolchain_cannot_be_had(tmp_path):
    variables = {CACHE_VARIABLE: str(tmp_path), downloads.CHANNEL_VARIABLE: tmp_path.as_uri()}
    outcome = run([*COMMAND, "doctor", "--kb-target=cpu"], tmp_path, variables)
    assert outcome.returncode == 1
    assert "cannot download" in outcome.stdout and downloads.CHANNEL_VARIABLE in outcome.stdout


@pytest.mark.slow
def test_a_damaged_toolchain_is_not_the_submissions_fault(tmp_path):
    assert run([*COMMAND, "setup", "--kb-target=cpu"], tmp_path).returncode == 0
    healthy = CpuCompiler.create("gfx950")
    # A second cache that borrows the first one's libraries, and whose precompiled headers are gone.
    damage = f"""
from kernelbench_amd.targets.cpu.compiler import CpuCompiler
compiler = CpuCompiler.create("gfx950")
compiler.toolchain.root.symlink_to("{healthy.toolchain.root}")
compiler.support.symlink_to("{healthy.support}")
for headers in ("lean", "full"):
    compiler._precompiled(headers, ()).mkdir()
"""
    variables = {CACHE_VARIABLE: str(tmp_path / "cache")}
    assert run([sys.executable, "-c", damage], tmp_path, variables).returncode == 0
    write_files(tmp_path / "levels", RELU_TASK)
    write_files(tmp_path / "kernels", {"level1/1_ReLU.py": submission()})
    (row,) = score(tmp_path, environment=variables).rows
    assert row["status"] == "harness_error" and "known kernel" in row["reason"]
