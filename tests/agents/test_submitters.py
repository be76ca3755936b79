"""`generate` and `--kb-submitter`, with the submitters that need no model."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from harness import (
    NO_KERNEL,
    RELU_TASK,
    REPOSITORY,
    Run,
    eventually,
    generate_and_score,
    generate_command,
    run,
    submission,
    task,
    write_files,
)
from rows import command

from kernelbench_amd.agents.archive import Archive

TASKS = RELU_TASK | {"level1/2_Cosine.py": task("return x.cos()"), "level1/3_Not.py": task("1 / 0")}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_files(tmp_path / "levels", TASKS).parent


@pytest.mark.slow
def test_a_third_partys_submitter_generates_and_is_scored_on_seeds_it_never_saw(folder):
    package = shutil.copytree(REPOSITORY / "examples/submitter", folder / "package")
    install = ["install", "--no-index", "--no-build-isolation", "--target=site", package]
    assert run([sys.executable, "-m", "pip", *install], folder).returncode == 0
    options = ("-k", "not Not", "--kb-option=tries=2", "-n", "1", "--kb-archive=kept.sqlite")
    environment = {"PYTHONPATH": str(folder / "site")}
    scored = generate_and_score(folder, "guess", *options, environment=environment)

    assert [(row["submission"], row["status"], row["reason"]) for row in scored.rows] == [
        ("level1/1_ReLU.hip", "passed", ""),
        (None, "missing", "declined: no formula fits"),
    ], scored.output
    searched = [each.result for each in Archive(folder / "kept.sqlite").candidates("1")]
    assert [result.status for result in searched] == ["incorrect", "passed", *["incorrect"] * 2]
    assert len({scored.rows[0]["seed"], *(result.seed for result in searched)}) == 5
    assert "Not scored" not in scored.output


@pytest.mark.slow
def test_a_new_run_keeps_the_last_ones_kernels_beside_its_rows(folder):
    for text in (NO_KERNEL, "cut off ("):
        write_files(folder, {"mine/level1/1_ReLU.py": text})
        scored = generate_and_score(folder, "folder", "--kb-option=path=mine")
    assert generate_and_score(folder, "folder", "--kb-option=path=typo").exit_code == 4
    assert scored.rows[0]["status"] == "compile_error"
    assert Run(0, "", folder / "out/earlier-1").rows[0]["status"] == "shortcut"
    assert (folder / "out/earlier-1/kernels/level1/1_ReLU.py").read_text() == NO_KERNEL


AGENT = """import os, pathlib, sys, time
assert "wavefront has 64 lanes" in pathlib.Path("PROMPT.md").read_text()
name = os.environ["KERNELBENCH_AMD_TASK"]
if "relu" in pathlib.Path(sys.argv[1]).read_text():
    pathlib.Path("kernel.py").write_text({answer!r} + "# helper.h " + os.environ["MY_API_KEY"])
    pathlib.Path("helper.h").write_text("")
elif "Cosine" in name:
    os.symlink({secret!r}, "kernel.py")
else:
    sys.exit("bad key " + os.environ["MY_API_KEY"])
