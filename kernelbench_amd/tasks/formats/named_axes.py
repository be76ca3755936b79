"""An operator whose tensors are described by named axes, whichever format it came in."""

import graphlib
import keyword
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from .expressions import names_in, size_expression, value_of
from .fields import Field

Scalar = bool | int | float
FLOATS = ("float64", "float32", "float16", "bfloat16")
FP8 = ("float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz")
FP4, SCALE = "float4_e2m1fn_x2", "float8_e8m0fnu"
INTEGERS = ("int64", "int32", "int16", "int8", "uint8")
_DTYPES = {name: name for name in (*FLOATS, *FP8, SCALE, FP4, *INTEGERS, "bool")}
_DTYPES["float4_e2m1"] = FP4
MOST_CASES = 256


@dataclass
class NamedAxes:
    fixed: dict[str, int] = field(default_factory=dict)
    variable: dict[str, dict[str, int]] = field(default_factory=dict)
    """The `min`, `max` and `multiple_of` of each, if it declares them."""
    derived: dict[str, str] = field(default_factory=dict)
    """Each comes after those that it needs."""

    @property
    def names(self) -> list[str]:
        return [*self.fixed, *self.variable, *self.derived]

    def derive(self, fields: Mapping[str, Field]) -> None:
        texts = {n: size_expression(f, [*self.names, *fields]) for n, f in fields.items()}
        needs = {name: [n for n in names_in(texts[name]) if n in texts] for name in texts}
        try:
            order = list(graphlib.TopologicalSorter(needs).static_order())
        except graphlib.CycleError as error:
            fields[error.args[1][0]].refuse("depends on itself", "Write it over the other axes.")
        self.derived = {name: texts[name] for name in order}

    def sizes_of(self, given: Field) -> dict[str, int]:
        """Those of every axis, from the `axes` of one case."""
        entries = given.entries()
        for name, entry in entries.items():
            entry.require_one_of(name, self.names, "an axis")
        sizes = dict(self.fixed)
        for name, bounds in self.variable.items():
            entry = entries.get(name, Field(None, given.file, f"{given.name}.{name}"))
            sizes[name] = size = entry.whole()
            step = bounds.get("multiple_of", 1)
            if not bounds.get("min", 0) <= size <= bounds.get("max", size) or size % step:
                declared = ", ".join(f"{key} {value}" for key, value in bounds.items())
                entry.refuse(f"is {size}, and that axis has {declared}", "Change one or the other.")
        for name, text in self.derived.items():
            sizes[name] = size_from(given, text, sizes)
        for name, entry in entries.items():
            if entry.whole() != sizes[name]:
                entry.refuse(f"is {entry.value}, and is defined as {sizes[name]}", "Leave it out.")
        return sizes


def size_from(case: Field, text: str, sizes: Mapping[str, int]) -> int:
    exact = value_of(text[3:] if text.startswith("int(") else text, sizes)
    if not isinstance(exact, int | float) or not 0 <= exact < 2**62 or exact % 1:
        case.refuse(
            f"makes the size `{text}` {'undefined' if exact is None else exact}",
            "Change the sizes or the expression, so that it is a whole number, 0 or more.",
        )
    return int(exact)


@dataclass(frozen=True)
class Operand:
    shape: list[str] | None
    """Each length, as Python over the axes. None for a number."""
    dtype: str
    draw: str = ""
    """Python that makes a random one, with `{shape}` where its shape goes."""


def operand_of(given: Field, axes: Collection[str], is_a_number: bool = False) -> Operand:
    dtype = _DTYPES[given["dtype"].choice(_DTYPES)]
    if is_a_number:
        return Operand(None, dtype)
    lengths = given["shape"].items('["tokens", "width"]')
    return Operand([size_expression(length, axes) for length in lengths], dtype)


def named_entries(given: Field, example: str, taken: Collection[str] = ()) -> dict[str, Field]:
    """Those of a mapping whose keys become names in Python."""
    entries = given.entries(example)
    for name, entry in entries.items():
        if not name.isidentifier() or keyword.iskeyword(name):
            entry.refuse("is no name that Python allows", "Use letters, digits and _.")
        if name in taken:
            entry.refuse("has a name that is declared twice", "Rename one of the two.")
    return entries


@dataclass(frozen=True)
class ListedCase:
    name: str
    sizes: dict[str, int]
    scalars: dict[str, Scalar] = field(default_factory=dict)
    stored: dict[str, tuple[str, str]] = field(default_factory=dict)
    """For each input that is read from a file, the file's path from the task's, and its key."""
    generated: tuple[str, ...] = ()
    """The inputs that the task's own function makes."""
    is_timed: bool = True


@dataclass(frozen=True)
class OperatorTask:
    format: str
    """The name of its template."""
    description: str
    axes: NamedAxes
    inputs: dict[str, Operand]
    outputs: dict[str, Operand]
    cases: list[ListedCase]
    code: dict[str, tuple[str, str]]
    """By the name of each module of the task's own, where a user finds it, and its source."""
    functions: dict[str, tuple[str, str]]
    """The module and the name of its `reference`, and of any `generator` or `layout`."""
    constraints: list[str] = field(default_factory=list)
    has_hidden_rules: bool = False
    """Something that no expression over the axes states ties its inputs to its sizes."""
    mutable: list[str] = field(default_factory=list)
    extras: dict[str, Any] = field(default_factory=dict)
    """For its template."""
