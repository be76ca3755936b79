"""A kernel as the baseline, named by the task or by --kb-baseline."""

import json

import pytest
from harness import (
    BINDING,
    COMMAND,
    MODELS_MARK,
    elementwise,
    run,
    score,
    score_samples,
    submission,
    task,
    write_files,
)

from kernelbench_amd.failures import Failure
from kernelbench_amd.settings import Settings, load_settings
from kernelbench_amd.submissions.baselines import baseline_of
from kernelbench_amd.tasks.task import task_at, task_from_text

HONEST = submission()
# It leaves the work to PyTorch, which only a baseline may.
IN_PYTORCH = submission(load="None", forward="return x.clamp(min=0)")
WRONG = submission(load="None", forward="return x.clone()")


def naming(value):
    return task("return torch.relu(x)", constants=f"BASELINE_KERNEL = {value}")


def finding_of(row):
    (message,) = (each["message"] for each in row["findings"] if each["kind"] == "baseline")
    return message


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    folder, files = tmp_path_factory.mktemp("run"), {"good.py": IN_PYTORCH, "wrong.py": WRONG}
    tasks = {
        f"level1/{number}_ReLU.py": naming(f'"old/{name}"')
        for number, name in enumerate([*files, "absent.hip"], 1)
    }
    write_files(folder / "levels/level1/old", files)
    rows = score_samples(folder, tasks, dict.fromkeys(tasks, HONEST)).rows
    return folder, sorted(rows, key=lambda row: row["task"])


def test_with_no_card_a_baseline_is_named_and_checked(scored):
    good, wrong, absent = scored[1]
    assert (good["status"], good["baseline"], good["speedup"]) == ("passed", "good.py", None)
    assert "gives right values" in finding_of(good)
    assert wrong["status"] == "passed" and "gets the status incorrect" in finding_of(wrong)
    assert absent["status"] == "invalid_task" and "absent.hip does not exist" in absent["reason"]


@pytest.mark.slow
def test_resume_and_leaderboards_notice_an_edit(scored):
    folder, rows = scored
    before = "".join(f"{json.dumps(row)}\n" for row in rows)
    write_files(folder, {"levels/level1/old/wrong.py": IN_PYTORCH, "before/results.jsonl": before})
    resumed = score(folder, "-n0", "--kb-resume")
    assert resumed.row("1_ReLU") == rows[0]
    assert "gives right values" in finding_of(resumed.row("2_ReLU"))
    ranked = run([*COMMAND, "leaderboard", "before", "out"], folder)
    assert "the baseline of level1/2_ReLU" in " ".join(ranked.stdout.split())


def test_a_missing_file_is_refused_before_anything_runs(tmp_path):
    write_files(tmp_path, {"19_ReLU.py": HONEST})
    outcome = run([*COMMAND, "check", "19_ReLU.py", "--baseline=a.hip"], tmp_path)
    assert outcome.returncode == 4 and "'a.hip' does not exist" in outcome.stdout


@pytest.mark.parametrize(
    "value",
    [
        '"old/relu.hip"',
        'os.path.join(os.path.dirname(__file__), "old", "relu.hip")',
        'Path(__file__).parent / "old/relu.hip"',
    ],
)
def test_a_task_names_its_baseline_unless_a_setting_is_given(tmp_path, value):
    source = elementwise() + BINDING
    files = {"1_ReLU.py": naming(value), "old/relu.hip": source, "mine/1_ReLU.py": HONEST}
    write_files(tmp_path / "level1", files)
    named = task_at(tmp_path / "level1/1_ReLU.py")

    def entry(baseline):
        found = baseline_of(named, load_settings(None, {"baseline": baseline}))
        return found and found.submission.entry

    assert entry(None) == "relu.hip"
    assert entry("eager") is entry("compile") is None
    assert entry(str(tmp_path / "level1/mine")) == "1_ReLU.py"
    write_files(
        tmp_path / "level1", {"old/relu.hip": source.replace("\n", "\r\n").encode("utf-16")}
    )
    assert baseline_of(named, Settings()).submission.files == {"relu.hip": source}


@pytest.mark.parametrize(
    "mark, value, words",
    [
        ("", "3", "is 3, which is no path"),
        ("", 'open("made", "w").name', "which is no path"),
        (MODELS_MARK, '"../outside.hip"', "only a file in its own folder"),
    ],
)
def test_a_bad_name_is_the_tasks_fault(tmp_path, monkeypatch, mark, value, words):
    monkeypatch.chdir(tmp_path)
    write_files(tmp_path, {"level1/1_ReLU.py": mark + naming(value), "outside.hip": BINDING})
    found = baseline_of(task_at(tmp_path / "level1/1_ReLU.py"), Settings())
    assert isinstance(found, Failure) and words in found.reason
    assert not (tmp_path / "made").exists()


def test_a_task_that_came_as_text_names_no_file(tmp_path):
    write_files(tmp_path, {"relu.hip": elementwise() + BINDING})
    found = baseline_of(task_from_text(naming(repr(str(tmp_path / "relu.hip")))), Settings())
    assert isinstance(found, Failure) and "untrusted" in found.reason


@pytest.mark.gpu
def test_a_speedup_is_over_the_kernel_and_the_row_keeps_the_eager_time(tmp_path, gpu_target):
    large = task("return torch.relu(x)", "torch.rand(4096, 8192)")
    tasks = {f"level1/{number}_ReLU.py": large for number in range(1, 7)}
    baselines = [
        HONEST,
        submission(forward="return extension.run(extension.run(extension.run(x)))"),
        submission(forward="return extension.run(x) if x.max().item() < 1e30 else x"),
        WRONG,
        submission(elementwise("undeclared")),
    ]
    write_files(tmp_path / "old", dict(zip(tasks, baselines, strict=False)))
    samples = dict.fromkeys(tasks, HONEST)
    outcome = score_samples(tmp_path, tasks, samples, "--kb-baseline=old", target=gpu_target)
    same, thrice, reads_back, wrong, broken, absent = (
        outcome.row(f"{n}_ReLU") for n in range(1, 7)
    )
    assert 0.9 < same["speedup"] < 1.1 and 2.7 < thrice["speedup"] < 3.3
    assert 1 < reads_back["speedup"] < 3
    assert thrice["baseline"] == "level1/2_ReLU.py"
    assert thrice["timing"]["eager_ms"] < thrice["timing"]["reference_ms"] / 2
    for row, words in ((wrong, "incorrect"), (broken, "compile_error"), (absent, "no kernel for")):
        assert row["status"] == "harness_error" and words in row["reason"]
