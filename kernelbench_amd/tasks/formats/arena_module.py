"""A task's Python file in the form of AgentKernelArena's modules, which KernelBench's is not.

Its class has any name, `get_inputs` may yield several cases, and `get_init_inputs` may give a list
and a dict. Its text is kept, on the same lines, and a `Model` is added after it.
"""

import ast
import os
import re
from pathlib import Path
from typing import Any

from .fields import Field, FilesRead, Malformed
from .python_files import function_named, parsed_code, top_level_names
from .rendering import rendered

MODULE_FOLDER = "pytorch_code_module"
_FUNCTIONAL_FOLDER = "pytorch_code_functional"
_MAY_BE_ONE = re.compile(r"\byield\b|[\])]\s*,\s*(\{|dict\()|return\s*(\([^()]|iter\(|map\()")


def module_source(path: Path, text: str, files: FilesRead) -> tuple[str, str]:
    """Its own lines, and any to add. A task in KernelBench's format, or a broken one, gets none."""
    is_in_a_folder = path.parent.name == MODULE_FOLDER
    if "\nclass Model(" in text and not (is_in_a_folder or _MAY_BE_ONE.search(text)):
        return text, ""
    try:
        tree = parsed_code(text, Field(None, str(path)))
    except Malformed:
        return text, ""
    get_inputs, name = function_named(tree, "get_inputs"), _class_name(path, tree)
    if get_inputs is None or name is None:
        return text, ""
    has_cases = _gives_cases(get_inputs)
    spreads = is_in_a_folder or name != "Model" or _gives_a_pair(tree)
    if not (spreads or has_cases):
        return text, ""
    literal = _literal_cases(get_inputs)
    functional, baseline = _companions(path, name, files) if is_in_a_folder else ("", "")
    added = rendered(
        "module",
        *["with_sizes"] * bool(literal),
        name=name,
        spreads=spreads,
        is_in_eval_mode=is_in_a_folder or name != "Model",
        has_init_inputs="get_init_inputs" in top_level_names(tree),
        has_cases=has_cases,
        sizes=[tuple(_integers(case)) for case in ast.literal_eval(literal)] if literal else [],
        module=_without_inputs(tree) if functional else "",
        functional=functional,
        baseline=baseline,
    )
    return _with_one_case(text, literal) if literal else text, added


def _class_name(path: Path, tree: ast.Module) -> str | None:
    """The one that the file is named after, else Model, else the last that no other uses."""
    classes = [each for each in tree.body if isinstance(each, ast.ClassDef) and each.bases]
    names = [each.name for each in classes if each.name != "ModelNew"]
    named = max(
        (name for name in names if f"_{path.stem}".endswith(f"_{name}")), key=len, default=""
    )
    if "Model" in top_level_names(tree) and not (named and path.parent.name == MODULE_FOLDER):
        return "Model"
    used = {
        node.id
        for each in classes
        for node in ast.walk(each)
        if isinstance(node, ast.Name) and node.id != each.name
    }
    return named or next((name for name in reversed(names) if name not in used), None)


def _own_nodes(node: ast.AST) -> list[ast.AST]:
    """All under it, but for those of a function inside it."""
    children = [c for c in ast.iter_child_nodes(node) if not isinstance(c, ast.FunctionDef)]
    return [each for child in children for each in (child, *_own_nodes(child))]


def _gives_cases(get_inputs: ast.FunctionDef) -> bool:
    for node in _own_nodes(get_inputs):
        match node:
            case ast.Yield() | ast.YieldFrom() | ast.Return(ast.Call(ast.Name("iter"))):
                return True
            # `return (torch.rand(n) for _ in range(2))` is one case of two inputs.
            case ast.Return(ast.GeneratorExp(ast.List() | ast.Tuple())):
                return True
    return False


def _gives_a_pair(tree: ast.Module) -> bool:
    """A KernelBench task may take a list and a dict too, and then its Model has two parameters."""
    models = [each for each in tree.body if isinstance(each, ast.ClassDef) and each.name == "Model"]
    init = function_named(ast.Module(models[-1].body, []), "__init__") if models else None
    parameters = [each.arg for each in init.args.args[1:]] if init else []
    for node in ast.walk(function_named(tree, "get_init_inputs") or ast.Pass()):
        match getattr(node.value, "elts", None) if isinstance(node, ast.Return) else None:
            case [ast.List(listed) | ast.Tuple(listed), ast.Dict(keys)]:
                named = [getattr(key, "value", None) for key in keys]
                return len(parameters) != 2 or {*named} <= {*parameters[len(listed) :]}
            case [ast.List() | ast.Tuple(), ast.Call(ast.Name("dict"))]:
                return True
    return False


def _literal_cases(get_inputs: ast.FunctionDef) -> ast.expr | None:
    """The list, written out, of which each item makes one case. Its sizes can then be reduced."""
    nodes = _own_nodes(get_inputs)
    steps = [
        n for n in nodes if isinstance(n, ast.Yield | ast.YieldFrom | ast.Continue | ast.Break)
    ]
    for loop in (each for each in get_inputs.body if isinstance(each, ast.For)):
        if (
            steps
            != [s.value for s in loop.body if isinstance(s, ast.Expr) and s.value in steps][:1]
        ):
            continue
        cases: ast.expr | None = loop.iter
        if isinstance(name := loop.iter, ast.Name):
            uses = [n for n in nodes if isinstance(n, ast.Name) and n.id == name.id]
            assignments = (s for s in get_inputs.body if isinstance(s, ast.Assign))
            cases = next((s.value for s in assignments if s.targets == uses[:1]), None)
            cases = cases if len(uses) == 2 else None
        if isinstance(cases, ast.List | ast.Tuple) and cases.elts and _is_literal(cases):
            return cases if steps and isinstance(steps[0], ast.Yield) else None
    return None


def _is_literal(node: ast.expr) -> bool:
    try:
        ast.literal_eval(node)
    except (ValueError, TypeError):
        return False
    return True


def _integers(part: Any) -> list[int]:
    if isinstance(part, list | tuple | dict):
        items = part.values() if isinstance(part, dict) else part
        return [number for item in items for number in _integers(item)]
    return [part] if type(part) is int else []


def _with_one_case(text: str, cases: ast.expr) -> str:
    """Every line keeps its number."""
    lines = [line.encode() for line in text.split("\n")]
    for line, column, added in (
        (cases.end_lineno or 0, cases.end_col_offset, b"[case_number - 1], case_sizes)]"),
        (cases.lineno, cases.col_offset, b"[with_sizes("),
    ):
        lines[line - 1] = lines[line - 1][:column] + added + lines[line - 1][column:]
    return b"\n".join(lines).decode()


def _companions(path: Path, name: str, files: FilesRead) -> tuple[str, str]:
    """The source of its functional module, and the path of its baseline. Either may be empty."""
    folder, functional = path.parents[1], ""
    for file in sorted(folder.glob(f"{_FUNCTIONAL_FOLDER}/[!_]*.py"))[:1]:
        field = Field(None, str(file))
        tree = parsed_code(files.text(file), field)
        if name not in top_level_names(tree):
            field.refuse(f"defines no class {name}", f"Name its class as {path.name} does.")
        functional = _without_inputs(tree)
    for file in sorted(folder.glob("hip/*_ref.hip"))[:1]:
        if files.text(file).strip():
            return functional, os.path.relpath(file, path.parent)
    return functional, ""


def _without_inputs(tree: ast.Module) -> str:
    kept = [each for each in tree.body if getattr(each, "name", "") != "get_inputs"]
    return ast.unparse(ast.Module(kept, []))
