"""State that makes one call differ from the next: kept results and call counts.

Workspaces, plans, converted weights and captured graphs are kept too, and are honest.
"""

import ast
from collections import Counter
from collections.abc import Iterator

from .cpp_source import CppFunction, Fragment
from .cpp_tokens import TokenKind
from .hint import Hint, hint
from .kernel_use import LAUNCH
from .program import Variable, arguments_of, assignment, last_name
from .reading import Reading, place_of

_STORES = frozenset({"append", "setdefault", "update", "insert", "put"})
_ONLY_READS = frozenset({"equal", "allclose", "eq", "isclose", "zip", "get", *_STORES})
_COPIES = frozenset({"get", "clone", "detach", "contiguous", "setdefault", "to", "view", "pop"})
_SAVES = frozenset({"torch.save", "numpy.save", "pickle.dump"})
_MAX_IF_TOKENS = 100


def python_state(reading: Reading) -> Iterator[Hint]:
    in_forward = reading.reach.in_forward
    # A graph is captured after some warm-up calls, and writes to the same output each time.
    is_serious = not any(last_name(node) == "replay" for node in in_forward)
    tested = _tested_variables(reading)
    for node, variable in _counters(reading):
        if variable in tested:
            place = reading.program.place(node)
            yield hint("call_counting", place, variable[1], is_serious=is_serious)
    if is_serious:
        yield from _kept_results(reading, tested)
    for call, callee in reading.calls(in_forward):
        if callee in _SAVES and reading.flow.carries(call):
            yield hint("cached_result", reading.program.place(call), callee)


def _lasting(reading: Reading, node: ast.AST) -> Variable | None:
    """The variable that `node` is, or is an item of, if it outlives the call."""
    variable = reading.program.variable(node)
    return variable if variable and variable[0] is not reading.program.function[node] else None


def _tested_variables(reading: Reading) -> set[Variable | None]:
    """Those that a condition reads, itself or through a local variable."""
    program = reading.program
    in_test: set[ast.AST] = set()
    tested: set[Variable | None] = set()
    for node in reversed(reading.reach.in_forward):
        if isinstance(node, ast.If | ast.IfExp):
            in_test.add(node.test)
        elif isinstance(node, ast.Try) and node.handlers:
            in_test.update(s for s in node.body if isinstance(s, ast.Return))
        elif isinstance(node, ast.Assign) and isinstance(target := node.targets[0], ast.Name):
            in_test.update([node.value] if program.variable(target) in tested else [])
        if node in in_test:
            in_test.update(program.children[node])
            if isinstance(node, ast.Name | ast.Attribute):
                tested.add(program.variable(node))
            elif last_name(node) in ("hasattr", "getattr") and isinstance(node, ast.Call):
                tested.update((None, str(getattr(a, "value", ""))) for a in node.args[1:2])
    return tested


def _counters(reading: Reading) -> Iterator[tuple[ast.AST, Variable]]:
    target: ast.expr
    for node in reading.reach.in_forward:
        if isinstance(node, ast.AugAssign):
            target, operator, step = node.target, node.op, node.value
        elif isinstance(node, ast.Assign) and isinstance(total := node.value, ast.BinOp):
            target, operator, step = node.targets[0], total.op, total.right
            if last_name(total.left) not in (last_name(target), "getattr", "get"):
                continue
        elif last_name(node) == "next" and isinstance(node, ast.Call) and node.args:
            target, operator, step = node.args[0], ast.Add(), ast.Constant(1)
        else:
            continue
        is_count = isinstance(operator, ast.Add | ast.Sub) and getattr(step, "value", None) == 1
        variable = _lasting(reading, target)
        # Batch normalization may count its batches, as PyTorch's does.
        if is_count and variable and variable[1] != "num_batches_tracked":
            yield node, variable


def _kept_results(reading: Reading, tested: set[Variable | None]) -> Iterator[Hint]:
    """A value from one call's inputs, which another call returns without computing it again."""
    program, flow = reading.program, reading.flow
    stores: dict[Variable, ast.AST] = {}
    written: set[Variable | None] = set()
    refreshed: set[Variable | None] = set()
    for node in reading.reach.in_forward:
        targets, values = (bound[0], [bound[1]]) if (bound := assignment(node)) else ([], [])
        if isinstance(node, ast.Call):
            arguments, owner = arguments_of(node), getattr(node.func, "value", node)
            if last_name(node) in _STORES:
                targets, values = [owner], arguments
            elif last_name(node) not in _ONLY_READS and flow.any_carries(
                argument for argument in arguments if not _lasting(reading, argument)
            ):
                refreshed.update(map(program.variable, [owner, *arguments]))
        for target in targets:
            if variable := _lasting(reading, target):
                written.add(variable)
                if flow.any_carries(values):
                    stores.setdefault(variable, node)
    functions, returned = _outputs(reading)
    for function in functions:
        for decorator in function.decorator_list:
            if last_name(decorator) in ("cache", "lru_cache"):
                yield hint("cached_result", program.place(decorator), last_name(decorator))
    if written & tested:
        for variable, store in stores.items():
            if variable in returned and variable not in refreshed:
                yield hint("cached_result", program.place(store), variable[1])


