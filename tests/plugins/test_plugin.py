"""pytest's own features, the results folder and the exit code, as a user meets them."""

import csv
import json
import os
import signal
import subprocess
import sys
import time
from xml.etree import ElementTree

import pytest
from harness import (
    COMMAND,
    NO_KERNEL,
    RELU_TASK,
    Run,
    pytest_command,
    run,
    score,
    submission,
    task,
    write_files,
)

RELU = RELU_TASK["level1/1_ReLU.py"]
TASKS = {**RELU_TASK, "level1/2_Other.py": RELU, "level2/1_Third.py": RELU}
NO_TORCH = (
    "import sys, pytest; code = pytest.main(sys.argv[1:]); "
    "assert 'torch' not in sys.modules; sys.exit(code)"
)


@pytest.fixture
def folder(tmp_path):
    write_files(tmp_path / "levels", TASKS)
    write_files(tmp_path / "kernels", {"level1/1_ReLU.py": submission()})
    return tmp_path


def test_a_run_reports_in_the_terminal_the_files_and_junit(folder):
    hostile = "=HYPERLINK(1)/level1/2_Other.py"
    write_files(folder / "kernels", {hostile: NO_KERNEL, "notes.py": ""})
    scored = score(folder, "--junitxml=junit.xml", "--kb-seed=7", "-n", "2")

    assert scored.exit_code == 1
    assert [(row["task"], row["submission"], row["status"]) for row in scored.rows] == [
        ("level1/1_ReLU", "level1/1_ReLU.py", "passed"),
        ("level1/2_Other", hostile, "shortcut"),
        ("level2/1_Third", None, "missing"),
    ]
    assert {(row["schema"], row["seed"], row["target"]) for row in scored.rows} == {(1, 7, "cpu")}
    lines = [line.split() for line in scored.output.splitlines()]
    assert ["level1", "2", "2", "2", "1", "50.0%", "n/a", "n/a"] in lines
    assert ["all", "3", "2", "2", "1", "33.3%", "n/a", "n/a"] in lines
    assert "Not scored, as no task is matched (1): notes.py" in scored.output
    with (folder / "out/leaderboard.csv").open() as file:
        assert [row["submission"] for row in csv.DictReader(file)] == [
            "level1/1_ReLU.py",
            f"'{hostile}",
            "",
        ]
    suite = ElementTree.parse(folder / "junit.xml").find("testsuite").attrib
    assert (suite["tests"], suite["failures"], suite["skipped"], suite["errors"]) == (
        "3",
        "1",
        "1",
        "0",
    )


def test_missing_tasks_fail_only_on_request_and_an_earlier_run_is_kept(folder):
    first = score(folder)
    first_rows = first.rows
    second = score(folder, "--kb-require-all")
    assert (first.exit_code, second.exit_code) == (0, 1)
    assert Run(0, "", folder / "out/earlier-1").rows == first_rows
    assert second.rows[0]["seed"] != first_rows[0]["seed"]


def test_last_failed_runs_only_the_failure_and_completes_the_results(folder):
    write_files(folder / "kernels", {"level1/2_Other.py": NO_KERNEL})
    assert score(folder).exit_code == 1
    write_files(folder / "kernels", {"level1/2_Other.py": submission()})
    again = score(folder, "--lf")
    assert again.exit_code == 0 and "1 passed, 2 deselected" in again.output
    assert [row["status"] for row in again.rows] == ["passed", "passed", "missing"]


