"""Respells a traced graph in the few forms that the fuser knows."""

import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import fx, nn
from torch.nn import functional

from .elementwise import FORMULAS
from .reductions import REDUCTIONS
from .tracing import Traced

_CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d)
_TRANSPOSED = (nn.ConvTranspose1d, nn.ConvTranspose2d, nn.ConvTranspose3d)
_BATCH_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d)
_INSTANCE_NORMS = {nn.InstanceNorm1d: 3, nn.InstanceNorm2d: 4, nn.InstanceNorm3d: 5}


def channel_bias(x: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    return x + bias.view(-1, *[1] * (x.dim() - 2))


def instance_statistics(x: torch.Tensor, weight: Any, bias: Any, eps: float) -> torch.Tensor:
    return functional.instance_norm(x, weight=weight, bias=bias, eps=eps)


def batch_statistics(
    x: torch.Tensor, weight: Any, bias: Any, eps: float, momentum: float, mean: Any, variance: Any
) -> torch.Tensor:
    return functional.batch_norm(x, mean, variance, weight, bias, True, momentum, eps)


# Their operands after the first have one element for each channel.
BY_CHANNEL = ("channel_bias", "instance_statistics", "batch_statistics", "group_norm", "prelu")
HELPERS = (channel_bias, instance_statistics, batch_statistics)


def operator_name(node: fx.Node) -> str:
    """Without the mark of working in place."""
    if node.op not in ("call_function", "call_method"):
        return ""
    name = getattr(node.target, "__name__", str(node.target))
    return name.removesuffix("_")


def is_in_place(node: fx.Node, model: nn.Module) -> bool:
    if node.op == "call_module":
        return bool(getattr(model.get_submodule(str(node.target)), "inplace", False))
    name = getattr(node.target, "__name__", str(node.target)) if operator_name(node) else ""
    is_asked = node.kwargs.get("inplace") is True or node.kwargs.get("out") is not None
    return is_asked or name.endswith("_") or name == "setitem"


def rewrite(traced: Traced) -> bool:
    """Returns whether the graph now holds in training mode only."""
    model, needs_training = traced.model, False
    # The gate runs a task that draws random numbers in eval mode.
    is_trained = not any(_is_dropout(node, model) for node in traced.graph.nodes)
    for node in list(traced.graph.nodes):
        if operator_name(node) in ("max", "min"):
            _respell_extreme(traced, node)
        elif node.op == "call_module" and len(node.args) == 1 and not node.kwargs:
            module: Any = model.get_submodule(node.target)
            if type(module) in _BATCH_NORMS and is_trained and module.track_running_stats:
                needs_training |= _respell_batch_norm(traced, node, module)
            elif type(module) in _INSTANCE_NORMS:
                _respell_instance_norm(traced, node, module)
    for node in list(traced.graph.nodes):
        if node.op == "call_module" and len(node.args) == 1 and not node.kwargs:
            _take_out_bias(traced, node)
    return needs_training


def _is_dropout(node: fx.Node, model: nn.Module) -> bool:
    if node.op != "call_module":
        return "dropout" in operator_name(node) or operator_name(node).startswith("rand")
    return any(
        getattr(module, "p" if "Dropout" in type(module).__name__ else "dropout", 0)
        not in (0, None)
        and not isinstance(getattr(module, "dropout", None), nn.Module)
        for module in model.get_submodule(str(node.target)).modules()
    )


def _become(node: fx.Node, function: Callable[..., Any], *arguments: Any) -> None:
    node.op, node.target, node.args = "call_function", function, arguments


def _attributes(traced: Traced, node: fx.Node, *names: str) -> list[fx.Node | None]:
    """Of the module that `node` calls."""
    module = traced.model.get_submodule(str(node.target))
    found: list[fx.Node | None] = []
    for name in names:
        if (value := getattr(module, name)) is None:
            found.append(None)
            continue
        with traced.graph.inserting_before(node):
            found.append(attribute := traced.graph.create_node("get_attr", f"{node.target}.{name}"))
        sizes = traced.values[node]
        is_by_channel = isinstance(value, torch.Tensor) and value.dim() == 1
        traced.values[attribute] = [
            value.new_empty(output.shape[1]) if is_by_channel else value for output in sizes
        ]
    return found


def _respell_extreme(traced: Traced, node: fx.Node) -> None:
    """`max` is three operators, and one of them also gives indices."""
    name = operator_name(node)
    if isinstance(traced.example(node), torch.Tensor):
        is_paired = len(node.args) == 2 or "other" in node.kwargs
        _become(node, getattr(torch, f"{name}imum" if is_paired else f"a{name}"), *node.args)
        return
    parts = list(node.users)
    if not all(part.target in (operator.getitem, getattr) for part in parts):
        return
    if any(part.users and part.args[1] not in (0, "values") for part in parts):
        return
    _become(node, getattr(torch, f"a{name}"), *node.args)
    traced.values[node] = [pair[0] for pair in traced.values[node]]
    for part in parts:
        part.replace_all_uses_with(node)
        traced.graph.erase_node(part)


def _respell_instance_norm(traced: Traced, node: fx.Node, module: Any) -> None:
    is_batched = traced.example(node).dim() == _INSTANCE_NORMS[type(module)]
    if is_batched and not module.track_running_stats:
        scaling = _attributes(traced, node, "weight", "bias")
        _become(node, instance_statistics, node.args[0], *scaling, module.eps)


def _respell_batch_norm(traced: Traced, node: fx.Node, module: Any) -> bool:
    if module.momentum is None:
        return False
    names = ("weight", "bias", "running_mean", "running_var", "num_batches_tracked")
    weight, bias, mean, variance, count = _attributes(traced, node, *names)
    # First, so that it cuts no chain of operators in two.
    assert count is not None
    start = next(other for other in traced.graph.nodes if other.op != "placeholder")
    if start is not count:
        start.prepend(count)
    with traced.graph.inserting_after(count):
        traced.values[traced.graph.call_method("add_", (count, 1))] = traced.values[count]
    _become(node, batch_statistics, node.args[0], weight, bias, module.eps, module.momentum)
    node.args += (mean, variance)
    return True


def _take_out_bias(traced: Traced, node: fx.Node) -> None:
    """On a card, PyTorch adds a convolution's bias in a pass of its own over the output."""
    module: Any = traced.model.get_submodule(str(node.target))
    is_transposed = type(module) in _TRANSPOSED
    if not (is_transposed or type(module) in _CONVOLUTIONS) or module.bias is None:
        return
    rank = len(module.kernel_size)
    names = [operator_name(user) for user in node.users]
    is_followed = any(name in FORMULAS or name in REDUCTIONS for name in names)
    if not is_followed or module.padding_mode != "zeros" or traced.example(node).dim() != rank + 2:
        return
    geometry = ("output_padding", "groups", "dilation") if is_transposed else ("dilation", "groups")
    weight, bias, *settings = _attributes(
        traced, node, "weight", "bias", "stride", "padding", *geometry
    )
    function = getattr(functional, f"conv{'_transpose' * is_transposed}{rank}d")
    with traced.graph.inserting_before(node):
        product = traced.graph.call_function(function, (node.args[0], weight, None, *settings))
    traced.values[product] = traced.values[node]
    _become(node, channel_bias, product, bias)
