"""Arithmetic over axes, as shapes, derived axes and constraints have it."""

import ast
from collections.abc import Callable, Collection, Mapping
from typing import Any

from .fields import Field

FUNCTIONS: dict[str, Callable[..., int]] = {
    "min": min,
    "max": max,
    "int": int,
    "ceil_div": lambda a, b: -(-a // b),
}
_ARITHMETIC = (ast.Expression, ast.Name, ast.Load, ast.BinOp, ast.UnaryOp, ast.UAdd, ast.USub)
_OPERATORS = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow)
_LOGIC = (ast.Compare, ast.cmpop, ast.BoolOp, ast.boolop, ast.Not, ast.Tuple, ast.List)
_MOST_CHARACTERS = 500
_LARGEST_EXPONENT = 64


def size_expression(field: Field, axes: Collection[str]) -> str:
    """A number, an axis, or arithmetic over them, as Python that gives an integer."""
    if not isinstance(field.value, str):
        return str(field.whole())
    if (tree := arithmetic(field.value)) is None:
        field.refuse(
            f"is {field.value[:100]!r}",
            "Make it a whole number, an axis, or arithmetic over axes, as `2 * heads`.",
        )
    for name in names_in(text := ast.unparse(tree)):
        field.require_one_of(name, axes, "an axis")
    return f"int({text})" if "." in text or "/" in text.replace("//", "") else text


def arithmetic(text: str, allows_logic: bool = False) -> ast.Expression | None:
    """None for any other code, which is never run."""
    allowed = (*_ARITHMETIC, *_OPERATORS, *(_LOGIC if allows_logic else ()))
    try:
        tree = ast.parse(text.strip() if len(text) <= _MOST_CHARACTERS else "", mode="eval")
    except (SyntaxError, ValueError, MemoryError):
        return None
    for node in ast.walk(tree):
        match node:
            case ast.Constant(int() | float()):
                continue
            case ast.Call(ast.Name(name), keywords=[]) if name in FUNCTIONS:
                continue
        if not isinstance(node, allowed):
            return None
    return tree


def names_in(text: str) -> list[str]:
    nodes = list(ast.walk(ast.parse(text, mode="eval")))
    called = [node.func for node in nodes if isinstance(node, ast.Call)]
    return [node.id for node in nodes if isinstance(node, ast.Name) and node not in called]


def value_of(text: str, sizes: Mapping[str, int]) -> Any:
    """Of text that `arithmetic` has accepted. None if it has none, as after a division by zero."""
    tree = ast.parse(text, mode="eval")
    try:
        # The innermost first, so that no tower of powers is ever worked out.
        for node in reversed(list(ast.walk(tree))):
            is_a_power = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Pow)
            if is_a_power and _evaluated(node.right, sizes) > _LARGEST_EXPONENT:  # type: ignore[attr-defined]
                return None
        return _evaluated(tree.body, sizes)
    except (ArithmeticError, TypeError, ValueError):
        return None


def _evaluated(node: ast.expr, sizes: Mapping[str, int]) -> Any:
    return eval(compile(ast.Expression(node), "<axes>", "eval"), {**FUNCTIONS, **sizes})


def substituted(text: str, replacement: Callable[[str], str]) -> str:
    """With other Python in the place of each name."""

    class Substitution(ast.NodeTransformer):
        def visit_Call(self, node: ast.Call) -> ast.AST:
            return ast.Call(node.func, list(map(self.visit, node.args)), [])

        def visit_Name(self, node: ast.Name) -> ast.AST:
            return ast.parse(replacement(node.id), mode="eval").body

    return ast.unparse(Substitution().visit(ast.parse(text, mode="eval")))
