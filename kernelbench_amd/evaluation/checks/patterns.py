"""Says what the wrong elements of an output have in common, in one pass over it."""

from collections.abc import Sequence

import torch

from ...runtime.tensors.number_types import as_numbers
from .comparison import Bound, SliceBound, wrong_elements
from .wrong_places import WrongPlaces
from .wrong_values import WrongValues

# A wrong element takes some 100 bytes while it is looked at.
_CHUNK_ELEMENTS = 1 << 20


def pattern_sentences(
    actual: torch.Tensor,
    expected: torch.Tensor,
    bound: Bound | SliceBound,
    inputs: Sequence[torch.Tensor] = (),
) -> list[str]:
    """Each is true of every wrong element. They have no full stops."""
    if expected.is_complex():
        return []
    actual, expected = as_numbers(actual), as_numbers(expected)
    chunks = torch.split(actual.reshape(-1), _CHUNK_ELEMENTS)
    if actual.numel() > 1 and not any(map(torch.any, chunks)):
        return ["The output is all zeros"]
    places, values = WrongPlaces(expected.shape, expected.device), WrongValues(expected, inputs)
    for wrong in wrong_elements(actual, expected, bound, _CHUNK_ELEMENTS):
        places.add(wrong.positions)
        values.add(wrong)
    return list(filter(None, (places.sentence(), values.sentence())))
