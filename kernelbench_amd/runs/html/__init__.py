"""The report: one HTML file that needs nothing else. Its data reaches the page only as text."""

import base64
import gzip
import hashlib
import json
from collections.abc import Sequence
from importlib import resources

import jinja2
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from ... import __version__
from ...files.text import one_line
from ..leaderboard_tables import legend_of, tables_of
from ..ranking import Board
from .charts import charts_of
from .item_table import COLUMNS, details_in_chunks, items_of

_SCRIPTS = ("data.js", "charts.js", "items.js")
# Small reports stay readable by grep.
_PACKED_FROM_CHARACTERS = 2 << 20


def page_of(boards: Sequence[Board]) -> str:
    items = items_of(boards)
    chunks, budget = [], _PACKED_FROM_CHARACTERS
    for chunk in map(json.dumps, details_in_chunks(items)):
        budget -= len(chunk)
        chunks.append(_embedded(chunk, is_packed=budget < 0))
    index = {"charts": list(map(charts_of, boards)), "items": [item.row() for item in items]}
    script, library = "\n".join(map(_asset, _SCRIPTS)), get_plotlyjs()
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["text"] = one_line
    return environment.from_string(_asset("page.html")).render(
        boards=[(board, tables_of(board)) for board in boards],
        run_names=list(dict.fromkeys(item.run.name for item in items)),
        columns=COLUMNS,
        has_times=any(item.result.measured_by for item in items),
        legend=legend_of(boards),
        version=__version__,
        style=Markup(_asset("page.css")),
        script=Markup(script),
        allowed_scripts=Markup(" ".join(map(_allowed, (script, library)))),
        index=_embedded(json.dumps(index), is_packed=False),
        chunks=chunks,
        library=_embedded(library, is_packed=True),
    )


def _asset(name: str) -> str:
    return resources.files(__name__).joinpath(name).read_text("utf-8")


def _embedded(text: str, is_packed: bool) -> tuple[str, Markup]:
    """The type and content of an inert script element. What is not packed has to be JSON."""
    if is_packed:
        packed = gzip.compress(text.encode(), compresslevel=6, mtime=0)
        return "application/gzip", Markup(base64.b64encode(packed).decode())
    return "application/json", Markup(text.replace("<", "\\u003c").replace(">", "\\u003e"))


def _allowed(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
