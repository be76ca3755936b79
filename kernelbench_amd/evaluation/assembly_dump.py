"""Saves a submission's assembly for the AMD card, with the submitted lines beside it."""

import re
from collections.abc import Callable
from functools import cache, partial

from ..files.text import one_line
from ..targets.listing_blocks import PLACE
from .context import Context
from .dump_files import ASSEMBLY, ASSEMBLY_HEADING


def dump_assembly(context: Context) -> None:
    if (folder := context.attempt.dump_folder) and context.children:
        child = context.children[0]
        located = cache(child.located)
        parts = [
            PLACE.sub(partial(_located_in, located, module), listing)
            for module, listing in child.listings.items()
        ]
        if any(parts):
            folder.mkdir(exist_ok=True)
            (folder / ASSEMBLY).write_text(
                "\n".join([ASSEMBLY_HEADING, *parts]), "utf-8", "replace"
            )


def _located_in(located: Callable[[str], str], module: str, place: re.Match[str]) -> str:
    return one_line(located(f"{{{module}|{place[0]}}}"))
