"""The Python of a submission: the task's own constructor, and a forward around the kernels."""

import ast
import builtins
import math
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx, nn

from ...tasks.formats.reading_formats import own_line_count
from .interface import Source
from .tracer import Untraceable
from .tracing import Traced

_NAMESPACES = {
    "torch": torch,
    "torch.nn.functional": nn.functional,
    "torch.linalg": torch.linalg,
    "torch.special": torch.special,
    "torch.fft": torch.fft,
    "torch._C._nn": torch._C._nn,
    "operator": operator,
    "math": math,
    "": builtins,
}
_OWN_IMPORTS = ("import torch", "from torch.utils.cpp_extension import load_inline")
_FUNCTIONS_OF_THE_TASK = ("get_inputs", "get_init_inputs")


@dataclass(frozen=True)
class KernelCall:
    name: str
    operands: Sequence[Source]
    results: Sequence[Source]


@dataclass(frozen=True)
class Gathering:
    """A tuple of tensors that kernels have made."""

    node: fx.Node
    operands: Sequence[Source]


ForwardStep = fx.Node | KernelCall | Gathering


class _Code(str):
    def __repr__(self) -> str:
        return str(self)


class Forward:
    def __init__(self, traced: Traced, steps: Sequence[ForwardStep]) -> None:
        self._traced = traced
        self._temporaries: dict[Source, str] = {}
        self.imports = list(_OWN_IMPORTS)
        self.arguments = ["self"] + [
            "=".join([self._name(node), *map(repr, map(self._code, node.args))])
            for node in traced.graph.find_nodes(op="placeholder")
        ]
        self.lines = list(self._lines(steps))

    def _lines(self, steps: Sequence[ForwardStep]) -> Iterator[str]:
        last_use = {source: step for step in steps for source in _sources(step)}
        for step in steps:
            if isinstance(step, KernelCall):
                results = "".join(f"{self._name(node)}, " for node in step.results).strip()
                operands = ", ".join(map(self._name, step.operands))
                yield f"{f'({results}) = ' if results else ''}extension.{step.name}({operands})"
            elif isinstance(step, Gathering):
                yield f"{self._name(step.node)} = {', '.join(map(self._name, step.operands))}"
            elif step.op == "output":
                yield f"return {self._code(step.args[0])!r}"
                return
            elif step.op not in ("placeholder", "get_attr"):
                yield f"{self._name(step)} = " * (step in last_use) + self._call(step)
            # Or every tensor of a deep network would be held until it returns.
            if done := [s for s in _sources(step) if last_use[s] is step and self._is_temporary(s)]:
                yield f"del {', '.join(map(self._name, done))}"

    def _is_temporary(self, source: Source) -> bool:
        if not isinstance(source, fx.Node):
            return True
        return source.op.startswith("call") and torch.is_tensor(self._traced.example(source))

    def _call(self, node: fx.Node) -> str:
        arguments = [repr(self._code(argument)) for argument in node.args]
        arguments += [f"{name}={self._code(value)!r}" for name, value in node.kwargs.items()]
        if node.op == "call_method":
            # A kernel's result is contiguous, and PyTorch's might have had other strides.
            is_reshape = node.target == "view" and not isinstance(node.args[-1], torch.dtype)
            method = "reshape" if is_reshape else node.target
            return f"{arguments[0]}.{method}({', '.join(arguments[1:])})"
        callee = self._path(node) if node.op == "call_module" else self._function(node.target)
        return f"{callee}({', '.join(arguments)})"

    def _code(self, argument: Any) -> Any:
        def leaf(value: Any) -> Any:
            if isinstance(value, fx.Node):
                return _Code(self._name(value))
            if isinstance(value, float) and not math.isfinite(value):
                return _Code(f'float("{value}")')
            return _Code(f"torch.{value!r}") if isinstance(value, torch.device) else value

        return fx.node.map_aggregate(argument, leaf)

    def _name(self, node: Source) -> str:
        if not isinstance(node, fx.Node):
            return self._temporaries.setdefault(node, f"stored_{len(self._temporaries)}")
        if node.op != "get_attr":
            return node.name + "_" * (node.name in ("extension", "operator", "math"))
        return self._path(node)

    def _path(self, node: fx.Node) -> str:
        path, owner = "self", self._traced.model
        for name in filter(None, str(node.target).split(".")):
            if name.isidentifier():
                path += f".{name}"
            elif isinstance(owner, nn.Sequential | nn.ModuleList):
                path += f"[{list(owner._modules).index(name)}]"
            else:
                path = f"getattr({path}, {name!r})"
            owner = getattr(owner, name)
        return path

    def _function(self, function: Any) -> str:
        name = getattr(function, "__name__", "")
        for prefix, namespace in _NAMESPACES.items():
            short = (name.removeprefix(start) for start in ("", "_", "linalg_", "fft_", "special_"))
            for known in (*short, name.replace("_", "")):
                if getattr(namespace, known, None) is function:
                    self.imports += [f"import {prefix}"] * (prefix in ("operator", "math"))
                    return f"{prefix}.{known}".lstrip(".")
        raise Untraceable(f"it calls {name or function}, which has no public name")


def _sources(step: ForwardStep) -> Sequence[Source]:
    return step.all_input_nodes if isinstance(step, fx.Node) else step.operands


def kept_of_task(source: str) -> tuple[list[str], list[str]]:
    """Its imports, and its definitions with `ModelNew` last and as yet without a forward.

    Its constants are left out: a submission inherits them, at the size that it is judged at.
    """
    imports, definitions, model = [], [], None
    tree = ast.parse(source)
    for name in ast.walk(tree):
        if isinstance(name, ast.Name) and name.id == "Model":
            name.id = "ModelNew"
    for statement in tree.body:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            imports.append(ast.unparse(statement))
        elif isinstance(statement, ast.ClassDef) and statement.name == "Model":
            model = statement
        elif statement.lineno > own_line_count(source):
            continue  # The judge has added it to a task in another format.
        elif isinstance(statement, ast.ClassDef | ast.FunctionDef):
            definitions += [ast.unparse(statement)] * (statement.name not in _FUNCTIONS_OF_THE_TASK)
    if model is None:
        raise Untraceable("its Model is not a class of its own file")
    model.name = "ModelNew"
    model.body = [s for s in model.body if getattr(s, "name", "") != "forward"] or [ast.Pass()]
    return imports, [*definitions, ast.unparse(model)]
