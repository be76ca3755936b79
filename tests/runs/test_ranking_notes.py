"""What a ranking says about itself, so that it cannot be misread."""

import re

import pytest
from rows import command, row, write_run

from kernelbench_amd.runs.metrics import metric_names
from kernelbench_amd.runs.ranking import ALL, rank_runs
from kernelbench_amd.runs.run import Run


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def printed(tmp_path, capsys):
    def leaderboard(runs, *options):
        for name, results in runs.items():
            write_run(tmp_path / name, results)
        return command(capsys, "leaderboard", *runs, *options)[1]

    return leaderboard


@pytest.mark.parametrize("shown", ["leaderboard", "report"])
def test_runs_in_deeper_folders_are_named_and_earlier_copies_are_not(tmp_path, capsys, shown):
    for folder in ("a", "a/earlier-1", "tuned/sft", "tuned/grpo", ".old/b"):
        write_run(tmp_path / "all" / folder, [row(1, 2.0)])
    code, output = command(capsys, shown, "all")
    assert code == 0 and "earlier-" not in output
    assert "left out 2 runs in deeper folders. To include them, name all/tuned on" in output
    assert "left out" not in command(capsys, shown, "all", "all/tuned")[1]


def test_a_folder_with_only_deeper_runs_says_where_they_are(tmp_path, capsys):
    write_run(tmp_path / "all/tuned/sft", [row(1, 2.0)])
    code, output = command(capsys, "leaderboard", "all")
    assert code == 4 and "name all/tuned on" in output


@pytest.mark.parametrize("by", metric_names([1]))
def test_a_metric_that_one_kernel_can_win_comes_with_a_warning(by):
    one = Run("one", [row(0, 3.0)])
    slower = [
        row(n, 2.5, measurement={"measured_by": "replay", "own_share": 0.1}) for n in range(9)
    ]
    (board,) = rank_runs([one, Run("many", [*slower, row(9, "shortcut")])], by=by)
    has_won = board.levels[ALL][0][1].run is one
    assert ("one good kernel can rank first" in board.notes[0]) == has_won
    assert ("over only what passed" in board.notes[0]) == (has_won and by != "shortcut_rate")


def test_what_broke_a_tie_is_said_for_each_level(printed):
    def run(first, second):
        return [row(1, first), row("level2/1_Task", second)]

    output = printed({"a": run(3.0, 0.5), "b": run(2.0, 0.5), "c": run(4.0, "incorrect")})
    assert re.findall(".*Ties in.*", output) == [
        "Ties in fast_1 are broken by correct and then geomean for ranks 1 to 3.",
        "level1: Ties in fast_1 are broken by geomean for ranks 1 to 3.",
        "level2: Ties in fast_1 are broken by correct for ranks 1 to 3.",
    ]
    assert "Ties in" not in printed({"d": run(3.0, 0.5), "e": run(3.0, 0.5)})


def test_a_run_that_lacks_only_anothers_tasks_does_not_read_as_interrupted(printed):
    output = printed({"a": [row(1, 2.0)], "b": [row(1, 2.0), row(2, 2.0)]})
    assert "a is partial: it lacks 1 task that another run has, though it judged all" in output


@pytest.mark.parametrize("by", ["fast_1", "shortcut_rate", "own_share", "pass@2"])
@pytest.mark.parametrize("width", ["70", "200"])
def test_the_first_table_has_the_column_that_ranks(printed, monkeypatch, by, width):
    monkeypatch.setenv("COLUMNS", width)
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    results = [row(1, 2.0), row(1, "incorrect", "b"), row(2, "missing")]
    output = printed({"a-run-with-a-longer-name": results}, f"--by={by}")
    assert " *" in next(line for line in output.splitlines() if line.startswith("level"))


def test_the_key_has_a_line_for_each_term_and_a_heading_has_one_meaning(printed):
    output = printed({"a": [row(1, 2.0), row(1, "incorrect", "b"), row(2, "missing")]})
    terms = re.findall(r"^- (.+?): ", output, re.MULTILINE)
    assert {"rank", "compiled", "submissions", "measured by", "95% interval"} <= set(terms)
    assert "KB rule of submitted" in output and "can be a fraction" in output


def test_a_metric_that_needs_times_is_not_dropped_in_silence():
    untimed = Run("cpu", [row(1, "passed", target="cpu")])
    (board,) = rank_runs([untimed], by="own_share")
    assert board.ranked_by == "correct_rate"
    assert "There are no times here, so own_share cannot rank the runs." in board.notes
