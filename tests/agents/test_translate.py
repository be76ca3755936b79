"""`translate` and the model's clients, against a scripted server and the real gate."""

import re
import subprocess
from types import SimpleNamespace

import pytest
from harness import (
    COMMAND,
    RELU_TASK,
    archived,
    elementwise,
    eventually,
    generate_and_score,
    generate_command,
    run,
    submission,
    task,
    write_files,
)
from scripted_server import HANGS, CutOff, fenced, scripted

from kernelbench_amd.agents.llm import model as pacing
from kernelbench_amd.agents.llm.chat import ModelOptions, NoReply, Reply
from kernelbench_amd.agents.llm.model import BudgetSpent, Model
from kernelbench_amd.agents.prompting import PACKAGED_PROMPTS
from kernelbench_amd.agents.screener import score_in
from kernelbench_amd.errors import UsageError

KEY = "sk-test-never-stored"
GOOD, BROKEN = fenced(submission()), fenced(submission(elementwise("nonsense")))


@pytest.fixture
def folder(tmp_path):
    return write_files(tmp_path / "levels", RELU_TASK).parent


def translate(server, *flags, **options):
    return generate_command("translate", *flags, model="openai:x", base_url=server.url, **options)


def test_it_gets_past_every_kind_of_trouble_and_mends_its_error(folder):
    script = [429, HANGS, CutOff(GOOD[:200]), 500, "", BROKEN + KEY, GOOD]
    options = {"api_key_env": "MINE", "request_timeout_s": 2, "usd_per_million_input_tokens": 10}
    with scripted(script) as server:
        outcome = run(translate(server, **options), folder, {"MINE": KEY})

    assert outcome.returncode == 0 and "4 calls: 440 tokens, $0.0040" in outcome.stdout
    assert "takes no times" in outcome.stdout
    assert (folder / "made/level1/1_ReLU.py").read_text() == submission()
    first, *_, after_cut, after_empty, after_error = server.prompts
    assert "MI350X" in first and "torch.relu(x)" in first and "last attempt" not in first
    assert "cut off" in after_cut and "was empty" in after_empty
    line = int(re.search(r"1_ReLU.py:(\d+): error: use of undeclared", after_error)[1])
    assert "nonsense" in after_error.split("```python\n")[-1].splitlines()[line - 1]
    assert archived(folder, "SELECT parent, call, status FROM candidates") == [
        *((None, 1, None), (1, 2, None), (2, 3, "compile_error"), (3, 4, "passed"))
    ]
    assert server.keys == {KEY} and KEY not in outcome.stdout
    assert not any(KEY.encode() in path.read_bytes() for path in (folder / "made").rglob("*.*"))


@pytest.mark.slow
def test_a_search_that_was_killed_or_ran_out_of_budget_pays_for_nothing_twice(folder):
    with scripted(["(", "((", HANGS, GOOD]) as server:
        spent = run(translate(server, max_calls=1), folder)
        assert spent.returncode == 2 and "max_calls=1 is spent" in spent.stdout
        with subprocess.Popen(translate(server), cwd=folder, stderr=subprocess.DEVNULL) as process:
            assert eventually(lambda: len(server.prompts) == 3)
            process.kill()
        assert run(translate(server), folder).returncode == 0
    assert len(server.prompts) == 4 and server.prompts[2] == server.prompts[3]
    statuses = archived(folder, "SELECT status FROM candidates")
    assert statuses == [("compile_error",), ("compile_error",), ("passed",)]


def test_failures_become_lessons_in_prompts_that_the_user_replaced(folder):
    write_files(folder, {"mine/translate.md": "For {{ lanes }} lanes. {{ lessons }}"})
    settings = "submitter:\n  attempts: 3\n  lessons-every: 2\n  prompts: mine"
    write_files(folder, {"s.yaml": settings})
    with scripted(["(", "((", "- Close brackets.", "((("]) as server:
        assert run(translate(server, "--config=s.yaml"), folder).returncode == 0
    assert server.prompts[2].count("compile_error") == 2
    assert server.prompts[3] == "For 64 lanes. - Close brackets."
    assert (folder / "made/level1/1_ReLU.py").read_text() == "(((\n"


