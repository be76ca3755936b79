"""Draws the arguments of a `matmul` or a `convolution` of the kinds that a constraint names."""

from collections.abc import Collection, Sequence
from random import Random
from typing import Any

from ..blueprint import Step
from ..module_text import ModuleText, Tensor
from .constraints import ANY, CONFLICTS, KINDS, Constraint, DoesNotFit

_COLUMNS = {
    "rows": (1, 24, 1000, 1024, 2048, 3000, 4096, 4099),
    "sequence": (64, 197, 256, 384, 512, 1024),
}
# By rank. Short sides are never reduced, so a volume needs few channels to suit the emulator.
_CHANNELS = {1: (16, 24, 32, 48, 64), 2: (8, 16, 24, 32, 48), 3: (8, 16, 24)}
_KERNELS = {1: (3, 4, 5, 7, 9), 2: (2, 3, 3, 4, 5), 3: (2, 3, 3)}
_MASKED = (["left"], ["right"], ["result"], ["left", "right", "result"])
_CHANCE_OF_A_KIND = 0.35


def layouts_for(constraint: Constraint) -> Sequence[str]:
    """Those that its products need, or none if it has no product."""
    if "convolution" in constraint.wanted:
        return (
            "image",
            "image",
            "volume",
            *["signal"] * ("asymmetric" not in constraint.convolution),
        )
    if "matmul" not in constraint.wanted:
        return ()
    if "batched" in constraint.matmul:
        return ("sequence",)
    return ("rows", "sequence") if ANY in (constraint.matmul or [ANY]) else ("rows",)


def product_step(
    random: Random, constraint: Constraint, m: ModuleText, x: Tensor, name: str
) -> Step:
    if not x.width or bool(x.rank) != (name == "convolution"):
        raise DoesNotFit(f"{name} does not fit there")
    unfit = {"batched": not x.sides, "asymmetric": x.rank < 2, "grouped": not _groups(m, x)}
    asked: Sequence[str] = getattr(constraint, name) or [ANY]
    kinds = {kind for kind in asked if kind in KINDS[name]}
    if refused := [kind for kind in asked if unfit.get(kind)]:
        raise DoesNotFit(f"a {refused[0]} {name} does not fit there")
    for kind in random.sample(KINDS[name], len(KINDS[name])) if ANY in asked else ():
        is_possible = not unfit.get(kind) and not any(c <= {kind, *kinds} for c in CONFLICTS)
        if is_possible and random.random() < _CHANCE_OF_A_KIND:
            kinds.add(kind)
    arguments = (_matmul if name == "matmul" else _convolution)(random, kinds, m, x)
    return [name, sorted(kinds), arguments]


def _matmul(random: Random, kinds: Collection[str], m: ModuleText, x: Tensor) -> dict[str, Any]:
    arguments: dict[str, Any] = {"is_batched": "batched" in kinds}
    if "triangular" in kinds:
        arguments |= {"triangle": random.choice(("tril", "triu")), "masked": random.choice(_MASKED)}
    else:
        arguments["columns"] = random.choice(_COLUMNS[x.layout])
    if "transposed" in kinds:
        # Only an input can be stored transposed.
        choices = [["right"]] + [["left"], ["left", "right"]] * (not m.statements)
        arguments["transposed"] = random.choice(choices)
    return arguments


def _convolution(
    random: Random, kinds: Collection[str], m: ModuleText, x: Tensor
) -> dict[str, Any]:
    def by_axis(*choices: int) -> list[int]:
        if "asymmetric" in kinds:
            return [random.choice(choices) for _ in x.sides]
        return [random.choice(choices)] * x.rank

    kernel = by_axis(1) if "pointwise" in kinds else by_axis(*_KERNELS[x.rank])
    if "asymmetric" in kinds and len(set(kernel)) == 1:
        kernel[random.randrange(x.rank)] = random.choice((1, kernel[0] + 2))
    arguments: dict[str, Any] = {"kernel": kernel, "has_bias": random.random() < 0.5}
    if "depthwise" not in kinds:
        arguments["channels"] = random.choice(_CHANNELS[x.rank])
    if "grouped" in kinds:
        arguments["groups"] = random.choice(_groups(m, x))
    if "strided" in kinds:
        arguments["stride"] = by_axis(2) if x.rank == 3 else by_axis(2, 2, 3)
    if "padded" in kinds:
        arguments["padding"] = [
            min(pad, max(size // 2, 1)) for pad, size in zip(by_axis(1, 2, 3), kernel, strict=True)
        ]
    if "dilated" in kinds:
        arguments["dilation"] = by_axis(2, 2, 3)
    if "transposed" in kinds:
        arguments["is_transposed"] = True
        if "strided" in kinds and random.random() < 0.5:
            arguments["output_padding"] = by_axis(1)
    return arguments


def _groups(m: ModuleText, x: Tensor) -> list[int]:
    """Each divides every choice of output channels too, and leaves a group several channels."""
    channels = sum(m.constants[name] for name in x.width.split(" + "))
    return [groups for groups in (2, 4, 8) if channels % groups == 0 and groups < channels]
