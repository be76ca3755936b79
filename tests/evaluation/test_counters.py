"""Hardware counters, from test doubles of rocprofv3 in the layouts that ROCm is installed in."""

import os
import shutil
import sys
from dataclasses import replace

import pytest
from harness import RELU_TASK, run, submission, write_files

from kernelbench_amd.evaluation.performance import counter_tool
from kernelbench_amd.evaluation.performance.profile import Profiler
from kernelbench_amd.evaluation.worker import Worker
from kernelbench_amd.settings import Settings
from kernelbench_amd.submissions.submission import Submission
from kernelbench_amd.tasks.sizing.sizes import full_size
from kernelbench_amd.tasks.task import find_tasks

# It has the arguments and the columns that ROCm documents.
ROCPROFV3 = f"""#!{sys.executable}
import ctypes, os, pathlib, subprocess, sys, time
words = sys.argv[1:]
assert words[0] == "--pmc" and words[words.index("--output-format") + 1] == "csv"
assert os.environ["ROCPROF_SIGNAL_HANDLERS"] == "0"
ctypes.CDLL("libhsa-amd-aqlprofile64.so")
time.sleep({{before_s}})
subprocess.run(words[words.index("--") + 1 :], check=True)
time.sleep({{after_s}})
folder = pathlib.Path(words[words.index("-d") + 1], "host")
folder.mkdir(parents=True)
(folder / "7_counter_collection.csv").write_text('''\\
"Dispatch_Id","Kernel_Name","Counter_Name","Counter_Value"
1,"kernel(float*, float*, int)","SQ_WAVES",10.000000
2,"__amd_rocclr_copyBuffer","SQ_WAVES",99
3,"kernel(float*, float*, int)","SQ_WAVES",20.000000
4,"kernel(float*, float*, int)","SQ_WAVES",nan
5''')
"""
SDK, TOOL = "lib/librocprofiler-sdk.so.1", "bin/rocprofv3"
CHOOSE = """
import ctypes, pathlib, sys
from kernelbench_amd.errors import HarnessError
from kernelbench_amd.evaluation.performance.counter_tool import matching_rocprofv3
ctypes.CDLL(sys.argv[1])
try:
    print(matching_rocprofv3(pathlib.Path(sys.argv[2])))
except HarnessError as error:
    print(error)
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    assert run(["gcc", "-shared", "-xc", "/dev/null", "-o", "empty.so"], folder).returncode == 0
    return (folder / "empty.so").read_bytes()


@pytest.mark.parametrize(
    ("loaded", "root", "expected"),
    [
        (f"opt/rocm/{SDK}", "opt/rocm", f"opt/rocm/{TOOL}\n"),
        ("usr/lib/x86_64-linux-gnu/librocprofiler-sdk.so.1.1.0", "opt/rocm", f"usr/{TOOL}\n"),
        (f"_rocm_sdk_core/{SDK}", "_rocm_sdk_devel", f"_rocm_sdk_core/{TOOL}\n"),
        ("_rocm_sdk_core/lib/libamdhip64.so.7", "opt/rocm", f"_rocm_sdk_core/{TOOL}\n"),
        ("torch/lib/libamdhip64.so", "opt/rocm", f"opt/rocm/{TOOL}\n"),
        ("torch/lib/librocprofiler-sdk.so", "opt/rocm", "Install a torch that uses the same ROCm"),
        ("torch/lib/libamdhip64.so", "nowhere", "is not installed"),
    ],
)
def test_the_tool_is_of_the_rocm_that_torch_loaded(tmp_path, library, loaded, root, expected):
    roots = ("opt/rocm", "usr", "_rocm_sdk_core", "_rocm_sdk_devel")
    files = [loaded, *(f"{each}/{name}" for each in roots for name in (SDK, TOOL))]
    write_files(tmp_path, dict.fromkeys(files, library))
    command = [sys.executable, "-c", CHOOSE, tmp_path / loaded, tmp_path / root / TOOL]
    assert expected in run(command, tmp_path).stdout


@pytest.fixture(scope="module")
def worker():
    with Worker(Settings(target="cpu")) as worker:
        worker.set_up()
        yield worker


@pytest.fixture
def counters(worker, library, tmp_path, monkeypatch):
    """The install is like ROCm's core wheel, which has only the versioned names of libraries."""
    # Or the real tool would be chosen, where torch is ROCm's.
    monkeypatch.setattr(counter_tool, "_loaded", lambda _name: None)
    (relu,) = find_tasks(write_files(tmp_path, RELU_TASK))
    kernel = Submission("a.py", {"a.py": submission()})
    root = worker.target.compiler.support / f"rocm-{os.getpid()}-{tmp_path.name}"

    def count(timeout_s, before_s=0, after_s=0):
        tool = ROCPROFV3.format(before_s=before_s, after_s=after_s)
        write_files(root, {TOOL: tool, "lib/libhsa-amd-aqlprofile64.so.1": library})
        (root / TOOL).chmod(0o755)
        variant = worker.variant(replace(worker.settings, profile_timeout_s=timeout_s))
        profiler = Profiler(relu, full_size(relu), kernel, variant)
        return profiler.counters(root / TOOL), [message for _, message in profiler.notes]

    yield count
    shutil.rmtree(root)


@pytest.mark.slow
def test_counters_come_from_a_confined_rocprofv3(counters):
    assert counters(120) == ({"kernel": {"SQ_WAVES": 15}}, [])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("hang", "said"),
    [
        ({"timeout_s": 1, "before_s": 600}, "no answer in 1 s"),
        ({"timeout_s": 30, "after_s": 600}, "wrote none"),
    ],
)
def test_a_tool_that_hung_is_not_run_again(counters, hang, said):
    found, [first] = counters(**hang)
    assert found == {} and said in first
    found, [second] = counters(120)
    assert found == {} and "hung earlier in this run" in second
