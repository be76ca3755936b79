"""Reads a task in AgentKernelArena's schema 3."""

import ast
import os
from dataclasses import replace
from pathlib import Path

from ...files.yaml_files import read_mapping
from .fields import Field, FilesRead, Unjudgeable, json_field
from .named_axes import (
    MOST_CASES,
    ListedCase,
    NamedAxes,
    Operand,
    OperatorTask,
    Scalar,
    named_entries,
    operand_of,
    size_from,
)
from .python_files import function_in, parsed_code
from .random_inputs import draw_as_declared

_SCHEMA = 3
_ARCHS = ("gfx950", "gfx942")
_ORDERS = ("fixed", "any_in_full_rows")
_LOADED_LANGUAGES = ("hip", "triton")
_TENSOR = "{x: {kind: tensor, shape: [tokens, width], dtype: bfloat16}}"


def read_contract(path: Path, files: FilesRead) -> OperatorTask:
    files.text(path)
    task = Field(read_mapping(path, _SCHEMA), str(path))
    if (version := task["schema_version"].whole()) != _SCHEMA:
        task["schema_version"].refuse(f"is {version}", f"Use a task of schema {_SCHEMA}.")
    archs = _archs(task)
    interface = task["interface"]
    axes = _axes(interface)
    given = named_entries(interface["inputs"], _TENSOR)
    inputs = {name: _input(entry, axes) for name, entry in given.items()}
    mutable = interface["mutable"].items()
    for entry in mutable:
        tensors = [name for name in inputs if inputs[name].shape is not None]
        entry.require_one_of(entry.text(), tensors, "a tensor among the inputs")
    outputs = named_entries(interface["outputs"], "" if mutable else _TENSOR, inputs)
    if not (outputs or mutable):
        interface["outputs"].refuse("is empty", "Declare an output, or a mutable input.")

    generated = tuple(n for n, each in inputs.items() if each.shape is not None and not each.draw)
    entries = {"reference": task["reference"], "layout": interface["layout"]}
    entries |= {"generator": interface["generator"]} if generated else {}
    code: dict[str, tuple[str, str]] = {}
    functions = {
        role: _function(entry, path.parent, code, files)
        for role, entry in entries.items()
        if entry or role != "layout"
    }
    operands = {name: operand_of(entry, axes.names) for name, entry in outputs.items()}
    lengths = [n for each in (*inputs.values(), *operands.values()) for n in each.shape or []]
    cases = []
    for case in _cases(task["workloads"], path.parent, files):
        sizes = axes.sizes_of(case["axes"])
        for length in lengths:
            size_from(case["axes"], length, sizes)
        checks = [each.choice(("correctness", "performance")) for each in case["checks"].items()]
        name, scalars = str(case["id"].value or ""), _scalars(case["scalars"], given, inputs)
        is_timed = "performance" in checks or not checks
        cases.append(ListedCase(name, sizes, scalars, {}, generated, is_timed))
    return OperatorTask(
        "arena",
        str(task["description"].value or ""),
        axes,
        inputs,
        operands,
        cases,
        code,
        functions,
        mutable=[entry.value for entry in mutable],
        extras={
            "archs": archs,
            "baseline": _baseline(task["baseline"], path.parent, files),
            "is_unordered": bool(order := task["element_order"])
            and order.choice(_ORDERS) != "fixed",
        },
    )


def _archs(task: Field) -> list[str]:
    """Those that it is for, if it says. Raises for a task that cannot be judged on any."""
    if task["distributed"]:
        raise Unjudgeable("the task runs on several cards, and the judge uses one")
    if not (support := task["platform_support"]):
        return []
    if support["status"].value == "skip":
        raise Unjudgeable(f"the task is marked to be skipped: {support['skip_reason'].value}")
    wanted = support["required_arch"]
    names = [
        each.text() for each in ([wanted] if isinstance(wanted.value, str) else wanted.items())
    ]
    if names and not set(names) & set(_ARCHS):
        raise Unjudgeable(f"the task is only for {' or '.join(names)}")
    return [name for name in _ARCHS if name in names]


