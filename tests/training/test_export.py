"""`export`, on an archive from the real gate and on made-up ones."""

import json
import sqlite3
from contextlib import closing

import pytest
from harness import RELU_TASK, elementwise, generate_command, run, submission, task, write_files
from rows import SELF_REPORTED, command, measured, row
from scripted_server import fenced, scripted

from kernelbench_amd.agents.archive import Archive
from kernelbench_amd.submissions.submission import Submission, from_text
from kernelbench_amd.tasks.task import find_tasks, packaged_tasks, task_at


def records(folder, name):
    return list(map(json.loads, (folder / f"data/{name}.jsonl").read_text().splitlines()))


def targets(folder):
    replies = [record["completion"][0]["content"] for record in records(folder, "sft")]
    return [text.strip() for reply in replies for text in from_text("a/1_A", reply).files.values()]


def archive_with(path, tasks, outcomes):
    """`outcomes` are each code, and a status or a speedup."""
    archive = Archive(path)
    for each in tasks:
        archive.add_task(each)
        for step, (code, outcome) in enumerate(outcomes):
            result = outcome and row(each.id, outcome, precision="fp32")
            skipped = None if result else "it was submitted without a trial"
            kernel = Submission("a.py", {"a.py": code})
            archive.add_candidate("s", each, str(step), kernel, result, skipped=skipped)
    return archive


@pytest.fixture
def own_task(tmp_path):
    write_files(tmp_path, {"mine/1_Twice.py": task("return 2 * x")})
    return task_at(tmp_path / "mine/1_Twice.py")


def export(capsys, folder, *more):
    return command(capsys, "export", folder / "a.sqlite", *more, f"--out={folder / 'data'}")


def test_a_mended_kernel_gives_a_pair_a_repair_and_a_group_that_datasets_loads(tmp_path, capsys):
    import datasets

    write_files(tmp_path / "levels", RELU_TASK)
    wrong = submission(elementwise("x[i]"))
    with scripted([fenced(wrong), fenced(submission())]) as server:
        options = {"model": "openai:x", "base_url": server.url, "conversation": "true"}
        assert run(generate_command("translate", **options), tmp_path).returncode == 0

    code, said = command(capsys, "export", tmp_path / "made", f"--out={tmp_path / 'data'}")

    assert code == 0 and "1 verified pair, 1 repair turn, 1 RL prompt, 1 scored group" in said
    pair, repair, prompt, group = (
        record
        for name in ("sft", "rl_prompts", "rl_groups")
        for record in datasets.load_dataset(
            str(tmp_path / "data"), name, split="train", cache_dir=tmp_path / "cache"
        )
    )
    assert targets(tmp_path) == [submission().strip()] * 2
    # A model is trained on the very words that it is later asked with.
    first, second = server.conversations
    assert pair["prompt"] == prompt["prompt"] == group["prompt"] == first
    assert repair["prompt"][::2] == second[::2] and "incorrect: " in second[2]["content"]
    assert wrong.strip() in repair["prompt"][1]["content"] and second[1]["content"] == fenced(wrong)
    assert (group["rewards"], group["advantages"]) == ([0, 1], [-1, 1])
    assert [t.source for t in find_tasks(tmp_path / "data/tasks")] == list(RELU_TASK.values())
    assert "`openai:x` | 2 |" in (tmp_path / "data/README.md").read_text()


def test_only_what_passed_and_never_failed_is_a_target(tmp_path, own_task, capsys):
    statuses = ("incorrect", "shortcut", "unsupported", "timeout", None)
    outcomes = [(f"x = {str(status)!r}", status) for status in statuses]
    outcomes += [("slow = 1", 0.5), ("fast = '```'", 9.0), ("slow = 1", 0.6)]
    outcomes += [("racy = 1", 20.0), ("racy = 1", "incorrect")]
    archive_with(tmp_path / "a.sqlite", [own_task], outcomes)

    code, said = export(capsys, tmp_path)

    assert code == 0 and "1 kernels that also failed" in said and "1 candidates that were" in said
    assert targets(tmp_path) == ["fast = '```'", "slow = 1"]
    assert sorted(records(tmp_path, "rl_groups")[0]["rewards"]) == [0, 0, 0, 0, 1.5, 4]
    assert export(capsys, tmp_path, "--fastest")[0] == 0
    assert targets(tmp_path) == ["fast = '```'"]
    assert len((tmp_path / "data/earlier-1/sft.jsonl").read_text().splitlines()) == 2


