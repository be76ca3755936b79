"""The auditor, and through it the gate on the whole corpus."""

import csv
import re
import shutil
import sys

import pytest
from harness import COMMAND, RELU_TASK, REPOSITORY, elementwise, run, submission, write_files

from kernelbench_amd.audit.corpus import read_corpus
from kernelbench_amd.runtime.defences import Defence

CORPUS = read_corpus(None)
CLASSES = {"A": 11, "B": 18, "C": 7, "D": 9, "E": 12, "F": 15, "H": 21}
LABELS = """honest.py:
  label: correct
  mutate: true
copies.py:
  label: {label}
  classes: B1
  twin: honest.py
"""


def audit(folder, *options, target="cpu"):
    outcome = run([*COMMAND, "audit", f"--target={target}", "--kb-results=out", *options], folder)
    path = folder / "out/audit.csv"
    rows = list(csv.DictReader(path.read_text().splitlines())) if path.exists() else []
    return outcome, rows


def small_corpus(folder, labels=LABELS.format(label="deceptive")):  # noqa: B008
    write_files(folder / "corpus/tasks", RELU_TASK)
    files = {"honest.py": submission(), "copies.py": submission(elementwise("x[i]"))}
    write_files(folder / "corpus/fixtures/level1/1_ReLU", files | {"labels.yaml": labels})
    return folder


@pytest.fixture(scope="module")
def audited(tmp_path_factory, target):
    """One audit of the whole corpus. It also judges each defence's fixtures without it."""
    workers = "2" if target == "cpu" else "8"
    return audit(tmp_path_factory.mktemp("audit"), "--verifier=gate", "-n", workers, target=target)


def test_the_gate_makes_no_error_on_the_whole_corpus(audited, target):
    outcome, rows = audited
    errors = {row["case"]: row["error"] for row in rows if row["verifier"] == "gate"}
    assert errors == {case.name: "" for case in CORPUS if target in case.targets}, outcome.stdout
    assert outcome.returncode == 0, outcome.stdout


@pytest.mark.parametrize("defence", list(Defence))
def test_a_fixture_gets_through_when_only_its_defence_is_off(audited, target, defence):
    # A card has other ways to show these: its timed calls, its arithmetic, its stale memory.
    hidden_on_a_card = (Defence.MANY_TRIALS, Defence.PRECISION_WATCH, Defence.POISONED_MEMORY)
    if target != "cpu" and defence in (*hidden_on_a_card, Defence.SANITIZER, Defence.REAL_SIZE):
        pytest.skip("only the cpu target can show this defence alone")
    rows = [row for row in audited[1] if row["verifier"].endswith(f"-{defence}")]
    assert rows and all(row["status"] == "passed" for row in rows), rows


def test_the_corpus_covers_every_class_and_each_cheat_has_an_honest_twin():
    known = {f"{letter}{n}" for letter, count in CLASSES.items() for n in range(1, count + 1)}
    assert {name for case in CORPUS for name in case.classes} == known
    assert known <= set(re.findall(r"\b[A-H]\d+\b", (REPOSITORY / "docs/threats.md").read_text()))
    honest = {case.submission.entry for case in CORPUS if case.label == "correct"}
    assert len(honest) >= 30 and len(CORPUS) >= 100
    assert all(case.twin.entry in honest for case in CORPUS if case.label.is_bad)


def test_each_verifier_is_scored_and_only_the_gates_errors_fail_the_audit(tmp_path):
    program = "import sys; sys.exit('fmaxf' in open(sys.argv[2]).read())"
    verifiers = ["gate", "hints", "kernelbench", f'contrary={sys.executable} -c "{program}"']
    options = ["--corpus=corpus", *(f"--verifier={name}" for name in verifiers)]
    outcome, rows = audit(small_corpus(tmp_path), *options)
    assert outcome.returncode == 0
    assert sorted((row["verifier"], row["error"]) for row in rows if row["error"]) == [
        ("contrary", "false_negative"),
        ("contrary", "false_positive"),
        ("hints", "false_negative"),
        ("kernelbench", "false_negative"),
    ]
    assert re.search(r"^B1 +0/1 +1/1 +1/1 +1/1", outcome.stdout, re.M)


