"""What the released version wrote or accepted opens whole. data/README.md says how it was made."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import pytest
from harness import REPOSITORY
from rows import command

import kernelbench_amd as kb
from kernelbench_amd.audit.audit_folder import read_outcomes
from kernelbench_amd.audit.corpus import read_corpus
from kernelbench_amd.files.cache import digest
from kernelbench_amd.results import read_results
from kernelbench_amd.runs.run_plan import read_plan
from kernelbench_amd.runs.storage import leaderboard_csv
from kernelbench_amd.settings import load_settings
from kernelbench_amd.submissions.discovery import discover
from kernelbench_amd.tasks.task import find_tasks
from kernelbench_amd.training.configuration import load_training
from kernelbench_amd.training.data import read_records
from kernelbench_amd.training.training_folder import TrainingFolder


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(REPOSITORY / "tests/data/released", tmp_path / "released"))


def stored(name):
    return json.loads(Path(name).read_text("utf-8"))


def lines(name):
    return list(map(json.loads, Path(name).read_text("utf-8").splitlines()))


def said(capsys, words):
    code, output = command(capsys, *words.split())
    assert code == 0, output
    return output


def keeps(new, old):
    """A later version may add keys."""
    return all(now.items() >= before.items() for now, before in zip(new, old, strict=True))


def test_a_run_opens_and_ranks_as_it_did(capsys):
    rows = lines("run/results.jsonl")
    assert keeps([kb.Result.from_row(row).to_row() for row in rows], rows)
    assert list(kb.load_runs("run").status) == ["passed", "shortcut"]
    assert keeps([{"schema": 1, **asdict(read_plan(Path("run")))}], [stored("run/run.json")])
    ranked = json.loads(said(capsys, "leaderboard run --json=-"))
    assert keeps(ranked["rows"], stored("leaderboard.json")["rows"])
    assert keeps([json.loads(said(capsys, "compare run run --json=-"))], [stored("compare.json")])
    assert "class ModelNew" in said(capsys, "report run --out=-")


def test_new_columns_follow_the_old_ones(capsys):
    written = {
        "leaderboard.csv": said(capsys, "leaderboard run --csv=-"),
        "run/leaderboard.csv": leaderboard_csv(read_results(Path("run/results.jsonl"))),
    }
    for name, text in written.items():
        pairs = zip(text.splitlines(), Path(name).read_text("utf-8").splitlines(), strict=True)
        assert all(now.startswith(f"{before},") for now, before in pairs)


def test_the_same_inputs_have_the_same_digests():
    settings = load_settings(Path("settings.yaml"), {})
    (task,) = find_tasks(Path("levels"))
    tree = discover(Path("kernels"), [task]).tree
    for row in lines("run/results.jsonl"):
        assert (settings.digest(), task.digest) == (row["settings_digest"], row["task_digest"])
        assert tree.read(row["submission"]).digest == row["submission_digest"]


def test_a_search_goes_on_and_its_archive_is_exported(capsys):
    before = stored("generated/generation.json")
    options = "-o path=kernels --levels=levels --config=settings.yaml --verify --out=generated"
    assert "1 of 1 tasks are done already" in said(capsys, f"generate --submitter=folder {options}")
    assert keeps([stored("generated/generation.json")], [before])
    assert "1 verified pair," in said(capsys, "export generated --out=again")
    for name, column in (("sft.jsonl", "completion"), ("rl_groups.jsonl", "rewards")):
        assert lines(f"again/{name}")[0][column] == lines(f"data/{name}")[0][column]


def test_a_synthesis_goes_on(capsys):
    names = [f"synthesized/synthetic/{name}" for name in ("specification.jsonl", "synthesis.json")]
    before = lines(names[0]), stored(names[1])
    options = "--mode=constraint --constraints=constraints.yaml --count=1 --out=synthesized"
    assert "Kept 1 " in said(capsys, f"synthesize {options}")
    assert (lines(names[0]), stored(names[1])) == before


def test_an_audits_rows_still_fit_its_labels():
    rows = read_outcomes(Path("audit/audit.jsonl"))
    assert keeps(list(map(asdict, rows)), lines("audit/audit.jsonl"))
    settings = load_settings(Path("settings.yaml"), {}).digest()
    cases = read_corpus(Path("corpus"))
    assert [digest(case.digest, settings, "0.1.0") for case in cases] == [r.digest for r in rows]


def test_a_training_run_is_still_finished():
    for name, column in (("data/sft.jsonl", "completion"), ("data/rl_prompts.jsonl", "task")):
        assert read_records(Path(name), column) == lines(name)
    Path("trained/checkpoint-1").mkdir()
    Path("trained/checkpoint-1/trainer_state.json").write_text('{"global_step": 1}')
    folder = TrainingFolder(load_training("sft", Path("training.yaml"), ["out=trained"]), {})
    assert folder.is_finished
    assert list(folder.rows("metrics.jsonl")) == lines("trained/metrics.jsonl")


def test_a_run_that_began_before_own_share_weight_goes_on_only_without_one():
    record = {"schema": 1, "stage": "grpo", "settings": {"epochs": 1, "steps": 0}}
    Path("trained/training.json").write_text(json.dumps(record | {"is_finished": True}))
    assert TrainingFolder(load_training("grpo", None, ["out=trained"]), {}).is_finished
    with pytest.raises(kb.UsageError, match=r"trained with the own_share_weight 0\.0"):
        TrainingFolder(load_training("grpo", None, ["out=trained", "own_share_weight=1"]), {})
