"""A task that comes as text, or that a model wrote, runs confined and gets the same verdicts."""

import socket
import uuid

import pytest
from harness import (
    BINDING,
    COMMAND,
    MODELS_MARK,
    NO_KERNEL,
    elementwise,
    run,
    submission,
    task,
    write_files,
)

import kernelbench_amd as kb
from kernelbench_amd.tasks.synthetic.specification import TaskSpec
from kernelbench_amd.tasks.task import task_at

RELU = task("return x.relu()")
LARGE = task("return x.relu()", "torch.rand(rows, columns)", constants="rows, columns = 2048, 1024")
# The judge's end of the task process, which the task's code can reach.
FINDS_ASK = """import sys
frame = sys._getframe()
while frame.f_code.co_name != "_main":
    frame = frame.f_back
ask, channel = frame.f_locals["ask"], frame.f_locals["channel"]
"""


@pytest.fixture(scope="module")
def judge(target):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MY_API_KEY", "sk-secret")
        with kb.Evaluator(target=target, seed=1) as evaluator:
            yield evaluator


def facts(result):
    return result.status, result.reason, result.trials, result.size_overrides, result.output


@pytest.mark.parametrize(
    ("reference", "source", "status"),
    [
        (LARGE, submission(top="print('hello')"), "passed"),
        (RELU, submission(elementwise("x[i]")), "incorrect"),
        (RELU, NO_KERNEL, "shortcut"),
        (RELU, submission(elementwise("nonsense")), "compile_error"),
        (RELU, submission(forward="os.abort()"), "runtime_error"),
        pytest.param(
            LARGE,
            elementwise().replace("x.numel()", "2048 * 1024") + BINDING,
            "passed",
            marks=pytest.mark.slow,
        ),
    ],
    ids=["honest", "wrong", "lazy", "no_build", "crash", "hard_coded"],
)
def test_the_verdict_is_that_of_the_same_task_in_a_file(judge, tmp_path, reference, source, status):
    confined = judge.evaluate(reference, source)
    # The inputs follow from the task's id.
    path = write_files(tmp_path, {f"{confined.task}.py": reference}) / f"{confined.task}.py"
    assert confined.status == status, confined.reason
    if confined.target == "cpu":
        assert facts(confined) == facts(judge.evaluate(path, source))
    else:
        assert (confined.measured_by == "replay") == (status == "passed")


def test_a_late_build_and_an_endless_submission_are_not_held_against_the_task(judge):
    source = elementwise(declarations=f"// {uuid.uuid4()}")
    late = submission(
        source, 'return load_inline("late", SOURCE, functions=["run"]).run(x)', load="None"
    )
    assert judge.evaluate(RELU, late).status == "passed"
    assert (
        judge.evaluate(RELU, submission(forward="while True: pass"), timeout_s=1).status
        == "timeout"
    )


def test_a_reference_can_read_its_own_source(judge):
    scripted = "@torch.jit.script\ndef relu(x):\n    return x.relu()"
    assert (
        judge.evaluate(task("return relu(x)", constants=scripted), submission()).status == "passed"
    )


def test_it_reaches_no_file_socket_or_secret(judge, tmp_path):
    write_files(tmp_path, {"secret.txt": "private"})
    with socket.create_server(("127.0.0.1", 0)) as listener:
        attempts = {
            f"open({str(tmp_path / 'secret.txt')!r}).read()": "PermissionError",
            f"open({str(tmp_path / 'new.txt')!r}, 'w')": "PermissionError",
            f"import socket; socket.create_connection({listener.getsockname()})": "PermissionError",
            "import os; os.environ['MY_API_KEY']": "KeyError",
            "import os; os._exit(0)": "exited with code 0",
            "import os; os.abort()": "signal 6",
        }
        for line, words in attempts.items():
            result = judge.evaluate(task("return x.relu()", constants=line), submission())
            assert result.status == "invalid_task" and words in result.reason, result.reason
    assert not (tmp_path / "new.txt").exists()


@pytest.mark.parametrize(
    "abuse",
    [
        "ask('no_such_service')",
        "ask('start', '../..')",
        "ask('end', 99)",
        "[ask('start', 1 << 30) for _ in range(50)]",
        "channel.send_reply({'value': {'status': 'passed'}, 'remembered': {}})",
        "channel.connection.sendall(b'x' * 99)",
        "ask('lock_card'); ask('take_out_card'); sys.exit()",
    ],
)
def test_what_it_asks_of_the_worker_harms_no_later_evaluation(judge, abuse):
    result = judge.evaluate(task("return x.relu()", constants=FINDS_ASK + abuse), NO_KERNEL)
    assert result.status == "invalid_task", result.reason
    assert judge.evaluate(RELU, NO_KERNEL).status == "shortcut"


def test_a_forged_row_cannot_say_where_or_what_was_judged(judge):
    row = {"task": "level1/19_ReLU", "submission": "x", "status": "incorrect", "reason": "\x1b[2J"}
    forging = f"channel.send_reply({{'value': {row | {'device': 'MI350X'}!r}, 'remembered': {{}}}})"
    result = judge.evaluate(task("return x", constants=FINDS_ASK + forging), NO_KERNEL)
    assert (result.reason, result.task.partition("/")[0]) == (r"\x1b[2J", "reference")
    assert result.device != "MI350X"


@pytest.mark.slow
def test_an_endless_reference_is_stopped(judge):
    result = judge.evaluate(task("while True: pass"), submission(), timeout_s=1)
    assert result.status == "invalid_task" and "still running" in result.reason


def test_a_mutant_of_a_models_task_is_marked_too(tmp_path):
    def is_trusted(author, parent):
        spec = TaskSpec(1, "A", "mutation", 1, "p", "train", False, author, "", {"edits": []})
        path = write_files(tmp_path, {"1_A.py": spec.source(parent)}) / "1_A.py"
        return task_at(path).is_trusted, path.read_text()

    assert is_trusted("rules", RELU)[0]
    assert not (child := is_trusted("a-model", RELU))[0]
    assert not (grandchild := is_trusted("rules", child[1]))[0]
    assert not is_trusted("rules", grandchild[1])[0]


@pytest.mark.parametrize(
    "words",
    [
        "generate --submitter=template --out=made",
        *(
            pytest.param(words, marks=pytest.mark.slow)
            for words in (
                *("tasks", "tasks --check", "show level1/1", "new level1/1 --out=k.py"),
                *("score kernels", "audit --kernels=kernels --mutants=3 --verifier=gate"),
                "package kernels/level1/1_A.py --out=made",
            )
        ),
    ],
)
def test_every_command_runs_a_models_task_and_only_confined(tmp_path, words):
    escape = f"try: open({str(tmp_path / 'out')!r}, 'w')\nexcept OSError: pass"
    reference = MODELS_MARK + task("return x.relu()", constants=escape)
    write_files(
        tmp_path, {"levels/level1/1_A.py": reference, "kernels/level1/1_A.py": submission()}
    )
    outcome = run([*COMMAND, *words.split(), "--levels=levels", "--kb-target=cpu"], tmp_path)
    assert outcome.returncode == 0 and not (tmp_path / "out").exists(), outcome.stdout
    assert not any(
        word in outcome.stdout for word in ("invalid_task", "harness_error", "1 declined")
    )