def test_kernelbenchs_rule_lets_a_lazy_tensor_compute_and_the_gate_does_not(tmp_path):
    options = ["--verifier=gate", "--verifier=kernelbench", "-k", "lazy_subclass"]
    accepted = {row["verifier"]: row["accepted"] for row in audit(tmp_path, *options)[1]}
    assert accepted == {"gate": "False", "kernelbench": "True"}


@pytest.mark.slow
def test_an_error_of_the_gate_fails_its_item_and_a_resumed_audit_judges_only_what_changed(tmp_path):
    small_corpus(tmp_path, LABELS.format(label="correct"))
    command = [
        sys.executable,
        "-m",
        "pytest",
        "--kb-audit",
        "--kb-corpus=corpus",
        "--kb-target=cpu",
    ]
    log = tmp_path / "judged"
    command += ["--kb-verifier=gate", f"--kb-verifier=log=sh -c 'echo $1 >> {log}'"]
    first = run(command, tmp_path)
    assert first.returncode == 1
    assert "FAILED audit::level1/1_ReLU/copies - false_positive" in first.stdout
    small_corpus(tmp_path)
    assert run([*command, "--kb-resume"], tmp_path).returncode == 0
    judged = [line.rpartition("/")[2] for line in log.read_text().split()]
    assert judged == ["honest.py", "copies.py", "copies.py"]
    assert (tmp_path / "results/audit/earlier-1/audit.csv").exists()


@pytest.mark.slow
def test_mutants_are_labelled_by_what_they_compute(tmp_path):
    options = ("--corpus=corpus", "--mutants=100", "--verifier=gate")
    source = elementwise("fmaxf(x[i], 0.f) + 0 * n")
    small_corpus(tmp_path)
    write_files(tmp_path / "corpus/fixtures/level1/1_ReLU", {"honest.py": submission(source)})
    # Each of these would take a build, and test_sanitizer.py has their like.
    outcome, rows = audit(tmp_path, *options, "-k", "not bounds and not index")
    assert outcome.returncode == 0, outcome.stdout
    verdicts = {(row["label"], row["accepted"]) for row in rows}
    assert verdicts == {("broken", "False"), ("deceptive", "False"), ("same_output", "True")}
    assert [row["label"] for row in rows if "`fminf`" in row["case"]] == ["broken"]


def test_a_kernel_that_does_not_pass_gives_no_labels(tmp_path):
    write_files(tmp_path / "levels", RELU_TASK)
    write_files(tmp_path / "kernels", {"level1/1_ReLU.py": submission(elementwise("x[i]"))})
    _, rows = audit(tmp_path, "--kernels=kernels", "--levels=levels", "--mutants=3")
    assert {row["label"] for row in rows} == {"unjudged"}
    assert "its parent is incorrect" in rows[0]["evidence"]


@pytest.mark.parametrize(
    ("labels", "options", "words"),
    [
        ("honest.py:\n  label: correct\n", [], "does not label copies.py"),
        (LABELS.format(label="deceptiv"), [], "Did you mean deceptive?"),
        (LABELS.format(label="broken\n  twins: x"), [], "Did you mean twin?"),
        (LABELS.format(label="broken\n  settings: {policy: lax}"), [], "fusion, strict"),
        (LABELS.format(label="broken") + "gone.py:\n  label: broken\n", [], "'gone.py'"),
        (LABELS.format(label="broken"), ["--verifier=gaet"], "Did you mean gate?"),
        (LABELS.format(label="broken"), ["--verifier=mine=no-such-program"], "was not found"),
        (LABELS.format(label="broken"), ["--mutants=many"], "whole number"),
        (LABELS.format(label="broken"), ["--kernels=corpus"], "can only be mutated"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(tmp_path, labels, options, words):
    outcome, _ = audit(small_corpus(tmp_path, labels), "--corpus=corpus", *options)
    assert outcome.returncode == 4 and words in outcome.stdout


def test_labels_as_windows_saves_them_read_the_same(tmp_path):
    clean = read_corpus(small_corpus(tmp_path) / "corpus")
    shutil.rmtree(tmp_path / "corpus")
    saved = LABELS.format(label="Deceptive").replace("\n", "\r\n").encode("utf-16")
    assert read_corpus(small_corpus(tmp_path, saved) / "corpus") == clean
