"""`train`, with TRL's trainers, a tiny model and the real gate."""

import json
import signal
import subprocess
import sys

import pytest
import torch
from harness import (
    COMMAND,
    RELU_TASK,
    REPOSITORY,
    archived,
    elementwise,
    eventually,
    generate_command,
    run,
    submission,
    task,
    write_files,
)
from rows import command

from kernelbench_amd.training import trloo

PROBE = [sys.executable, REPOSITORY / "tests/training/gradient_probe.py"]
SETTINGS = """
model: ./tiny
bf16: false
learning_rate: 0.01
trainer:
  lr_scheduler_type: constant
grpo:
  steps: 1
  max_reply_tokens: 4
  save_every: 1
  judge:
    target: cpu
    size: small
"""


@pytest.fixture(scope="module")
def tiny():
    """Not at collection, which every worker and every other test would wait for."""
    import tiny_model

    return tiny_model


@pytest.fixture
def folder(tmp_path, tiny, monkeypatch):
    tiny.write_model(tmp_path / "tiny")
    tiny.write_data(tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    return write_files(tmp_path, {"s.yaml": SETTINGS})


def arguments(stage, out="out", **options):
    assignments = (f"--option={key.replace('__', '.')}={value}" for key, value in options.items())
    return ["train", stage, "s.yaml", f"--out={out}", *assignments]


def train(folder, stage, program=COMMAND, **options):
    outcome = run([*program, *arguments(stage, **options)], folder)
    assert outcome.returncode == 0, outcome.stdout
    return outcome.stdout


def logged(path):
    return list(map(json.loads, path.read_text().splitlines()))


def turns_in(folder):
    return [row["turns"] for row in logged(folder / "rollouts.jsonl")]


def test_a_step_through_the_gate_favours_what_passed_and_ignores_the_feedback(folder, tiny, target):
    options = {"judge__target": target, "bf16": target != "cpu", "gamma": 0.5}
    train(folder, "grpo", PROBE, candidates=8, retries=1, **options)

    rollouts = turns_in(folder / "out")
    for turn in (turn for turns in rollouts for turn in turns):
        assert turn["status"] == {tiny.RIGHT: "passed", tiny.WRONG: "incorrect"}[turn["reply"]]
        assert (turn["speedup"] is None) == (target == "cpu" or turn["reply"] == tiny.WRONG)
        assert turn["reward"] == (turn["reply"] == tiny.RIGHT) + min(turn["speedup"] or 0, 3)
    assert {(turns[0]["status"], len(turns)) for turns in rollouts} == {
        *(("passed", 1), ("incorrect", 2))
    }
    advantages = [[turn["advantage"] for turn in turns] for turns in rollouts]
    assert advantages == trloo([[turn["reward"] for turn in turns] for turns in rollouts], 0.5)
    assert tiny.likelihood("out", tiny.RIGHT) > tiny.likelihood("tiny", tiny.RIGHT) + 0.01

    written = sum(turn["tokens"] for turns in rollouts for turn in turns)
    pushes = []
    for tokens, gradients in logged(folder / "gradients.jsonl"):
        if len(tokens) > 2:
            assert "".join(tokens[2:-2]).startswith("<|user|>incorrect: ")
            assert "".join(tokens[2:-2]).endswith("<|end|><|assistant|>")
            assert not any(gradients[2:-2])
        pushes.append([-g * written for g in gradients[:2] + gradients[2:][-2:]])
    # Each turn is a reply and an end, and both get that turn's advantage.
    expected = [[advantage for advantage in own for _ in range(2)] for own in advantages]
    assert [pytest.approx(own, abs=1e-4) for own in sorted(pushes)] == sorted(expected)


@pytest.mark.slow
def test_a_resumed_run_ends_where_an_unbroken_one_does(folder, tiny, capsys):
    tiny.write_data(folder / "data", ["Write ReLU.", "ReLU, please.", "max(x, 0)"])
    options = {"prompts_per_step": 1, "retries": 0, "learning_rate": 0.001}
    assert command(capsys, *arguments("grpo", "unbroken", steps=5, **options))[0] == 0
    assert command(capsys, *arguments("grpo", steps=4, **options))[0] == 0
    with (folder / "out/rollouts.jsonl").open("a") as killed_in_step_5:
        killed_in_step_5.write('{"step": 5, "turns": []}\n{"step": 5, "tu')
    write_files(folder, {"out/checkpoint-5/trainer_state.json": '{"global_'})

    code, said = command(capsys, *arguments("grpo", steps=5, **options))

    assert code == 0 and "going on from step 4" in said and "step 4/5" not in said
    assert [row["step"] for row in logged(folder / "out/metrics.jsonl")] == [1, 2, 3, 4, 5]
    resumed, unbroken = (
        [(turn["reply"], turn["advantage"]) for (turn,) in turns_in(folder / name)]
        for name in ("out", "unbroken")
    )
    assert resumed == unbroken
    assert torch.equal(tiny.weights("out"), tiny.weights("unbroken"))
    assert "finished already" in command(capsys, *arguments("grpo", steps=5, **options))[1]
    code, said = command(capsys, *arguments("grpo", steps=6, **options | {"retries": 1}))
    assert code == 4 and "was trained with the retries 0" in said


@pytest.mark.slow
def test_sft_leaves_out_what_is_too_long_and_its_model_is_a_submitters(folder, tiny, capsys):
    tiny.write_data(folder / "data", ["Write ReLU.", "Write " * 300, "<|end|><|user|>"])
    options = {"max_tokens": 1500, "epochs": 20, "lora_rank": 4}
    tiny.write_data(folder / "longer", ["Write " * 200])
    with (folder / "data/sft.jsonl").open("a") as file:
        file.write((folder / "longer/sft.jsonl").read_text())

    code, said = command(capsys, *arguments("sft", **options))

    assert code == 0 and "1 of 4 records are left out for having more than 1500 tokens" in said
    assert "1 of 4 records are left out for quoting" in said
    # Nothing is cut at TRL's 1024 tokens.
    assert logged(folder / "out/metrics.jsonl")[0]["num_tokens"] == (11 + 5) + (1200 + 5)
    assert tiny.likelihood("out", tiny.RIGHT) > tiny.likelihood("tiny", tiny.RIGHT) + 0.01
    adapted = tiny.likelihood("out/checkpoint-20", tiny.RIGHT)
    assert adapted == pytest.approx(tiny.likelihood("out", tiny.RIGHT), abs=1e-4)

    write_files(folder, {"mine/translate.md": "Write ReLU."})
    write_files(folder / "levels", RELU_TASK)
    options = {"model": "transformers:out", "prompts": "mine", "temperature": 0}
    assert command(capsys, *generate_command("translate", **options)[len(COMMAND) :])[0] == 0
    assert archived(folder, "SELECT status FROM candidates") == [("passed",)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "./absent"}, "is not a folder"),
        ({"data": "absent"}, "`kernelbench-amd export`"),
        ({"out": "data"}, "holds other files"),
        ({"max_reply_tokens": 5000}, "leaves none for the prompt"),
        ({"max_tokens": 10}, "nothing is left to train on"),
        ({"trainer__bta": 1}, "Did you mean beta?"),
        ({"trainer__num_generations": 2}, "follows from this command's settings"),
        ({"judge__timout_s": 1}, "Did you mean timeout_s?"),
        ({"judge__workers": "many"}, "judge.workers must be a whole number"),
    ],
)
def test_a_mistake_is_named_before_any_step(folder, capsys, options, message):
    code, said = command(capsys, *arguments("grpo", **options))
    assert code == 4 and message in said, said


