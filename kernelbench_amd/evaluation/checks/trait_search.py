"""Runs a task to find its traits."""

import inspect
from dataclasses import replace
from itertools import chain, repeat
from typing import Any

import torch

from ...runtime.tensors.nested import output_tensors, tensors_in
from ...runtime.tensors.summaries import Summary, summarise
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

    known = reference.traits = _traits_of_inputs(reference)
    inputs = reference.inputs(_DRAWS[0])
    known = replace(known, input_names=_input_names(reference.model, inputs))
    with reference.rewound(reference.state()), reference.running(_DRAWS[0]):
        before = generators()
        with TraitLog(inputs) as log:
            result = reference.model(*inputs)
        weights = [*reference.model.parameters(), *reference.model.buffers()]
        reference.traits = log.traits(known, output_tensors(result, reference.device), weights)
        return generators() != before


def _input_names(model: torch.nn.Module, inputs: list[Any]) -> list[str]:
    try:
        declared = list(inspect.signature(model.forward).parameters.values())
    except ValueError:  # A scripted model may have none.
        declared = []
    names = chain((p.name for p in declared if p.kind <= p.POSITIONAL_OR_KEYWORD), repeat(""))
    return [name for given, name in zip(inputs, names, strict=False) for _ in tensors_in(given)]


def _traits_of_inputs(reference: Reference) -> Traits:
    def summaries(draws_at_import: bool) -> list[tuple[Summary, Summary]]:
        """Of each input, on two draws."""
        reference.traits = Traits(draws_at_import=draws_at_import)
        first, second = (list(map(summarise, tensors_in(reference.inputs(d)))) for d in _DRAWS)
        return list(zip(first, second, strict=False))

    pairs = summaries(draws_at_import=False)
    fixed_count = sum(a == b for a, b in pairs)
    draws_at_import = bool(fixed_count) and sum(a == b for a, b in summaries(True)) < fixed_count
    reference.traits, finder = Traits(draws_at_import=draws_at_import), StructureFinder()
    kept_draws = finder.places(reference.inputs(_DRAWS[0], finder))
    return Traits(
        kept_draws=kept_draws,
        draws_at_import=draws_at_import,
        varies_shapes=any(a.elements != b.elements for a, b in pairs),
        has_unordered_rows=reference.has_unordered_rows,
    )
