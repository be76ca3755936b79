"""What can be known of a task's Python without running it."""

import ast

from ...errors import ignoring_warnings
from .fields import Field


def parsed_code(code: str, field: Field) -> ast.Module:
    try:
        with ignoring_warnings("<task>"):
            return ast.parse(code, "<task>")
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        line = f" at its line {error.lineno}" if getattr(error, "lineno", None) else ""  # type: ignore[union-attr]
        field.refuse(f"is not valid Python{line}: {getattr(error, 'msg', error)}", "Mend it there.")


def top_level_names(tree: ast.Module) -> set[str]:
    names, pending = set(), list[ast.AST](tree.body)
    while pending:
        match node := pending.pop():
            case ast.FunctionDef(name) | ast.ClassDef(name) | ast.Name(name, ast.Store()):
                names.add(name)
            case ast.alias(name, asname):
                names.add(asname or name)
            case _:
                pending += ast.iter_child_nodes(node)
    return names


def function_named(tree: ast.Module, name: str) -> ast.FunctionDef | None:
    found = [each for each in tree.body if isinstance(each, ast.FunctionDef) and each.name == name]
    return found[-1] if found else None


def function_in(tree: ast.Module, name: str, field: Field) -> ast.FunctionDef | None:
    """`field` needs it to be there. None if it is bound in another way than by `def`."""
    if name not in top_level_names(tree):
        field.refuse(
            f"needs a function {name[:100]!r}, which the code does not define",
            "Define it at the top level.",
        )
    return function_named(tree, name)
