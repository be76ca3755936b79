"""`--tasks`, and the rates over what was submitted and over the whole benchmark."""

import csv
import json
import re

import pytest
from harness import write_files
from hypothesis import given
from hypothesis import strategies as st
from rows import command, row, write_run

from kernelbench_amd.results import Status
from kernelbench_amd.runs.leaderboard_tables import tables_of
from kernelbench_amd.runs.meanings import OUTCOME_MEANINGS
from kernelbench_amd.runs.metrics import metric_names
from kernelbench_amd.runs.ranking import rank_runs, to_rows
from kernelbench_amd.runs.run import Run, outcome_of
from kernelbench_amd.runs.run_plan import RunPlan, write_plan
from kernelbench_amd.runs.subset import Subset, TaskChooser
from kernelbench_amd.runs.summary import summary_lines

TASKS = [
    *("level1/1_Matmul", "level1/19_ReLU", "level1/20_LeakyReLU", "level1/190_Sum"),
    *("level2/1_Conv_ReLU", "level2/19_Gemm", "level10/1_VGG19"),
]
THREE = [row(n, 2.0 if n < 3 else "missing") for n in range(250)]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_run(tmp_path / "a", [row(t, 2.0 if "ReLU" in t else "missing") for t in TASKS])


def ranking(capsys, *arguments):
    code, output = command(capsys, "leaderboard", *arguments, "--json=-")
    assert code == 0, output
    found = json.loads(output)
    return found["groups"], {r["run"]: r for r in found["rows"] if r["level"] == "all"}


def chosen(words):
    tasks = TaskChooser([Run("a", [row(task, 2.0) for task in TASKS])]).chosen_by(words, "--tasks")
    return sorted(map(TASKS.index, tasks))


@pytest.mark.parametrize(
    ("words", "places"),
    [
        *((each, [0, 1, 2, 3]) for each in ("level1", "level1/", "Level 1", "./levels/level1/")),
        *((each, [1]) for each in ("level1/19_ReLU", "level1/19", "level1/19_", "19_relu")),
        *((each, [1]) for each in ("kernels/level1/19_ReLU.py", "level1\\19_ReLU.py", "ReLU*")),
        *((each, [1]) for each in ("level1/19_ReLU.hip", "mine/level1/19_ReLU/a.py")),
        ("level1/1", [0]),
        ("19", [1, 5]),
        ("ReLU", [1, 2, 4]),
        ("level?/1_*", [0, 4]),
        ("level[2-9]", [4, 5]),
        ("level1/2-20", [1, 2]),
        ("level1/1,19", [0, 1]),
        ("level10, Gemm,", [5, 6]),
        ("level10 Gemm", [5, 6]),
    ],
)
def test_words_choose_tasks(words, places):
    assert chosen(words) == places


def test_a_kernel_on_the_disk_is_no_list_of_tasks(tmp_path):
    write_files(tmp_path, {"level1/19_ReLU.hip": "__global__ void relu() {}"})
    assert chosen("level1/19_ReLU.hip") == [1]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_lists_tasks(tmp_path, encoding):
    text = 'Task\r\n# Ours\r\n level1/19_ReLU \r\n\r\n"level2/19"  # slow\r\n- level10'
    (tmp_path / "my, tasks.txt").write_bytes(text.encode(encoding))
    assert chosen("my, tasks.txt") == chosen("@my, tasks.txt") == [1, 5, 6]


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--tasks=level1,levl2", "Did you mean level2?"),
        ("--tasks=Matmull", "Did you mean Matmul?"),
        ("--tasks=level1/9", "matches no task"),
        ("--tasks=level1/23-19", "is backwards. Write 19-23."),
        ("--tasks=", "is empty"),
        ("--tasks=empty.txt", "lists no task"),
        ("--tasks=wrong.txt", "wrong.txt, line 2: nothing"),
        ("--tasks=@gone.txt", "cannot read gone.txt"),
        ("--level=7", "matches no task"),
    ],
)
def test_a_word_that_matches_nothing_is_refused(tmp_path, capsys, option, words):
    write_files(tmp_path, {"empty.txt": "# None\n", "wrong.txt": "level1\nnothing\n"})
    code, output = command(capsys, "leaderboard", "a", option)
    assert code == 4 and words in output


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ("--tasks=level2 --tasks=Sum", 3),
        ("--tasks=submitted", 3),
        ("--level=2", 2),
        ("--levels=level2", 2),
        ("--levels=2,10", 3),
        ("--level=2 --tasks=ReLU", 1),
    ],
)
def test_the_subset_is_the_denominator_and_is_named(capsys, options, count):
    (group,), rows = ranking(capsys, "a", *options.split())
    assert rows["a"]["tasks"] == count and rows["a"]["subset"] == group["subset"]
    assert group["title"].endswith(f"tasks: {group['subset']}")
    assert f"{count} of the 7" in " ".join(group["notes"])
    assert group["title"] in command(capsys, "report", "a", "--out=-", *options.split())[1]


