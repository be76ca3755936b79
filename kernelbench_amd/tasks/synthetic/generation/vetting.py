"""The subset of Python that a model's task may use.

The checks run a task confined, but a scoring run trusts it. So a kept task must be unable to reach
anything but tensors: modules are never values, and attributes come from a list.
"""

import ast
import importlib
import re
import types
from collections.abc import Iterator

import torch

_MODULES = ("math", "torch", "torch.nn", "torch.nn.functional", "torch.nn.init", "torch.linalg")
_BUILTINS = {
    *("abs", "bool", "enumerate", "float", "int", "len", "list", "max", "min", "object", "range"),
    *("reversed", "round", "sum", "tuple", "zip"),
}
_ATTRIBUTES = {
    *("shape", "dtype", "device", "ndim", "T", "mT", "values", "indices", "weight", "bias"),
    *("append", "float", "long", "int", "bool", "double", "training"),
}
_OF_TORCH = {"Tensor", "Size", "inf", "pi", "tensor"}
# These are operators too, and reach files or raw memory.
_UNSAFE = ("_", "from_file", "save", "load", "as_strided", "set_", "resize", "warn", "format")
_STATEMENTS = (
    *(ast.Import, ast.ImportFrom, ast.ClassDef, ast.FunctionDef, ast.Return, ast.Assign),
    *(ast.AnnAssign, ast.AugAssign, ast.For, ast.If, ast.Expr, ast.Pass, ast.Assert),
)


def objection(source: str) -> str | None:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError) as error:
        return f"it is not Python ({error})"
    found = next(_Vetting(tree).objections(), None)
    return found and f"line {found[0].lineno}: a task may not use {found[1]}"  # type: ignore[attr-defined]


class _Vetting:
    def __init__(self, tree: ast.Module) -> None:
        self._nodes = list(ast.walk(tree))
        self._parents = {c: node for node in self._nodes for c in ast.iter_child_nodes(node)}
        self._imported: dict[str, str] = {}
        for node in self._nodes:
            for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                name = alias.asname or alias.name.partition(".")[0]
                self._imported[name] = prefix + (alias.name if alias.asname else name)
        classes = [node for node in self._nodes if isinstance(node, ast.ClassDef)]
        self._methods = {getattr(member, "name", "") for each in classes for member in each.body}
        self._own = {
            getattr(node, "id", None) or getattr(node, "arg", None) or getattr(node, "name", "")
            for node in self._nodes
            if isinstance(node, ast.arg | ast.FunctionDef | ast.ClassDef)
            or isinstance(getattr(node, "ctx", None), ast.Store)
        }

    def objections(self) -> Iterator[tuple[ast.AST, str]]:
        for node in self._nodes:
            if what := self._forbidden(node):
                yield node, what

    def _forbidden(self, node: ast.AST) -> str | None:
        parent = self._parents.get(node)
        if isinstance(node, ast.stmt) and not isinstance(node, _STATEMENTS):
            return f"a {type(node).__name__} statement"
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            return next((n for a in node.names if (n := prefix + a.name) not in _MODULES), None)
        if isinstance(node, ast.ClassDef):
            is_plain = all(
                isinstance(s, ast.FunctionDef | ast.Pass) or _is_text(s) for s in node.body
            )
            is_module = all(self._root(base) in self._imported for base in node.bases) and all(
                ast.unparse(base).endswith("nn.Module") for base in node.bases
            )
            is_sound = is_plain and is_module and not (node.keywords or node.decorator_list)
            return None if is_sound else "a class but an nn.Module that holds only methods"
        if isinstance(node, ast.FunctionDef):
            is_hook = (
                node.name.startswith("_") and node.name.endswith("__") and node.name != "__init__"
            )
            # Through its class, a method could be given anything as its self.
            is_reachable = node.name in _ATTRIBUTES or _is_operator(node.name)
            is_open = is_reachable and isinstance(parent, ast.ClassDef)
            return f"a function {node.name}" if is_hook or is_open or node.decorator_list else None
        if isinstance(node, ast.arg) and node.arg == "self":
            method = parent and self._parents[parent]
            is_method = isinstance(method and self._parents[method], ast.ClassDef)
            return None if is_method and getattr(parent, "args", [])[:1] == [node] else "self here"
        if isinstance(node, ast.Name):
            return self._forbidden_name(node)
        if isinstance(node, ast.Attribute) and self._root(node) not in self._imported:
            return None if self._is_allowed(node) else f"the attribute {node.attr}"
        return None

    def _forbidden_name(self, node: ast.Name) -> str | None:
        is_read = isinstance(node.ctx, ast.Load)
        if node.id in self._imported:
            return self._forbidden_path(node)
        if node.id == "super":
            call = ast.unparse(self._parents[node])
            return None if re.fullmatch(r"super\((\w+, self)?\)", call) else call
        if node.id in self._methods:
            return f"the method {node.id} by its bare name"
        is_known = node.id in _BUILTINS or (node.id in self._own and node.id not in _ALL_BUILTINS)
        is_sound = is_known and not node.id.startswith("__") and (is_read or node.id != "self")
        return None if is_sound else f"the name {node.id}"

    def _forbidden_path(self, start: ast.Name) -> str | None:
        """Such as nn.Linear. It has to end at the first thing that is no module."""
        path, node = self._imported[start.id], self._parents[start]
        while isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
            module, path, name = path, f"{path}.{node.attr}", node.attr
            node = self._parents[node]
            if module not in _MODULES or path in _MODULES:
                continue
            value = getattr(importlib.import_module(module), name, None)
            is_end = not isinstance(node, ast.Attribute)
            return None if is_end and _is_harmless(module, name, value) else path
        return f"{path} as a value"

    def _is_allowed(self, node: ast.Attribute) -> bool:
        if node.attr == "__init__":
            return isinstance(call := node.value, ast.Call) and ast.unparse(call.func) == "super"
        if isinstance(node.value, ast.Name) and node.value.id == "self":
            is_torchs = node.attr.startswith("_") or hasattr(torch.nn.Module, node.attr)
            return not is_torchs or node.attr == "register_buffer"
        return isinstance(node.ctx, ast.Load) and (
            node.attr in _ATTRIBUTES or _is_operator(node.attr)
        )

    def _root(self, node: ast.expr) -> str | None:
        while isinstance(node, ast.Attribute):
            node = node.value
        return node.id if isinstance(node, ast.Name) else None


_ALL_BUILTINS = set(vars(importlib.import_module("builtins"))) - {"input"}


def _is_text(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _is_operator(name: str) -> bool:
    is_safe = not name.startswith(_UNSAFE) and hasattr(torch.Tensor, name)
    return is_safe and isinstance(getattr(torch.ops.aten, name, None), torch._ops.OpOverloadPacket)


def _is_harmless(module: str, name: str, value: object) -> bool:
    if value is None or name.startswith(_UNSAFE) or isinstance(value, types.ModuleType):
        return False
    if hasattr(torch._C._VariableFunctions, name) and hasattr(torch.ops.aten, name):
        return True
    if module == "torch":
        return name in _OF_TORCH or isinstance(value, torch.dtype)
    home = getattr(value, "__module__", None) or module
    # Those modules also hold what they import, such as typing's names.
    return home == module or home.startswith(
        ("torch._C._", "torch.nn.modules", "torch.nn.parameter")
    )
