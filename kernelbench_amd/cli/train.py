"""Train a model on an export: SFT on its kernels, or GRPO with the gate as the reward."""

import argparse
import importlib.util
import json
import os
import shlex
from dataclasses import asdict
from importlib.metadata import version

import yaml

from ..errors import UsageError
from ..files.cache import show_progress, silent
from ..files.text import one_line
from .common import add_option_argument, user_path

EXAMPLE = "train sft examples/training/cpu.yaml --data=data"
_STAGES = {
    "sft": "Fine-tune on the kernels that passed.",
    "grpo": "Learn from the gate's verdicts on the model's own kernels.",
}
# training/grpo_trainer.py overrides private methods of TRL's.
_TRL_SERIES = "1.20"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    stages = parser.add_subparsers(dest="stage", required=True)
    for name, what in _STAGES.items():
        example = f"example: kernelbench-amd train {name} examples/training/cpu.yaml"
        _add_settings(stages.add_parser(name, help=what, description=what, epilog=example))


def _add_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", type=user_path, metavar="FILE", help="settings, in YAML")
    parser.add_argument("--config", type=user_path, metavar="FILE", help="the same")
    parser.add_argument("--model", help="a folder, or a hub's id")
    parser.add_argument("--data", metavar="DIR", help="what `export` wrote")
    parser.add_argument("--out", metavar="DIR", help="the same DIR resumes")
    add_option_argument(parser, "any setting, such as steps=10 or judge.workers=4")
    parser.add_argument("--show", action="store_true", help="print the settings, and stop")


def run(options: argparse.Namespace) -> int:
    from ..training.configuration import Grpo, Sft, load_training

    if options.file and options.config:
        raise UsageError("there are two settings files. Give one.")
    flags = {name: getattr(options, name) for name in ("model", "data", "out")}
    assignments = [*options.option, *(f"{k}={v}" for k, v in flags.items() if v is not None)]
    settings = load_training(options.stage, options.file or options.config, assignments)
    if options.show:
        plain = json.loads(json.dumps(asdict(settings), default=str))
        given = {name: value for name, value in plain.items() if value is not None}
        print(yaml.safe_dump({"schema": 1, options.stage: given}, sort_keys=False), end="")
        return 0
    _require_the_extra()
    is_main = os.environ.get("RANK", "0") == "0"
    progress = show_progress if is_main else silent
    if isinstance(settings, Sft):
        from ..training.sft import train_sft

        train_sft(settings, progress)
    elif isinstance(settings, Grpo):
        from ..training.grpo import train_grpo

        train_grpo(settings, progress)
    if is_main:
        option = shlex.quote(f"--option=model=transformers:{settings.out}")
        print(one_line(f"The model is in {settings.out}. Use it: --submitter=translate {option}"))
    return 0


def _require_the_extra() -> None:
    cure = "In a clone of kernelbench-amd: pip install '.[train]'."
    for name in ("trl", "peft", "accelerate", "datasets", "transformers"):
        if importlib.util.find_spec(name) is None:
            raise UsageError(f"training needs the package {name}. {cure}")
    if not (found := version("trl")).startswith(f"{_TRL_SERIES}."):
        raise UsageError(f"training needs TRL {_TRL_SERIES}, and this is {found}. {cure}")
