"""Summaries of a model's weights, by which two processes tell whether they hold the same ones."""

import re
from dataclasses import dataclass
from typing import Any

import torch

from .tensors.addresses import unobserved
from .tensors.summaries import Summary, summarise

_MOST_WEIGHTS = 2000
_NAME = re.compile(r"[\w.]{1,100}", re.ASCII)


@dataclass(frozen=True)
class DescribeWeights:
    """A request to the child process."""


@dataclass(frozen=True)
class Weight:
    name: str
    dtype: str
    summary: Summary


def weight_of(name: str, tensor: torch.Tensor) -> Weight:
    return Weight(name, str(tensor.dtype), summarise(tensor.detach()))


def describe_weights(model: object) -> dict[str, Any]:
    """The reply. A submission may also keep a weight as a buffer, or as a plain attribute."""
    if not isinstance(model, torch.nn.Module):
        return {}
    tensors = dict(model.named_parameters()) | dict(model.named_buffers())
    for prefix, module in model.named_modules():
        attributes = ((n, v) for n, v in vars(module).items() if isinstance(v, torch.Tensor))
        tensors |= {f"{prefix}.{name}".lstrip("."): value for name, value in attributes}
    with unobserved():
        weights = [weight_of(*pair) for pair in tensors.items() if pair[1].is_floating_point()]
    return {"weights": [(w.name, w.dtype, *w.summary) for w in weights[:_MOST_WEIGHTS]]}


def weights_in(reply: dict[str, Any]) -> list[Weight]:
    """They are claims, and serve only to word a reason. So a malformed list is an empty one."""
    try:
        return [
            Weight(name, str(dtype), Summary(int(elements), *map(float, numbers)))
            for name, dtype, elements, *numbers in reply["weights"][:_MOST_WEIGHTS]
            if _NAME.fullmatch(name)
        ]
    except (LookupError, TypeError, ValueError, OverflowError):
        return []
