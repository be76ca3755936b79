"""A picture of where an output is wrong, in which a missed tile or a last row is plain to see."""

import math

import torch
from PIL import Image, ImageDraw

from .comparison import Bound, wrong_elements
from .expectation import WrongOutput

_MOST_ROWS, _MOST_COLUMNS = 512, 1024
_FOLDED_COLUMNS = 256
_LARGEST_CELL_PIXELS, _MARGIN_PIXELS, _CAPTION_PIXELS, _LEAST_WIDTH_PIXELS = 32, 12, 56, 640
_CHUNK_ELEMENTS = 1 << 22
_RIGHT, _SOME_WRONG, _ALL_WRONG = (222, 226, 230), (253, 174, 97), (190, 20, 30)
_NOT_FINITE = (33, 62, 154)


def difference_picture(actual: torch.Tensor, wrong: WrongOutput) -> Image.Image:
    """The last axis runs across, and all the others down. A cell may stand for many elements."""
    shape = [*actual.shape, *[2] * actual.is_complex()] or [1]
    count = math.prod(shape)
    columns = shape[-1] if 1 < shape[-1] < count else min(count, _FOLDED_COLUMNS)
    rows = math.ceil(count / columns)
    cell_rows, cell_columns = math.ceil(rows / _MOST_ROWS), math.ceil(columns / _MOST_COLUMNS)
    height, width = math.ceil(rows / cell_rows), math.ceil(columns / cell_columns)

    wrong_counts, not_finite = (
        torch.zeros(height * width),
        torch.zeros(height * width, dtype=torch.bool),
    )
    for found in wrong_elements(actual, wrong.truth, wrong.bound or Bound(0, 0), _CHUNK_ELEMENTS):
        at = found.positions.cpu()
        cells = at // columns // cell_rows * width + at % columns // cell_columns
        wrong_counts += cells.bincount(minlength=height * width)
        not_finite[cells[~found.actual.isfinite().cpu()]] = True
    share = (wrong_counts / (cell_rows * cell_columns))[:, None]
    colours = torch.lerp(torch.tensor(_SOME_WRONG).float(), torch.tensor(_ALL_WRONG).float(), share)
    colours[wrong_counts == 0] = torch.tensor(_RIGHT).float()
    colours[not_finite] = torch.tensor(_NOT_FINITE).float()

    cells_image = Image.fromarray(colours.to(torch.uint8).view(height, width, 3).numpy())
    caption = (
        f"Output {wrong.index}, of shape {shape}, as {rows:,} rows of {columns:,} elements. "
        f"A cell is {cell_rows:,} x {cell_columns:,} elements.\n"
        f"{wrong.mismatch.wrong_count:,} are wrong. Grey is right, orange to red is wrong, and "
        "blue is a wrong NaN or infinity."
    )
    return _framed(cells_image, caption)


def _framed(cells: Image.Image, caption: str) -> Image.Image:
    width, height = (
        length * min(most // length, _LARGEST_CELL_PIXELS)
        for length, most in zip(cells.size, (_MOST_COLUMNS, _MOST_ROWS), strict=True)
    )
    whole = (max(width, _LEAST_WIDTH_PIXELS) + 2 * _MARGIN_PIXELS, height + _CAPTION_PIXELS)
    picture = Image.new("RGB", (whole[0], whole[1] + _MARGIN_PIXELS), "white")
    enlarged = cells.resize((width, height), Image.Resampling.NEAREST)
    picture.paste(enlarged, (_MARGIN_PIXELS, _CAPTION_PIXELS))
    ImageDraw.Draw(picture).multiline_text((_MARGIN_PIXELS,) * 2, caption, "black", font_size=12)
    return picture
