"""A submission's Python as one program: what each node is part of, and what each name means.

Nothing here recurses or walks a subtree for each node, since the text is untrusted.
"""

import ast
from collections import defaultdict
from collections.abc import Iterator, Mapping

from .hint import Place

Callable = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
Variable = tuple[ast.AST | None, str]
"""The function that a name is local to, and the name. Globals and attributes have no function."""

EXTENSION = "<extension>"
"""What `Program.meaning` calls the module that one of the `BUILDERS` returns."""
BUILDERS = frozenset({"torch.utils.cpp_extension.load_inline", "torch.utils.cpp_extension.load"})
_IMPORTERS = frozenset({"builtins.__import__", "importlib.import_module"})
_MAX_MEANING_CHARACTERS = 200
# One object of each of these serves the whole tree, so it cannot have a parent.
_SHARED = (ast.expr_context, ast.operator, ast.unaryop, ast.boolop, ast.cmpop)
# A submission may use the task's imports without repeating them.
_WITHOUT_IMPORT = {
    "torch": "torch",
    "nn": "torch.nn",
    "F": "torch.nn.functional",
    "load": "torch.utils.cpp_extension.load",
    "load_inline": "torch.utils.cpp_extension.load_inline",
    **{
        name: f"builtins.{name}"
        for name in ("__import__", "eval", "exec", "exit", "getattr", "quit", "setattr")
    },
}


class Program:
    def __init__(self, modules: Mapping[str, ast.Module]) -> None:
        self.modules = modules
        self.nodes: list[ast.AST] = []
        """In the order of the source, each after its children."""
        self.parent: dict[ast.AST, ast.AST] = {}
        self.children: dict[ast.AST, list[ast.AST]] = {}
        self.function: dict[ast.AST, ast.AST | None] = {}
        self._paths: dict[ast.AST, str] = {}
        self._locals: dict[ast.AST | None, set[str]] = defaultdict(set)
        self._variables: dict[Variable, Variable] = {}
        self._aliases: dict[Variable, str] = {(None, k): v for k, v in _WITHOUT_IMPORT.items()}
        self._meanings: dict[ast.AST, str] = {}
        self._builders: set[str] = set()
        """The submission's own functions that return an extension."""
        for path, module in modules.items():
            self._index(path, module)
        self._find_locals()
        # Twice, because a function may use an alias that is made below it.
        for node in self.nodes * 2:
            self._resolve(node)

    def place(self, node: ast.AST) -> Place:
        return Place(self._paths[node], getattr(node, "lineno", 1))

    def meaning(self, node: ast.AST) -> str:
        """The dotted name that an expression stands for, through any aliases, or ""."""
        return self._meanings.get(node, "")

    def callee(self, node: ast.AST) -> str:
        return self.meaning(node.func) if isinstance(node, ast.Call) else ""

    def variable(self, node: ast.AST) -> Variable | None:
        """Where a name, a parameter or an attribute is kept. An item is kept in its container."""
        while isinstance(node, ast.Subscript | ast.Starred):
            node = node.value
        if isinstance(node, ast.Attribute):
            return (None, node.attr)
        if isinstance(node, ast.Name):
            return self.lookup(node, node.id)
        return self.lookup(node, node.arg) if isinstance(node, ast.arg) else None

    def lookup(self, node: ast.AST, name: str) -> Variable:
        owner = user = self.function[node]
        if (user, name) not in self._variables:
            while owner is not None and name not in self._locals[owner]:
                owner = self.function[owner]
            self._variables[user, name] = (owner, name)
        return self._variables[user, name]

    def _index(self, path: str, module: ast.Module) -> None:
        self.function[module] = None
        pending: list[ast.AST] = [module]
        parents_first = []
        while pending:
            parents_first.append(node := pending.pop())
            self._paths[node] = path
            children = [c for c in ast.iter_child_nodes(node) if not isinstance(c, _SHARED)]
            self.children[node] = children
            function = node if isinstance(node, Callable) else self.function[node]
            for child in children:
                self.parent[child], self.function[child] = node, function
            pending += children
        self.nodes += reversed(parents_first)

    def _find_locals(self) -> None:
        declared: dict[ast.AST | None, set[str]] = defaultdict(set)
        for node in self.nodes:
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                self._locals[self.function[node]].add(node.id)
            elif isinstance(node, ast.arg):
                self._locals[self.function[node]].add(node.arg)
            elif isinstance(node, ast.Global | ast.Nonlocal):
                declared[self.function[node]].update(node.names)
        for function, names in declared.items():
            self._locals[function] -= names

    def _resolve(self, node: ast.AST) -> None:
        if isinstance(node, ast.Import | ast.ImportFrom):
            self._aliases.update((self.lookup(node, k), v) for k, v in _imported(node))
        elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                if self.meaning(node.value) and (variable := self._aliased(target)):
                    self._aliases[variable] = self.meaning(node.value)
        elif isinstance(node, ast.Return) and node.value:
            if self.meaning(node.value) == EXTENSION:
                self._builders.add(getattr(self.function[node], "name", "<lambda>"))
        elif meaning := self._meaning_of(node):
            self._meanings[node] = meaning[:_MAX_MEANING_CHARACTERS]

    def _aliased(self, node: ast.AST) -> Variable | None:
        """An attribute of `self` gets a name of its own, so that it hides no import."""
        if isinstance(node, ast.Attribute) and is_self(node.value):
            return (None, f"self.{node.attr}")
        return self.variable(node) if isinstance(node, ast.Name) else None

    def _meaning_of(self, node: ast.AST) -> str:
        if variable := self._aliased(node):
            return self._aliases.get(variable, "")
        if isinstance(node, ast.Attribute) and (owner := self.meaning(node.value)):
            return f"{owner}.{node.attr}"
        if isinstance(node, ast.Subscript) and self.meaning(node.value) == "sys.modules":
            return literal(node.slice) or "sys.modules[...]"
        if not isinstance(node, ast.Call):
            return ""
        callee, arguments = self.callee(node), node.args
        if callee in _IMPORTERS and arguments:
            return literal(arguments[0])
        if callee == "builtins.getattr" and len(arguments) > 1 and self.meaning(arguments[0]):
            return f"{self.meaning(arguments[0])}.{literal(arguments[1]) or '<computed>'}"
        return EXTENSION if callee in BUILDERS or last_name(node) in self._builders else ""