def _axes(interface: Field) -> NamedAxes:
    axes = NamedAxes()
    interface.entries("{axes: ..., inputs: ..., outputs: ...}")
    example = "{tokens: {kind: var, min: 1, max: 8192}, width: {kind: const, value: 4096}}"
    for name, axis in named_entries(interface["axes"], example).items():
        if axis["kind"].choice(("var", "const")) == "const":
            axes.fixed[name] = axis["value"].whole()
            continue
        bounds = axes.variable[name] = {"min": axis["min"].whole()}
        bounds["max"] = axis["max"].whole(bounds["min"])
        if axis["multiple_of"]:
            bounds["multiple_of"] = axis["multiple_of"].whole(1)
    axes.derive(named_entries(interface["derived_axes"], "", axes.names))
    return axes


def _input(given: Field, axes: NamedAxes) -> Operand:
    if given["kind"] and given["kind"].choice(("tensor", "scalar")) == "scalar":
        return operand_of(given, axes.names, is_a_number=True)
    operand = operand_of(given, axes.names)
    return replace(operand, draw=draw_as_declared(given, operand))


def _function(
    entry: Field, folder: Path, code: dict[str, tuple[str, str]], files: FilesRead
) -> tuple[str, str]:
    entry.entries("{file: reference.py, symbol: reference}")
    path = files.named(entry["file"], folder)
    if not path.stem.isidentifier():
        entry["file"].refuse("is no name that Python can import", "Use letters, digits and _.")
    function_in(_with_helpers(path, code, files), entry["symbol"].text(), entry["symbol"])
    return path.stem, entry["symbol"].value


def _with_helpers(path: Path, code: dict[str, tuple[str, str]], files: FilesRead) -> ast.Module:
    """Adds the file to `code`, with those beside it that it imports."""
    code[path.stem] = (path.name, files.text(path))
    tree = parsed_code(code[path.stem][1], Field(None, str(path)))
    for node in ast.walk(tree):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        for name in [node.module] if isinstance(node, ast.ImportFrom) and node.module else names:
            if name not in code and (helper := path.with_name(f"{name}.py")).is_file():
                _with_helpers(helper, code, files)
    return tree


def _cases(named: Field, folder: Path, files: FilesRead) -> list[Field]:
    path = files.named(named if named else replace(named, value="workloads.json"), folder)
    listed = json_field(files.texts[path], str(path))["cases"]
    cases = listed.items('[{"id": "t1", "axes": {"tokens": 1}, "checks": ["correctness"]}]')
    if not 0 < len(cases) <= MOST_CASES:
        listed.refuse(f"has {len(cases)} cases", f"List from 1 to {MOST_CASES}.")
    return cases


def _scalars(case: Field, given: dict[str, Field], inputs: dict[str, Operand]) -> dict[str, Scalar]:
    names = [name for name, operand in inputs.items() if operand.shape is None]
    entries = case.entries()
    for name, entry in entries.items():
        entry.require_one_of(name, names, "a scalar among the inputs")
    scalars: dict[str, Scalar] = {}
    for name in names:
        value, dtype = entries.get(name, given[name]["default"]), inputs[name].dtype
        if value.value is None:
            value.refuse(f"is missing, and so is {case.name}.{name}", "Give one of the two.")
        if dtype == "bool":
            scalars[name] = value.flag(False)
        else:
            scalars[name] = value.integer() if "int" in dtype else float(value.scalar("a number"))
    return scalars


def _baseline(given: Field, folder: Path, files: FilesRead) -> str:
    """Its entry file, if the judge can load that as a submission."""
    if not given or given["language"].value not in _LOADED_LANGUAGES:
        return ""
    entry = files.named(given["entry"], folder)
    for path in sorted(entry.parent.iterdir()) if entry.parent != folder else []:
        if path.is_file() and path.suffix in (".py", ".hip", ".h", ".hpp", ".cuh"):
            files.text(path)
    return os.path.relpath(entry, folder)
