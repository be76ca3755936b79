"""The command-line options. docs/reference.md describes them."""

import os
from pathlib import Path
from typing import Any

import pytest

from kernelbench_amd.errors import UsageError

# Flag: its placeholder, and its help. Values are checked with the settings, in one place.
VALUED = {
    "--kernels": ("DIR", "score the submissions in this folder instead of running tests"),
    "--kb-submitter": ("NAME", "generate the submissions with this submitter, and score them"),
    "--kb-archive": ("FILE", "where that submitter keeps its candidates (default: beside them)"),
    "--levels": ("DIR", "the tasks, such as a KernelBench checkout (default: the packaged ones)"),
    "--kb-target": ("auto|rocm|cuda|cpu", "where to build and run (default: the first that works)"),
    "--kb-size": ("auto|full|small", "the tasks' size (default: full on a GPU that holds it)"),
    "--kb-results": ("DIR", "gets results.jsonl and leaderboard.csv (default: results/<name>)"),
    "--kb-timeout": ("SECONDS", "a submission's running time, builds aside (default: 300)"),
    "--kb-seed": ("N", "repeat a run's inputs and weights (default: secret and random)"),
    "--kb-policy": ("fusion|strict", "whether PyTorch may keep some operators (default: fusion)"),
    "--kb-precision": ("fp32|fp16|bf16", "the type of both models and the inputs (default: fp32)"),
    "--kb-baseline": ("eager|compile", "what speedups are over (default: eager PyTorch)"),
    "--kb-executor": ("local|ray", "judge here, or on the cluster at RAY_ADDRESS (default: local)"),
    "--kb-config": ("FILE", "a YAML file of settings, which flags override"),
    "--kb-min-speedup": ("X", "fail a correct submission whose speedup is lower"),
    "--kb-min-own-share": ("X", "fail a correct one whose own kernels take less of its time"),
}
SWITCHES = {
    "--kb-require-all": "fail, not skip, a task that is missing or unsupported",
    "--kb-resume": "keep the finished rows in --kb-results and score the rest",
    "--kb-profile": "add each kernel's time, and on ROCm its hardware counters, to the rows",
    "--kb-audit": "run labelled fixtures through the verifiers instead of running tests",
}
AUDITING = {
    "--kb-corpus": ("DIR", "the audit's tasks/ and fixtures/ (default: the packaged ones)"),
    "--kb-mutants": ("N", "audit N mutants instead: of the corpus's seeds, or of --kernels"),
}


def add_options(parser: pytest.Parser) -> None:
    group = parser.getgroup("kernelbench-amd", "scoring HIP kernels")
    for flag, (placeholder, text) in (VALUED | AUDITING).items():
        group.addoption(flag, metavar=placeholder, help=text)
    for flag, text in SWITCHES.items():
        group.addoption(flag, action="store_true", help=text)
    text = "one to audit, or NAME=COMMAND (default: gate, hints and kernelbench)"
    group.addoption(
        "--kb-option", metavar="KEY=VALUE", action="append", help="for a submitter, or the screener"
    )
    group.addoption("--kb-verifier", metavar="NAME", action="append", help=text)


def settings_flags(config: pytest.Config) -> dict[str, Any]:
    names = ("target", "size", "seed", "policy", "precision", "baseline")
    flags = {name: config.getoption(f"kb_{name}") for name in names}
    return flags | {
        "timeout_s": config.option.kb_timeout,
        "profile": config.option.kb_profile or None,
    }


def is_scoring(option: object) -> bool:
    return any(getattr(option, name, None) is not None for name in ("kernels", "kb_submitter"))


def worker_count() -> int:
    """The processes of this run that judge side by side."""
    return int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1))


def path_option(config: pytest.Config, flag: str) -> Path | None:
    if (text := config.getoption(flag)) is None:
        return None
    if not text.strip():
        raise UsageError(f"{flag} is empty. Give it a path.")
    # The shell leaves the tilde of --kernels=~/run alone.
    return config.invocation_params.dir / Path(text).expanduser()


def refuse_strays(config: pytest.Config) -> None:
    """Run without --kernels or --kb-audit, a command would pass by running something else."""
    if config.option.kb_audit:
        return
    for flag in (*AUDITING, "--kb-verifier"):
        if config.getoption(flag) is not None:
            raise pytest.UsageError(f"{flag} needs --kb-audit.")
    has_submitter = config.option.kb_submitter is not None
    if has_submitter and config.option.kernels is not None:
        raise pytest.UsageError("submissions come from --kernels or --kb-submitter. Drop one.")
    for flag in () if has_submitter else ("--kb-option", "--kb-archive"):
        if config.getoption(flag) is not None:
            raise pytest.UsageError(f"{flag} needs --kb-submitter=NAME.")
    for flag in (*VALUED, *SWITCHES):
        if not is_scoring(config.option) and config.getoption(flag) not in (None, False):
            raise pytest.UsageError(f"{flag} needs --kernels=DIR, the folder of submissions.")