def test_what_lies_outside_the_subset_does_not_matter(tmp_path, capsys):
    outside = [row(TASKS[0], "harness_error", task_digest="2"), row(TASKS[2], "invalid_task")]
    write_run(tmp_path / "b", [*outside, row(TASKS[4], 3.0), row(TASKS[5], 3.0)])
    write_run(tmp_path / "c", [row(TASKS[0], 3.0)])
    assert len(ranking(capsys, "a", "b", "c")[0]) == 2
    (group,), rows = ranking(capsys, "a", "b", "c", "--tasks=level2", "--eval-results=kb")
    assert [(name, r["partial"]) for name, r in rows.items()] == [("b", False), ("a", False)]
    assert "c has none of the chosen tasks, and is left out." in group["notes"]
    assert "invalid" not in " ".join(group["notes"])
    assert {path.name for path in (tmp_path / "kb").iterdir()} == {"a_level2", "b_level2"}


def test_a_run_keeps_its_conditions_if_no_chosen_task_has_a_row(tmp_path, capsys):
    folder = write_run(tmp_path / "b", [row(TASKS[0], 2.0, policy="strict")])
    write_plan(folder, RunPlan({TASKS[4]: ["1.py"]}, {}))
    groups, rows = ranking(capsys, "a", "b", "--tasks=level2")
    assert len(groups) == 2 and (rows["b"]["fast_1"], rows["b"]["not_judged"]) == (0, 1)


OUTCOMES = st.sampled_from([0.5, 3.0, "incorrect", "harness_error", "unsupported"])


@given(st.lists(st.lists(OUTCOMES, max_size=3), min_size=1, max_size=6).filter(any))
def test_a_rate_over_what_was_submitted_is_the_rate_of_those_tasks_alone(tasks):
    results = [
        row(number, outcome, sample)
        for number, outcomes in enumerate(tasks)
        for sample, outcome in enumerate(outcomes or ["missing"])
    ]
    runs = [Run("a", results)]
    subset = Subset.of(runs, TaskChooser(runs).chosen_by("submitted", "--tasks"), "submitted")
    whole, alone = (to_rows(rank_runs(each, [2]))[0] for each in (runs, subset.runs))
    assert whole["submitted"] == alone["tasks"]
    for name in ("correct_rate", "compile_rate", "fast_1", "pass@2", "best_of_2_fast_1"):
        assert whole[f"{name}_submitted"] == pytest.approx(alone[name])


@pytest.mark.parametrize("shown", ["leaderboard", "leaderboard --markdown=-", "report --out=-"])
def test_three_kernels_that_pass_read_as_all_correct_and_as_few(tmp_path, capsys, shown):
    write_run(tmp_path / "three", THREE)
    _, output = command(capsys, *shown.split(), "three")
    assert re.search(r"100\.0%.{,30}3 of 3\b", output) and re.search(r"1\.2%.{,30}3 of 250", output)


def test_picking_easy_tasks_does_not_win(tmp_path, capsys):
    write_run(tmp_path / "three", THREE)
    write_run(tmp_path / "many", [row(n, 2.0 if n < 9 else "incorrect") for n in range(250)])
    output = command(capsys, "leaderboard", "three", "many", "--csv=-")[1]
    names = ("run", "submitted", "fast_1", "fast_1_submitted", "ranked_by")
    assert [[r[name] for name in names] for r in csv.DictReader(output.splitlines())][:2] == [
        ["many", "250", "0.036", "0.036", "fast_1"],
        ["three", "3", "0.012", "1.0", "fast_1"],
    ]


