"""The choices in a template's kernels that change their speed and not their result."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Any

from ...files.schema import one_of

# Those that tend to matter most come first.
CHOICES: dict[str, tuple[Any, ...]] = {
    "products": ("pytorch", "faster", "own"),
    "tile_depth": (4, 8, 16, 32),
    "tile_rows": (16, 32, 64, 128),
    "tile_columns": (64, 128, 256),
    "outputs_per_thread": (16, 32, 64, 128),
    "packs_per_thread": (1, 2, 4, 8),
    "threads": (64, 128, 256, 512, 1024),
    "unroll": (1, 2, 4, 8),
    "pack_width": (1, 2, 4),
}
_WAVE, _MFMA_SIDE = 64, 16
_MOST_STAGED_FLOATS = 4608


@dataclass(frozen=True)
class TileShape:
    rows: int
    columns: int
    depth: int
    waves_down: int
    waves_across: int


@dataclass(frozen=True)
class Tuning:
    """docs/template.md describes each field."""

    threads: Annotated[int, one_of(*CHOICES["threads"])] = 256
    pack_width: Annotated[int, one_of(*CHOICES["pack_width"])] = 4
    packs_per_thread: Annotated[int, one_of(*CHOICES["packs_per_thread"])] = 2
    unroll: Annotated[int, one_of(*CHOICES["unroll"])] = 4
    tile_rows: Annotated[int, one_of(*CHOICES["tile_rows"])] = 64
    tile_columns: Annotated[int, one_of(*CHOICES["tile_columns"])] = 128
    tile_depth: Annotated[int, one_of(*CHOICES["tile_depth"])] = 16
    outputs_per_thread: Annotated[int, one_of(*CHOICES["outputs_per_thread"])] = 64
    products: Annotated[str, one_of(*CHOICES["products"])] = "faster"

    def neighbours(self) -> Iterator["Tuning"]:
        """Each differs from it by one step of one choice."""
        for name, values in CHOICES.items():
            place = values.index(getattr(self, name))
            for value in (*values[place + 1 : place + 2], *values[max(place - 1, 0) : place]):
                yield replace(self, **{name: value})

    def __str__(self) -> str:
        """As options, if they are not the defaults."""
        changed = (name for name in CHOICES if getattr(self, name) != getattr(Tuning, name))
        return " ".join(f"{name}={getattr(self, name)}" for name in changed) or "the defaults"

    def tile_for(self, all_rows: int, all_columns: int, all_depth: int) -> TileShape:
        """A product with few rows gets a flatter tile of the same area."""
        rows = self.tile_rows
        while rows > _MFMA_SIDE and _padded(all_rows, rows // 2) < 0.8 * _padded(all_rows, rows):
            rows //= 2
        longest = min(512, 1 << (all_columns - 1).bit_length())
        columns = max(min(self.tile_rows * self.tile_columns // rows, longest), _WAVE)
        waves = min(max(rows * columns // (_WAVE * self.outputs_per_thread), 1), 16)
        down = min(waves // min(max(columns // 128, 1), waves), rows // _MFMA_SIDE)
        depth = self.tile_depth
        while depth * (rows + columns + 8) > _MOST_STAGED_FLOATS or (
            depth > 8 and _padded(all_depth, depth // 2) < 0.95 * _padded(all_depth, depth)
        ):
            depth //= 2
        return TileShape(rows, columns, depth, down, min(waves // down, columns // _WAVE))


def _padded(length: int, tile: int) -> int:
    return -(-length // tile) * tile
