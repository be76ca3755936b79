"""What keeps a gate from being green, case by case, and what it then says."""

import json
import os
from xml.etree import ElementTree

import pytest
from harness import (
    BINDING,
    COMMAND,
    RELU_TASK,
    Run,
    elementwise,
    run,
    score,
    submission,
    task,
    write_files,
)
from stand_in_judge import kernel, score_with_double

RELU = RELU_TASK["level1/1_ReLU.py"]
STRICT = "--kb-require-submitted"
GOOD, BAD = kernel("passed"), kernel("incorrect")


@pytest.fixture
def folder(tmp_path):
    write_files(tmp_path / "levels", {"level1/1_ReLU.py": RELU, "level1/2_Other.py": RELU})
    write_files(tmp_path / "kernels", {"level1/1_ReLU.py": GOOD, "level1/2_Other.py": GOOD})
    return tmp_path


def quickly(folder, *options, **more):
    return score_with_double(folder, "--kb-levels=levels", *options, **more)[0]


def test_five_kernels_are_green_and_the_other_245_tasks_do_not_matter(tmp_path):
    write_files(tmp_path / "kernels", {f"level1/{n}.py": GOOD for n in range(1, 6)})
    scored, _ = score_with_double(tmp_path, STRICT)
    assert scored.exit_code == 0 and "5 passed, 245 skipped" in scored.output
    assert "gate is green. Submitted files with a verdict: 5, of which 5" in scored.output
    assert score_with_double(tmp_path, "--kb-require-all")[0].exit_code == 1


def test_last_failed_judges_what_failed_was_edited_or_is_new_and_nothing_else(folder):
    write_files(folder / "kernels", {"level1/1_ReLU_b.py": BAD, "level1/1_ReLU_c.py": GOOD})
    assert quickly(folder).exit_code == 1
    write_files(folder / "kernels", {"level1/2_Other.py": BAD, "level1/2_Other_new.py": GOOD})
    _, judged = score_with_double(folder, "--kb-levels=levels", "--lf")
    assert judged == ["level1/1_ReLU_b.py", "level1/2_Other.py", "level1/2_Other_new.py"]


def test_resume_keeps_a_row_whose_header_was_only_touched(folder):
    write_files(folder, {"lib.h": "passed", "s.yaml": "include_paths: [.]\nlevels: levels"})
    assert len(score_with_double(folder, "--kb-config=s.yaml")[1]) == 2
    os.utime(folder / "lib.h", (0, 0))
    assert score_with_double(folder, "--kb-config=s.yaml", "--kb-resume")[1] == []


@pytest.mark.parametrize("edited", ["level1/near.py", "common/far.py", "level1/table.npy"])
def test_resume_judges_again_after_an_edit_of_what_a_task_reads(folder, edited):
    files = {
        "level1/1_ReLU.py": f"import sys, near as n\nsys.path += []\n{RELU}",
        "common/far.py": "",
    }
    files |= {
        "level1/near.py": "from common.far import *\nload('table.npy')",
        "level1/table.npy": "",
    }
    write_files(folder / "levels", files)
    quickly(folder)
    write_files(folder / "levels", {edited: f"{files[edited]}\n# edited"})
    _, judged = score_with_double(folder, "--kb-levels=levels", "--kb-resume")
    assert judged == ["level1/1_ReLU.py"]


def test_a_refusal_to_resume_names_the_setting(folder):
    quickly(folder)
    assert "(policy: fusion)" in quickly(folder, "--kb-resume", "--kb-policy=strict").output


def test_a_strict_resume_keeps_no_row_of_other_code_or_with_no_verdict(folder):
    write_files(folder / "kernels", {"level1/2_Other.py": kernel("unsupported")})
    quickly(folder)
    plan = json.loads((folder / "out/run.json").read_text())
    write_files(folder, {"out/run.json": json.dumps(plan | {"judge_digest": "0"})})
    for flags, count in (([], 0), ([STRICT], 2), ([STRICT], 1)):
        _, judged = score_with_double(folder, "--kb-levels=levels", "--kb-resume", *flags)
        assert len(judged) == count