def test_a_self_reported_time_is_marked_and_gives_way_to_a_trusted_one(tmp_path, own_task, capsys):
    archive = archive_with(tmp_path / "a.sqlite", [own_task], [("wrong = 1", "incorrect")])
    timed = [("old = 1", 9.0, SELF_REPORTED), ("again = 1", 8.0, SELF_REPORTED)]
    for step, (code, speedup, way) in enumerate([*timed, ("again = 1", 1.5, measured(0.5))]):
        result = row(own_task.id, speedup, measurement=way)
        archive.add_candidate("t", own_task, str(step), Submission("a.py", {"a.py": code}), result)

    for text in (export(capsys, tmp_path)[1], (tmp_path / "data/README.md").read_text()):
        assert "2 candidates have self-reported times" in text
    pairs = [(r["speedup"], r["own_share"], r["measured_by"]) for r in records(tmp_path, "sft")]
    assert pairs == [(1.5, 0.5, "replay"), (9, 0, "self-reported")]
    (group,) = records(tmp_path, "rl_groups")
    assert group["rewards"] == [0, 2.5, 4]
    assert group["measured_by"] == ["", "replay", "self-reported"]
    export(capsys, tmp_path, "--fastest")
    assert targets(tmp_path) == ["again = 1"]


def test_held_out_and_kernelbench_tasks_stay_out_unless_asked_for(tmp_path, capsys):
    def synthetic(split, leaks):
        marks = (f"Split: {split}.", "leaks the benchmark")
        return next(
            t
            for t in packaged_tasks("synthetic")
            if [m in t.source for m in marks] == [True, leaks]
        )

    original = find_tasks()[18]
    write_files(tmp_path, {"mine/7_Renamed.py": find_tasks()[20].source})
    renamed = task_at(tmp_path / "mine/7_Renamed.py")
    train, held_out = synthetic("train", False), synthetic("held-out", False)
    mutant, both = synthetic("train", True), synthetic("held-out", True)
    tasks = [train, held_out, mutant, both, original, renamed]
    archive_with(tmp_path / "a.sqlite", tasks, [("x = 1", "passed"), ("x = 2", "incorrect")])

    for includes, expected in [
        ([], [train]),
        (["held-out"], [train, held_out]),
        (["kernelbench"], [train, mutant, original, renamed]),
        (["held-out", "kernelbench"], tasks),
    ]:
        assert export(capsys, tmp_path, *(f"--include={name}" for name in includes))[0] == 0
        for name in ("sft", "rl_prompts", "rl_groups"):
            assert {r["task"] for r in records(tmp_path, name)} == {t.id for t in expected}
        card = (tmp_path / "data/README.md").read_text()
        assert ("leaks the benchmark" in card) == ("kernelbench" in includes)


def test_the_lessons_are_in_the_rl_prompts_alone(tmp_path, own_task, capsys):
    archive_with(tmp_path / "a.sqlite", [own_task], [("x = 1", 1.0)]).add_lessons("Mind LDS.", 1)
    export(capsys, tmp_path)
    assert "Mind LDS." in str(records(tmp_path, "rl_prompts"))
    assert "Mind LDS." not in str(records(tmp_path, "sft"))
    export(capsys, tmp_path, "--no-lessons")
    assert "Mind LDS." not in str(records(tmp_path, "rl_prompts"))


def test_two_archives_that_use_one_id_keep_both_tasks(tmp_path, own_task, capsys):
    archive_with(tmp_path / "a.sqlite", [own_task], [("x = 1", 1.0)])
    write_files(tmp_path, {"b/mine/1_Twice.py": task("return x + x")})
    other = task_at(tmp_path / "b/mine/1_Twice.py")
    archive_with(tmp_path / "b.sqlite", [other], [("x = 2", 1.0)])
    assert export(capsys, tmp_path, tmp_path / "b.sqlite")[0] == 0
    sources = {each.id: each.source for each in find_tasks(tmp_path / "data/tasks")}
    assert [sources[r["task"]] for r in records(tmp_path, "sft")] == [own_task.source, other.source]


def test_a_missing_empty_or_hostile_archive_writes_nothing(tmp_path, own_task, capsys):
    code, said = export(capsys, tmp_path)
    assert code == 4 and "is no archive" in said and not (tmp_path / "a.sqlite").exists()
    archive_with(tmp_path / "a.sqlite", find_tasks()[:1], [("x = 1", 1.0)])
    code, said = export(capsys, tmp_path)
    assert code == 4 and "nothing to export" in said and "--include=kernelbench" in said
    with closing(sqlite3.connect(tmp_path / "a.sqlite", isolation_level=None)) as database:
        database.execute("UPDATE tasks SET id = '../../1_Outside', source = ''")
    code, said = export(capsys, tmp_path)
    assert code == 4 and "is no task's id" in said
    assert not list((tmp_path / "data").glob("[!.]*"))
