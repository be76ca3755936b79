"""The axes and the shapes that a task declares. docs/workloads.md describes them."""

import ast
import difflib
import re
import reprlib
import unicodedata
from bisect import bisect_right
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..files.yaml_files import did_you_mean

AXES, SHAPES, CONSTRAINTS = NAMES = ("WORKLOAD_AXES", "WORKLOAD_SHAPES", "WORKLOAD_CONSTRAINTS")
MOST_SHAPES = 256
_RANGE_KEYS = ("min", "max", "multiple_of", "values")
_LARGEST_SIZE = 2**62
_AXIS_EXAMPLE = '{"min": 1, "max": 4096}'
_LONGEST_SHOWN = 60


class BadShapes(ValueError):
    """Its text starts with the field at fault, and ends with the cure."""


@dataclass(frozen=True)
class DeclaredAxis:
    sizes: range | tuple[int, ...]
    """In rising order."""

    def at_most(self, limit: float) -> int:
        """The largest size up to `limit`, or else the least."""
        return self.sizes[max(bisect_right(self.sizes, limit) - 1, 0)]

    def describe(self) -> str:
        if not isinstance(sizes := self.sizes, range):
            return " or ".join(map(str, sizes))
        return f"from {sizes[0]} to {sizes[-1]}" + f", a multiple of {sizes.step}" * (
            sizes.step > 1
        )


@dataclass(frozen=True)
class Shape:
    constants: dict[str, Any]
    """It has every constant that any shape of its task sets."""
    name: str = ""
    is_timed: bool = True

    def shown(self) -> dict[str, Any]:
        """The constants that a row states. Others may be whole tables."""
        return {
            name: value
            for name, value in self.constants.items()
            if not name.startswith("_") and _is_short_and_plain(value)
        }

    def describe(self) -> str:
        return shape_text(self.shown()) or self.name


@dataclass(frozen=True)
class DeclaredShapes:
    axes: dict[str, DeclaredAxis]
    listed: list[Shape]
    constraints: list[str]

    @property
    def ranged(self) -> dict[str, DeclaredAxis]:
        return {name: axis for name, axis in self.axes.items() if len(axis.sizes) > 1}

    @property
    def varying(self) -> set[str]:
        first = self.listed[0].constants
        values = (pair for shape in self.listed for pair in shape.constants.items())
        return {*self.ranged, *(name for name, value in values if repr(value) != repr(first[name]))}

    def objection(self, namespace: Mapping[str, Any]) -> str | None:
        """Why the task's constants, as they are in `namespace`, are no shape of it."""
        for name, axis in self.axes.items():
            if type(size := namespace[name]) is not int or size not in axis.sizes:
                return f"has {name}={reprlib.repr(size)}, and that axis is {axis.describe()}"
        for index, text in enumerate(self.constraints):
            try:
                if not eval(text, dict(namespace)):
                    return f"breaks the constraint `{text}`"
            except ArithmeticError:
                return f"breaks the constraint `{text}`"
            except Exception as error:
                raise BadShapes(
                    f"{CONSTRAINTS}[{index}] cannot be worked out: {error}. Write an expression "
                    'over top-level constants, as "top_k <= experts".'
                ) from None
        return None

    def chosen(self, wanted: str) -> Shape:
        """By its number, by its name, or by sizes that replace those of the first."""
        text = unicodedata.normalize("NFKC", wanted).strip()
        if named := [shape for shape in self.listed if shape.name.lower() == text.lower()]:
            return named[0]
        if text.isdecimal() and len(text) < 9 and 1 <= int(text) <= len(self.listed):
            return self.listed[int(text) - 1]
        pairs = re.split(r"[\s,;]+", re.sub(r"\s*[=:]\s*", "=", text).strip(",; "))
        given = {name: _literal(value) for name, _, value in (p.partition("=") for p in pairs)}
        if len(given) == len(pairs) and all("=" in pair for pair in pairs):
            for shape in self.listed:
                if all(shape.constants.get(name, ...) == value for name, value in given.items()):
                    return shape
            first = self.listed[0].constants
            if all(name in self.axes or first.get(name, ...) == v for name, v in given.items()):
                return Shape(first | given)
        ways = [f"a number from 1 to {len(self.listed)}"]
        names = [shape.name for shape in self.listed if shape.name]
        ways += [f"a name such as {name}" for name in names[:1]]
        if sizes := {name: self.listed[0].constants[name] for name in self.axes}:
            ways.append(f"sizes such as {shape_text(sizes, ',')}")
        raise BadShapes(f"is no shape of this task. Give {', or '.join(ways)}.")


def shape_text(constants: Mapping[str, Any], separator: str = ", ") -> str:
    return separator.join(f"{name}={value}" for name, value in constants.items())


def may_declare_shapes(source: str) -> bool:
    return "WORKLOAD" in source


