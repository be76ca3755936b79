"""Changes a task's operators, shapes, batching or fusion pattern, a line at a time."""

import ast
import re
from collections.abc import Callable
from random import Random

from .constraints import DoesNotFit

_Lines = list[str | None]
_ACTIVATIONS = ("relu", "leaky_relu", "gelu", "silu", "mish", "elu", "softplus", "hardswish")
_CALLS = [f"torch.nn.functional.{name}" for name in _ACTIVATIONS] + ["torch.tanh", "torch.sigmoid"]
_LAYERS = ("ReLU", "LeakyReLU", "GELU", "SiLU", "Mish", "Tanh", "Sigmoid", "Hardswish", "Softplus")
# What a pattern matches may become any of its replacements.
_SWAPS = {
    rf"\b(?:torch\.nn\.functional|nn\.functional|functional|torch|F)\.(?:{'|'.join(_ACTIVATIONS)}"
    r"|tanh|sigmoid|selu)(?=\([\w.]+\))": _CALLS,
    rf"\bnn\.(?:{'|'.join(_LAYERS)})(?=\(\))": [f"nn.{name}" for name in _LAYERS],
    r"\.(?:sum|mean|logsumexp)(?=\(.*dim)": [".sum", ".mean", ".logsumexp", ".amax"],
    r"\.(?:max|min)(?=\(.*dim)": [".max", ".min"],
    r"\.(?:log_)?softmax(?=\()": [".softmax", ".log_softmax"],
    r"\bnn\.(?:Max|Avg)Pool": ["nn.MaxPool", "nn.AvgPool"],
    r"\bnn\.(?:Batch|Instance)Norm(?=[23])": ["nn.BatchNorm", "nn.InstanceNorm"],
    r" [-+*] (?=self\.)": [" + ", " - ", " * "],
}
_CONSTANT = re.compile(r"(\w+) = (\d+)")
_CHAINED = re.compile(r"( {8})(\w+) = (.*\b\2\b.*)")
_SIZES = re.compile(r"features|channels|size|dim|height|width|length|depth|^[MNKmnkl]$")
_NO_SIZES = re.compile(r"batch|kernel|pool|stride")


def mutate(random: Random, source: str) -> list[tuple[int, str | None]]:
    """Each edit is a line's index, and its new text or None."""
    original = source.split("\n")
    lines: _Lines = list(original)
    forward = _forward_lines(source)
    # Only a change of operators makes the task more than its parent at another size.
    changes = [random.choice((_swap_operator, _change_fusion, _change_fusion))]
    changes += random.sample((_swap_operator, _change_shape, _change_batch), random.randint(0, 2))
    for change in changes:
        change(random, lines, forward)
    edits = [(index, line) for index, line in enumerate(lines) if line != original[index]]
    if not edits:
        raise DoesNotFit("it has nothing that this mutation changes")
    return edits


def _forward_lines(source: str) -> list[int]:
    """Those of the statements of `Model.forward` that fit on one."""
    return [
        statement.lineno - 1
        for model in ast.parse(source).body
        if isinstance(model, ast.ClassDef) and model.name == "Model"
        for method in model.body
        if isinstance(method, ast.FunctionDef) and method.name == "forward"
        for statement in method.body
        if statement.lineno == statement.end_lineno
    ]


def _swap_operator(random: Random, lines: _Lines, forward: list[int]) -> None:
    sites = [
        (index, match, others)
        for index, line in enumerate(lines)
        for pattern, others in _SWAPS.items()
        for match in re.finditer(pattern, line or "")
    ]
    if sites:
        index, match, others = random.choice(sites)
        new = random.choice([other for other in others if other != match[0]])
        lines[index] = match.string[: match.start()] + new + match.string[match.end() :]


def _change_fusion(random: Random, lines: _Lines, forward: list[int]) -> None:
    """Adds an epilogue, or inserts, drops or reorders a link of the chain."""
    links = [(n, match) for n in forward if (match := _CHAINED.fullmatch(lines[n] or ""))]
    way, call = random.choice(("end", "insert", "drop", "reorder")), random.choice(_CALLS)
    if way == "end" or not links:
        for index in forward[-1:]:
            tail = random.choice(("", "", " * 0.5", " + 1.0"))
            lines[index] = re.sub(r"return (.+)", rf"return {call}(\1){tail}", lines[index] or "")
        return
    index, link = links[position := random.randrange(len(links))]
    if way == "drop":
        lines[index] = None
    elif way == "reorder" and position > 0:
        before = links[position - 1][0]
        lines[before], lines[index] = lines[index], lines[before]
    else:
        lines[index] = f"{link[0]}\n{link[1]}{link[2]} = {call}({link[2]})"


def _change_shape(random: Random, lines: _Lines, forward: list[int]) -> None:
    def is_a_size(name: str, value: int) -> bool:
        return value >= 16 and bool(_SIZES.search(name)) and not _NO_SIZES.search(name)

    _rescale(random, lines, is_a_size, lambda n: (n // 2, n * 3 // 4, n - 8, n + 8, n + 1))


def _change_batch(random: Random, lines: _Lines, forward: list[int]) -> None:
    _rescale(
        random,
        lines,
        lambda name, value: "batch" in name and value >= 8,
        lambda n: (n // 4, n // 2, n * 3 // 4, n + 3),
    )


def _rescale(
    random: Random,
    lines: _Lines,
    is_wanted: Callable[[str, int], bool],
    values: Callable[[int], tuple[int, ...]],
) -> None:
    matches = ((index, _CONSTANT.fullmatch(line or "")) for index, line in enumerate(lines))
    if sites := [(i, m[1], int(m[2])) for i, m in matches if m and is_wanted(m[1], int(m[2]))]:
        index, name, value = random.choice(sites)
        lines[index] = f"{name} = {random.choice(values(value))}"