"""


def test_a_command_works_in_a_scratch_folder_and_leaks_nothing(folder):
    agent = AGENT.format(answer=submission(), secret=str(folder / "secret.py"))
    write_files(folder, {"agent.py": agent, "secret.py": "ModelNew = 'private'"})
    given = generate_command("command", command=f"{sys.executable} agent.py {{task}}")
    outcome = run(given, folder, {"MY_API_KEY": "sk-do-not-store"})

    assert outcome.returncode == 2 and "1 written, 1 declined, 1 unfinished" in outcome.stdout
    assert "exited with 1" in outcome.stdout and "bad key [MY_API_KEY]" in outcome.stdout
    made = {path.name: path.read_bytes() for path in (folder / "made").rglob("*.*")}
    assert made.keys() == {"kernel.py", "helper.h", "generation.json", "archive.sqlite"}
    assert not any(b"do-not-store" in data or b"private" in data for data in made.values())


@pytest.mark.slow
def test_an_agent_can_check_its_work_as_its_prompt_says(folder):
    write_files(folder, {"answer.py": submission()})
    check = '$(grep "kernelbench-amd check" PROMPT.md)'
    script = f"cp {folder}/answer.py kernel.py; {check} >{folder}/said"
    run(generate_command("command", "1_", command=f"sh -c '{script}'"), folder)
    assert (folder / "said").read_text().startswith("passed: kernel.py")


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_command_and_its_children_end_with_its_time_or_with_us(folder, is_killed):
    script = f"sh -c 'sleep 600 & echo $! > {folder}/pid; wait'"
    given = generate_command("command", "1_", command=script, timeout_s=600 if is_killed else 0.5)
    with subprocess.Popen(given, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        assert eventually(lambda: (folder / "pid").exists() and (folder / "pid").read_text())
        if is_killed:
            process.kill()
        else:
            assert b"ran for 0.5 s" in process.communicate()[0]
    sleeper = (folder / "pid").read_text().strip()
    assert eventually(lambda: "S" not in run(["ps", "-o", "stat=", sleeper], folder).stdout)


def test_a_second_run_does_only_the_rest_and_overwrites_no_edit(folder, capsys):
    write_files(folder / "mine", {"level1/1_ReLU.py": NO_KERNEL, "level1/2_Cosine.py": NO_KERNEL})

    def generate(*flags, path="mine"):
        return command(capsys, *generate_command("folder", *flags, path=path)[3:])

    assert generate("1_")[0] == 0
    write_files(folder / "made", {"level1/1_ReLU.py": "edited", "level1/2_Cosine.py": "mine"})
    code, output = generate()
    assert code == 4 and "1 of 3 tasks are done" in output and "would be lost" in output
    (folder / "made/level1/2_Cosine.py").unlink()
    assert "2 written, 1 declined" in generate()[1]
    assert (folder / "made/level1/1_ReLU.py").read_text() == "edited"
    assert 'generated with the options {"path": "mine"}' in generate(path="other")[1]


def test_a_record_that_names_a_file_outside_its_folder_is_refused(folder, capsys):
    record = '{"schema": 1, "search": "a", "tasks": {"level1/1_ReLU": {"files": {"../x": ""}}}}'
    write_files(folder, {"made/generation.json": record})
    code, output = command(capsys, *generate_command("template")[3:])
    assert code == 4 and "a path leads out of the folder" in output


@pytest.mark.parametrize(
    ("submitter", "options", "words"),
    [
        ("templat", {}, "Did you mean template?"),
        ("template", {"thread": 64}, "Did you mean threads?"),
        ("template", {"threads": 100}, "must be one of 64, 128"),
        ("command", {}, "needs the option command"),
        ("command", {"command": "no-such-agent"}, "was not found"),
        ("translate", {}, "must be PROVIDER:NAME"),
        ("translate", {"attempts": "2.5"}, "must be a whole number"),
        ("translate", {"model": "openai:x", "api_key_env": "UNSET_KEY"}, "as UNSET_KEY"),
        ("evolve", {"proposals": "llm"}, "must be one of model, template"),
    ],
)
def test_a_mistake_names_its_cause(folder, capsys, submitter, options, words):
    code, output = command(capsys, *generate_command(submitter, **options)[3:])
    assert code == 4 and words in output


def test_many_processes_write_one_new_archive(tmp_path):
    program = (
        "import sys, pathlib; from kernelbench_amd.agents.archive import Archive\n"
        "archive = Archive(pathlib.Path('a.sqlite'))\n"
        "for n in range(25): archive.add_lessons(sys.argv[1], n)"
    )
    writers = [subprocess.Popen([sys.executable, "-c", program, n], cwd=tmp_path) for n in "abcdef"]
    assert [writer.wait() for writer in writers] == [0] * 6
    assert len(Archive(tmp_path / "a.sqlite").rows("SELECT * FROM lessons")) == 150


@pytest.mark.parametrize(
    ("statement", "words"),
    [("PRAGMA user_version = 2", "has schema 2"), ("PRAGMA application_id = 7", "other program")],
)
def test_a_database_that_is_not_ours_to_write_is_left_alone(folder, capsys, statement, words):
    Archive(folder / "a.sqlite")
    with closing(sqlite3.connect(folder / "a.sqlite")) as database:
        database.execute(statement)
    before = (folder / "a.sqlite").read_bytes()
    code, output = command(capsys, *generate_command("template", "--archive=a.sqlite")[3:])
    assert code == 4 and words in output and (folder / "a.sqlite").read_bytes() == before
