"""The command-line options. docs/reference.md describes them."""

from typing import Any

import pytest

# Flag: its placeholder, and its help. Values are checked with the settings, in one place.
VALUED = {
    "--kernels": ("DIR", "score the submissions in this folder instead of running tests"),
    "--levels": ("DIR", "the tasks, such as a KernelBench checkout (default: the packaged ones)"),
    "--kb-target": ("auto|rocm|cuda|cpu", "where to build and run (default: the first that works)"),
    "--kb-size": ("auto|full|small", "the tasks' size (default: full on a GPU that holds it)"),
    "--kb-results": ("DIR", "gets results.jsonl and leaderboard.csv (default: results/<name>)"),
    "--kb-timeout": ("SECONDS", "a submission's running time, builds aside (default: 300)"),
    "--kb-seed": ("N", "repeat a run's inputs and weights (default: secret and random)"),
    "--kb-policy": ("fusion|strict", "whether PyTorch may keep some operators (default: fusion)"),
    "--kb-config": ("FILE", "a YAML file of settings, which flags override"),
    "--kb-min-speedup": ("X", "fail a correct submission whose speedup is lower"),
}
SWITCHES = {
    "--kb-require-all": "fail, not skip, a task that is missing or unsupported",
    "--kb-resume": "keep the finished rows in --kb-results and score the rest",
}


def add_options(parser: pytest.Parser) -> None:
    group = parser.getgroup("kernelbench-amd", "scoring HIP kernels")
    for flag, (placeholder, text) in VALUED.items():
        group.addoption(flag, metavar=placeholder, help=text)
    for flag, text in SWITCHES.items():
        group.addoption(flag, action="store_true", help=text)


def settings_flags(config: pytest.Config) -> dict[str, Any]:
    flags = {name: config.getoption(f"kb_{name}") for name in ("target", "size", "seed", "policy")}
    return flags | {"timeout_s": config.option.kb_timeout}


def refuse_strays(config: pytest.Config) -> None:
    """Run without --kernels, a scoring command would pass by running something else."""
    for flag in (*VALUED, *SWITCHES):
        if config.getoption(flag) not in (None, False):
            raise pytest.UsageError(f"{flag} needs --kernels=DIR, the folder of submissions.")
