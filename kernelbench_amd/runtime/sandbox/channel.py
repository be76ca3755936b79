"""Messages between the judge and a child.

The judge is trusted, so it sends pickles. A child is not, so it answers in size-limited JSON.
"""

import json
import pickle
import socket
import struct
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

_T = TypeVar("_T")
MAX_REPLY_BYTES = 16 << 20
_LENGTH = struct.Struct("<Q")
_MAX_DESCRIPTORS = 4


class MalformedReply(Exception):
    """A child wrote something that is not a reply."""


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.while_waiting: Callable[[], None] | None = None
        """With this, the socket's own time-out only says how often to call it. It may raise."""

    def send_request(self, request: object, descriptors: Sequence[int] = ()) -> None:
        body = pickle.dumps(request)
        self._patiently(socket.send_fds, self.connection, [_LENGTH.pack(len(body))], descriptors)
        unsent = memoryview(body)
        while unsent:
            unsent = unsent[self._patiently(self.connection.send, unsent) :]

    def receive_request(self) -> tuple[Any, list[int]]:
        header, descriptors, _, _ = socket.recv_fds(self.connection, _LENGTH.size, _MAX_DESCRIPTORS)
        header += self._read(_LENGTH.size - len(header))
        return pickle.loads(self._read(_LENGTH.unpack(header)[0])), descriptors

    def send_reply(self, reply: dict[str, Any]) -> None:
        body = json.dumps(reply).encode()
        self.connection.sendall(_LENGTH.pack(len(body)) + body)

    def receive_reply(self) -> dict[str, Any]:
        """Raises EOFError if the other process has ended."""
        (length,) = _LENGTH.unpack(self._read(_LENGTH.size))
        if length > MAX_REPLY_BYTES:
            raise MalformedReply(f"a message of more than {MAX_REPLY_BYTES >> 20} MiB")
        try:
            reply = json.loads(self._read(length))
        except (ValueError, RecursionError) as error:
            raise MalformedReply("a message that is not JSON") from error
        if not isinstance(reply, dict):
            raise MalformedReply("a message that is not a JSON object")
        return reply

    def _read(self, byte_count: int) -> bytes:
        data = bytearray()
        while len(data) < byte_count:
            chunk = self._patiently(self.connection.recv, min(byte_count - len(data), 1 << 20))
            if not chunk:
                raise EOFError
            data += chunk
        return bytes(data)

    def _patiently(self, transfer: Callable[..., _T], *arguments: object) -> _T:
        while True:
            if self.while_waiting:
                self.while_waiting()
            try:
                return transfer(*arguments)
            except ConnectionError as error:
                raise EOFError from error
            except TimeoutError:
                if not self.while_waiting:
                    raise
