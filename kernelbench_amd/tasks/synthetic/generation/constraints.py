"""What a task has to be, in the structured form. docs/tasks.md describes it."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

from ....errors import UsageError
from ....files.schema import SCHEMA, Rule, checked_options, one_of, option_types, section, whole
from ....files.yaml_files import read_mapping
from ..module_text import LAYOUTS
from ..operator_templates import OPERATORS

PACKAGED_CONSTRAINTS = Path(__file__).with_name("constraints.yaml")
PRODUCT_CONSTRAINTS = Path(__file__).with_name("products.yaml")
KINDS = {
    "matmul": ("batched", "transposed", "triangular"),
    "convolution": (
        *("strided", "padded", "dilated", "grouped"),
        *("depthwise", "pointwise", "transposed", "asymmetric"),
    ),
}
PLAIN, ANY = "plain", "any"
CONFLICTS = (
    {"grouped", "depthwise"},
    *({"pointwise", kind} for kind in ("padded", "dilated", "depthwise", "asymmetric")),
)
STEP_NAMES = (*OPERATORS, *KINDS, "residual", "branches", "second_input")
_MOST_STEPS, _MOST_SHAPES = 32, 16


class DoesNotFit(Exception):
    """This draw cannot meet the constraint."""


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
_MatmulKind = Annotated[str, one_of(*KINDS["matmul"], PLAIN, ANY)]
_ConvolutionKind = Annotated[str, one_of(*KINDS["convolution"], PLAIN, ANY)]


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
    matmul: Annotated[tuple[_MatmulKind, ...], Rule(read=_words)] = field(default=(), repr=False)
    convolution: Annotated[tuple[_ConvolutionKind, ...], Rule(read=_words)] = field(
        default=(), repr=False
    )
    shapes: Annotated[int, whole(1, lt=_MOST_SHAPES + 1)] = field(default=1, repr=False)

    @property
    def identity(self) -> str:
        """The last fields count only if they are set, so that a run from before them resumes."""
        later = (self.matmul, self.convolution, self.shapes)
        return repr(self) + repr(later) * (later != ((), (), 1))

    @property
    def wanted(self) -> set[str]:
        return {*self.operators, *self.include}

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
    found = _with_its_product(found, where)
    if both := set(found.exclude) & found.wanted:
        raise UsageError(f"{where} both wants and excludes {min(both)}. Drop one.")
    if (depth := found.depth) and (len(depth) > 2 or not depth[0] <= depth[-1] <= _MOST_STEPS):
        raise UsageError(f"{where}: depth is a number up to {_MOST_STEPS}, or a range such as 3-5.")
    layout = _layout(found.layout, len(found.shape), where) if found.shape else found.layout
    return replace(found, layout=layout, depth=(depth[0], depth[-1]) if depth else None)


def _with_its_product(found: Constraint, where: str) -> Constraint:
    """A product whose kinds are given comes first, unless it has a place already."""
    for name in KINDS:
        kinds = set(getattr(found, name))
        if PLAIN in kinds and len(kinds) > 1:
            raise UsageError(f"{where}: a {PLAIN} {name} is of no other kind. Give it alone.")
        if both := next((sorted(pair) for pair in CONFLICTS if pair <= kinds), None):
            raise UsageError(f"{where}: no {name} is both {' and '.join(both)}. Drop one.")
        if kinds and name not in found.wanted:
            start = found.operators[:1] == ("second_input",)
            operators = (*found.operators[:start], name, *found.operators[start:])
            found = replace(found, operators=operators)
    return found


def _layout(given: str | None, rank: int, where: str) -> str:
    fits = [n for n, (axes, _) in LAYOUTS.items() if len(axes) == rank and given in (None, n)]
    if len(fits) != 1:
        ranks = ", ".join(f"{name} has {len(axes)}" for name, (axes, _) in LAYOUTS.items())
        raise UsageError(f"{where}: give a layout with as many axes as the shape ({ranks}).")
    return fits[0]
