"""Ctrl-C in the first seconds ends every command with exit code 2 and a plain message."""

import os
import signal
import subprocess

import pytest
from harness import (
    COMMAND,
    NO_KERNEL,
    RELU_TASK,
    generate_command,
    pytest_command,
    write_files,
)

# Presses Ctrl-C once, as a terminal does, within an import that swallows the exception as torch's.
PRESSER = """
import os, signal, sys, time

def press():
    os.rename("unpressed", "pressed")
    os.killpg(0, signal.SIGINT)
    time.sleep(0.1)

class Finder:
    def find_spec(name, path, target=None):
        if name == os.environ["MODULE"] and os.environ["PROCESS"] in " ".join(sys.orig_argv):
            try:
                press()
            except (KeyboardInterrupt, FileNotFoundError):
                pass

sys.meta_path.insert(0, Finder)
"""
SCORE = [*COMMAND, "score", "kernels", "--levels=levels", "--kb-target=cpu"]
XDIST_WORKER = "sys.stdin.readline"


@pytest.mark.parametrize(
    ("command", "module", "process"),
    [
        (SCORE, "kernelbench_amd.settings", ""),
        (SCORE, "pytest", ""),
        (pytest_command(), "torch.nn", ""),
        (pytest_command("-n", "2"), "execnet", XDIST_WORKER),
        pytest.param(pytest_command("-n", "2"), "torch.nn", XDIST_WORKER, marks=pytest.mark.slow),
        pytest.param(
            [*COMMAND, "audit", "--kb-target=cpu", "-k", "no_such_case"],
            "torch.nn",
            "",
            marks=pytest.mark.slow,
        ),
        pytest.param([*COMMAND, "doctor"], "torch.nn", "", marks=pytest.mark.slow),
        ([*COMMAND, "tasks", "--levels=levels", "--check"], "torch.nn", ""),
        (generate_command("template"), "torch.nn", ""),
    ],
)
def test_ctrl_c_during_an_import(tmp_path, command, module, process):
    write_files(tmp_path / "levels", RELU_TASK)
    files = {"kernels/level1/1_ReLU.py": NO_KERNEL, "site/sitecustomize.py": PRESSER}
    write_files(tmp_path, files | {"unpressed": ""})
    outcome = subprocess.run(
        command,
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": f"{tmp_path}/site", "MODULE": module, "PROCESS": process},
        capture_output=True,
        text=True,
        start_new_session=True,
        # A shell's background jobs start with the signal ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    output = outcome.stdout + outcome.stderr
    assert outcome.returncode == 2 and "kernelbench-amd: interrupted" in output, output
    assert "Traceback" not in output and "INTERNALERROR" not in output, output
