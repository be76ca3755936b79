"""`check`, mostly through one `--watch` that stays warm, and the commands around it."""

import json
import signal
import subprocess

import pytest
import torch
from harness import BINDING, COMMAND, Run, elementwise, run, submission, task, write_files
from PIL import Image
from rows import command

from kernelbench_amd.authoring.verdict_text import verdict_text
from kernelbench_amd.results import Result

NOISY_TASK = task("return torch.relu(x)", constants="print('from the task')")
PRINTING = r"""
__global__ void say(const float* x) {
  printf("thread %d: %5.2f %s %lld%%\x1b[2J\n", int(threadIdx.x), 0.5, "text", -(1LL << 40));
}
void talk(torch::Tensor x, int64_t threads) {
  printf("host\n");
  say<<<1, threads>>>(x.data_ptr<float>());
}
"""
LOAD = 'load_inline("talking", cpp_sources=SOURCE, functions=["run", "talk"])'


class Watching:
    def __init__(self, folder, process):
        self.folder, self.process = folder, process

    def save(self, name, text):
        """The row that follows. It is saved as editors do, by replacing the file."""
        write_files(self.folder, {"new.tmp": text})
        (self.folder / "new.tmp").replace(self.folder / name)
        return json.loads(self.process.stdout.readline())


@pytest.fixture(scope="module")
def watching(tmp_path_factory, target):
    folder = write_files(tmp_path_factory.mktemp("watch"), {"t.py": NOISY_TASK, "k.py": "pass"})
    flags = ["--task=t.py", "--watch", "--json", "--dump=dump", f"--kb-target={target}"]
    with subprocess.Popen(
        [*COMMAND, "check", "k.py", *flags], cwd=folder, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            assert json.loads(process.stdout.readline())["status"] == "compile_error"
            yield Watching(folder, process)
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait() == 2


def test_python_the_host_and_the_device_are_heard_once_and_escaped(watching):
    forward = "print('python'); extension.talk(x, 2); return extension.run(x)"
    row = watching.save(
        "k.py", submission(elementwise() + PRINTING, forward, "print('top')", load=LOAD)
    )
    assert row["status"] == "passed", row["reason"]
    assert row["output"].splitlines()[:5] == [
        *("[while it was imported]", "top", "[in the first call]", "python", "host")
    ]
    assert sorted(row["output"].splitlines()[5:]) == [
        rf"thread {n}:  0.50 text -1099511627776%\x1b[2J" for n in range(2)
    ]


def test_a_flood_of_output_is_cut_and_changes_no_verdict(watching):
    forward = "print('x' * 300000); extension.talk(x, 1024); return extension.run(x)"
    row = watching.save("k.py", submission(elementwise() + PRINTING, forward, load=LOAD))
    assert row["status"] == "passed" and "bytes left out" in row["output"]
    assert len(row["output"]) < 5000


def test_the_failing_trial_is_heard_and_dumped_and_a_pass_removes_the_dump(watching, target):
    source = elementwise("i % 100 < 96 ? fmaxf(x[i], 0.f) : x[i]")
    forward = "print('negative' if x.min() < 0 else 'positive'); return extension.run(x)"
    row, dump = watching.save("k.py", submission(source, forward)), watching.folder / "dump"
    where = row["reason"].partition(":")[0]
    assert row["output"] == f"[in the first call]\npositive\n[in {where}]\nnegative"
    assert json.loads((dump / "dump.json").read_text()) == {"schema": 1, "trial": where}
    (x,), (expected,), (actual,) = (
        torch.load(dump / f"{n}.pt") for n in ("inputs", "expected", "actual")
    )
    assert torch.equal(expected, x.relu())
    assert torch.equal(actual, torch.cat([x[:, :96].relu(), x[:, 96:]], 1))
    with Image.open(dump / "difference.png") as picture:
        left, right = picture.crop((0, 50, 960, 250)), picture.crop((960, 50, picture.width, 250))
        has_red = [any(r > g + 50 for _, (r, g, _) in part.getcolors()) for part in (left, right)]
    assert has_red == [False, True]

    (dump / "notes.txt").touch()
    assert watching.save("k.py", submission())["status"] == "passed"
    left = {path.name for path in dump.iterdir()}
    # A GPU target has the assembly only where the cpu target is set up too.
    assert left - {"kernels.s"} == {"notes.txt"} and ("kernels.s" in left or target != "cpu")


def test_a_crash_leaves_its_last_words_and_its_inputs(watching):
    row = watching.save("k.py", submission(forward="print('last words'); os.abort()"))
    assert row["status"] == "runtime_error" and "last words" in row["output"]
    assert {"inputs.pt", "expected.pt"} == {p.name for p in watching.folder.glob("dump/*.pt")}


def test_a_header_and_the_task_are_watched_too(watching):
    write_files(
        watching.folder, {"k.hip": elementwise("F", declarations='#include "f.h"') + BINDING}
    )
    loading = submission("", load='load("k", ["k.hip"])')
    assert watching.save("k.py", loading)["status"] == "compile_error"
    assert watching.save("f.h", "#define F x[i]\n")["status"] == "incorrect"
    assert watching.save("f.h", "#define F fmaxf(x[i], 0.f)\n")["status"] == "passed"
    assert watching.save("t.py", task("return x.abs()"))["status"] == "incorrect"
    assert watching.save("t.py", NOISY_TASK)["status"] == "passed"


@pytest.mark.parametrize(
    ("source", "line"),
    [
        (submission(elementwise("nonsense")), "nonsense"),
        (submission(forward="return x.nonsense"), "x.nonsense"),
        (submission(top="nonsense nonsense"), "nonsense nonsense"),
    ],
    ids=["hip", "exception", "syntax"],
)
def test_the_verdict_quotes_the_line_at_fault(watching, source, line):
    text = verdict_text(Result.from_row(watching.save("k.py", source)), {"k.py": source})
    (marked,) = (each for each in text.splitlines() if each.startswith(">"))
    assert line in marked


def test_samples_beside_the_trials_give_the_verdict_of_samples_after_them(tmp_path):
    large = task(
        "return x.relu()", "torch.rand(rows, columns)", constants="rows, columns = 65536, 65536"
    )
    write_files(tmp_path, {"t.py": large, "k.hip": elementwise() + BINDING})
    words = [
        *COMMAND,
        "check",
        "k.hip",
        "--task=t.py",
        "--watch",
        "--json",
        "--target=cpu",
        "--seed=1",
    ]
    with subprocess.Popen(words, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        first = json.loads(process.stdout.readline())
        second = Watching(tmp_path, process).save("k.hip", elementwise() + BINDING)
        process.kill()
    assert first["reason"].startswith("at the task's real size")
    assert (first["status"], first["reason"]) == (second["status"], second["reason"])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["check", "kernel.hip"], "names no task"),
        (["check", "kernal.hip"], "Did you mean kernel.hip"),
        (["check", "."], "is a folder"),
        (["check", "kernel.hip", "--task=level1/999"], "is no task's id"),
        (["check", "kernel.hip", "--task=mine/19_ReLU.py"], "Check the path"),
        (["check", "kernel.hip", "--task=level2/relu"], "is no task's id"),
        (["check", "names_a_path.hip"], "is no task's id"),
        (["check", "kernel.hip", "--task=relu", "--dump=mine"], "would replace"),
        (["new", "relu", "--out=kernel.hip"], "is there already"),
        (["new", "relu", "--out=kernel.cpp"], ".hip or .py"),
        (["package", "kernel.hip", "--task=relu", "--out=mine"], "is in use"),
        (["package", "kernel.hip", "--task=relu", "--out=new", "--name=os"], "--name"),
    ],
)
def test_a_mistake_is_named_and_loses_nothing(tmp_path, capsys, monkeypatch, arguments, words):
    files = {"kernel.hip": "mine", "mine/inputs.pt": "mine", "t.py": NOISY_TASK}
    write_files(tmp_path, files | {"names_a_path.hip": "// kernelbench-amd task: t.py\n"})
    monkeypatch.chdir(tmp_path)
    code, said = command(capsys, *arguments)
    assert code == 4 and words in said
    assert all((tmp_path / name).read_text() == text for name, text in files.items())


def test_score_takes_one_file_and_lists_its_flags(tmp_path):
    write_files(tmp_path, {"mine.py": submission(), "t.py": NOISY_TASK, "19_ReLU.py": "other"})
    words = ["score", "mine.py", "--task=t.py", "--kb-target=cpu", "--kb-require-all"]
    outcome = run([*COMMAND, *words], tmp_path)
    assert outcome.returncode == 0, outcome.stdout
    assert [row["status"] for row in Run(0, "", tmp_path / "results/mine").rows] == ["passed"]
    assert "--kb-timeout=SECONDS" in run([*COMMAND, "score", "--help"], tmp_path).stdout