def test_ctrl_c_keeps_the_finished_rows_and_resume_judges_only_the_rest(folder):
    write_files(folder / "kernels", {"level1/2_Other.py": submission(forward="while True: pass")})
    with subprocess.Popen(
        pytest_command(),
        cwd=folder,
        stdout=subprocess.PIPE,
        text=True,
        # A shell's background jobs start with the signal ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while not (folder / "out/results.jsonl").exists():
            assert process.poll() is None
            time.sleep(0.1)
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        assert "--kb-resume" in process.communicate()[0]
    (finished,) = Run(0, "", folder / "out").rows
    with (folder / "out/results.jsonl").open("a") as file:
        file.write('{"schema": 1, "task": "lev')
    write_files(folder / "kernels", {"level1/2_Other.py": submission()})

    refused = score(folder, "--kb-resume", "--kb-policy=strict")
    assert refused.exit_code == 4 and "other settings" in refused.output
    resumed = score(folder, "--kb-resume", "-n", "2")
    assert resumed.exit_code == 0 and resumed.rows[0] == finished
    assert [(row["status"], row["seed"]) for row in resumed.rows[1:]] == [
        (status, finished["seed"]) for status in ("passed", "missing")
    ]


@pytest.mark.slow
def test_resume_keeps_no_stale_row_and_loses_no_other(folder):
    odd_name = os.fsdecode(b"level1/2_Other_caf\xe9.py")
    write_files(folder / "kernels", {odd_name: submission(), "level2/1_Third.py": submission()})
    first_rows = score(folder, "-n", "1").rows
    assert [row["status"] for row in first_rows] == ["passed"] * 3
    write_files(folder / "kernels", {"level1/1_ReLU.py": NO_KERNEL})
    resumed = score(folder, "--kb-resume", "--levels=levels/level1", "-k", "Other")
    assert resumed.rows == [first_rows[1]]
    assert Run(0, "", folder / "out/earlier-1").rows == first_rows


@pytest.mark.slow
def test_a_judge_that_crashes_costs_one_item_and_is_not_the_submissions_fault(folder):
    crash = task("return x", constants="import os; os._exit(9)")
    write_files(folder, {"levels/level1/0_Crash.py": crash, "kernels/level1/0_Crash.py": NO_KERNEL})
    scored = score(folder, "-n", "1")
    assert [row["status"] for row in scored.rows[:2]] == ["harness_error", "passed"]


@pytest.mark.slow
def test_a_worker_that_lost_its_card_keeps_its_row_and_is_replaced(folder):
    lost = task("raise RuntimeError('HIP error: device-side assert')")
    write_files(folder, {"levels/level1/0_Lost.py": lost, "kernels/level1/0_Lost.py": NO_KERNEL})
    scored = score(folder, "-n", "1")
    assert [row["status"] for row in scored.rows[:2]] == ["invalid_task", "passed"]
    assert "replacing crashed worker" in scored.output


def test_a_fault_of_the_machine_is_an_error_and_not_a_failure(folder):
    broken = task(
        "return x", constants="from kernelbench_amd.errors import *; raise HarnessError('disk')"
    )
    write_files(folder, {"levels/level1/1_ReLU.py": broken})
    scored = score(folder)
    assert "1 error" in scored.output and "harness_error: disk" in scored.output


def test_collecting_gives_readable_ids_and_runs_neither_tasks_nor_torch(folder):
    write_files(folder / "levels", {"level1/1_ReLU.py": "open('ran', 'w')"})
    names = ["level_1_problem_2_sample_10_kernel.py", "level_1_problem_2_sample_9_kernel.py"]
    write_files(
        folder / "kernels", dict.fromkeys([*names, "level2_1_Third/gpt-4.1/kernel.py"], NO_KERNEL)
    )
    listed = run(
        [sys.executable, "-c", NO_TORCH, *pytest_command("--collect-only", "-q")[3:]], folder
    )
    assert listed.returncode == 0, listed.stdout
    assert listed.stdout.splitlines()[:4] == [
        "kernels::level1/1_ReLU",
        "kernels::level1/2_Other[sample_9]",
        "kernels::level1/2_Other[sample_10]",
        "kernels::level2/1_Third[gpt-4.1]",
    ]
    assert not (folder / "ran").exists() and not (folder / "out").exists()


@pytest.mark.parametrize("selection", [["-k", "Other"], ["kernels::level1/2_Other"]])
def test_items_can_be_chosen_by_keyword_or_id(folder, selection):
    listed = score(folder, "--collect-only", "-q", *selection).output
    assert [line for line in listed.splitlines() if "::" in line] == ["kernels::level1/2_Other"]


def test_an_unrelated_run_imports_no_torch(tmp_path):
    write_files(
        tmp_path, {"test_other.py": "def test_it(pytestconfig): pytestconfig.option.kb_kernels"}
    )
    outcome = run([sys.executable, "-c", NO_TORCH], tmp_path)
    assert outcome.returncode == 0, outcome.stdout


@pytest.mark.parametrize(
    ("option", "words"),
    [
        (
            "--kernels=kernel",
            "does not exist. Give the folder that holds the submissions. Did you mean kernels?",
        ),
        ("--kb-task=level1/1", "is for one file"),
        ("--kernels=", "is empty"),
        ("--kernels=empty", "matches a task"),
        ("--levels=empty", "holds no task"),
        ("--levels=nowhere", "is not a folder"),
        ("--kb-target=gpu", "must be one of auto, rocm, cuda, cpu"),
        ("--kb-timeout=5m", "must be a number above 0"),
        ("--kb-config=nowhere.yaml", "cannot read"),
        ("--kb-min-speedup=1", "needs a GPU"),
        ("--kb-results=kernels/level1/1_ReLU.py", "cannot write to"),
        ("stray", "is not the id of an item"),
    ],
)
def test_a_mistake_is_a_usage_error_that_names_its_cause(folder, option, words):
    (folder / "empty").mkdir()
    scored = score(folder, option)
    assert scored.exit_code == 4 and words in scored.output
    assert "Traceback" not in scored.output


def test_a_scoring_flag_without_kernels_does_not_run_the_tests_instead(tmp_path):
    outcome = run([sys.executable, "-m", "pytest", "--kb-require-all"], tmp_path)
    assert outcome.returncode == 4 and "needs --kernels" in outcome.stdout


def test_score_runs_no_file_of_the_folder_even_from_inside_it(folder):
    trap = f"open({str(folder / 'ran')!r}, 'w')"
    traps = dict.fromkeys(
        ("conftest.py", "torch.py", "sitecustomize.py", "pytest.py", "trap.py"), trap
    )
    write_files(
        folder / "kernels", {**traps, "pytest.ini": "[pytest]\naddopts = -p trap\npythonpath = ."}
    )
    options = ["--levels=../levels", "--kb-results=../out", "--kb-target=cpu", "-n", "1"]
    outcome = run([*COMMAND[:1], "-P", *COMMAND[1:], "score", ".", *options], folder / "kernels")
    assert outcome.returncode == 0, outcome.stdout
    assert (
        json.loads((folder / "out/results.jsonl").read_text().splitlines()[0])["status"] == "passed"
    )
    assert not (folder / "ran").exists()


def test_pytest_itself_does_not_run_the_folders_conftest(folder):
    write_files(folder / "kernels", {"conftest.py": "open('ran', 'w')"})
    command = [sys.executable, "-m", "pytest", "--kernels", "kernels", "--levels", "levels", "--co"]
    assert run(command, folder).returncode == 0
    assert not (folder / "ran").exists()
