"""What a task has to be, in the structured form. docs/tasks.md describes it."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from ....errors import UsageError
from ....files.schema import SCHEMA, Rule, checked_options, one_of, option_types, section, whole
from ....files.yaml_files import read_mapping
from ..module_text import LAYOUTS
from ..operator_templates import OPERATORS

PACKAGED_CONSTRAINTS = Path(__file__).with_name("constraints.yaml")
STEP_NAMES = (*OPERATORS, "residual", "branches", "second_input")
_MOST_STEPS = 32


def _words(value: object) -> list[str]:
    text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
    return [word.strip().lower() for word in text.split(",") if word.strip()]


def _steps(value: object) -> list[str]:
    if len(words := _words(value)) > _MOST_STEPS:
        raise ValueError(f"has more than {_MOST_STEPS} operators. Give fewer.")
    return [re.sub(r"[ -]+", "_", word) for word in words]


def _numbers(value: object) -> list[str]:
    return [part for word in _words(value) for part in re.split(r"\s*(?:x|-|to)\s*", word)]


_Text = Annotated[str, Rule(read=str)]
_Layout = Annotated[str, one_of(*LAYOUTS)]
_Steps = Annotated[tuple[Annotated[str, one_of(*STEP_NAMES)], ...], Rule(read=_steps)]
_Numbers = Annotated[tuple[Annotated[int, whole(1, int, lt=10**9)], ...], Rule(read=_numbers)]


@dataclass(frozen=True)
class Constraint:
    name: _Text = ""
    description: _Text = ""
    layout: str | None = None
    shape: _Numbers = ()
    operators: _Steps = ()
    include: _Steps = ()
    exclude: _Steps = ()
    depth: tuple[int, int] | None = None

    @property
    def is_structured(self) -> bool:
        return self != Constraint(self.name, self.description)


def read_constraints(path: Path) -> list[Constraint]:
    """One constraint, or several under their names."""
    content = read_mapping(path, SCHEMA)
    if not content:
        raise UsageError(f"{path} is empty. Write, for one, `operators: [linear, activation]`.")
    if not all(isinstance(value, dict) for value in content.values()):
        content = {path.stem: content}
    return [_constraint(name, given, f"{path}: {name}") for name, given in content.items()]


def _constraint(name: str, given: dict[str, Any], where: str) -> Constraint:
    kinds = option_types(Constraint) | {"layout": _Layout, "depth": _Numbers}
    filled = {key: value for key, value in section(given, where).items() if value}
    found = Constraint(**checked_options(kinds, {"name": name, **filled}, where))
    if both := set(found.exclude) & {*found.operators, *found.include}:
        raise UsageError(f"{where} both wants and excludes {min(both)}. Drop one.")
    if (depth := found.depth) and (len(depth) > 2 or not depth[0] <= depth[-1] <= _MOST_STEPS):
        raise UsageError(f"{where}: depth is a number up to {_MOST_STEPS}, or a range such as 3-5.")
    layout = _layout(found.layout, len(found.shape), where) if found.shape else found.layout
    return replace(found, layout=layout, depth=(depth[0], depth[-1]) if depth else None)


def _layout(given: str | None, rank: int, where: str) -> str:
    fits = [n for n, (axes, _) in LAYOUTS.items() if len(axes) == rank and given in (None, n)]
    if len(fits) != 1:
        ranks = ", ".join(f"{name} has {len(axes)}" for name, (axes, _) in LAYOUTS.items())
        raise UsageError(f"{where}: give a layout with as many axes as the shape ({ranks}).")
    return fits[0]