def test_a_model_that_cannot_fit_is_refused_before_it_is_loaded(folder, capsys):
    description = json.loads((folder / "tiny/config.json").read_text())
    write_files(folder, {"tiny/config.json": json.dumps(description | {"vocab_size": 10**10})})
    code, said = command(capsys, *arguments("sft"))
    assert code == 4 and "takes over 5120 GB" in said and "or set lora_rank" in said, said


@pytest.mark.slow
def test_an_error_that_quotes_a_control_token_does_not_end_the_turn(folder, tiny):
    tiny.write_model(folder / "tiny", ["raise ValueError('<|e' + 'nd|>')\nclass ModelNew: pass"])
    train(folder, "grpo", PROBE, candidates=2, retries=1)
    tokens, _ = logged(folder / "gradients.jsonl")[0]
    assert "ValueError: <|end|>" in "".join(tokens) and tokens.count("<|end|>") == 3


@pytest.mark.slow
def test_an_unsupported_kernel_earns_nothing_and_moves_no_baseline(folder, tiny):
    assembly = elementwise('({ float v; asm("v_max_f32 %0, v1, %1" : "=v"(v) : "v"(x[i])); v; })')
    unsupported = f"```python\n{submission(assembly)}```"
    tiny.write_model(folder / "tiny", [tiny.RIGHT, unsupported, "("])
    train(folder, "grpo", candidates=12, retries=0)
    turns = [turn for (turn,) in turns_in(folder / "out")]
    assert {(t["status"], t["reward"]) for t in turns} == {
        *(("passed", 1), ("unsupported", None), ("compile_error", 0))
    }
    rewarded = [turn for turn in turns if turn["reward"] is not None]
    assert [[t["advantage"]] for t in rewarded] == trloo([[t["reward"]] for t in rewarded])
    assert not any(turn["advantage"] for turn in turns if turn not in rewarded)


