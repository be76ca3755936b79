"""`kernelbench-amd synthesize`, its checks, and the packaged set."""

import json
from collections import Counter
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from random import Random

import pytest
from harness import COMMAND, archived, generate_command, run, task, write_files
from hypothesis import given, settings
from hypothesis import strategies as st
from rows import command, row, write_run
from scripted_server import fenced, scripted

from kernelbench_amd.files.cache import digest
from kernelbench_amd.tasks.synthetic.blueprint import source_of
from kernelbench_amd.tasks.synthetic.generation.checks import Checks, Healthy
from kernelbench_amd.tasks.synthetic.generation.composition import compose
from kernelbench_amd.tasks.synthetic.generation.constraints import Constraint
from kernelbench_amd.tasks.synthetic.generation.drafts import Draft, Drafting
from kernelbench_amd.tasks.synthetic.generation.task_folder import Collection
from kernelbench_amd.tasks.synthetic.specification import read_specification
from kernelbench_amd.tasks.task import find_tasks, packaged_folder, packaged_tasks

SPECIFICATION = packaged_folder("levels") / "synthetic/specification.jsonl"
SIZES = "batch_size, features = 4096, 2048"


def large(forward, inputs="torch.rand(batch_size, features)", **parts):
    return task(forward, inputs, constants=SIZES, **parts)


@pytest.fixture(scope="module")
def checks():
    with closing(Checks()) as checks:
        yield checks


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def synthesize(folder, *options):
    return run([*COMMAND, "synthesize", "--out=levels", *options], folder)


@pytest.mark.slow
def test_any_composition_fits_and_is_healthy_or_rejected_for_what_it_computes(checks):
    @settings(max_examples=8)
    @given(st.integers(0, 2**32))
    def check(seed):
        source = source_of(compose(Random(seed), Constraint()))
        outcome = checks.examine(source)
        if not isinstance(outcome, Healthy):
            assert outcome.detail and outcome.reason != "does not run"

    check()


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (large("return x @ x"), "does not run"),
        (large("return x + torch.rand_like(x)"), "not deterministic"),
        (large("return (x - 0.5).log()"), "not finite"),
        (large("return x * 1"), "a trivial answer passes"),
        (large("return x.softmax(1).sum(1)"), "ignores an input"),
        (large("return x.tanh()", layers="self.unused = nn.Linear(2, 2)"), "ignores a parameter"),
        (large("return x.tanh()", "torch.rand(batch_size, features, 9999)"), "too large"),
        (task("return x.tanh()", "torch.rand(4096, 4096)"), "no reduced size"),
        (
            task(
                "return x.clamp(0, 9).relu_()", "torch.rand(a, b)", constants="a, b = 4096, 393216"
            ),
            None,
        ),
        (large(f"open({__file__!r})\nreturn x.tanh()"), "does not run"),
        (
            task("return nn.ReLU()(x)", "torch.rand(a, b)", constants="a, b = 4096, 393216"),
            "duplicates KernelBench",
        ),
    ],
    ids=range(11),
)
def test_each_check_rejects_what_it_should(checks, source, reason):
    assert getattr(checks.examine(source), "reason", None) == reason


@pytest.mark.slow
def test_a_constraint_is_met_and_its_tasks_get_verified_kernels(tmp_path):
    form = "Layout: rows\nshape: 4096 x 2048\noperators: Layer Norm, activation\nexclude: [linear]"
    write_files(tmp_path, {"mine.yaml": form})
    for count in (1, 2):
        outcome = synthesize(
            tmp_path, "--mode=constraint", "--constraints=mine.yaml", f"--count={count}"
        )
        assert outcome.returncode == 0 and f"Kept {count} " in outcome.stdout, outcome.stdout
    tasks = find_tasks(tmp_path / "levels")
    assert [each.number for each in tasks] == [1, 2]
    assert all("Norm(features" in t.source and "features = 2048" in t.source for t in tasks)
    assert "Parent: mine." in tasks[0].source

    assert "passed for 2 tasks" in run(generate_command("template", "--verify"), tmp_path).stdout
    assert archived(tmp_path, "SELECT status FROM candidates") == [("passed",)] * 2


@pytest.mark.slow
def test_a_models_task_goes_back_to_it_until_it_is_healthy(tmp_path):
    spy = large(f"open({str(tmp_path / 'ran')!r}, 'w')\nreturn x")
    replies = [spy, large("return x @ x"), large("return x.cos() * x")]
    with scripted(list(map(fenced, replies))) as server:
        model = ("-o", "model=openai:double", "-o", f"base_url={server.url}")
        outcome = synthesize(
            tmp_path, "--mode=constraint", "--describe=a ripple", "--count=1", *model
        )
    assert outcome.returncode == 0 and not (tmp_path / "ran").exists(), outcome.stdout
    assert "a ripple" in server.prompts[0]
    assert "PermissionError" in server.prompts[1] and "does not run" in server.prompts[2]
    (kept,) = find_tasks(tmp_path / "levels")
    assert kept.id == "synthetic/1_Cos_Mul" and "Written by openai:double" in kept.source


