"""The settings of `train`, as `--show` prints them."""

import pytest
import yaml
from harness import REPOSITORY, write_files
from rows import command


def shown(capsys, stage, *arguments):
    code, said = command(capsys, "train", stage, "--show", *arguments)
    assert code == 0, said
    return yaml.safe_load(said)[stage]


def test_the_defaults_are_the_papers(capsys):
    sft, grpo = shown(capsys, "sft"), shown(capsys, "grpo")
    assert sft["model"] == grpo["model"] == "Qwen/Qwen2.5-Coder-14B-Instruct"
    assert (sft["epochs"], sft["batch_size"], sft["learning_rate"]) == (3, 2, 2e-5)
    assert (grpo["candidates"], grpo["retries"], grpo["speedup_cap"]) == (4, 3, 3)


def test_the_own_share_has_no_weight_unless_it_is_given_one(capsys):
    assert shown(capsys, "grpo")["own_share_weight"] == 0
    assert shown(capsys, "grpo", "-o", "own_share_weight=50%")["own_share_weight"] == 0.5


def test_a_flag_overrides_the_stages_section_and_that_the_top_level(tmp_path, capsys):
    text = "\ufeffSeed: 1\r\nlearning-rate: 1e-5\r\ncandidates: 8\r\nsft:\r\n  seed: 2\r\n"
    file = write_files(tmp_path, {"s.yaml": text}) / "s.yaml"
    assert shown(capsys, "grpo", file).items() >= {"seed": 1, "learning_rate": 1e-5}.items()
    assert shown(capsys, "sft", file)["seed"] == 2
    assert shown(capsys, "sft", file, "-o", "seed=3")["seed"] == 3


@pytest.mark.parametrize("stage", ["sft", "grpo"])
@pytest.mark.parametrize("name", ["cpu.yaml", "mi350x.yaml"])
def test_what_is_shown_of_an_example_reads_back_the_same(tmp_path, capsys, stage, name):
    settings = shown(capsys, stage, REPOSITORY / "examples/training" / name)
    write_files(tmp_path, {"s.yaml": yaml.safe_dump({stage: settings})})
    assert shown(capsys, stage, tmp_path / "s.yaml") == settings


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("epoch: 3", "Did you mean epochs?"),
        ("sft:\n  candidates: 4", "candidates is not a setting here"),
        ("learning_rate: fast", "must be a number"),
        ("candidates: 1", "2 or more"),
        ("own_share_weight: 2", "own_share_weight must be from 0 to 1"),
        ("judge: ray", "is a section"),
        ("schema: 2", "schema"),
    ],
)
def test_a_mistake_is_named(tmp_path, capsys, text, message):
    write_files(tmp_path, {"s.yaml": text})
    code, said = command(capsys, "train", "grpo", tmp_path / "s.yaml")
    assert code == 4 and message in said, said
