"""One pass through the phases, at one shape of a task that has several."""

from dataclasses import dataclass
from enum import StrEnum

from ...tasks.shapes import Shape
from ...tasks.sizing.sizes import Size


class Origin(StrEnum):
    LISTED = "listed"
    DRAWN = "drawn"
    SHRUNK = "shrunk"
    """From a shape that has failed."""
    IN_TURN = "in_turn"


@dataclass(frozen=True)
class ShapeRun:
    origin: Origin
    shape: Shape
    size: Size | None = None
    """For a shape that was made small enough to need no reducing and no samples."""
    like: Shape | None = None
    """The listed shape whose health stands for this one's."""
    is_values_only: bool = False
    """For a fault that has needed no replay to show."""
    turns: tuple[tuple[Shape, Size], ...] = ()
    """The shapes on which one process is called, one after another."""

    @property
    def is_listed(self) -> bool:
        return self.origin is Origin.LISTED
