"""Settings, rows and the leaderboard: what is stored opens again, and text stays text."""

import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernelbench_amd.errors import UsageError
from kernelbench_amd.results import Result, Status, read_results
from kernelbench_amd.runs.run_plan import RunPlan, read_plan
from kernelbench_amd.runs.storage import RunFolder, leaderboard_csv
from kernelbench_amd.runs.summary import summary_lines
from kernelbench_amd.settings import load_settings


def test_flags_override_the_file_which_overrides_the_defaults(tmp_path):
    path = tmp_path / "settings.yaml"
    path.write_bytes(
        "schema: 1\r\ntolerance: 1e-3\r\nTimeout-s: '30'\r\ntf32: yes\r\ntrials: 010".encode(
            "utf-8-sig"
        )
    )
    settings = load_settings(path, {"timeout_s": "5", "policy": None})
    assert (settings.tolerance, settings.timeout_s, settings.tf32) == (1e-3, 5, True)
    assert (settings.trials, settings.policy) == (10, "fusion")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("timeout: 5", "Did you mean timeout_s"),
        ("trials: 1", "3 or more"),
        ("tolerance: .nan", "above 0"),
        ("tf32: maybe", "true or false"),
        ("a: [", "not valid YAML"),
    ],
)
def test_a_faulty_setting_is_refused_with_its_cause(tmp_path, text, words):
    (tmp_path / "s.yaml").write_text(text)
    with pytest.raises(UsageError, match=words):
        load_settings(tmp_path / "s.yaml", {})


def test_a_row_of_schema_1_opens(tmp_path):
    row = {"schema": 1, "task": "level1/19_ReLU", "submission": "a.py", "status": "passed"}
    (tmp_path / "r.jsonl").write_text(json.dumps(row | {"target": "cuda", "speedup": 1.5}) + "\n")
    (result,) = read_results(tmp_path / "r.jsonl")
    assert (result.status, result.speedup) == (Status.PASSED, 1.5)
    (tmp_path / "r.jsonl").write_text(json.dumps(row | {"schema": 99}) + "\n")
    with pytest.raises(UsageError, match="upgrade"):
        read_results(tmp_path / "r.jsonl")


@pytest.mark.parametrize(("status", "target"), [(Status.PASSED, "cpu"), (Status.INCORRECT, "cuda")])
def test_no_row_can_hold_a_speedup_that_was_not_earned(status, target):
    with pytest.raises(ValueError, match="speedup"):
        Result("level1/1_A", "a.py", status, "reason", target=target, speedup=2.0)


@given(st.text(min_size=1), st.text("=+-@\t\r\n\x1b\"', a", min_size=1))
def test_any_text_survives_a_row_and_is_inert_in_the_leaderboard(name, reason):
    result = Result("level1/1_A", name, Status.INCORRECT, reason)
    assert Result.from_row(json.loads(json.dumps(result.to_row()))) == result
    text = leaderboard_csv([result])
    (row,) = csv.DictReader(io.StringIO(text))
    assert len(text.splitlines()) == 2 and "\x1b" not in text
    assert not any(cell.lstrip().startswith(("=", "+", "-", "@")) for cell in row.values())


def test_fast_p_counts_missing_tasks_and_leaves_out_invalid_ones():
    def timed(number, sample, speedup):
        return Result(
            f"level1/{number}", sample, Status.PASSED, target="cuda", compiled=True, speedup=speedup
        )

    results = [
        *(timed(1, "a", 0.5), timed(1, "b", 2.5), timed(2, "a", 1.0), timed(3, "a", 1.1)),
        Result("level1/4", None, Status.MISSING, "none"),
        Result("level1/5", "a", Status.INVALID_TASK, "constant"),
    ]
    lines = summary_lines(results)
    assert lines[2].split() == ["level1", "4", "3", "3", "3", "75.0%", "50.0%", "25.0%"]
    assert any("invalid: 1 of 5" in line and "3/5 are correct" in line for line in lines)


def test_two_runs_cannot_share_a_results_folder(tmp_path):
    plan = RunPlan({}, {})
    first = RunFolder(tmp_path, plan)
    with pytest.raises(UsageError, match="another run"):
        RunFolder(tmp_path, plan)
    first.finish()
    RunFolder(tmp_path, plan).finish()


def test_a_row_keeps_a_file_name_that_is_not_utf_8():
    result = Result("level1/1_A", "caf\udce9.py", Status.INCORRECT, "\ud800", advice=["\udce9"])
    assert Result.from_row(json.loads(json.dumps(result.to_row()))) == result


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b'{"schema": 1, "submissions": {"a": 5}, "settings": {}}', "its submissions.a is '5'"),
        (b'{"schema": 1, "submissions": {}}', r"\(it has no settings\). Delete it"),
        (b'{"schema": 2}', "has schema 2.*upgrade kernelbench-amd.$"),
        (b"[]", "no JSON object"),
        (b"[" * 100_000, "is damaged"),
        ("{}".encode("utf-16"), "Save the file as UTF-8"),
    ],
    ids=range(6),
)
def test_a_faulty_record_is_refused_with_its_cause(tmp_path, data, words):
    (tmp_path / "run.json").write_bytes(data)
    with pytest.raises(UsageError, match=words):
        read_plan(tmp_path)
