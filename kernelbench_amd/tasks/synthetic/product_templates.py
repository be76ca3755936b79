"""The templates of a task's main work: a product of two inputs, or a convolution of any kind.

Stored tasks are rendered by them, so their text is fixed.
"""

from collections.abc import Callable, Sequence

from .module_text import LAYOUTS, ModuleText, Tensor


def matmul(
    m: ModuleText,
    x: Tensor,
    columns: int | None = None,
    is_batched: bool = False,
    transposed: Sequence[str] = (),
    triangle: str = "",
    masked: Sequence[str] = (),
) -> Tensor:
    """`x` times a new input, which is square with no `columns`.

    `transposed` and `masked` name operands, as "left" and "right". The "result" may be masked too.
    """
    width = m.constant("out_features", columns) if columns else x.width
    right, right_axes = m.name("w"), [*["batch_size"] * is_batched, x.width, width]

    def stored(side: str, axes: Sequence[str]) -> str:
        return ", ".join([*axes[:-2], axes[-1], axes[-2]] if side in transposed else axes)

    def mask(side: str, text: str) -> str:
        return f"torch.{triangle}({text})" if side in masked else text

    def operand(side: str, variable: str, rank: int) -> str:
        turn = ".T" if rank == 2 else ".transpose(1, 2)"
        return mask(side, variable + turn * (side in transposed))

    left_axes = LAYOUTS[x.layout][0]
    if "left" in transposed:
        m.inputs[x.variable] = f"torch.rand({stored('left', left_axes)})"
    # At this scale the product is near 1, where an activation after it is not yet flat.
    inner = x.width if x.width.isidentifier() else f"({x.width})"
    m.inputs[right] = f"torch.randn({stored('right', right_axes)}) / {inner}**0.5"
    operands = operand("left", x.variable, len(left_axes)), operand("right", right, len(right_axes))
    return m.assign(x, mask("result", f"torch.matmul({', '.join(operands)})")).resized(width=width)


def convolution(
    m: ModuleText,
    x: Tensor,
    kernel: Sequence[int],
    channels: int | None = None,
    groups: int = 1,
    is_transposed: bool = False,
    has_bias: bool = True,
    **given: Sequence[int],
) -> Tensor:
    """It is depthwise with no `channels`. `given` has PyTorch's other arguments, for each axis."""
    usual = {"stride": 1, "padding": 0, "output_padding": 0, "dilation": 1}
    width = m.constant("out_channels", channels) if channels else x.width
    arguments = [x.width, width, _by_axis(kernel)]
    arguments += [f"{name}={_by_axis(given[name])}" for name in usual if name in given]
    arguments += [f"groups={groups if channels else x.width}"] * (groups > 1 or not channels)
    arguments += ["bias=False"] * (not has_bias)
    kind = f"nn.Conv{'Transpose' * is_transposed}{x.rank}d"
    layer = m.layer("conv", f"{kind}({', '.join(arguments)})")

    def side_after(side: int, size: int, stride: int, pad: int, extra: int, dilation: int) -> int:
        overhang = dilation * (size - 1) - 2 * pad
        if is_transposed:
            return (side - 1) * stride + overhang + extra + 1
        return (side - overhang - 1) // stride + 1

    by_name = (given.get(name, [value] * x.rank) for name, value in usual.items())
    sides = tuple(map(side_after, x.sides, kernel, *by_name))
    return m.assign(x, f"{layer}({x.variable})").resized(width=width, sides=sides)


def _by_axis(values: Sequence[int]) -> str:
    return str(values[0] if len(set(values)) == 1 else tuple(values))


PRODUCTS: dict[str, Callable[..., Tensor]] = {"matmul": matmul, "convolution": convolution}
