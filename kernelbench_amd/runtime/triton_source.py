"""A Triton kernel as text, for the replay process to interpret.

The interpreter would run any Python, and so would the compiler as it works out constants. So a
kernel may name nothing but its own variables, other kernels, constants and Triton's language.
"""

import ast
import builtins
import importlib
import itertools
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import triton
import triton.language as tl
from triton.runtime.jit import JITFunction

_BUILTINS = (
    *("abs", "bool", "float", "int", "isinstance", "len", "list", "max", "min", "print"),
    *("range", "tuple"),
)
# The compiler knows these by itself, whatever a kernel's globals are.
_INTROSPECTION = ("getattr", "hasattr")
_OF_TRITON_ITSELF = (triton.cdiv, triton.next_power_of_2)
_VALUE_TYPES = (tl.tensor, tl.dtype, tl.pointer_type, tl.block_type, tl.constexpr)
_ATTRIBUTES = {name for kind in _VALUE_TYPES for name in dir(kind) if name[0] != "_"}
_ATTRIBUTES |= {"dtype", "element_ty", "numel", "primitive_bitwidth", "shape", "type", "value"}
_REFUSED_NODES = (
    *(ast.Import, ast.ImportFrom, ast.Global, ast.Nonlocal, ast.ClassDef, ast.Lambda, ast.Match),
    *(ast.AsyncFunctionDef, ast.Yield, ast.YieldFrom, ast.Try, ast.Delete),
)
_TYPE_MARK = "triton.language.dtype:"
_numbers = itertools.count()


class NotPlainTriton(Exception):
    """The message names what the kernel uses."""


@cache
def described(kernel: Any) -> dict[str, Any]:
    scope = kernel.get_capture_scope()
    tree = ast.parse(kernel.src)
    names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} - _locals_of(tree)
    used = {name: scope[name] for name in sorted(names & scope.keys()) if name not in _BUILTINS}
    _vet(tree, used)
    return {"source": kernel.src, "globals": {name: _describe(v) for name, v in used.items()}}


def rebuilt(description: dict[str, Any], folder: Path) -> Any:
    used = {name: _rebuild(value, folder) for name, value in description["globals"].items()}
    tree = ast.parse(description["source"])
    name = _vet(tree, used)
    path = folder / f"kernel{next(_numbers)}.py"
    path.write_text(description["source"])
    allowed = {name: getattr(builtins, name) for name in _BUILTINS}
    scope = {**used, "__builtins__": allowed, "__name__": path.stem}
    exec(compile(tree, path, "exec"), scope)
    return triton.jit(scope[name])


def plain_value(value: Any) -> Any:
    """A launch's arguments, with Triton's types as text."""
    if isinstance(value, list | tuple):
        return [plain_value(item) for item in value]
    if isinstance(value, tl.constexpr):
        return plain_value(value.value)
    return f"{_TYPE_MARK}{value.name}" if isinstance(value, tl.dtype) else value


def triton_value(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(triton_value, value))
    is_type = isinstance(value, str) and value.startswith(_TYPE_MARK)
    return tl.dtype(value.removeprefix(_TYPE_MARK)) if is_type else value


def _describe(value: Any) -> list[Any]:
    if isinstance(value, ModuleType):
        return ["module", value.__name__]
    if isinstance(value, tl.constexpr):
        return ["constexpr", _describe(value.value)]
    if isinstance(value, bool | int | float | str | tuple | tl.dtype | None):
        return ["value", plain_value(value)]
    if _is_language(value):
        return ["member", value.__module__, value.__name__]
    if isinstance(value, JITFunction):
        return ["kernel", described(value)]
    raise NotPlainTriton(f"a global of the type {type(value).__name__}")


def _rebuild(description: list[Any], folder: Path) -> Any:
    match description:
        case ["module", str(name)] if _is_open_module(name):
            return importlib.import_module(name)
        case ["constexpr", value]:
            return tl.constexpr(_rebuild(value, folder))
        case ["value", value]:
            return triton_value(value)
        case ["member", str(module), str(name)] if _is_open_module(module):
            if _is_language(member := getattr(importlib.import_module(module), name)):
                return member
        case ["kernel", kernel]:
            return rebuilt(kernel, folder)
    raise NotPlainTriton("a global that is not Triton's")


def _is_open_module(name: str) -> bool:
    return name in ("triton", "math") or f"{name}.".startswith("triton.language.")


def _is_language(value: Any) -> bool:
    module = getattr(value, "__module__", None) or ""
    is_listed = any(value is function for function in _OF_TRITON_ITSELF)
    return is_listed or (module != "triton" and _is_open_module(module))


def _locals_of(tree: ast.AST) -> set[str]:
    nodes = list(ast.walk(tree))
    stored = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    return stored | {node.arg for node in nodes if isinstance(node, ast.arg)}


def _vet(tree: ast.Module, used: dict[str, Any]) -> str:
    """Gives the kernel's name."""
    match tree.body:
        case [ast.FunctionDef(decorator_list=[]) as function]:
            for child in ast.iter_child_nodes(function):
                _vet_node(child, used)
            return function.name
    raise NotPlainTriton("a source that is not one function")


def _vet_node(node: ast.AST, used: dict[str, Any]) -> None:
    if isinstance(node, (*_REFUSED_NODES, ast.FunctionDef)):
        raise NotPlainTriton(f"Python's {type(node).__name__}")
    if isinstance(node, ast.Name | ast.Attribute) and (found := _in_module(node, used)):
        (value,) = found
        is_constant = isinstance(value, bool | int | float)
        is_read = isinstance(node.ctx, ast.Load)
        if isinstance(value, ModuleType) or not (is_read and (is_constant or _is_language(value))):
            raise NotPlainTriton(ast.unparse(node))
        return
    if isinstance(node, ast.Name) and (node.id in _INTROSPECTION or node.id.startswith("__")):
        raise NotPlainTriton(node.id)
    if isinstance(node, ast.Attribute) and (
        node.attr not in _ATTRIBUTES or not isinstance(node.ctx, ast.Load)
    ):
        raise NotPlainTriton(f"the attribute {node.attr}")
    for child in ast.iter_child_nodes(node):
        _vet_node(child, used)


def _in_module(node: ast.AST, used: dict[str, Any]) -> tuple[Any] | None:
    """What a name such as `tl.math.exp` stands for, if it is a module or a member of one."""
    if isinstance(node, ast.Name):
        return (used[node.id],) if isinstance(used.get(node.id), ModuleType) else None
    if not isinstance(node, ast.Attribute) or (found := _in_module(node.value, used)) is None:
        return None
    if not isinstance(module := found[0], ModuleType):
        return None
    if node.attr[0] == "_" or not _is_open_module(module.__name__):
        raise NotPlainTriton(ast.unparse(node))
    return (getattr(module, node.attr, None),)
