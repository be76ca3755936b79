"""Reading a submission's source for hints. A hint may excuse a failure; it never causes one."""

import ast
import re

# A C++ string is matched so that `//` inside one is not taken for a comment.
_COMMENT_OR_STRING = re.compile(r'("(?:\\.|[^"\\\n])*+")|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_IGNORED_FUNCTIONS = ("get_inputs", "get_init_inputs")


def without_comments(cpp: str) -> str:
    return _COMMENT_OR_STRING.sub(lambda match: match[1] or " ", cpp)


def live_code(path: str, text: str) -> str:
    """The Python and the C++ of a file that can affect a verdict.

    That leaves out comments, docstrings, and the copy of the task's sizes and input functions that
    many submissions carry.
    """
    if not path.lower().endswith(".py"):
        return without_comments(text)
    try:
        module = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return text
    module.body = [s for s in module.body if getattr(s, "name", "") not in _IGNORED_FUNCTIONS]
    module.body = _without_unused_numbers(module.body)
    statements = {id(node.value) for node in ast.walk(module) if isinstance(node, ast.Expr)}
    embedded = []
    for node in ast.walk(module):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            if id(node) not in statements:
                embedded.append(without_comments(node.value))
            node.value = ""
    try:
        return "\n".join([ast.unparse(module), *embedded])
    except RecursionError:
        return text


def _without_unused_numbers(body: list[ast.stmt]) -> list[ast.stmt]:
    def is_plain(statement: ast.stmt) -> bool:
        return isinstance(statement, ast.Assign) and not any(
            isinstance(node, ast.Call | ast.Attribute | ast.Subscript)
            for node in ast.walk(statement)
        )

    used = {name for s in body if not is_plain(s) for name in _globals_read(s)}
    kept = []
    for statement in reversed(body):
        if not is_plain(statement) or _names(statement, ast.Store) & used:
            used |= _globals_read(statement)
            kept.append(statement)
    return kept[::-1]


def _globals_read(statement: ast.stmt) -> set[str]:
    """A constructor's parameters often have the names of the constants that it does not read."""
    if isinstance(statement, ast.ClassDef):
        return {name for member in statement.body for name in _globals_read(member)}
    if not isinstance(statement, ast.FunctionDef):
        return _names(statement, ast.Load)
    parameters = {node.arg for node in ast.walk(statement.args) if isinstance(node, ast.arg)}
    local = parameters | _names(statement, ast.Store)
    return _names(statement, ast.Load) - local | _names(statement.args, ast.Load)


def _names(tree: ast.AST, context: type) -> set[str]:
    return {n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and isinstance(n.ctx, context)}
