"""The JSON records in a response, be it a stream of server-sent events or one document.

The SDKs' own readers take a whole document for an empty stream, do not say whether a stream
reached its end, and hide the keep-alives of a server that will never send anything else.
"""

import json
from collections.abc import Iterable, Iterator
from typing import Any

END: dict[str, Any] = {"type": "done"}
"""Follows the last record, if the server said that it was the last."""
KEEP_ALIVE: dict[str, Any] = {"type": "ping"}


class NotJSON(Exception):
    """The response is something else altogether, such as a web page."""


def records_in(chunks: Iterable[bytes]) -> Iterator[Any]:
    """Raises a `ValueError` at a record that is damaged or cut short."""
    data, document, is_stream = b"", [], False
    for line in _lines(chunks):
        name, _, value = line.partition(b":")
        # llama.cpp has sent its errors in a field of their own.
        if name in (b"data", b"error"):
            is_stream, data = True, data + value
            if data.strip() == b"[DONE]":
                yield END
                return
            try:
                record, data = json.loads(data), b""
            except ValueError:
                continue  # It may go on in the next line.
            yield record if name == b"data" else {"error": record}
        elif not name.strip():
            if data.strip():
                raise ValueError("an event is not whole JSON")
            yield KEEP_ALIVE
        elif name not in (b"event", b"id", b"retry"):
            document.append(line)
    if document and not is_stream:
        if not document[0].lstrip().startswith((b"{", b"[")):
            raise NotJSON
        yield json.loads(b"\n".join(document))
        yield END


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Split as bytes: text would also be split at the Unicode separators inside a reply."""
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        yield from (line.removeprefix(b"\xef\xbb\xbf") for line in lines)
    yield rest