def shapes_in(namespace: Mapping[str, Any], assigned: Collection[str]) -> DeclaredShapes | None:
    """`namespace` is the task's, and `assigned` has the names that its top level assigns."""
    for name in assigned:
        meant = difflib.get_close_matches(name, NAMES, 1, cutoff=0.9)
        if meant and meant[0] not in namespace:
            raise BadShapes(f"{name} means nothing to the judge. Rename it {meant[0]}.")
    if not any(name in namespace for name in NAMES):
        return None
    axes = {
        name: _axis(given, f"{AXES}[{name!r}]")
        for name, given in _named(namespace.get(AXES, {}), AXES, assigned, _AXIS_EXAMPLE).items()
    }
    entries = _listed(namespace.get(SHAPES, [{}]), SHAPES, '[{"rows": 1}, {"rows": 256}]')
    if not 0 < len(entries) <= MOST_SHAPES:
        raise BadShapes(f"{SHAPES} has {len(entries)} shapes. List from 1 to {MOST_SHAPES}.")
    given = [_shape(entry, f"{SHAPES}[{index}]", assigned) for index, entry in enumerate(entries)]
    names = dict.fromkeys([*axes, *(name for shape in given for name in shape.constants)])
    usual = {name: namespace[name] for name in names}
    listed = [Shape(usual | shape.constants, shape.name, shape.is_timed) for shape in given]
    if not any(shape.is_timed for shape in listed):
        raise BadShapes(f'{SHAPES} has no timed shape. Remove "timed": False from one.')
    constraints = _listed(namespace.get(CONSTRAINTS, []), CONSTRAINTS, '["top_k <= experts"]')
    return DeclaredShapes(axes, listed, constraints)


def _named(given: object, field: str, assigned: Collection[str], example: str) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        raise BadShapes(
            f'{field} is {reprlib.repr(given)}. Make it a dict, as {{"rows": {example}}}.'
        )
    for name in given:
        if name not in assigned:
            raise BadShapes(
                f"{field} has {reprlib.repr(name)}, which is no top-level constant."
                f"{did_you_mean(str(name), assigned)} Assign it in the file, as `{name} = 256`."
            )
    return dict(given)


def _listed(given: object, field: str, example: str) -> list[Any]:
    if isinstance(given, str) or not isinstance(given, Sequence):
        raise BadShapes(f"{field} is {reprlib.repr(given)}. Make it a list, as {example}.")
    return list(given)


def _axis(given: object, field: str) -> DeclaredAxis:
    if not isinstance(given, Mapping):
        raise BadShapes(f"{field} is {reprlib.repr(given)}. Make it a dict, as {_AXIS_EXAMPLE}.")
    for key in given:
        if key not in _RANGE_KEYS:
            raise BadShapes(
                f"{field} has the key {reprlib.repr(key)}.{did_you_mean(str(key), _RANGE_KEYS)} "
                "Give it min and max, with multiple_of if need be, or else values."
            )
    if "values" in given:
        values = _listed(given["values"], f"{field}['values']", "[64, 128]")
        if len(given) > 1 or not values:
            raise BadShapes(f"{field} needs either a range or some values. Keep one of the two.")
        return DeclaredAxis(tuple(sorted(set(_sizes(values, f"{field}['values']")))))
    for key in ("min", "max"):
        if key not in given:
            raise BadShapes(f"{field} has no {key}. Give it both ends, as {_AXIS_EXAMPLE}.")
    (least,), (most,), (step,) = (
        _sizes([given.get(key, 1)], f"{field}[{key!r}]", key == "multiple_of")
        for key in _RANGE_KEYS[:3]
    )
    if not (sizes := range(least + -least % step, most + 1, step)):
        raise BadShapes(f"{field} has no size from its min to its max. Widen the range.")
    return DeclaredAxis(sizes)


def _sizes(values: list[Any], field: str, least: int = 0) -> Iterable[int]:
    for value in values:
        if type(value) is not int or not least <= value < _LARGEST_SIZE:
            raise BadShapes(
                f"{field} has {reprlib.repr(value)}. Give a whole number, {least:d} or more."
            )
    return values


def _shape(given: object, field: str, assigned: Collection[str]) -> Shape:
    constants = _named(given, field, [*assigned, "name", "timed"], "256")
    name, is_timed = constants.pop("name", ""), constants.pop("timed", True)
    if not isinstance(is_timed, bool):
        raise BadShapes(f"{field}['timed'] is {reprlib.repr(is_timed)}. Make it True or False.")
    if code := [key for key, value in constants.items() if callable(value)]:
        raise BadShapes(
            f"{field}[{code[0]!r}] is code. Give plain data, such as a number or a name."
        )
    return Shape(constants, str(name), is_timed)


def _literal(text: str) -> object:
    try:
        return ast.literal_eval(text[:100])
    except (ValueError, SyntaxError, TypeError):
        return text


def _is_short_and_plain(value: object) -> bool:
    items = value if isinstance(value, tuple | list) else [value]
    # JSON has no infinity.
    is_plain = all(type(v) in (bool, int, str) or (type(v) is float and v - v == 0) for v in items)
    return is_plain and len(repr(value)) <= _LONGEST_SHOWN
