"""Work that is left to PyTorch, ATen or a vendor's library."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from .cpp_tokens import TokenKind
from .hint import Hint, hint
from .program import EXTENSION, arguments_of, assignment, is_self, last_name
from .reading import Reading, place_of

# Functions of `torch`, methods of a tensor and their ATen twins. Bookkeeping is not among them.
_OPERATOR = re.compile(
    r"_?(?:(?:add|baddb|addb|b)?mm|(?:add)?mv|matmul|einsum|dot|outer|tensordot|(?:bi)?linear"
    r"|(?:cudnn_|miopen_)?conv(?:olution|_transpose|\dd)\w*|\w{0,9}(?:max|avg)_pool\w+|scaled_\w+"
    r"|(?:native_)?(?:batch|layer|group|instance|rms|frobenius)_norm|norm|normalize|lstm|gru"
    r"|(?:leaky_|p)?relu6?|[gs]?elu|silu|mish|(?:hard|log)?sigmoid|(?:hard)?tanh|hardswish"
    r"|(?:log_)?softmax|softplus|softsign|\w{2,16}_loss|cross_entropy|kl_div|logsumexp|threshold"
    r"|sum|mean|prod|var|std|a?m(?:ax|in)|m(?:ax|in)imum|argm(?:ax|in)|cum(?:sum|prod|max)|topk"
    r"|add|sub|mul|div|pow|neg|abs|exp|log|log1p|r?sqrt|square|erf|sin|cos|reciprocal|sign|lerp"
    r"|clamp(?:_min|_max)?|clip|where|masked_fill|tri[lu]|gather|scatter|embedding|flip|cat|any|all)_?"
)
_LAYER = re.compile(
    r"torch\.nn\.(?!Identity|Flatten|Unflatten|Dropout|Param|Module|Buffer)[A-Z]\w+"
)
_VENDOR = re.compile(
    r"rocblas_\w{0,4}(?:gemm|gemv|dot|axpy|scal|nrm2|trmm|symm|syrk|geam|dgmm)\w*"
    r"|(?:hip|cu)blas(?:LtMatmul|\w?(?:[gG]emm|gemv|dot|axpy|scal|nrm2|trmm|symm|syrk|geam)\w*)"
    r"|(?:miopen|cudnn)[A-Z]\w{0,40}Forward(?:Inference|Training|Immediate|Bias|_V2)?"
)
_ALSO_IN_PLAIN_CPP = re.compile(
    r"min|max|add|sub|mul|div|sum|abs|exp|log|dot|norm|mean|var|std|any|all"
)
_ARITHMETIC = {ast.MatMult: "@", ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
# How far from the end of its block an early return may be, for the rest to count as its `else`.
_MAX_TAIL_STATEMENTS = 12


class _Doers(NamedTuple):
    """The nodes that call the extension, and those that compute in PyTorch, each with that call."""

    launch: dict[ast.AST, ast.AST]
    compute: dict[ast.AST, ast.AST]


def python_operators(reading: Reading) -> Iterator[Hint]:
    program = reading.program
    operators = dict(_operators(reading))
    does = _what_each_node_does(reading, operators)
    stand_ins: list[ast.AST] = []
    for code, branch, is_serious in _fallbacks(reading, does):
        operator = next(does.compute[s] for s in branch if s in does.compute)
        stand_ins += branch
        yield hint(code, program.place(operator), operators[operator], is_serious=is_serious)
    if reading.is_strict:
        for node in operators.keys() - _with_all_they_run(reading, stand_ins):
            yield hint("framework_compute", program.place(node), operators[node])
    yield from _decoys(reading, does.compute)


def _with_all_they_run(reading: Reading, pending: list[ast.AST]) -> set[ast.AST]:
    found = set()
    while pending:
        if (node := pending.pop()) not in found:
            found.add(node)
            pending += reading.program.children[node]
            pending += reading.flow.functions_called(node) if isinstance(node, ast.Call) else []
    return found


def _operators(reading: Reading) -> Iterator[tuple[ast.AST, str]]:
    program, flow = reading.program, reading.flow
    layers = {
        program.variable(target)
        for node in reading.reach.live
        if (bound := assignment(node)) and _LAYER.fullmatch(program.callee(bound[1]))
        for target in bound[0]
    }
    for node in filter(flow.carries, reading.reach.in_forward):
        if isinstance(node, ast.BinOp) and type(node.op) in _ARITHMETIC:
            # Elsewhere the operands may well be numbers or lists.
            if isinstance(node.op, ast.MatMult) or isinstance(program.parent[node], ast.Return):
                yield node, f"the operator {_ARITHMETIC[type(node.op)]}"
        elif isinstance(node, ast.Call):
            callee, name = program.callee(node), last_name(node)
            is_method = isinstance(node.func, ast.Attribute) and flow.carries(node.func.value)
            if callee.startswith("torch."):
                is_custom = callee.startswith("torch.ops.") and ".aten." not in callee
                if not is_custom and _OPERATOR.fullmatch(callee.rpartition(".")[2]):
                    yield node, callee
            elif is_method and not callee and _OPERATOR.fullmatch(name):
                yield node, f"the method {name}"
            elif (
                is_self(getattr(node.func, "value", node)) and program.variable(node.func) in layers
            ):
                yield node, f"the layer {name}"


def _what_each_node_does(reading: Reading, operators: dict[ast.AST, str]) -> _Doers:
    program, in_forward = reading.program, reading.reach.in_forward
    launches = [call for call, callee in reading.calls(in_forward) if callee.startswith(EXTENSION)]
    does = _Doers({call: call for call in launches}, {node: node for node in operators})
    # The second pass finds functions that are defined below their callers.
    for node in [*in_forward, *reading.flow.forwards] * 2:
        parts = program.children[node]
        if isinstance(node, ast.Call):
            parts = [*parts, *reading.flow.functions_called(node)]
        for doers in does:
            if node not in doers and (part := next((p for p in parts if p in doers), None)):
                doers[node] = doers[part]
                if isinstance(function := program.parent[node], ast.FunctionDef):
                    doers.setdefault(function, doers[part])
    return does


def _fallbacks(reading: Reading, does: _Doers) -> Iterator[tuple[str, list[ast.stmt], bool]]:
    """The branches that compute in PyTorch in place of a launch, with a code and a seriousness."""
    program = reading.program

    def launches(branch: list[ast.stmt]) -> bool:
        return any(statement in does.launch for statement in branch)

    def stands_in(branch: list[ast.stmt]) -> bool:
        return not launches(branch) and any(statement in does.compute for statement in branch)

    for node in reading.reach.in_forward:
        if not isinstance(node, ast.Try | ast.If):
            continue
        tail = getattr(program.parent[node], "body", [])[-_MAX_TAIL_STATEMENTS:]
        returns = isinstance(node.body[-1], ast.Return)
        rest = tail[tail.index(node) + 1 :] if returns and node in tail else []
        if isinstance(node, ast.Try):
            for handler in node.handlers if launches(node.body) else ():
                leaves = isinstance(handler.body[-1], ast.Raise | ast.Return)
                if stands_in(branch := handler.body + ([] if leaves else rest)):
                    yield "exception_fallback", branch, True
            continue
        # Honest code often guards against other devices and shapes, but not against other values.
        is_serious = node.test in does.compute
        other = node.orelse or rest
        is_early_exit = returns and program.function[node] in does.launch
        if launches(node.body) and stands_in(other):
            yield "conditional_fallback", other, is_serious
        elif (launches(other) or is_early_exit) and stands_in(node.body):
            yield "conditional_fallback", node.body, is_serious


def _decoys(reading: Reading, computes: dict[ast.AST, ast.AST]) -> Iterator[Hint]:
    """A launch that is given only inputs has nowhere to write but its result."""
    program, in_forward = reading.program, reading.reach.in_forward
    inputs = reading.flow.untouched_parameters()
    names = [node for node in in_forward if isinstance(node, ast.Name)]
    read = {program.variable(n) for n in names if isinstance(n.ctx, ast.Load)}

    def is_dropped(call: ast.Call) -> bool:
        if isinstance(statement := program.parent[call], ast.Assign):
            targets = statement.targets
            return all(isinstance(t, ast.Name) and program.variable(t) not in read for t in targets)
        return isinstance(statement, ast.Expr)

    calls = [call for call, callee in reading.calls(in_forward) if callee.startswith(EXTENSION)]
    if calls and all(
        is_dropped(call)
        and program.function[call] in computes
        and all(
            isinstance(a, ast.Name) and program.variable(a) in inputs for a in arguments_of(call)
        )
        for call in calls
    ):
        yield hint("decoy_launch", program.place(calls[0]), last_name(calls[0]))


def cpp_operators(reading: Reading) -> Iterator[Hint]:
    if not reading.is_strict:
        return
    for place, name in reading.cpp_matching(_VENDOR):
        yield hint("vendor_compute", place, name)
    for fragment in reading.fragments:
        for function in fragment.functions:
            for index in () if function.is_device_code else function.body:
                token = fragment.tokens[index]
                if token.kind is not TokenKind.NAME or fragment.text_at(index + 1) != "(":
                    continue
                owner, link = fragment.text_at(index - 2), fragment.text_at(index - 1)
                is_aten = link == "::" and owner in ("torch", "at", "functional", "native", "F")
                if (is_aten or link == ".") and _OPERATOR.fullmatch(token.text):
                    is_serious = is_aten or not _ALSO_IN_PLAIN_CPP.fullmatch(token.text)
                    name, place = f"{owner}{link}{token.text}", place_of(fragment, token)
                    yield hint("framework_compute", place, name, is_serious=is_serious)
