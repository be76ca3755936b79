"""The settings of the two stages, from one YAML file. docs/training.md describes each."""

import typing
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, ClassVar

from ..agents.registry import options_from, typed
from ..errors import UsageError
from ..files.yaml_files import did_you_mean, read_mapping
from .rewards import Reward

_SCHEMA = 1
_SECTIONS = ("trainer", "judge")


@dataclass(frozen=True, kw_only=True)
class Training:
    stage: ClassVar[str]
    model: str = "Qwen/Qwen2.5-Coder-14B-Instruct"
    data: Path = Path("data")
    out: Path
    epochs: float
    steps: int = 0
    batch_size: int = 2
    learning_rate: float
    max_tokens: int = 32768
    lora_rank: int = 0
    bf16: bool = True
    seed: int = 0
    save_every: int
    trainer: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._require_positive("epochs", "batch_size", "learning_rate", "max_tokens", "save_every")
        if self.seed >= 2**32:
            raise UsageError("seed must be under 2**32.")

    def _require_positive(self, *names: str) -> None:
        for name in names:
            if not getattr(self, name):
                raise UsageError(f"{name} must be above 0.")


@dataclass(frozen=True, kw_only=True)
class Sft(Training):
    stage = "sft"
    out: Path = Path("trained/sft")
    epochs: float = 3
    learning_rate: float = 2e-5
    save_every: int = 100


@dataclass(frozen=True, kw_only=True)
class Grpo(Training, Reward):
    stage = "grpo"
    out: Path = Path("trained/grpo")
    epochs: float = 1
    learning_rate: float = 1e-6
    save_every: int = 5
    prompts_per_step: int = 8
    candidates: int = 4
    retries: int = 3
    max_reply_tokens: int = 4096
    temperature: float = 1.0
    gamma: float = 1.0
    smoothing: bool = True
    prompts: Path | None = None
    judge: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        Training.__post_init__(self)
        Reward.__post_init__(self)
        self._require_positive("prompts_per_step", "max_reply_tokens", "temperature")
        if self.candidates < 2:
            raise UsageError("candidates must be 2 or more: each is measured against the others.")
        if self.gamma > 1:
            raise UsageError("gamma must be from 0 to 1.")


STAGES: dict[str, type[Training]] = {"sft": Sft, "grpo": Grpo}


def load_training(stage: str, file: Path | None, assignments: Sequence[str]) -> Training:
    """The defaults, then the file's top level, its section for the stage, and each KEY=VALUE."""
    where = str(file)
    content = _section(read_mapping(file, _SCHEMA) if file else {}, where)
    own = {name: _section(content.pop(name, {}), f"{where}: {name}") for name in STAGES}
    _require_known(content, [*STAGES, *_names(Sft), *_names(Grpo)], where)
    for name, section in own.items():
        _require_known(section, _names(STAGES[name]), f"{where}: {name}")
    given: dict[str, Any] = {}
    for key, value in options_from(None, assignments).items():
        outer, is_nested, inner = key.partition(".")
        earlier = given.get(outer) if isinstance(given.get(outer), dict) else {}
        given[outer] = {**(earlier or {}), inner: value} if is_nested else value
    kind = STAGES[stage]
    _require_known(given, _names(kind), "--option")
    kinds, values = typing.get_type_hints(kind), dict[str, Any]()
    for layer, source in ((content, where), (own[stage], where), (given, "--option")):
        for key, value in layer.items():
            if key in _SECTIONS and key in kinds:
                values[key] = values.get(key, {}) | _section(value, f"{source}: {key}")
            elif key in kinds:
                values[key] = _value(key, value, kinds[key], source)
    return kind(**values)


def _names(kind: type[Training]) -> list[str]:
    return [item.name for item in fields(kind)]


def _section(given: object, where: str) -> dict[str, Any]:
    if not isinstance(given, dict):
        if given:
            raise UsageError(f"{where} is a section. Put one `key: value` a line under it.")
        return {}
    section = {"_".join(k.lower().replace("-", " ").split()): v for k, v in given.items()}
    if len(section) < len(given):
        raise UsageError(f"{where} sets a key twice, in two spellings. Keep one.")
    return section


def _require_known(section: Mapping[str, Any], known: Sequence[str], where: str) -> None:
    for key in section:
        if key not in known:
            raise UsageError(
                f"{where}: {key[:100]} is not a setting here.{did_you_mean(key, known)} "
                f"They are {', '.join(dict.fromkeys(known))}. TRL's own go under `trainer:`."
            )


def _value(key: str, value: object, kind: Any, where: str) -> object:
    if not isinstance(value, str) or not value.strip():
        raise UsageError(f"{where}: {key} takes one value. Leave it out for the default.")
    try:
        return typed(key, value.strip(), kind)
    except UsageError as error:
        raise UsageError(f"{where}: {str(error).removeprefix('the option ')}") from None