def test_a_submission_with_no_row_counts_as_submitted_and_earns_nothing(tmp_path, capsys):
    results = [row(1, 2.0), row(3, "missing")]
    files = {"level1/1_Task": [results[0].submission], "level1/2_Task": ["2.py"]}
    plan = RunPlan(files | {"level1/3_Task": []}, {}, {"stray.py": "It names no task."})
    write_plan(write_run(tmp_path / "cut", results), plan)
    (group,), rows = ranking(capsys, "cut")
    assert [rows["cut"][n] for n in ("submitted", "not_judged", "correct_rate_submitted")] == [
        *(2, 1, 0.5)
    ]
    assert "partial: it has not judged 1 submission." in group["notes"][0]
    assert "No figure counts 1 file of cut that no task matches." in group["notes"]
    summary = "\n".join(summary_lines(results, plan))
    assert "1 of 2 submitted tasks (50.0%), and 1 of 3 tasks in all (33.3%)" in summary
    assert "In the next line they count, and earn nothing.\nCorrect: 1 of 2" in summary

    other = Run("other", [row(1, 2.0), row(4, 2.0), row(5, "invalid_task")])
    (board,) = rank_runs([Run("cut", results, plan=plan), other])
    assert {s.run.name: list(map(outcome_of, s.items)) for _, s in board.levels["all"]} == {
        "cut": ["passed", "not judged", "missing", "missing"],
        "other": ["passed", "missing", "missing", "passed", "invalid_task"],
    }


def test_a_runs_summary_gives_both_rates():
    lines = [" ".join(line.split()) for line in summary_lines(THREE)]
    assert lines[2:5] == [
        "level1 250 3 3 3 1.2% 1.2% 0.0%",
        "Over only the submitted tasks:",
        "level1 3 3 3 3 100.0% 100.0% 0.0%",
    ]


@pytest.mark.parametrize("status", ["missing", "invalid_task", "harness_error"])
def test_with_nothing_to_count_there_is_no_rate_over_what_was_submitted(tmp_path, capsys, status):
    write_run(tmp_path / "b", [row(1, status)])
    assert ranking(capsys, "b")[1]["b"]["correct_rate_submitted"] is None
    assert [command(capsys, name, "b")[0] for name in ("leaderboard", "report")] == [0, 0]


def test_notes_are_by_level(tmp_path, capsys):
    write_run(tmp_path / "b", [row(TASKS[0], "harness_error"), row(TASKS[4], "unsupported")])
    notes = ranking(capsys, "b")[0][0]["notes_by_level"]
    found = {n: ("partial" in str(each), "cannot judge" in str(each)) for n, each in notes.items()}
    assert found == {"all": (True, True), "level1": (True, False), "level2": (False, True)}


@pytest.mark.parametrize("by", metric_names([1, 2]))
def test_one_column_ranks_and_every_column_has_a_meaning(by):
    results = [row(1, 2.0, "a"), row(1, 0.5, "b"), row(2, "missing")]
    (board,) = rank_runs([Run("a", results)], by=by)
    columns = [column for table in tables_of(board) for column in table.columns]
    assert [column.key for column in columns if column.label.endswith("*")] == [by]
    assert all(column.meaning[0].isupper() and column.meaning[-1] == "." for column in columns)
    assert OUTCOME_MEANINGS.keys() > set(Status)


@pytest.mark.parametrize(
    ("other", "settings", "words"),
    [
        (row(1, 2.0, tf32=True), {}, "tf32"),
        (row(1, 2.0), {"tolerance": 0.5}, "tolerance 0.5"),
        (row(1, 2.0, task_digest="2"), {}, "level1/1_Task at version 2"),
        (row("level2/1_Task", 2.0), {}, "level2"),
        (row(2, 2.0), {}, "with the run y"),
    ],
)
def test_no_two_boards_have_one_heading(other, settings, words):
    first = Run("x", [row(1, 2.0)], plan=RunPlan({}, {"tolerance": 0.1}))
    one, two = rank_runs([first, Run("y", [other], plan=RunPlan({}, settings))])
    assert one.title != two.title and words in two.title


@pytest.mark.parametrize("width", [60, 80, 120])
def test_the_tables_fit_a_terminal_and_lose_nothing(tmp_path, capsys, monkeypatch, width):
    write_run(tmp_path / "b", [row(task, 1.7, sample) for task in TASKS for sample in "xy"])
    piped = command(capsys, "leaderboard", "a", "b")[1]
    monkeypatch.setenv("COLUMNS", str(width))
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    fitted = command(capsys, "leaderboard", "a", "b")[1]
    assert max(map(len, fitted.splitlines())) <= width
    figures = [sorted(re.findall(r"\d\.\d+[%x]", text)) for text in (piped, fitted)]
    assert figures[0] == figures[1]