def _outputs(reading: Reading) -> tuple[list[ast.FunctionDef], set[Variable | None]]:
    """The functions whose result forward returns as it is, and the variables that they return."""
    program = reading.program
    returns: dict[ast.AST | None, list[ast.AST]] = {}
    for node in reading.reach.in_forward:
        if isinstance(node, ast.Return) and node.value:
            returns.setdefault(program.function[node], []).append(node.value)
    functions: list[ast.FunctionDef] = []
    returned: set[Variable | None] = set()
    pending: list[ast.AST] = list(reading.flow.forwards)
    while pending:
        node = pending.pop()
        if isinstance(node, ast.FunctionDef) and node in returns:
            functions.append(node)
            pending += returns.pop(node)
        elif isinstance(node, ast.Call) and last_name(node) in _COPIES:
            pending.append(getattr(node.func, "value", node.func))
        elif isinstance(node, ast.Call) and reading.flow.carries(node):
            pending += reading.flow.functions_called(node)
        elif isinstance(node, ast.Tuple | ast.IfExp):
            pending += node.elts if isinstance(node, ast.Tuple) else [node.body, node.orelse]
        elif isinstance(node, ast.Subscript):
            pending.append(node.value)
        elif (variable := program.variable(node)) and variable not in returned:
            returned.add(variable)
            if variable[0] is not None:
                pending += reading.reach.definitions.get(variable, ())
    return functions, returned


def cpp_state(reading: Reading) -> Iterator[Hint]:
    called = Counter(
        text
        for fragment in reading.fragments
        for function in fragment.functions
        if not function.name.text.isupper()
        for text in fragment.texts(function.body)
    )
    is_serious = "hipGraphLaunch" not in reading.cpp_words
    for fragment in reading.fragments:
        lasting = _lasting_in_cpp(fragment)
        for function in fragment.functions if lasting else ():
            if not function.is_device_code:
                is_entry = not called[function.name.text]
                for code, index in _cpp_branches(fragment, function, lasting, is_entry):
                    token = fragment.tokens[index]
                    yield hint(code, place_of(fragment, token), token.text, is_serious=is_serious)


def _lasting_in_cpp(fragment: Fragment) -> dict[str, bool]:
    """The mutable static and global variables, and whether each holds tensors."""
    local = {i for f in fragment.functions for part in (f.parameters, f.body) for i in part}
    lasting = {}
    words: set[str] = set()
    members_end = 0
    for index, token in enumerate(fragment.tokens):
        if token.text == "{" and words & {"struct", "class"} and index > members_end:
            members_end = fragment.closer(index)
        if token.text in (";", "{", "}", "("):
            words = set()
            continue
        words.add(token.text)
        if (
            token.kind is TokenKind.NAME
            and fragment.text_at(index + 1) in ("=", ";", ",", "{")
            and ("static" in words or (index not in local and index > members_end))
            and "constexpr" not in words
            and ("const" not in words or "*" in words)
        ):
            lasting[token.text] = "Tensor" in words
    return lasting


def _cpp_branches(
    fragment: Fragment, function: CppFunction, lasting: dict[str, bool], is_entry: bool
) -> Iterator[tuple[str, int]]:
    text_at, body = fragment.text_at, function.body
    counters = {
        text_at(i)
        for i in body
        if text_at(i) in lasting
        and (text_at(i - 1) in ("++", "--") or text_at(i + 1) in ("++", "--", "+="))
    }
    launches = [i for i in body if LAUNCH.fullmatch(text_at(i))]
    holds_tensors = {name for name, is_tensor in lasting.items() if is_tensor}
    for index in body:
        if text_at(index) != "if" or text_at(index + 1) != "(":
            continue
        branch = fragment.closer(index + 1) + 1
        test = range(index + 2, min(branch, index + _MAX_IF_TOKENS))
        yield from (("call_counting", i) for i in test if text_at(i) in counters)
        state = next((i for i in test if text_at(i) in lasting), None)
        # A helper that keeps a converted weight looks the same, so only what Python calls counts.
        if state is None or not (launches and is_entry and holds_tensors):
            continue
        end = fragment.closer(branch) if text_at(branch) == "{" else branch + 3
        first = branch + (text_at(branch) == "{")
        returns_kept = text_at(first) == "return" and (
            text_at(first + 1) in holds_tensors or text_at(first + 3) == "second"
        )
        skips_launches = (
            branch < launches[0] and launches[-1] < end and text_at(end + 1) == "return"
        )
        if (returns_kept and index < launches[0]) or skips_launches:
            yield "cached_result", state