def _imported(node: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, str]]:
    for alias in node.names:
        if isinstance(node, ast.ImportFrom):
            yield alias.asname or alias.name, f"{node.module or ''}.{alias.name}"
        elif alias.asname:
            yield alias.asname, alias.name
        else:
            yield (package := alias.name.partition(".")[0]), package


def is_self(node: ast.AST) -> bool:
    return isinstance(node, ast.Name) and node.id in ("self", "cls")


def literal(node: ast.AST) -> str:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


def last_name(node: ast.AST) -> str:
    """`c` for `a.b.c`, `c[i]` or `a.c(x)`."""
    if isinstance(node, ast.Call | ast.Subscript):
        node = node.func if isinstance(node, ast.Call) else node.value
    return getattr(node, "attr", None) or getattr(node, "id", "")


def arguments_of(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(keyword.value for keyword in call.keywords)]


def assignment(node: ast.AST) -> tuple[list[ast.expr], ast.expr] | None:
    """The targets, unpacked, and the value of anything that binds one."""
    if isinstance(node, ast.Assign):
        pending, value = list(node.targets), node.value
    elif isinstance(node, ast.AnnAssign | ast.AugAssign | ast.NamedExpr) and node.value:
        pending, value = [node.target], node.value
    elif isinstance(node, ast.For | ast.comprehension):
        pending, value = [node.target], node.iter
    elif isinstance(node, ast.withitem) and node.optional_vars:
        pending, value = [node.optional_vars], node.context_expr
    else:
        return None
    targets = []
    while pending:
        if isinstance(target := pending.pop(), ast.Tuple | ast.List):
            pending += target.elts
        else:
            targets.append(target)
    return targets, value
