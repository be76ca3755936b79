"""Which Python can run, going by names. In doubt it can, so that nothing honest looks unused."""

import ast
from collections import defaultdict
from collections.abc import Iterator

from .program import Program, Variable, arguments_of, assignment, is_self, last_name

ENTRY_METHODS = ("forward", "__call__")


class Reach:
    def __init__(self, program: Program) -> None:
        self._program = program
        self.definitions: dict[Variable, list[ast.AST]] = defaultdict(list)
        """The functions and classes of each name, and the values that may have been put in it."""
        self._registered: list[ast.AST] = []
        self._tests = {node for node in program.nodes if _is_main_guard(node)}
        for node in program.nodes:
            self._define(node)
        has_model_new = (None, "ModelNew") in self.definitions or any(
            isinstance(node, ast.alias) and (node.asname or node.name) == "ModelNew"
            for node in program.nodes
        )
        self._entry_class = "ModelNew" if has_model_new else "Model"
        self.entries = self.definitions.get((None, self._entry_class), [])
        if not (self.entries or has_model_new):
            # For a task with named axes. A solution's entry file imports it under this name.
            aliases = (node for node in program.nodes if isinstance(node, ast.alias))
            name = next((alias.name for alias in aliases if alias.asname == "run"), "run")
            self.entries = self.definitions.get((None, name), [])
        self.live = self._reached([*self._run_at_import(), *self.entries, *self._registered])
        """Leaves out the submission's own tests and input functions, which the judge never runs."""
        self.used_by_forward = self._reached([*self._forward(), *self._registered])
        """Includes the values that the constructor and the module prepared for it."""
        used = set(self.used_by_forward)
        self.in_forward = [
            node
            for node in self.used_by_forward
            if (function := program.function[node]) in used
            and getattr(function, "name", "") != "__init__"
        ]
        """The nodes that may run during a call."""

    def _define(self, node: ast.AST) -> None:
        program = self._program
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            if not isinstance(program.parent[node], ast.ClassDef):
                self.definitions[program.lookup(node, node.name)].append(node)
            elif node.name not in (*ENTRY_METHODS, "__init__"):
                self.definitions[None, f"self.{node.name}"].append(node)
            if any(last_name(d).startswith(("register", "impl")) for d in node.decorator_list):
                self._registered.append(node)
        elif bound := assignment(node):
            for target in bound[0]:
                if variable := program.variable(target):
                    self.definitions[variable].append(bound[1])
        elif isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
            # As in `self.layers.append(layer)`, or `setattr(self, name, function)`.
            if last_name(call).startswith(("register", "add_module", "setattr", "impl")):
                self._registered += arguments_of(call)
            elif (
                isinstance(call.func, ast.Attribute)
                and not program.meaning(call.func)
                and (variable := program.variable(call.func.value))
            ):
                self.definitions[variable] += arguments_of(call)

    def _run_at_import(self) -> Iterator[ast.AST]:
        for module in self._program.modules.values():
            for statement in module.body:
                is_plain_function = (
                    isinstance(statement, ast.FunctionDef) and not statement.decorator_list
                )
                if not is_plain_function and getattr(statement, "name", "") != "Model":
                    yield statement

    def _forward(self) -> Iterator[ast.AST]:
        for name in ENTRY_METHODS:
            yield from self.definitions.get((None, name), ())
        for entry in self.entries:
            if not isinstance(entry, ast.ClassDef):
                yield entry
                continue
            methods = [m for m in entry.body if getattr(m, "name", "") in ENTRY_METHODS]
            yield from (*methods, *entry.decorator_list)
            if not methods or any(last_name(n) == "super" for m in methods for n in ast.walk(m)):
                yield from entry.bases

    def _reached(self, pending: list[ast.AST]) -> list[ast.AST]:
        seen: set[ast.AST] = set()
        followed: set[Variable] = set()
        while pending:
            if (node := pending.pop()) in seen or node in self._tests:
                continue
            seen.add(node)
            pending += self._program.children[node]
            for variable in self._variables_read(node):
                if variable not in followed:
                    followed.add(variable)
                    pending += self.definitions.get(variable, ())
        return [node for node in self._program.nodes if node in seen]

    def _variables_read(self, node: ast.AST) -> list[Variable]:
        program = self._program
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and not is_self(node):
            # `super(ModelNew, self)` does not run the whole class.
            if node.id == self._entry_class and last_name(program.parent[node]) == "super":
                return []
            imported_as = program.meaning(node).rpartition(".")[2]
            return [program.lookup(node, node.id), (None, imported_as)]
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
            if is_self(node.value):
                return [(None, node.attr), (None, f"self.{node.attr}")]
            is_library = program.meaning(node).startswith(("torch.", "<"))
            return [] if is_library else [(None, node.attr)]
        return []


def _is_main_guard(node: ast.AST) -> bool:
    return (
        isinstance(node, ast.If)
        and not node.orelse
        and isinstance(node.test, ast.Compare)
        and isinstance(node.test.ops[0], ast.Eq)
        and last_name(node.test.left) == "__name__"
        and getattr(node.test.comparators[0], "value", "") == "__main__"
    )
