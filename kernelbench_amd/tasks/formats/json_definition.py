"""Reads a definition of SOL-ExecBench's or FlashInfer-Bench's."""

import ast
import re
from dataclasses import replace
from pathlib import Path

from .expressions import arithmetic, names_in, value_of
from .fields import Field, FilesRead, Unjudgeable, json_field
from .named_axes import ListedCase, NamedAxes, Operand, OperatorTask, named_entries, operand_of
from .python_files import function_in, parsed_code
from .random_inputs import draw_by_name, draw_by_type
from .workload_records import case_of, workloads_of

_OPERAND = '{"x": {"shape": ["tokens", "width"], "dtype": "bfloat16"}}'


def read_definition(path: Path, files: FilesRead) -> OperatorTask:
    definition = json_field(files.text(path), str(path))
    name = definition["name"].text()
    _require_one_answer(name, definition)
    axes = _axes(definition["axes"])
    given = named_entries(definition["inputs"], _OPERAND)
    inputs = {key: _operand(entry, axes) for key, entry in given.items()}
    outputs = named_entries(definition["outputs"], _OPERAND, inputs)
    if not outputs:
        definition["outputs"].refuse("is empty", f"Declare each output, as {_OPERAND}.")
    is_flashinfers = "definitions" in path.parts[-4:-1] or bool(definition["tags"])
    code, functions = _reference(definition, list(inputs), allows_other_names=is_flashinfers)
    constraints, has_other_constraints = _constraints(definition["constraints"], axes)

    cases = []
    for record in workloads_of(path, definition, axes, files):
        cases.append(case := case_of(record, path, axes, inputs, files))
        for text in constraints:
            if not value_of(text, case.sizes):
                record["axes"].refuse(f"breaks the constraint `{text}`", "Change one or the other.")
        if case.generated and "generator" not in functions:
            record["inputs"][case.generated[0]].refuse(
                "is custom, and the definition has no custom_inputs_entrypoint",
                "Name there the function of its reference that makes the inputs.",
            )
    if not any(case.generated for case in cases):
        functions.pop("generator", None)
    for key, operand in inputs.items():
        described, is_square = str(given[key]["description"].value), _is_square(operand, cases)
        by_name = draw_by_name(key, operand, described, is_square, code)
        inputs[key] = replace(operand, draw=draw_by_type(operand) if is_flashinfers else by_name)
    return OperatorTask(
        "definition",
        f"{name}: {definition['description'].value}" if definition["description"] else name,
        axes,
        inputs,
        {key: _operand(entry, axes) for key, entry in outputs.items()},
        cases,
        {"reference": (f"the reference in {path.name}", code)},
        functions,
        constraints,
        # A generator was written for the listed shapes, and no range says for which others.
        has_hidden_rules=has_other_constraints or "generator" in functions,
        extras={"destinations": "empty" if is_flashinfers else "zeros"},
    )


def _require_one_answer(name: str, definition: Field) -> None:
    """FlashInfer-Bench has a checker of its own for each of these."""
    if definition["op_type"].value == "sampling":
        raise Unjudgeable(
            "the task samples at random, so only a test of frequencies could judge it"
        )
    if name.startswith("dsa_topk_indexer"):
        raise Unjudgeable("the task lets a kernel give its indices in any order")


def _axes(given: Field) -> NamedAxes:
    axes, derived = NamedAxes(), {}
    example = '{"tokens": {"type": "var"}, "width": {"type": "const", "value": 4096}}'
    for name, axis in named_entries(given, example).items():
        implied = "const" if axis["value"] else "expr" if axis["expression"] else "var"
        kind = axis["type"].choice(("const", "var", "expr")) if axis["type"] else implied
        if kind == "const":
            axes.fixed[name] = axis["value"].whole()
        elif kind == "var":
            axes.variable[name] = {}
        else:
            derived[name] = axis["expression"]
            derived[name].text('arithmetic over axes, as "2 * heads"')
    axes.derive(derived)
    return axes


def _operand(given: Field, axes: NamedAxes) -> Operand:
    is_a_number = "shape" in given.entries() and given["shape"].value is None
    return operand_of(given, axes.names, is_a_number)


def _reference(
    definition: Field, inputs: list[str], allows_other_names: bool
) -> tuple[str, dict[str, tuple[str, str]]]:
    reference, entry = definition["reference"], definition["custom_inputs_entrypoint"]
    code = reference.text("Python source that defines a function `run`").replace("\r\n", "\n")
    tree = parsed_code(code, reference)
    if re.search(r"^\s*(import|from) triton\b", code, re.MULTILINE):
        raise Unjudgeable("its reference is a Triton kernel, and the judge needs one in PyTorch")
    if run := function_in(tree, "run", reference):
        names = [each.arg for each in (*run.args.posonlyargs, *run.args.args)]
        needed = len(names) - len(run.args.defaults)
        pairs = zip(names, inputs, strict=False)
        is_misnamed = any(a != b and (a in inputs or not allows_other_names) for a, b in pairs)
        if needed > len(inputs) or is_misnamed or (inputs[len(names) :] and not run.args.vararg):
            reference.refuse(
                f"has run({', '.join(names)}), and the inputs are {', '.join(inputs)}",
                "Give `run` one parameter for each input, in the same order.",
            )
    functions = {"reference": ("reference", "run")}
    if entry:
        function_in(tree, entry.text(), entry)
        functions["generator"] = ("reference", entry.value)
    return code, functions


def _constraints(given: Field, axes: NamedAxes) -> tuple[list[str], bool]:
    """Those over the axes alone, and whether there are others, as on the values of a tensor."""
    trees = [arithmetic(each.text(), allows_logic=True) for each in given.items()]
    texts = [ast.unparse(tree) for tree in trees if tree]
    texts = [text for text in texts if set(names_in(text)) <= set(axes.names)]
    return texts, len(texts) < len(trees)


def _is_square(operand: Operand, cases: list[ListedCase]) -> bool:
    last = (operand.shape or [])[-2:]
    return len(last) == 2 and all(len({value_of(n, c.sizes) for n in last}) == 1 for c in cases)
