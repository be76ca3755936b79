"""Cuts one operator of a traced graph in two, so that a kernel can take on a part of it."""

import torch
from torch import fx

from .operator_table import ELEMENTWISE
from .placement import Placement
from .tracer import Effects
from .tracing import Traced, operator_name

BIAS = "channel_bias"


def take_out_bias(traced: Traced, convolution: fx.Node) -> None:
    """On a card, PyTorch adds a convolution's bias in a pass of its own over the output."""
    with traced.graph.inserting_after(convolution):
        biased = traced.graph.call_method(BIAS, (convolution, convolution.args[2]))
    convolution.update_arg(2, None)
    _hand_over(traced, convolution, biased, Effects(computes=True))


def copy_back_into_slices(traced: Traced) -> None:
    """A kernel updates only whole tensors. For `x[:, 1:] *= 2` it makes a new one to copy back."""
    placement = Placement(traced)
    changes = [
        node
        for node in traced.graph.nodes
        if traced.effects[node].written
        and operator_name(node) in ELEMENTWISE
        and placement.changes_first_operand(node)
        and not (placement.can_hide_change(node) or placement.can_update(node))
    ]
    for node in changes:
        with traced.graph.inserting_after(node):
            copy = traced.graph.call_method("copy_", (node.args[0], node))
        _hand_over(traced, node, copy, Effects(written=traced.effects[node].written))
        traced.effects[node] = Effects(computes=True)


def _hand_over(traced: Traced, first: fx.Node, second: fx.Node, effects: Effects) -> None:
    """The second half now makes the tensor that the whole operator made."""
    first.replace_all_uses_with(second, lambda user: user is not second)
    traced.values[second], traced.effects[second] = traced.values[first], effects
    traced.values[first] = list(map(torch.empty_like, traced.values[first]))
