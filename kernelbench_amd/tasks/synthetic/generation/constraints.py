"""What a task has to be, in the structured form. docs/synthetic.md describes it."""

import re
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from ....errors import UsageError
from ....files.yaml_files import did_you_mean, read_mapping
from ..module_text import LAYOUTS
from ..operator_templates import OPERATORS

PACKAGED_CONSTRAINTS = Path(__file__).with_name("constraints.yaml")
STEP_NAMES = (*OPERATORS, "residual", "branches", "second_input")
_SCHEMA, _MOST_STEPS = 1, 32


@dataclass(frozen=True)
class Constraint:
    name: str = ""
    description: str = ""
    layout: str | None = None
    shape: tuple[int, ...] = ()
    operators: tuple[str, ...] = ()
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    depth: tuple[int, int] | None = None

    @property
    def is_structured(self) -> bool:
        return self != Constraint(self.name, self.description)


def read_constraints(path: Path) -> list[Constraint]:
    """One constraint, or several under their names."""
    content = read_mapping(path, _SCHEMA)
    if not content:
        raise UsageError(f"{path} is empty. Write, for one, `operators: [linear, activation]`.")
    if not all(isinstance(value, dict) for value in content.values()):
        content = {path.stem: content}
    return [_constraint(name, given, f"{path}: {name}") for name, given in content.items()]


def _constraint(name: str, given: dict[str, Any], where: str) -> Constraint:
    keys = [item.name for item in fields(Constraint)]
    given = {key.strip().lower(): value for key, value in given.items()}
    for key in given.keys() - keys:
        listed = ", ".join(keys)
        raise UsageError(f"{where}: {key} is no key.{did_you_mean(key, keys)} They are {listed}.")
    steps = {key: _steps(given.get(key, []), where) for key in ("operators", "include", "exclude")}
    if both := set(steps["exclude"]) & {*steps["operators"], *steps["include"]}:
        raise UsageError(f"{where} both wants and excludes {min(both)}. Drop one.")
    shape, depth = (_numbers(given.get(key, []), f"{where}: {key}") for key in ("shape", "depth"))
    if depth and (len(depth) > 2 or not depth[0] <= depth[-1] <= _MOST_STEPS):
        raise UsageError(f"{where}: depth is a number up to {_MOST_STEPS}, or a range such as 3-5.")
    return Constraint(
        str(given.get("name", name)),
        str(given.get("description", "")),
        _layout(str(given.get("layout", "")).lower(), len(shape), where),
        shape,
        depth=(depth[0], depth[-1]) if depth else None,
        **steps,
    )


def _layout(given: str, rank: int, where: str) -> str | None:
    if given and given not in LAYOUTS:
        raise UsageError(f"{where}: layout must be one of {', '.join(LAYOUTS)}, not {given!r}.")
    if not rank:
        return given or None
    fits = [n for n, (axes, _) in LAYOUTS.items() if len(axes) == rank and given in ("", n)]
    if len(fits) != 1:
        ranks = ", ".join(f"{name} has {len(axes)}" for name, (axes, _) in LAYOUTS.items())
        raise UsageError(f"{where}: give a layout with as many axes as the shape ({ranks}).")
    return fits[0]


def _words(value: object) -> list[str]:
    text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
    return [word.strip().lower() for word in text.split(",") if word.strip()]


def _steps(value: object, where: str) -> tuple[str, ...]:
    names = [re.sub(r"[ -]+", "_", word) for word in _words(value)]
    for name in set(names) - set(STEP_NAMES):
        raise UsageError(
            f"{where}: {name} is no operator.{did_you_mean(name, STEP_NAMES)} "
            f"They are {', '.join(STEP_NAMES)}."
        )
    if len(names) > _MOST_STEPS:
        raise UsageError(f"{where} has more than {_MOST_STEPS} operators. Give fewer.")
    return tuple(names)


def _numbers(value: object, where: str) -> tuple[int, ...]:
    words = [part for word in _words(value) for part in re.split(r"\s*(?:x|-|to)\s*", word)]
    if not all(word.isdecimal() and len(word) < 10 and int(word) for word in words):
        raise UsageError(f"{where} takes whole numbers above 0, not {value!r}.")
    return tuple(map(int, words))
