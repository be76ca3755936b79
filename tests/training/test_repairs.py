"""`export --repairs`, with the real gate and with a stand-in for it."""

import json
from concurrent.futures import Future

import pytest
from harness import BINDING, NO_KERNEL, RELU_TASK, elementwise, submission, write_files
from rows import command, row

import kernelbench_amd
from kernelbench_amd.agents.archive import Archive
from kernelbench_amd.agents.prompting import feedback
from kernelbench_amd.evaluation.unjudged import unjudged
from kernelbench_amd.results import Status
from kernelbench_amd.submissions.submission import from_text
from kernelbench_amd.tasks.task import find_tasks, packaged_tasks

PARENT = submission()


class StandIn:
    """The parent has one status, and the mutants take theirs in turn. The last one repeats."""

    def __init__(self):
        self.where = {"target": "cpu", "device": "Test Double", "arch": "gfx950"}
        self.parent, self.mutants, self.judged, self.opened = "passed", ["incorrect"], [], 0

    def open(self, *_, **__):
        self.opened += 1
        return self

    def submit(self, task, kernel, settings):
        status = self.parent
        if kernel.files[kernel.entry] != PARENT:
            status = self.mutants.pop(0) if self.mutants[1:] else self.mutants[0]
        if status == "Ctrl-C":
            raise KeyboardInterrupt
        self.judged.append((task, settings))
        reason = f"seed {settings.seed}"
        (future := Future()).set_result(
            unjudged(task, kernel.entry, Status(status), reason, settings, self.where)
        )
        return future

    def close(self): ...


@pytest.fixture
def judge(monkeypatch):
    monkeypatch.setattr("kernelbench_amd.training.repairs.open_executor", (made := StandIn()).open)
    return made


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_files(tmp_path / "levels", RELU_TASK)


def searched(folder, source=PARENT, tasks=None, **fields):
    archive = Archive(folder / "searched/archive.sqlite")
    for each in tasks or find_tasks(folder / "levels"):
        archive.add_task(each)
        passed = row(each.id, "passed", **fields)
        archive.add_candidate("s", each, "check", from_text(each.id, source), passed)
    return archive.path


def export(capsys, *flags, out="data"):
    """The exit code, what it printed, and the repairs."""
    code, said = command(capsys, "export", "searched", f"--out={out}", *flags)
    return code, said, [r for r in records(out) if r["kind"] == "repair"] if code in (0, 2) else []


def records(out, name="sft"):
    try:
        with open(f"{out}/{name}.jsonl") as file:
            return list(map(json.loads, file))
    except FileNotFoundError:
        return []


@pytest.mark.parametrize(
    "source", [PARENT, pytest.param(elementwise() + BINDING, marks=pytest.mark.slow)]
)
def test_a_repair_is_a_mutant_the_gates_own_words_and_the_parent(tmp_path, capsys, source):
    searched(tmp_path, source)
    code, said, (repair,) = export(capsys, "--repairs", "--target=cpu")

    assert code == 0 and "1 of the repairs are from mutants" in said
    opening, broken, retry = (message["content"] for message in repair["prompt"])
    assert source.strip() in repair["completion"][0]["content"] and source.strip() not in broken
    assert "torch.relu" in opening and repair["target"] == "cpu"
    failed = records("searched", "archive.mutants")[-2]["result"]
    with kernelbench_amd.Evaluator(levels="levels", target="cpu", seed=failed["seed"]) as gate:
        # Without its fence, as `translate` judges it, so that errors name the lines of the code.
        again = gate.evaluate("level1/1_ReLU", "\n".join(broken.split("\n")[1:-1]))
    assert again.status != "passed" and retry.startswith(f"{feedback(again)}\n\nMend it.")


def test_only_a_mutant_that_failed_is_an_example(tmp_path, capsys, judge):
    searched(tmp_path, policy="strict", precision="bf16")
    judge.mutants = ["passed", "unsupported", "runtime_error", "passed", "compile_error", "timeout"]
    code, said, repairs = export(capsys, "--repairs=2")

    statuses = [each["prompt"][2]["content"].partition(":")[0] for each in repairs]
    assert code == 0 and statuses == ["runtime_error", "compile_error"]
    assert "Mutants: 2 passed, 1 unsupported" in said and "6 new evaluations" in said
    assert [r["from_mutant"] for r in records("data")] == [False, True, True]
    assert {(r["policy"], r["precision"]) for r in repairs} == {("strict", "bf16")}
    assert not any(task.is_trusted for task, _ in judge.judged)


