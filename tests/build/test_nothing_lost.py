"""A run that is killed or runs out of disk, and a cache that is full."""

import json
import os
import subprocess
import sys

import pytest
from harness import (
    NO_KERNEL,
    RELU_TASK,
    Run,
    eventually,
    processes_in,
    pytest_command,
    score,
    submission,
    write_files,
)

from kernelbench_amd.build.eviction import LIMIT_VARIABLE, Evictor
from kernelbench_amd.errors import UsageError
from kernelbench_amd.files.cache import file_lock

# The disk fills after one row and a half.
SMALL_DISK = """
import resource
from kernelbench_amd.runs.storage import RunFolder

add = RunFolder.add

def add_then_fill(run, *row):
    add(run, *row)
    resource.setrlimit(resource.RLIMIT_FSIZE, (run.results_path.stat().st_size * 3 // 2, -1))

RunFolder.add = add_then_fill
"""
COUNTER = """
from pathlib import Path
from kernelbench_amd.files.cache import file_lock

for _ in range(300):
    with file_lock(Path("lock")):
        Path("count").write_text(str(int(Path("count").read_text()) + 1))
"""


@pytest.fixture
def folder(tmp_path):
    write_files(tmp_path / "levels", RELU_TASK)
    return tmp_path


def test_a_full_disk_stops_the_run_and_leaves_whole_rows(folder):
    cut_off = {f"level1_1/{n}.py": NO_KERNEL + "x = (" for n in range(3)}
    write_files(folder, {"small_disk.py": SMALL_DISK})
    write_files(folder / "kernels", cut_off)
    stopped = score(folder, "-psmall_disk", "-pno:cacheprovider")
    assert stopped.exit_code == 2 and "Make room, then add --kb-resume" in stopped.output
    assert "Traceback" not in stopped.output
    (kept,) = stopped.rows
    resumed = score(folder, "--kb-resume")
    assert len(resumed.rows) == 3 and resumed.rows[0] == kept


@pytest.mark.slow
def test_after_kill_9_no_worker_or_lock_is_left_and_resume_does_the_rest(folder):
    hangs = submission(forward="while True: pass")
    write_files(folder / "kernels", {"level1_1/a.py": submission(), "level1_1/b.py": hangs})
    rows = folder / "out/results.jsonl"
    with subprocess.Popen(pytest_command("-n2"), cwd=folder, stdout=subprocess.DEVNULL) as judge:
        assert eventually(lambda: rows.exists() and rows.read_text().endswith("\n"))
        judge.kill()
    assert eventually(lambda: not processes_in(folder))
    (finished,) = Run(0, "", folder / "out").rows
    write_files(folder / "kernels", {"level1_1/b.py": submission()})
    resumed = score(folder, "--kb-resume")
    assert resumed.exit_code == 0 and resumed.rows[0] == finished and len(resumed.rows) == 2
    assert sorted(path.name for path in (folder / "out").iterdir()) == [
        "leaderboard.csv",
        rows.name,
        "run.json",
        "sources",
    ]


def test_a_lock_excludes_though_its_file_is_removed_after_each_use(tmp_path):
    (tmp_path / "count").write_text("0")
    racers = [subprocess.Popen([sys.executable, "-c", COUNTER], cwd=tmp_path) for _ in range(3)]
    assert [racer.wait() for racer in racers] == [0] * 3
    assert json.loads((tmp_path / "count").read_text()) == 900
    with file_lock(tmp_path / "lock"):
        assert (tmp_path / "lock").exists()
    assert not (tmp_path / "lock").exists()


def test_a_full_cache_drops_the_builds_that_were_used_longest_ago(tmp_path, monkeypatch):
    monkeypatch.setenv(LIMIT_VARIABLE, str(5500 / 2**30))
    evictor = Evictor()
    write_files(tmp_path, {"killed.partial/x": "", "running.partial/x": ""})
    os.utime(tmp_path / "killed.partial", (0, 0))
    for number in range(6):
        write_files(tmp_path, {f"{number}/extension.so": bytes(1000)})
        os.utime(tmp_path / str(number), (number or 9,) * 2)
        evictor.note_added(tmp_path / str(number))
    assert sorted(path.name for path in tmp_path.iterdir()) == [*"0345", "running.partial"]
    monkeypatch.setenv(LIMIT_VARIABLE, "5 GB")
    with pytest.raises(UsageError, match=LIMIT_VARIABLE):
        Evictor()
