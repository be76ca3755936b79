"""Saves a submission's assembly for the AMD card, with the submitted lines beside it."""

from collections.abc import Callable
from functools import cache

from ..files.text import one_line, printable
from ..targets.listing_blocks import PLACE
from .context import Context
from .dump_files import ASSEMBLY, ASSEMBLY_HEADING


def dump_assembly(context: Context) -> None:
    if not (folder := context.attempt.dump_folder) or not context.children:
        return
    child = context.children[0]
    located = cache(child.located)
    parts = [with_submitted_lines(text, name, located) for name, text in child.listings.items()]
    parts += context.counted.triton_listings if context.counted else []
    if any(parts):
        folder.mkdir(exist_ok=True)
        text = printable("\n".join([ASSEMBLY_HEADING, *parts]))
        (folder / ASSEMBLY).write_text(text, "utf-8", "replace")


def with_submitted_lines(listing: str, module: str, located: Callable[[str], str]) -> str:
    return PLACE.sub(lambda place: one_line(located(f"{{{module}|{place[0]}}}")), listing)