@pytest.mark.parametrize(
    ("form", "words"),
    [
        ("operators: [softmx]", "Did you mean softmax?"),
        ("layouts: rows", "Did you mean layout?"),
        ("shape: [8, 8, 8]", "give a layout"),
        ("depth: 5-2", "a range such as 3-5"),
        ("description: a norm", "needs a model"),
        ("layout: rows\noperators: [conv]", "conv does not fit there"),
    ],
)
def test_a_constraint_that_cannot_be_met_says_why(tmp_path, capsys, form, words):
    write_files(tmp_path, {"c.yaml": form})
    code, output = command(
        capsys, "synthesize", "--mode=constraint", "--constraints=c.yaml", "--out=o"
    )
    assert code in (2, 4) and words in output


def test_the_packaged_set_is_whole_and_its_text_never_changes():
    records, tasks = read_specification(SPECIFICATION), packaged_tasks("synthetic")
    assert len({record.signature for record in records}) == len(tasks) == 600
    assert min(Counter(record.mode for record in records).values()) >= 100
    assert {(r.mode == "mutation", r.leaks_kernelbench) for r in records} == {
        (True, True),
        (False, False),
    }
    parents = {s: {r.parent for r in records if r.split == s} for s in ("train", "held-out")}
    assert all(parents.values()) and not parents["train"] & parents["held-out"]
    # Stored results name these tasks by the digests of their text.
    assert digest([each.source for each in tasks[:500]]) == "9952ddf4693bbe5f7997b3d5"
    assert digest([each.source for each in tasks[500:]]) == "dc53f0523b9d9fd921aaaa51"


@pytest.mark.parametrize(
    "mode",
    ["composition", *(pytest.param(m, marks=pytest.mark.slow) for m in ("mutation", "constraint"))],
)
def test_the_same_seed_gives_the_start_of_the_packaged_set(tmp_path, mode):
    assert synthesize(tmp_path, f"--mode={mode}", "--count=2", "--seed=1", "-n3").returncode == 0
    made = read_specification(tmp_path / "levels/synthetic/specification.jsonl")
    packaged = [record for record in read_specification(SPECIFICATION) if record.mode == mode]
    assert [record.recipe for record in made] == [record.recipe for record in packaged[:2]]


def test_it_is_collected_and_ranked_only_on_request(tmp_path, capsys):
    def collected(*options):
        listed = run([*COMMAND, "score", "kernels", "--collect-only", "-q", *options], tmp_path)
        return Counter(
            line[9:].split("/")[0] for line in listed.stdout.splitlines() if "::" in line
        )

    write_files(tmp_path, {"kernels/level1/19_ReLU.py": ""})
    assert "synthetic" not in collected()
    held_out = next(r for r in read_specification(SPECIFICATION) if r.split == "held-out")
    write_files(tmp_path, {f"kernels/synthetic/{held_out.file_name}": ""})
    assert collected()["synthetic"] == 600
    assert 50 < collected("--levels=synthetic:held-out")["synthetic"] < 180

    write_run(tmp_path / "run", [row(1, "incorrect"), row("synthetic/1_T", 2.0)])
    rows = json.loads(command(capsys, "leaderboard", "run", "--json=-")[1])["rows"]
    assert {r["level"]: r["correct_rate"] for r in rows} == {"all": 0, "level1": 0, "synthetic": 1}


def collection_in(folder):
    return Collection(folder, Drafting("composition", 1, [], [], None), "rules", "a run")


def draft(number):
    outcome = Healthy(signature=f"signature {number}", operators=["relu"])
    return Draft(parent="p", parent_task=None, recipe={"source": f"# {number}"}, outcome=outcome)


def test_a_task_costs_no_more_writing_in_a_large_set(tmp_path):
    def written_bytes():
        return int(Path("/proc/self/io").read_text().partition("wchar: ")[2].split()[0])

    collection, costs = collection_in(tmp_path), []
    for number in range(200):
        before = written_bytes()
        collection.add(draft(number))
        costs.append(written_bytes() - before)
    assert min(costs[-10:]) < 1.1 * costs[0]


@pytest.mark.parametrize("cut", ["specification.jsonl", "synthesis-journal.jsonl"])
def test_a_synthesis_that_was_killed_in_a_write_goes_on(tmp_path, cut):
    killed = collection_in(tmp_path)
    for number in (1, 1, 2):
        killed.add(draft(number))
    journal = killed.folder / "synthesis-journal.jsonl"
    if cut == "specification.jsonl":
        journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:-1]))
        (killed.folder / "2_Relu.py").unlink()
    (killed.folder / cut).write_bytes((killed.folder / cut).read_bytes()[:-9])
    left = journal.read_bytes()

    resumed = collection_in(tmp_path)
    assert resumed.run.drafts == 2
    assert [resumed.add(draft(number)).number for number in (2, 3)] == [2, 3]
    resumed.close()
    journal.write_bytes(left)  # As after a kill inside `close`.
    assert asdict(collection_in(tmp_path).run) == {
        "drafts": 4,
        "kept": [1, 2, 3],
        "rejections": {"duplicates another": 1},
    }
    assert len(read_specification(killed.folder / "specification.jsonl")) == 3