@pytest.mark.parametrize("flag", [STRICT, "--kb-require-all"])
@pytest.mark.parametrize(
    ("path", "text", "words"),
    [
        ("level1/1_Softmax.py", "def (", "its number is that of level1/1_ReLU"),
        ("level1/99_None.py", "", "matches no task"),
        ("levle1/relu.PY", BAD, "matches no task"),
        ("relu.hip", "int main(", "matches no task"),
        ("level1_7_Gone/kernel.py", "import", "matches no task"),
        ("level1/2_Other/attempt.py", "SOURCE = '''__global__ void", "may be cut off"),
        ("level1/2_Other/b/__init__.py", GOOD, "never a submission"),
    ],
)
def test_a_file_that_was_meant_to_be_judged_fails_a_strict_run(folder, flag, path, text, words):
    write_files(folder / "kernels", {path: text, "level1/2_Other/kernel.py": GOOD})
    scored = quickly(folder, flag, "-k", "ReLU", "--junitxml=junit.xml")
    (failure,) = ElementTree.parse(folder / "junit.xml").iter("failure")
    assert scored.exit_code == 1 and path in failure.text and words in failure.text
    assert list(json.loads((folder / "out/run.json").read_text())["unmatched"]) == [path]
    assert quickly(folder).exit_code == 0


def test_a_kernel_that_is_saved_as_another_type_or_behind_a_link_fails(folder):
    (folder / "kernels/level1/2_Other.py").unlink()
    write_files(folder, {"kernels/level1/2_Other.cu": elementwise(), "far/1_ReLU.py": BAD})
    (folder / "kernels/more").symlink_to("../far")
    (folder / "kernels/level1/1_ReLU_b.py").symlink_to("gone.py")
    scored = quickly(folder, STRICT)
    assert scored.exit_code == 1 and "3 failed, 1 passed" in scored.output


@pytest.mark.parametrize(
    ("line", "exit_code"),
    [
        ("# A port of 1_ReLU.hip", 1),
        ('"""It replaces 1_ReLU.hip."""', 1),
        ('load("relu", sources=["1_ReLU.hip"])', 0),
        ('"""It loads 1_ReLU.hip."""\nload("relu", [Path(__file__).with_suffix(".hip")])', 0),
    ],
)
def test_a_kernel_that_only_a_comment_names_is_no_helper(folder, line, exit_code):
    files = {"level1/1_ReLU.py": f"{line}\n{GOOD}", "level1/1_ReLU.hip": f"{BINDING}// # incorrect"}
    write_files(folder / "kernels", files)
    assert quickly(folder, STRICT).exit_code == exit_code


def test_notes_scripts_and_leftovers_are_no_submissions(folder):
    others = {
        "README.md": elementwise(),
        "bench.py": "from level1.relu import ModelNew\nprint(ModelNew)",
        "conftest.py": "",
        "scripts/01_plot.py": "print(open('x').read().count('__global__'))",
        "level1/1_ReLU.cu": elementwise(),
        "level1/1_ReLU.py.bak": BAD,
        ".old/level1/9_X.py": BAD,
        "tasks/level1/9_X.py": RELU,
    }
    write_files(folder / "kernels", others)
    assert quickly(folder, STRICT, "--kb-require-all").exit_code == 0


def test_a_kernel_for_a_level_that_was_left_out_fails_only_require_submitted(folder):
    write_files(folder, {"levels/level2/1_Third.py": RELU, "kernels/level2/1_Third.py": BAD})
    assert quickly(folder, "--kb-levels=levels/level1", "--kb-require-all").exit_code == 0
    scored = quickly(folder, "--kb-levels=levels/level1", STRICT)
    assert scored.exit_code == 1 and "level2/1_Third, is not in this run" in scored.output
    scored = quickly(folder, "-k", "level1", STRICT)
    assert scored.exit_code == 0 and "as they were not chosen: 1" in scored.output


@pytest.mark.parametrize("flag", ["--setup-only", "--setup-plan", "--collect-only", "--fixtures"])
def test_no_flag_of_pytests_skips_the_gate(folder, flag):
    write_files(folder / "kernels", {"level1/2_Other.py": BAD})
    assert quickly(folder, STRICT, flag).exit_code == (4 if flag == "--fixtures" else 1)


