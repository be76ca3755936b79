"""What a user can choose about an evaluation, from flags or a YAML file."""

import math
import os
import secrets
import unicodedata
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from .errors import UsageError
from .files.cache import digest
from .files.text import number_or_nan, one_line
from .files.yaml_files import did_you_mean, read_mapping
from .runs.thresholds import THRESHOLD_NAMES, Thresholds, thresholds_from

SETTINGS_SCHEMA = 1
CHOICES = {
    "target": ("auto", "rocm", "cuda", "cpu"),
    "size": ("auto", "full", "small"),
    "policy": ("fusion", "strict"),
    "precision": ("fp32", "fp16", "bf16"),
    "arch": ("gfx950", "gfx942"),
    "baseline": ("eager", "compile"),
}
BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
# In a settings file, and no part of an evaluation.
_OTHER_KEYS = (*THRESHOLD_NAMES, "submitter")
_LEAST = {"seed": 0, "trials": 3, "timed_calls": 5, "warmup_calls": 1}


def secret_seed() -> int:
    # Fifteen digits survive a spreadsheet.
    return secrets.randbelow(10**15)


@dataclass(frozen=True)
class Settings:
    """docs/reference.md describes each field."""

    target: str = "auto"
    size: str = "auto"
    policy: str = "fusion"
    arch: str = "gfx950"
    seed: int = field(default_factory=secret_seed)
    trials: int = 12
    precision: str = "fp32"
    tolerance: float = 1e-4
    tolerance_16bit: float = 1e-2
    tolerance_extreme: float = 1e-2
    tf32: bool = False
    sanitizer: bool = True
    warmup_calls: int = 3
    timed_calls: int = 20
    timing_precision: float = 0.01
    baseline: str = "eager"
    profile: bool = False
    profile_timeout_s: float = 120.0
    timeout_s: float = 300.0
    build_timeout_s: float = 900.0
    memory_limit_gib: float = 16.0
    include_paths: tuple[str, ...] = ()

    def digest(self) -> str:
        """A name for everything but the seed, which a resumed run takes from its rows."""
        return digest({**asdict(self), "seed": None})


def load_settings(config: Path | None, flags: Mapping[str, Any]) -> Settings:
    """The defaults, overridden by the file `config`, overridden by the flags that were given."""
    return settings_and_thresholds(config, flags)[0]


def settings_and_thresholds(
    config: Path | None, flags: Mapping[str, Any]
) -> tuple[Settings, Thresholds]:
    values = settings_in(config)
    others = {name: values.pop(name) for name in _OTHER_KEYS if name in values}
    for name, value in flags.items():
        if name in _OTHER_KEYS:
            raise UsageError(f"{name} bears only on a whole run. Leave it out.")
        if value is not None:
            values[name] = _checked(name, value, f"the {name.removesuffix('_s')}")
    return Settings(**values), thresholds_from(others, str(config))


def settings_in(config: Path | None) -> dict[str, Any]:
    values = {}
    for key, value in read_mapping(config, SETTINGS_SCHEMA).items() if config else ():
        # Also as the flag is spelled, or as words.
        words = key.lower().replace("-", " ").replace("_", " ").split()
        name = "_".join(words).removeprefix("kb_")
        if name in values:
            raise UsageError(f"{config} sets {name} twice. Keep one.")
        where = f"{config}: {one_line(key[:100])}"
        values[name] = value if name in _OTHER_KEYS else _checked(name, value, where, config)
    return values


def changed_settings(settings: Settings, changes: Mapping[str, Any], where: str) -> Settings:
    checked = {name: _checked(name, value, f"{where}: {name}") for name, value in changes.items()}
    return replace(settings, **checked)


def _checked(name: str, value: Any, where: str, file: Path | None = None) -> Any:
    kinds = {item.name: item.type for item in fields(Settings)}
    if name not in kinds:
        known = [*kinds, *_OTHER_KEYS]
        raise UsageError(
            f"{where} is not a setting.{did_you_mean(name, known)} "
            f"The settings are {', '.join(known)}."
        )
    if name == "include_paths":
        return _folders(value, where, file.parent if file else Path())
    if isinstance(value, list | dict):
        raise UsageError(f"{where} takes one value. Write it on the same line, with no brackets.")
    if not (text := unicodedata.normalize("NFKC", str(value)).strip().lower()):
        raise UsageError(f"{where} has no value. Give it one, or leave it out for the default.")
    if name in CHOICES:
        if text not in CHOICES[name]:
            raise UsageError(f"{where} must be one of {', '.join(CHOICES[name])}, not {value!r}.")
        return text
    if kinds[name] is bool:
        if text not in BOOLEANS:
            raise UsageError(f"{where} must be true or false, not {value!r}.")
        return BOOLEANS[text]
    if kinds[name] is int:
        if text.isdecimal() and len(text) > 19:
            raise UsageError(f"{where} is too large. Give it at most 19 digits.")
        if not text.isdecimal() or int(text) < _LEAST[name]:
            raise UsageError(
                f"{where} must be a whole number, {_LEAST[name]} or more, not {value!r}."
            )
        return int(text)
    return positive_number(value, where)


def _folders(value: object, where: str, base: Path) -> tuple[str, ...]:
    given = value if isinstance(value, list | tuple) else [value] * bool(value)
    folders = [os.path.realpath(base / os.path.expanduser(str(path))) for path in given]
    if absent := [folder for folder in folders if not os.path.isdir(folder)]:
        raise UsageError(f"{where}: {absent[0]} is not a folder. Check the path.")
    return tuple(folders)


def positive_number(value: object, where: str) -> float:
    number = number_or_nan(str(value))
    if not 0 < number < math.inf:
        raise UsageError(f"{where} must be a number above 0, with no unit, not {value!r}.")
    return number
