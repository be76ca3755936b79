"""`publish` copies runs as rows only, which still rank, and which hold none of the source."""

import json
import re
from dataclasses import asdict, fields

import pytest
from harness import NO_KERNEL, RELU_TASK, elementwise, score_samples, submission, write_files
from rows import command, row, write_run

from kernelbench_amd.results import Result
from kernelbench_amd.runs.run_plan import RunPlan

CREDIT = "Kernels by <Ann> & Bo"
SECRET = "y[i] = secret_trick(x[i]);"


def text_under(folder):
    return "\n".join(path.read_text() for path in folder.rglob("*") if path.is_file())


def ranking(capsys, *arguments):
    code, printed = command(capsys, "leaderboard", *arguments, "--json=-")
    assert code == 0, printed
    return json.loads(printed)


def with_plan(folder, submissions, **more):
    plan = asdict(RunPlan(submissions, more.pop("settings", {}), **more))
    return write_files(folder, {"run.json": json.dumps({"schema": 1, **plan})})


@pytest.fixture
def contest(tmp_path):
    """`bo` has only the easy task, and nobody has the last one."""
    outcomes = [(1, "ann", 1.5), (1, "bo", 3.0), (2, "ann", 1.2), (3, "ann", "incorrect")]
    rows = [row(n, outcome, submission=f"level1_{n}/{who}/k.py") for n, who, outcome in outcomes]
    return write_run(tmp_path / "contest", [*rows, row(4, "missing")])


def test_no_text_of_a_row_or_a_plan_survives(tmp_path, capsys):
    finding, kernel = {"kind": "hint", "message": SECRET}, {"name": SECRET, "vgprs": 8}
    texts = {
        **dict.fromkeys(("reason", "log", "output"), SECRET),
        **dict.fromkeys(("kernels", "profile"), (kernel,)),
        "findings": [finding],
        "advice": [SECRET],
        "cost": {"estimated_ms": 0.5, "kernels": [kernel], "doubts": [SECRET], "later": SECRET},
        "workloads": [{"shape": {"n": 4}, "reason": SECRET, "findings": [finding]}],
        "environment": {"driver": "6.1", "variables": {"HIP_PATH": "/home/me", "HSA_X": "1"}},
        "confinement_gaps": ["cannot hide /home/me"],
    }
    counted = "trial 2, on signed inputs: 1,200 of 6,000 elements are wrong"
    rows = [row(1, 2.0, **texts), row(2, "compile_error", **texts)]
    rows += [row(3, "incorrect", **texts | {"reason": f"{counted}. Hint: {SECRET}"})]
    run = write_run(tmp_path / "mine", rows)
    settings = {"include_paths": ["/home/me/include"], "tolerance": 0.01}
    with_plan(run, {}, settings=settings, unmatched={"stray.py": SECRET})
    write_files(run, {"sources/ab.json": SECRET, "earlier-1/results.jsonl": SECRET})

    assert command(capsys, "publish", run, f"--out={tmp_path}/public")[0] == 0
    copy = tmp_path / "public/mine"
    assert not re.search("secret_trick|/home/me", text_under(copy))
    passed, _, wrong = map(json.loads, (copy / "results.jsonl").read_text().splitlines())
    assert passed["environment"] == {"driver": "6.1", "variables": {"HSA_X": "1"}}
    assert (passed["findings"][0]["kind"], passed["cost"]["estimated_ms"]) == ("hint", 0.5)
    assert wrong["reason"] == counted
    others = {field.name for field in fields(Result)} - texts.keys()
    assert {name: passed[name] for name in others} == {n: rows[0].to_row()[n] for n in others}
    assert ranking(capsys, copy) == ranking(capsys, run)
    assert command(capsys, "compare", run, copy)[0] == 0


def test_one_run_of_several_entrants_is_ranked_over_the_same_tasks(contest, tmp_path, capsys):
    public, page = tmp_path / "public", tmp_path / "page.html"
    options = ("--split=2", "--tasks=submitted", f"--credit={CREDIT}")
    assert command(capsys, "publish", contest, f"--out={public}", *options)[0] == 0
    found = ranking(capsys, public)
    shown = [
        (each["rank"], each["run"], each["tasks"], round(each["fast_1"], 2), each["partial"])
        for each in found["rows"]
        if each["level"] == "all"
    ]
    assert shown == [(1, "ann", 3, 0.67, False), (2, "bo", 3, 0.33, False)]
    assert f"Credit: {CREDIT}" in found["groups"][0]["notes"]
    assert command(capsys, "report", public, f"--out={page}")[0] == 0
    assert "<li>Credit: Kernels by &lt;Ann&gt; &amp; Bo</li>" in page.read_text()
    beside_another = ranking(capsys, public, contest)["groups"][0]["notes"]
    assert f"Credit for ann, bo: {CREDIT}" in beside_another


def test_an_entrant_whose_files_were_not_all_judged_stays_partial(contest, tmp_path, capsys):
    with_plan(contest, {"level1/2_Task": ["level1_2/ann/k.py", "level1_2/bo/k.py"]})
    assert command(capsys, "publish", contest, f"--out={tmp_path}/public", "--split=2")[0] == 0
    rows = ranking(capsys, tmp_path / "public")["rows"]
    assert {each["run"]: each["not_judged"] for each in rows} == {"ann": 0, "bo": 1}


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--split=3", "level1_1/ann/k.py lies in fewer than 3 folders"),
        ("--out=.", "contest exists already"),
        ("--out=contest", "contest is a run itself"),
        ("--out=contest/results.jsonl", "--out: cannot write to"),
    ],
)
def test_a_mistake_is_refused_and_changes_nothing(contest, capsys, monkeypatch, option, message):
    monkeypatch.chdir(contest.parent)
    before = text_under(contest.parent)
    code, printed = command(capsys, "publish", "contest", "--out=public", option)
    assert code == 4 and message in printed
    assert text_under(contest.parent) == before


@pytest.mark.slow
def test_no_line_that_was_really_judged_survives(tmp_path, capsys):
    samples = {
        "right": submission(top="print('a secret, printed')"),
        "unbuilt": submission(elementwise("secret_function(x[i])")),
        "raises": submission(forward="raise ValueError('a secret, raised')"),
        "lazy": NO_KERNEL,
    }
    files = {f"level1_1/{name}/kernel.py": text for name, text in samples.items()}
    run = score_samples(tmp_path, RELU_TASK, files)
    public, page = tmp_path / "public", tmp_path / "public/page.html"
    assert command(capsys, "publish", run.results, f"--out={public}", "--split=2")[0] == 0
    assert command(capsys, "report", public, f"--out={page}")[0] == 0

    lines = {line.strip() for text in samples.values() for line in text.splitlines()}
    leaks = {line for line in lines if len(line) > 12} | {"a secret", "secret_f", str(tmp_path)}
    rows, published = (run.results / "results.jsonl").read_text(), text_under(public)
    assert "y[i] = secret_function(x[i]);" in rows and "a secret, printed" in rows
    assert not [leak for leak in leaks if leak in published or json.dumps(leak)[1:-1] in published]
    ranks = {each["run"]: each["rank"] for each in ranking(capsys, public)["rows"]}
    assert ranks.keys() == samples.keys() and ranks["right"] == 1