def test_a_file_that_is_edited_during_the_run_has_no_current_verdict(folder):
    def edit():
        write_files(folder / "kernels", {"level1/1_ReLU.py": BAD})

    scored = quickly(folder, STRICT, after_each=edit)
    assert scored.exit_code == 1 and "Edited since they were judged" in scored.output


@pytest.mark.parametrize("ending", [".PY", ".Py", ".py.txt"])
def test_a_task_is_found_whatever_its_ending_looks_like(folder, ending):
    write_files(folder / "levels", {f"level1/3_Third{ending}": RELU})
    scored = quickly(folder, "--kb-require-all")
    assert scored.exit_code == 1 and scored.rows[2]["task"] == "level1/3_Third"
    write_files(folder / "levels", {"level1/3_Third.py": RELU})
    assert "are both level1/3_Third" in quickly(folder).output


@pytest.mark.parametrize("path", ["level1/3-Third.py", "3_Top.py", "level2/more/3_Deep.py"])
def test_a_task_that_is_not_read_is_never_dropped_silently(folder, path):
    write_files(folder / "levels", {path: RELU, "level1/helper.py": "", "_old/a/1_A.py": RELU})
    scored = quickly(folder)
    assert scored.exit_code == 0 and f"Not read as a task: {path}" in scored.output
    assert "1 failed, 2 passed" in quickly(folder, "--kb-require-all").output


def test_a_submitters_reasons_reach_the_rows_of_a_later_score(folder):
    write_files(folder / "levels", {f"level1/{name}.py": RELU for name in ("3_C", "4_D", "5_E")})
    outcomes = {
        "level1/1_ReLU": {"files": {}, "declined": "since written by hand"},
        "level1/3_C": {"files": {}, "declined": "no rule\x1b[2J for it"},
        "level1/4_D": {"files": {}, "unfinished": "the server is down", "is_fault": True},
        "level1/5_E": {"files": {}, "unfinished": "the budget is spent", "is_fault": False},
    }
    write_files(folder, {"kernels/generation.json": json.dumps({"tasks": outcomes})})
    rows = quickly(folder).rows
    statuses = ["passed", "passed", "missing", "harness_error", "missing"]
    assert [row["status"] for row in rows] == statuses
    assert rows[2]["reason"].startswith("declined: no rule") and "\x1b" not in rows[2]["reason"]
    assert [row["reason"] for row in rows[3:]] == ["the server is down", "the budget is spent"]
    write_files(folder, {"kernels/generation.json": "{"})
    assert quickly(folder, "--lf").exit_code == 0


def test_a_package_that_the_machine_lacks_is_not_the_tasks_fault(folder):
    imports = {"1_ReLU": "absent_package", "2_Other": "torch.absent_part", "3_C": "beside"}
    for name, module in imports.items():
        files = {f"levels/level1/{name}.py": task("return x", constants=f"import {module}")}
        write_files(folder, files | {f"kernels/level1/{name}.py": submission()})
    write_files(folder, {"levels/level1/beside.py": ""})
    scored = score(folder, "--kb-require-all")
    assert scored.exit_code == 1 and "needs the package absent_package" in scored.rows[0]["reason"]
    assert [row["status"] for row in scored.rows] == ["harness_error", *["invalid_task"] * 2]


@pytest.mark.slow
def test_workers_get_the_choice_the_settled_items_and_settings_from_a_pipe(folder):
    files = {"level1/1_ReLU.py": submission(), "level1/2_Other.py": "class ModelNew("}
    write_files(folder / "kernels", files)
    text = f"levels: {folder}/levels\ntrials: 3\nmin_correct_rate: 50%"
    script = f'"$@" score kernels --target=cpu --kb-results=out --config=<(echo "{text}") {STRICT}'
    for flags, words in (("-n 1", "1 failed, 1 passed"), ("-n 1 --lf", "1 failed in")):
        outcome = run(["bash", "-c", f"{script} {flags}", "", *COMMAND], folder)
        assert outcome.returncode == 0 and words in outcome.stdout, outcome.stdout
        assert "correct_rate is 0.5 over 2 tasks" in outcome.stdout
    assert len({row["settings_digest"] for row in Run(0, "", folder / "out").rows}) == 1
