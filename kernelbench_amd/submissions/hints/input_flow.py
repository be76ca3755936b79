"""Which expressions carry the values of forward's inputs, as against their shapes or weights."""

import ast
from collections.abc import Iterable

from .program import Callable, Program, Variable, arguments_of, assignment, is_self, last_name
from .reach import ENTRY_METHODS, Reach

_WITHOUT_VALUES = frozenset(
    {
        *("shape", "size", "dim", "ndim", "numel", "nelement", "stride", "dtype", "device", "len"),
        *("is_cuda", "is_contiguous", "element_size", "data_ptr", "_version", "requires_grad"),
        *("empty_like", "zeros_like", "ones_like", "full_like", "new_empty", "new_zeros", "id"),
        *("new_ones", "new_full", "isinstance", "type", "range", "int", "get_device", "layout"),
    }
)
# A value gets one function further, or once more round a loop, in each pass.
_PASSES = 4
_MAX_NAMESAKES = 4


class InputFlow:
    def __init__(self, program: Program, reach: Reach) -> None:
        self._program, self._reach = program, reach
        self._nodes: set[ast.AST] = set()
        self._variables: set[Variable | None] = set()
        self._functions: dict[str, list[ast.FunctionDef]] = {}
        for node in reach.used_by_forward:
            if isinstance(node, ast.FunctionDef):
                self._functions.setdefault(node.name, []).append(node)
        every = [f for name in ENTRY_METHODS for f in self._functions.get(name, ())]
        entries = set(reach.entries)
        self.forwards = [f for f in every if program.parent[f] in entries] or every
        """Those that the judge calls. An inner module's may get a length or a scratch tensor."""
        for forward in every:
            self._variables.update(map(program.variable, _parameters_of(forward)))
        for _ in range(_PASSES):
            known = len(self._nodes), len(self._variables)
            for node in reach.in_forward:
                self._follow(node)
            if known == (len(self._nodes), len(self._variables)):
                break

    def carries(self, node: ast.AST) -> bool:
        return node in self._nodes

    def any_carries(self, nodes: Iterable[ast.AST]) -> bool:
        return not self._nodes.isdisjoint(nodes)

    def untouched_parameters(self) -> set[Variable | None]:
        """Forward's parameters that are never assigned to, and so are the judge's own tensors."""
        variable = self._program.variable
        parameters = {variable(p) for forward in self.forwards for p in _parameters_of(forward)}
        return parameters - {
            variable(node)
            for node in self._reach.in_forward
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
        }

    def functions_called(self, call: ast.Call) -> list[ast.FunctionDef]:
        if self._program.callee(call).startswith(("torch.", "<")):
            return []
        return self._functions.get(last_name(call), [])[:_MAX_NAMESAKES]

    def _follow(self, node: ast.AST) -> None:
        program = self._program
        if (bound := assignment(node)) and self.carries(bound[1]):
            self._variables.update(map(program.variable, bound[0]))
            self._variables.discard(None)
        if not isinstance(node, ast.expr) or isinstance(node, Callable):
            return
        if isinstance(node, ast.Call):
            self._pass_arguments(node)
        if isinstance(node, ast.Name):
            carries = program.variable(node) in self._variables
        elif last_name(node) in _WITHOUT_VALUES and not isinstance(node, ast.Subscript):
            carries = False
        elif isinstance(node, ast.Attribute) and is_self(node.value):
            carries = program.variable(node) in self._variables
        elif isinstance(node, ast.Call):
            carries = self.any_carries([node.func, *arguments_of(node)])
        else:
            carries = self.any_carries(program.children[node])
        if carries:
            self._nodes.add(node)

    def _pass_arguments(self, call: ast.Call) -> None:
        for function in self.functions_called(call):
            declared = function.args.args[: len(call.args) + 1]
            if declared and declared[0].arg == "self":
                declared = declared[1:]
            for parameter, argument in zip(declared, call.args, strict=False):
                if self.carries(argument):
                    self._variables.add(self._program.variable(parameter))


def _parameters_of(function: ast.FunctionDef) -> list[ast.arg]:
    declared = [*function.args.posonlyargs, *function.args.args, function.args.vararg]
    return [p for p in declared if p and p.arg not in ("self", "cls", "ctx")]
