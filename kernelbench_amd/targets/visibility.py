"""The cards that this process may use, and the variables that show a child only one of them."""

import os
from collections.abc import Mapping
from dataclasses import replace

import torch

from .base import Target
from .cards import device_name
from .kfd_topology import pci_device_of


def visible_cards(first: Target) -> list[Target]:
    """Only those of the first one's kind, as one run's times have to be comparable.

    A card's partitions take turns, so a second one of them would add nothing.
    """
    cards: dict[str, Target] = {}
    for index in range(torch.cuda.device_count()):
        card = replace(as_card(first, index), mask=mask_for(index, first.name, os.environ))
        if (card.device_name, card.compute_units) == (first.device_name, first.compute_units):
            cards.setdefault(card.physical_card, card)
    return list(cards.values())


def as_card(target: Target, index: int) -> Target:
    """`target`, with the name and the sizes of the card that torch numbers `index`."""
    card = torch.cuda.get_device_properties(index)
    name, address = card.name, None
    if target.name == "rocm":
        pci = pci_device_of(card)
        name = device_name(name, arch_of(index, "rocm"), pci.device_id, card.multi_processor_count)
        address = pci.address
    return replace(
        target,
        device_name=name,
        memory_bytes=card.total_memory,
        uuid=str(card.uuid),
        pci_address=address,
        compute_units=card.multi_processor_count,
        index=index,
    )


def arch_of(index: int, target_name: str) -> str:
    card = torch.cuda.get_device_properties(index)
    if target_name == "rocm":
        # The name carries features, as in gfx950:sramecc+:xnack-. Without them, code suits all.
        return str(card.gcnArchName.partition(":")[0])
    return f"sm_{card.major}{card.minor}"


def mask_for(index: int, target_name: str, inherited: Mapping[str, str]) -> dict[str, str]:
    """ROCR_VISIBLE_DEVICES filters first, and stays. The others pick from what it leaves."""
    names = ["CUDA_VISIBLE_DEVICES"]
    if target_name == "rocm":
        # HIP reads CUDA's variable only if its own is empty. Setting both leaves torch no doubt.
        names.insert(0, "HIP_VISIBLE_DEVICES")
    listed = next((inherited[name] for name in names if inherited.get(name, "").strip()), None)
    return dict.fromkeys(names, listed.split(",")[index].strip() if listed else str(index))
