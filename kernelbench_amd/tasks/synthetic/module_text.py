"""The lines of a task's file, gathered as its operators are added."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

# Each kind of input with its axes, and the position of its features or channels.
LAYOUTS = {
    "rows": (("batch_size", "features"), -1),
    "sequence": (("batch_size", "length", "features"), -1),
    "signal": (("batch_size", "channels", "length"), 1),
    "image": (("batch_size", "channels", "height", "width"), 1),
    "volume": (("batch_size", "channels", "depth", "height", "width"), 1),
}


@dataclass(frozen=True)
class Tensor:
    variable: str
    layout: str
    width: str
    """The expression for its features or channels."""
    sides: tuple[int, ...]
    """The lengths of its other axes but the batch."""

    @property
    def axis(self) -> int:
        return LAYOUTS[self.layout][1]

    @property
    def rank(self) -> int:
        """Of the convolutions that fit it, and 0 if none does."""
        return len(self.sides) if self.axis == 1 else 0

    @property
    def spatial_axes(self) -> tuple[int, ...]:
        return tuple(range(2, 2 + self.rank)) if self.rank else (1,) * len(self.sides)

    def resized(self, **changes: str | tuple[int, ...]) -> "Tensor":
        return replace(self, **changes)  # type: ignore[arg-type]


@dataclass
class ModuleText:
    constants: dict[str, int]
    arguments: list[str]
    """The constants that the constructor takes."""
    inputs: dict[str, str]
    """Each argument of forward, with the expression that draws it."""
    layers: list[str] = field(default_factory=list)
    statements: list[str] = field(default_factory=list)
    _names: list[str] = field(default_factory=list)

    def name(self, stem: str) -> str:
        self._names.append(stem)
        count = self._names.count(stem)
        return stem if count == 1 else f"{stem}{count}"

    def constant(self, stem: str, value: int) -> str:
        self.constants[name := self.name(stem)] = value
        self.arguments.append(name)
        return name

    def layer(self, stem: str, made: str) -> str:
        self.layers.append(f"{(attribute := f'self.{self.name(stem)}')} = {made}")
        return attribute

    def assign(self, x: Tensor, value: str) -> Tensor:
        self.statements.append(f"{x.variable} = {value}")
        return x

    def source(
        self, result: str, axes: Mapping[str, object], shapes: Sequence[Mapping[str, int]]
    ) -> str:
        # No layer depends on an axis, so one model serves every shape.
        arguments = [name for name in self.arguments if name not in axes]
        declared = [
            "WORKLOAD_AXES = {",
            *(f'    "{name}": {json.dumps(sizes)},' for name, sizes in axes.items()),
            *("}", "WORKLOAD_SHAPES = ["),
            *(f"    {json.dumps(shape)}," for shape in shapes),
            *("]", ""),
        ]
        lines = [
            *("import torch", "import torch.nn.functional as F", "from torch import nn", "", ""),
            "class Model(nn.Module):",
            f"    def __init__({', '.join(['self', *arguments])}):",
            *(f"        {line}" for line in ["super().__init__()", *self.layers]),
            "",
            f"    def forward({', '.join(['self', *self.inputs])}):",
            *(f"        {line}" for line in [*self.statements, f"return {result}"]),
            *("", "", *(f"{name} = {value}" for name, value in self.constants.items()), ""),
            *(declared if axes else ()),
            *("", "def get_inputs():", f"    return [{', '.join(self.inputs.values())}]"),
            *("", "", "def get_init_inputs():", f"    return [{', '.join(arguments)}]", ""),
        ]
        return "\n".join(lines)
