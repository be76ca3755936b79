"""The cards that this process may use, and the variables that show a child only one of them."""

import os
from collections.abc import Mapping
from dataclasses import replace

import torch

from .base import Target


def visible_cards(first: Target) -> list[Target]:
    """Only those of the first one's kind, as one run's times have to be comparable."""
    cards = []
    for index in range(torch.cuda.device_count()):
        card = torch.cuda.get_device_properties(index)
        if (card.name, card.multi_processor_count) == (first.device_name, first.compute_units):
            mask = mask_for(index, first.name, os.environ)
            cards.append(replace(first, uuid=str(card.uuid), index=index, mask=mask))
    return cards


def mask_for(index: int, target_name: str, inherited: Mapping[str, str]) -> dict[str, str]:
    """ROCR_VISIBLE_DEVICES filters first, and stays. The others pick from what it leaves."""
    names = ["CUDA_VISIBLE_DEVICES"]
    if target_name == "rocm":
        # HIP reads CUDA's variable only if its own is empty. Setting both leaves torch no doubt.
        names.insert(0, "HIP_VISIBLE_DEVICES")
    listed = next((inherited[name] for name in names if inherited.get(name, "").strip()), None)
    return dict.fromkeys(names, listed.split(",")[index].strip() if listed else str(index))
