"""Runs a task to find its traits."""

from dataclasses import replace

import torch

from ...runtime.tensors.nested import output_tensors, tensors_in
from ...runtime.tensors.summaries import summarise
from .distributions import OWN
from .random_source import StructureFinder
from .reference import Draw, Reference
from .traits import TraitLog, Traits

_DRAWS = (Draw(OWN, 1, 0), Draw(OWN, 2, 0))


def learn_traits(reference: Reference) -> bool:
    """Gives `reference` its traits, and says whether its forward draws random numbers."""

    def generators() -> list[list[int]]:
        on_card = [torch.cuda.get_rng_state()] if reference.device == "cuda" else []
        return [state.tolist() for state in (torch.get_rng_state(), *on_card)]

    reference.traits = Traits()
    if fixed_count := _fixed_count(reference):
        reference.traits = Traits(draws_at_import=True)
        reference.traits = Traits(draws_at_import=_fixed_count(reference) < fixed_count)
    finder = StructureFinder()
    kept_draws = finder.places(reference.inputs(_DRAWS[0], finder))
    known = replace(
        reference.traits, kept_draws=kept_draws, has_unordered_rows=reference.has_unordered_rows
    )
    inputs = reference.inputs(_DRAWS[0])
    with reference.rewound(reference.state()), reference.running(_DRAWS[0]):
        before = generators()
        with TraitLog(inputs) as log:
            result = reference.model(*inputs)
        weights = [*reference.model.parameters(), *reference.model.buffers()]
        reference.traits = log.traits(known, output_tensors(result, reference.device), weights)
        return generators() != before


def _fixed_count(reference: Reference) -> int:
    """How many of its inputs are the same on two draws."""
    first, second = (list(map(summarise, tensors_in(reference.inputs(d)))) for d in _DRAWS)
    return sum(a == b for a, b in zip(first, second, strict=False))