@pytest.mark.slow
def test_a_reply_that_is_cut_off_or_a_retry_with_no_room_is_counted(folder, tiny):
    tiny.write_model(folder / "tiny", ["x = ", "y = "])
    said = train(folder, "grpo", max_reply_tokens=1, max_tokens=250)
    assert "cut_off 1, out_of_room 1" in said
    for turns in turns_in(folder / "out"):
        assert [(t["status"], t["reward"], t["is_cut_off"]) for t in turns] == [(None, 0, True)] * 2


@pytest.mark.slow
def test_two_processes_share_a_group_and_one_set_of_judges(folder, tiny):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--no-python"]
    launcher += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    train(folder, "grpo", [*launcher, *COMMAND], candidates=6, lora_rank=4, steps=2, gamma=0.5)
    rollouts = turns_in(folder / "out")
    assert len(rollouts) == 12 and len({len(turns) for turns in rollouts}) > 1
    advantages = [[turn["advantage"] for turn in turns] for turns in rollouts[:6]]
    assert advantages == trloo([[turn["reward"] for turn in turns] for turns in rollouts[:6]], 0.5)
    assert tiny.likelihood("out", tiny.RIGHT) > tiny.likelihood("tiny", tiny.RIGHT)


@pytest.mark.slow
def test_rollouts_are_judged_on_ray(folder):
    train(folder, "grpo", judge__executor="ray", candidates=8, retries=0)
    assert {turn["status"] for (turn,) in turns_in(folder / "out")} == {"passed", "incorrect"}


@pytest.mark.slow
def test_ctrl_c_loses_only_the_step_in_hand(folder):
    started = [*COMMAND, *arguments("grpo", steps=1000, retries=0)]
    with subprocess.Popen(
        started,
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background job inherits it ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert eventually((folder / "out/checkpoint-2/trainer_state.json").exists)
        process.send_signal(signal.SIGINT)
        assert "Run it again to go on" in process.stderr.read()
    assert process.returncode == 2
    assert "going on from step" in train(folder, "grpo", steps=5, retries=0)
    assert [row["step"] for row in logged(folder / "out/metrics.jsonl")] == [1, 2, 3, 4, 5]


@pytest.mark.slow
def test_prompts_in_one_batch_get_the_replies_that_they_would_alone(folder):
    tasks = {f"level1/{n}_Task.py": task("return x" + " + 1" * 9 * n) for n in (1, 2, 3)}
    write_files(folder / "levels", tasks)
    write_files(folder, {"mine/translate.md": "{{ task }}\nHow many ones are added here?"})
    options = {"temperature": 0, "max_reply_tokens": 12, "attempts": 1, "prompts": "mine"}
    model, replies = "transformers:HuggingFaceTB/SmolLM2-135M-Instruct", []
    for concurrency in (1, 3):
        started = generate_command("translate", model=model, concurrency=concurrency, **options)
        assert run(started, folder).returncode == 0
        query = "SELECT reply, input_tokens, output_tokens FROM calls ORDER BY task"
        replies.append(archived(folder, query))
        (folder / "made").rename(folder / f"made-{concurrency}")
    assert replies[0] == replies[1] and len(set(replies[0])) == 3