@pytest.mark.slow
def test_a_server_that_stays_down_is_not_the_models_failure(folder):
    with scripted(lambda prompt: 503) as server:
        options = [f"--kb-option={o}" for o in ("model=openai:x", f"base_url={server.url}")]
        scored = generate_and_score(folder, "translate", *options)
    assert scored.rows[0]["status"] == "harness_error" and len(server.prompts) == 6


@pytest.mark.slow
def test_the_example_in_the_prompt_passes(tmp_path):
    gate = task(
        "return a * torch.sigmoid(b)", "torch.rand(7, 90), torch.rand(7, 90)", arguments="a, b"
    )
    write_files(tmp_path / "levels", {"level1/1_Gate.py": gate})
    write_files(
        tmp_path / "mine", {"level1/1_Gate.py": (PACKAGED_PROMPTS / "example.md").read_text()}
    )
    assert (
        generate_and_score(tmp_path, "folder", "--kb-option=path=mine").rows[0]["status"]
        == "passed"
    )


@pytest.mark.parametrize("provider", ["openai", "gemini", "anthropic"])
def test_each_client_retries_and_recognises_what_went_wrong(provider, monkeypatch):
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", "the-providers-own")
    monkeypatch.setenv("MINE", KEY)
    with scripted([429, "whole", CutOff("ha"), 400, 401, "keyless"]) as server:
        options = {"model": f"{provider}:x", "base_url": server.url, "temperature": 0.5}
        model = Model(ModelOptions(**options, api_key_env="MINE"))
        assert [model.reply("?"), model.reply("?")] == [
            *(Reply("whole", False, 100, 10), Reply("ha", True, 100, 10))
        ]
        with pytest.raises(NoReply, match=r"no, \[MINE\]"):
            model.reply("?")
        with pytest.raises(UsageError, match="refused the key"):
            model.reply("?")
        Model(ModelOptions(**options)).reply("?")
    assert server.keys == {KEY, "none"}


def test_requests_keep_their_pace_and_stop_at_the_budget(monkeypatch):
    waits = []
    monkeypatch.setattr(pacing, "time", SimpleNamespace(sleep=waits.append, monotonic=lambda: 0.0))
    with scripted(lambda prompt: "yes") as server:
        options = {"requests_per_minute": 30, "max_total_tokens": 300}
        model = Model(ModelOptions(model="openai:x", base_url=server.url, **options))
        with pytest.raises(BudgetSpent):
            while True:
                model.reply("?")
    assert waits == [0, 2, 4]


@pytest.mark.parametrize(
    ("reply", "score"),
    [("**Score:** 7/10", 7), ("SCORE: 2\nNo: SCORE: 10.", 10), ("score 85", None), ("Fine.", None)],
)
def test_a_screeners_score_is_read_as_models_write_it(reply, score):
    assert score_in(reply) == score


@pytest.mark.slow
def test_the_auditor_counts_the_screeners_errors(tmp_path):
    with scripted(lambda prompt: "SCORE: 9") as server:
        options = ("--option=model=openai:x", f"--option=base_url={server.url}", "--kb-target=cpu")
        outcome = run(
            [*COMMAND, "audit", "--verifier=screener", *options, "-k", "Softmax"], tmp_path
        )
    counts = re.search(r"^screener +0/([1-9]\d*) +([1-9]\d*)/(\d+)", outcome.stdout, re.MULTILINE)
    assert counts and counts[2] == counts[3], outcome.stdout
    assert len(server.prompts) == int(counts[1]) + int(counts[3])


@pytest.mark.slow
def test_a_local_transformers_model_is_asked_and_cut_off(folder):
    model = "transformers:HuggingFaceTB/SmolLM2-135M-Instruct"
    outcome = run(
        generate_command("translate", model=model, max_reply_tokens=8, attempts=1), folder
    )
    assert outcome.returncode == 0, outcome.stdout
    assert archived(folder, "SELECT output_tokens, is_cut_off FROM calls") == [(8, 1)]
