"""The Python interface, as somebody's own agent loop uses it."""

import os
import signal
import subprocess
import sys
import time

import pytest
import torch
from harness import (
    BINDING,
    NO_KERNEL,
    RELU_TASK,
    REPOSITORY,
    elementwise,
    eventually,
    processes_in,
    submission,
    task,
    write_files,
)
from rows import row, write_run

import kernelbench_amd as kb
from kernelbench_amd.submissions.submission import from_text


@pytest.fixture(scope="module")
def levels(tmp_path_factory):
    crash = task("return x", constants="import os; os._exit(9)")
    return write_files(tmp_path_factory.mktemp("api"), RELU_TASK | {"level1/2_Crash.py": crash})


@pytest.fixture(scope="module")
def evaluator(levels, target):
    with kb.Evaluator(levels=levels, target=target, workers=2) as evaluator:
        yield evaluator


def test_any_form_of_source_gets_its_verdict_in_order(evaluator):
    sources = {
        submission(): "passed",
        f"Here it is:\r\n```python\r\n{submission()}```\r\nEnjoy!": "passed",
        elementwise() + BINDING: "passed",
        submission(elementwise("x[i]")): "incorrect",
        NO_KERNEL: "shortcut",
        "": "compile_error",
        "#" * (5 << 20): "compile_error",
    }
    results = evaluator.evaluate_all(("level1/1_ReLU", source) for source in sources)
    assert [result.status for result in results] == list(sources.values())
    assert len({result.seed for result in results}) == len(results)


def test_the_callers_torch_and_the_judges_do_not_meet(evaluator, levels):
    state = torch.get_rng_state()
    with torch.autocast("cpu"), torch.device("meta"):
        result = evaluator.evaluate(levels / "level1/1_ReLU.py", submission())
    assert result.status == kb.Status.PASSED and torch.equal(state, torch.get_rng_state())


def test_a_judge_that_crashes_costs_one_result(evaluator):
    assert evaluator.evaluate("level1/2", submission()).status == "harness_error"
    assert evaluator.evaluate("level1/1", submission()).status == "passed"


def test_every_public_name_is_listed_and_there():
    public = [name for name in dir(kb) if not name.startswith("_")]
    assert public == [getattr(kb, name).__name__ for name in kb.__all__] and len(public) >= 9


def test_the_static_hints_keep_their_documented_name():
    from kernelbench_amd.hints import hints_for

    assert hints_for(from_text("a", NO_KERNEL), "fusion")[0].is_serious
    for source in (NO_KERNEL, {"submission.py": NO_KERNEL}):
        assert hints_for(source) == hints_for(from_text("submission", NO_KERNEL)) != []
    with pytest.raises(kb.UsageError, match="must be text"):
        hints_for(REPOSITORY / "README.md")


def test_a_mistake_is_a_usage_error(evaluator):
    with pytest.raises(kb.UsageError, match="Did you mean level1/1_ReLU"):
        evaluator.evaluate("level1/7_ReLU", "")
    with pytest.raises(kb.UsageError, match="must be text"):
        evaluator.evaluate("level1/1_ReLU", b"")
    with pytest.raises(kb.UsageError, match="Did you mean policy"):
        kb.Evaluator(polcy="strict")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_script_needs_no_guard_and_leaves_no_process_when_it_is_ended(levels, tmp_path, ending):
    program = f"""
import signal, sys, kernelbench_amd as kb
signal.signal(signal.SIGINT, signal.default_int_handler)
options = dict(levels={str(levels)!r}, target="cpu", seed=5)
result = kb.evaluate("level1/1", {submission()!r}, **options)
print(result.status, result.seed, "torch" in sys.modules, flush=True)
kb.evaluate("level1/1", {submission(forward="while True: pass")!r}, **options)
"""
    write_files(tmp_path, {"loop.py": program})
    with subprocess.Popen(
        [sys.executable, "loop.py"], cwd=tmp_path, stdout=subprocess.PIPE, text=True
    ) as process:
        assert process.stdout.readline() == "passed 5 False\n"
        assert len(processes_in(tmp_path)) == 2
        time.sleep(0.5)
        os.kill(process.pid, ending)
        process.wait(timeout=120)
    assert eventually(lambda: not processes_in(tmp_path))


def test_runs_load_as_one_frame(tmp_path):
    first = write_run(tmp_path / "a", [row(1, 2.0), row(2, "missing")])
    frame = kb.load_runs(first, f"other={write_run(tmp_path / 'b', [row(1, 0.5)])}")
    assert frame[["run", "level", "status"]].values.tolist() == [
        *(["a", "level1", "passed"], ["a", "level1", "missing"], ["other", "level1", "passed"])
    ]
    assert frame.groupby("run").speedup.max().to_dict() == {"a": 2.0, "other": 0.5}
    assert frame.candidate_ms.dropna().tolist() == [1.0, 4.0]


def test_several_files_are_one_submission_and_stay_in_its_folder(evaluator):
    files = {
        "model.py": submission("", load='load("k", ["csrc/k.hip"])'),
        "csrc/k.hip": elementwise() + BINDING,
    }
    assert evaluator.evaluate("level1/1", files, trials=40).trials >= 40
    for name, words in (("../k.h", "relative path"), ("csrc", "one path"), ("b.py", "entry file")):
        result = evaluator.evaluate("level1/1", files | {name: NO_KERNEL})
        assert result.status == "compile_error" and words in result.reason
    with pytest.raises(kb.UsageError, match="Evaluator"):
        evaluator.evaluate("level1/1", files, arch="gfx942")