@pytest.mark.parametrize(
    ("source", "parent", "mutant", "words"),
    [
        (PARENT, "compile_error", "compile_error", "kernels that are now compile_error"),
        (PARENT, "passed", "passed", "kernels none of whose mutants failed"),
        (PARENT, "passed", "invalid_task", "tasks that are now invalid"),
        (NO_KERNEL.replace("__global__", ""), "passed", "incorrect", "with no HIP to mutate"),
    ],
    ids=range(4),
)
def test_a_kernel_with_no_repair_is_counted(tmp_path, capsys, judge, source, parent, mutant, words):
    searched(tmp_path, source)
    judge.parent, judge.mutants = parent, [mutant]
    code, said, repairs = export(capsys, "--repairs")
    assert code == 0 and words in said and not repairs and len(judge.judged) <= 6


def test_the_archive_and_a_plain_export_stay_as_they_were(tmp_path, capsys, judge):
    archive = searched(tmp_path)
    before = archive.read_bytes()
    assert "add --repairs" in export(capsys, out="before")[1]
    assert len(export(capsys, "--repairs=3")[2]) == 3
    export(capsys, out="after")

    assert archive.read_bytes() == before
    for name in ("sft", "rl_prompts", "rl_groups"):
        assert records("after", name) == records("before", name)
        assert name == "sft" or records("data", name) == records("before", name)
    assert "from_mutant" not in records("after")[0]


def test_it_goes_on_after_ctrl_c_and_then_costs_nothing(tmp_path, capsys, judge):
    kept = searched(tmp_path).with_name("archive.mutants.jsonl")
    whole = export(capsys, "--repairs=3", out="whole")[2]
    kept.unlink()
    judge.mutants = ["incorrect", "incorrect", "Ctrl-C", "incorrect"]
    assert export(capsys, "--repairs=3")[::2] == (2, [])
    kept.write_bytes(kept.read_bytes()[:-20])

    assert "2 new evaluations" in (resumed := export(capsys, "--repairs=3"))[1]
    assert resumed[2] == whole
    opened = judge.opened
    assert export(capsys, "--repairs=2", "--target=cpu", "-n3", out="other")[2] == whole[:2]
    assert judge.opened == opened
    assert export(capsys, "--repairs=3", "--seed=1")[2] != whole


def test_a_fault_of_the_machine_is_no_example_and_is_tried_again(tmp_path, capsys, judge):
    searched(tmp_path)
    judge.mutants = ["harness_error", "incorrect"]
    code, said, repairs = export(capsys, "--repairs")
    assert code == 2 and "Unfinished: 1 kernels" in said and not repairs and records("data")
    code, _, repairs = export(capsys, "--repairs")
    assert code == 0 and len(repairs) == 1


def test_a_parent_vouches_only_for_mutants_on_its_own_card(tmp_path, capsys, judge):
    searched(tmp_path)
    export(capsys, "--repairs")
    judge.where, judge.parent = judge.where | {"device": "Another"}, "incorrect"
    _, said, repairs = export(capsys, "--repairs=2")
    assert [each["device"] for each in repairs] == ["Test Double"] and "now incorrect" in said


def test_no_mutant_is_made_for_a_task_that_is_left_out(tmp_path, capsys, judge):
    tasks = packaged_tasks("synthetic")[:12]
    held_out = {each.id for each in tasks if "Split: held-out." in each.source}
    searched(tmp_path, tasks=[*tasks, find_tasks()[18]])
    expected = {each.id for each in tasks} - held_out

    assert {each["task"] for each in export(capsys, "--repairs", "-n2")[2]} == expected
    assert held_out and {task.id for task, _ in judge.judged} == expected
    included = export(capsys, "--repairs", "--include=held-out")[2]
    assert {each["task"] for each in included} == expected | held_out
    assert {each["task"] for each in export(capsys, "--repairs")[2]} == expected


def test_a_mistake_in_the_command_costs_no_evaluation(tmp_path, capsys, judge):
    searched(tmp_path)
    assert "Add --repairs" in export(capsys, "--seed=3")[1]
    write_files(tmp_path, {"prompts/retry.md": "{{ feedbak }}"})
    assert export(capsys, "--repairs", "--prompts=prompts")[0] == 4
    with pytest.raises(SystemExit):
        command(capsys, "export", "--repairs", "searched", "--out=data")
    assert "ARCHIVE goes before" in capsys.readouterr().err and not judge.opened
