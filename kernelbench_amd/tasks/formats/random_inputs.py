"""Python that draws an input, for each way in which a format asks for a random one.

The judge swaps torch's random reals for its other distributions. So an input that has to
stay in a domain is drawn by `within`, or is mapped into the domain afterwards.
"""

import re

from .fields import Field
from .named_axes import FLOATS, FP4, FP8, INTEGERS, SCALE, Operand

_FP8_LARGEST = dict(zip(FP8, (448, 240, 57344, 57344), strict=True))
_NORMAL, _BITS = "torch.randn({shape})", "torch.randint(0, 2, {shape})"
_DECAYS = {
    "A": "within({shape}, -1, -0.001)",
    "A_log": "within({shape}, -5, -1)",
    "A_cumsum": "within({shape}, -0.1, 0).cumsum(-1)",
    "g": "within({shape}, -5, 0)",
}
_MASKS = ("x_mask", "text_mask", "aspect_ratio_mask", "drop_mask", "attention_mask")
_BINARY = re.compile(r"binary|\{0, 1\}|0 or 1|1\.0 for valid|0\.0 for masked")
_WEIGHTS = re.compile(r"weight\d*|.*_(weights?|projs?|weight_matrix)\d*")
_PROBABILITIES = ("attn_weights", "attention_weights", "routing_weights")
_DISTRIBUTIONS = ("normal", "uniform", "log_uniform", "randint", "permutation", "zeros")


def draw_by_type(operand: Operand) -> str:
    """As SOL-ExecBench and FlashInfer-Bench draw an input of the type `random`."""
    dtype = operand.dtype
    if dtype == FP4:
        return "random_fp4_pairs(*{shape})"
    if dtype == SCALE:
        return f"torch.randint(124, 131, {{shape}}, dtype=torch.uint8).view(torch.{dtype})"
    if dtype in INTEGERS:
        low, high = {"int8": (-128, 128), "uint8": (0, 256)}.get(dtype, (-1024, 1024))
        text = f"torch.randint({low}, {high}, {{shape}}, dtype=torch.{dtype})"
    elif dtype in FLOATS:
        text = f"torch.randn({{shape}}, dtype=torch.{dtype})"
    else:
        text = _cast(_BITS if dtype == "bool" else f"{_NORMAL}.clamp(-2, 2)", dtype)
    return text + ".item()" * (operand.shape is None)


def draw_by_name(name: str, operand: Operand, described: str, is_square: bool, code: str) -> str:
    """SOL-ExecBench also infers a domain from an input's name and from its description."""
    shape, described = operand.shape, described.lower()
    if operand.dtype not in FLOATS or shape is None:
        return draw_by_type(operand)
    is_causal = "attention mask" in described and "causal" in described
    if is_square and (is_causal or name in ("attention_mask", "causal_mask")):
        return f"causal_mask({{shape}}, torch.{operand.dtype})"
    if norm := re.fullmatch(r".*norm\d*_(weight|bias)", name):
        # It makes these ones and zeros, with which a kernel that ignores them would pass.
        text = f"({'1 + ' * (norm[1] == 'weight')}{_NORMAL} / 4)"
    elif name in _MASKS or (name.endswith("_mask") and _BINARY.search(described)):
        text = _BITS
    elif angle := re.fullmatch(r"(cos|sin)(?:_cached)?|rope_(cos|sin)", name):
        text = f"{_NORMAL}.{angle[1] or angle[2]}()"
    elif re.fullmatch(r"(.*_)?(r?std|var|variance)\d*", name):
        text = f"({_NORMAL}.abs() + 0.1)"
    elif name in _DECAYS and re.search(r"\bexp", code):
        # A matrix product has an `A` too, which needs both signs.
        text = _DECAYS[name]
    elif name in _PROBABILITIES or ("softmax" in described and "output" in described):
        text = f"{_NORMAL}.softmax(-1)"
    elif len(shape) > 1 and _WEIGHTS.fullmatch(name):
        text = f"({_NORMAL} / {{shape}}[-1] ** 0.5)"
    else:
        return draw_by_type(operand)
    return _cast(text, operand.dtype)


def draw_as_declared(given: Field, operand: Operand) -> str:
    """From a tensor of AgentKernelArena's. Empty if the task's generator makes it."""
    distribution = given["distribution"]
    distribution.entries("{kind: normal, mean: 0.0, std: 1.0}")
    kind, dtype = distribution["kind"].choice((*_DISTRIBUTIONS, "generator")), operand.dtype
    if kind == "generator":
        return ""
    if kind == "zeros":
        return f"torch.zeros({{shape}}, dtype=torch.{dtype})"
    if kind == "permutation":
        if len(operand.shape or []) != 1:
            given["shape"].refuse("is that of a permutation", "Give it one length.")
        return _cast("torch.randperm(*{shape})", dtype)
    if kind == "normal":
        deviation, mean = distribution["std"].number(1), distribution["mean"].number(0)
        text = _NORMAL + f" * {deviation}" * (deviation != 1) + f" + {mean}" * (mean != 0)
    else:
        ends = [distribution["log2_" * (kind == "log_uniform") + end] for end in ("low", "high")]
        low, high = (end.integer() if kind == "randint" else end.number() for end in ends)
        if high < low + (kind == "randint"):
            ends[1].refuse(f"is {high}, which leaves no value", f"Make it more than {low}.")
        text = f"within({{shape}}, {low}, {high})"
        if kind == "randint":
            return _cast(f"torch.randint({low}, {high}, {{shape}})", dtype)
        if kind == "log_uniform":
            text += ".exp2()" + f" * (2 * {_BITS} - 1)" * distribution["signed"].flag(False)
        elif given["role"].value in (None, "activation"):
            text = f"torch.rand({{shape}}) * {high - low} + {low}"
    text = f"({text})" if re.search(r" [*+] ", text) else text
    if largest := _FP8_LARGEST.get(dtype):
        text += f".clamp(-{largest}, {largest})"
    return _cast(text, dtype)


def _cast(text: str, dtype: str) -> str:
    return f"{text}.to(torch.{dtype})"
