"""The library of operator templates. Stored tasks are rendered by it, so their text is fixed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from .module_text import ModuleText, Tensor

_WIDTHS = {"rows": (1024, 2048, 3000, 4096, 8192), "sequence": (256, 384, 512, 768, 1024)}
_CHANNELS = (16, 24, 32, 48, 64)
# A reduced size may halve a side several times, and it still has to hold a window.
_SHORTEST_POOLED_SIDE = 16
_ACTIVATIONS = (
    *("F.relu", "F.leaky_relu", "F.gelu", "F.silu", "F.mish", "F.elu", "F.selu", "F.softplus"),
    *("F.hardswish", "F.hardsigmoid", "F.softsign", "torch.tanh", "torch.sigmoid", "torch.abs"),
    *("torch.sin", "torch.square"),
)


@dataclass(frozen=True)
class Operator:
    write: Callable[..., Tensor]
    """Takes the module, its input and one value from each of `choices`."""
    choices: Callable[[Tensor], Sequence[Sequence[Any]]]
    fits: Callable[[Tensor], object]
    keeps_sides: bool
    weight: int


OPERATORS: dict[str, Operator] = {}


def _operator(
    *choices: Sequence[Any] | Callable[[Tensor], Sequence[Any]],
    fits: Callable[[Tensor], object] = lambda x: True,
    keeps_sides: bool = True,
    weight: int = 2,
) -> Callable[[Callable[..., Tensor]], Callable[..., Tensor]]:
    def register(write: Callable[..., Tensor]) -> Callable[..., Tensor]:
        def options(x: Tensor) -> list[Sequence[Any]]:
            return [each(x) if callable(each) else each for each in choices]

        OPERATORS[write.__name__] = Operator(write, options, fits, keeps_sides, weight)
        return write

    return register


def _widths(x: Tensor) -> Sequence[int]:
    return _WIDTHS.get(x.layout, _CHANNELS)


def _is_poolable(x: Tensor) -> bool:
    return bool(x.rank) and min(x.sides) >= _SHORTEST_POOLED_SIDE


def _per_channel(m: ModuleText, x: Tensor, stem: str) -> str:
    return m.layer(stem, f"nn.Parameter(torch.randn({x.width}{', 1' * x.rank}))")


def projected(m: ModuleText, x: Tensor, width: str) -> Tensor:
    made = (
        f"nn.Conv{x.rank}d({x.width}, {width}, 1)" if x.rank else f"nn.Linear({x.width}, {width})"
    )
    return m.assign(x, f"{m.layer('projection', made)}({x.variable})").resized(width=width)


@_operator(_widths, fits=lambda x: not x.rank, weight=7)
def linear(m: ModuleText, x: Tensor, width: int) -> Tensor:
    out = m.constant("out_features", width)
    layer = m.layer("linear", f"nn.Linear({x.width}, {out})")
    return m.assign(x, f"{layer}({x.variable})").resized(width=out)


@_operator(_CHANNELS, (1, 3, 3, 5), (1, 1, 1, 2), fits=lambda x: x.rank, weight=6)
def conv(m: ModuleText, x: Tensor, channels: int, kernel: int, dilation: int) -> Tensor:
    out = m.constant("out_channels", channels)
    shape = f"{kernel}, padding={kernel // 2 * dilation}" + f", dilation={dilation}" * (
        dilation > 1
    )
    layer = m.layer("conv", f"nn.Conv{x.rank}d({x.width}, {out}, {shape})")
    return m.assign(x, f"{layer}({x.variable})").resized(width=out)


@_operator(_CHANNELS, (2, 3, 4), fits=_is_poolable, keeps_sides=False)
def strided_conv(m: ModuleText, x: Tensor, channels: int, kernel: int) -> Tensor:
    out = m.constant("out_channels", channels)
    layer = m.layer("conv", f"nn.Conv{x.rank}d({x.width}, {out}, {kernel}, stride=2)")
    sides = tuple((side - kernel) // 2 + 1 for side in x.sides)
    return m.assign(x, f"{layer}({x.variable})").resized(width=out, sides=sides)


@_operator((8, 16, 24), (2, 3, 4), fits=lambda x: x.rank in (1, 2), keeps_sides=False)
def conv_transpose(m: ModuleText, x: Tensor, channels: int, kernel: int) -> Tensor:
    out = m.constant("out_channels", channels)
    layer = m.layer("deconv", f"nn.ConvTranspose{x.rank}d({x.width}, {out}, {kernel}, stride=2)")
    sides = tuple((side - 1) * 2 + kernel for side in x.sides)
    return m.assign(x, f"{layer}({x.variable})").resized(width=out, sides=sides)


@_operator((3, 5, 7), fits=lambda x: x.rank)
def depthwise_conv(m: ModuleText, x: Tensor, kernel: int) -> Tensor:
    shape = f"{kernel}, padding={kernel // 2}, groups={x.width}"
    layer = m.layer("depthwise", f"nn.Conv{x.rank}d({x.width}, {x.width}, {shape})")
    return m.assign(x, f"{layer}({x.variable})")


@_operator(_ACTIVATIONS, weight=9)
def activation(m: ModuleText, x: Tensor, function: str) -> Tensor:
    return m.assign(x, f"{function}({x.variable})")


@_operator("*/+-", (0.25, 0.5, 1.5, 2.0, 3.0))
def scalar(m: ModuleText, x: Tensor, sign: str, number: float) -> Tensor:
    return m.assign(x, f"{x.variable} {sign} {number}")


@_operator("+-*", weight=3)
def per_channel(m: ModuleText, x: Tensor, sign: str) -> Tensor:
    return m.assign(
        x, f"{x.variable} {sign} {_per_channel(m, x, 'gain' if sign == '*' else 'bias')}"
    )


@_operator((-2.0, -1.0, -0.5), (0.8, 1.0, 3.0), weight=1)
def clamp(m: ModuleText, x: Tensor, least: float, most: float) -> Tensor:
    return m.assign(x, f"torch.clamp({x.variable}, {least}, {most})")


@_operator(("LayerNorm", "LayerNorm", "RMSNorm"), fits=lambda x: not x.rank, weight=4)
def layer_norm(m: ModuleText, x: Tensor, kind: str) -> Tensor:
    return m.assign(x, f"{m.layer('norm', f'nn.{kind}({x.width}, eps=1e-5)')}({x.variable})")


@_operator((2, 4, 8), fits=lambda x: x.layout != "sequence")
def group_norm(m: ModuleText, x: Tensor, groups: int) -> Tensor:
    return m.assign(x, f"{m.layer('norm', f'nn.GroupNorm({groups}, {x.width})')}({x.variable})")


@_operator(fits=lambda x: x.layout != "sequence")
def batch_norm(m: ModuleText, x: Tensor) -> Tensor:
    layer = m.layer("norm", f"nn.BatchNorm{x.rank or 1}d({x.width})")
    return m.assign(x, f"{layer}({x.variable})")


@_operator(fits=lambda x: x.rank, weight=1)
def instance_norm(m: ModuleText, x: Tensor) -> Tensor:
    layer = m.layer("norm", f"nn.InstanceNorm{x.rank}d({x.width}, affine=True)")
    return m.assign(x, f"{layer}({x.variable})")


@_operator((1, 2), weight=1)
def normalize(m: ModuleText, x: Tensor, p: int) -> Tensor:
    return m.assign(x, f"F.normalize({x.variable}, p={p}, dim={x.axis})")


@_operator(("softmax", "softmax", "log_softmax"), lambda x: (x.axis, -1))
def softmax(m: ModuleText, x: Tensor, function: str, axis: int) -> Tensor:
    return m.assign(x, f"torch.{function}({x.variable}, dim={axis})")


@_operator(("mean", "amax"), lambda x: (x.axis, -1), weight=1)
def centre(m: ModuleText, x: Tensor, function: str, axis: int) -> Tensor:
    return m.assign(x, f"{x.variable} - torch.{function}({x.variable}, dim={axis}, keepdim=True)")


@_operator(weight=1)
def cumsum(m: ModuleText, x: Tensor) -> Tensor:
    return m.assign(x, f"torch.cumsum({x.variable}, dim={1 if x.sides else -1})")


@_operator(("max", "avg"), (2, 2, 3), fits=_is_poolable, keeps_sides=False, weight=4)
def pool(m: ModuleText, x: Tensor, kind: str, kernel: int) -> Tensor:
    pooled = m.assign(x, f"F.{kind}_pool{x.rank}d({x.variable}, {kernel})")
    return pooled.resized(sides=tuple(side // kernel for side in x.sides))


@_operator(("mean", "amax"), fits=lambda x: x.sides, keeps_sides=False, weight=1)
def global_pool(m: ModuleText, x: Tensor, function: str) -> Tensor:
    pooled = m.assign(x, f"torch.{function}({x.variable}, dim={x.spatial_axes})")
    return pooled.resized(layout="rows", sides=())


@_operator(fits=lambda x: x.sides, weight=1)
def squeeze_excite(m: ModuleText, x: Tensor) -> Tensor:
    summary = x.resized(variable=m.name("summary"))
    m.assign(summary, f"torch.mean({x.variable}, dim={x.spatial_axes}, keepdim=True)")
    projected(m, summary, x.width)
    return m.assign(x, f"{x.variable} * torch.sigmoid({summary.variable})")


@_operator(fits=lambda x: x.layout == "sequence", weight=3)
def attention(m: ModuleText, x: Tensor) -> Tensor:
    query, key = (
        m.layer(stem, f"nn.Linear({x.width}, 64, bias=False)") for stem in ("query", "key")
    )
    scores, v = x.resized(variable=m.name("scores")), x.variable
    m.assign(scores, f"{query}({v}) @ {key}({v}).transpose(1, 2)")
    return m.assign(x, f"torch.softmax({scores.variable} / 8, dim=-1) @ {v}")


@_operator(("sum", "mean", "amax", "amin", "logsumexp", "std"), keeps_sides=False)
def reduce(m: ModuleText, x: Tensor, function: str) -> Tensor:
    """It leaves no features, so only an activation or a scalar may follow."""
    return m.assign(x, f"torch.{function}({x.variable}, dim={x.axis})").resized(width="")


def fitting(x: Tensor, is_in_branch: bool) -> list[str]:
    if not x.width:
        return ["activation", "scalar"]
    return [
        name
        for name, operator in OPERATORS.items()
        if operator.fits(x) and (operator.keeps_sides or not is_in_branch)
    ]
