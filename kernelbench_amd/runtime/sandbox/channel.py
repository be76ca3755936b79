"""Messages between the judge and a job.

The judge is trusted, so it sends pickles. A job is not, so it answers in size-limited JSON.
"""

import json
import pickle
import socket
import struct
import time
from collections.abc import Sequence
from typing import Any

MAX_REPLY_BYTES = 16 << 20
_LENGTH = struct.Struct("<Q")
_MAX_DESCRIPTORS = 4


class MalformedReply(Exception):
    """A job wrote something that is not a reply."""


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection

    def send_request(self, request: object, descriptors: Sequence[int] = ()) -> None:
        body = pickle.dumps(request)
        socket.send_fds(self.connection, [_LENGTH.pack(len(body))], descriptors)
        self.connection.sendall(body)

    def receive_request(self) -> tuple[Any, list[int]]:
        header, descriptors, _, _ = socket.recv_fds(self.connection, _LENGTH.size, _MAX_DESCRIPTORS)
        header += self._read(_LENGTH.size - len(header), None)
        return pickle.loads(self._read(_LENGTH.unpack(header)[0], None)), descriptors

    def send_reply(self, reply: dict[str, Any]) -> None:
        body = json.dumps(reply).encode()
        self.connection.sendall(_LENGTH.pack(len(body)) + body)

    def receive_reply(self, deadline: float) -> dict[str, Any]:
        """Raises TimeoutError past `deadline` (by `time.monotonic`), EOFError if the job ended."""
        (length,) = _LENGTH.unpack(self._read(_LENGTH.size, deadline))
        if length > MAX_REPLY_BYTES:
            raise MalformedReply(f"a message of more than {MAX_REPLY_BYTES >> 20} MiB")
        try:
            reply = json.loads(self._read(length, deadline))
        except (ValueError, RecursionError) as error:
            raise MalformedReply("a message that is not JSON") from error
        if not isinstance(reply, dict):
            raise MalformedReply("a message that is not a JSON object")
        return reply

    def limit_to(self, deadline: float) -> None:
        self.connection.settimeout(max(deadline - time.monotonic(), 1e-3))

    def _read(self, byte_count: int, deadline: float | None) -> bytes:
        data = bytearray()
        while len(data) < byte_count:
            if deadline is not None:
                if time.monotonic() > deadline:
                    raise TimeoutError
                self.limit_to(deadline)
            try:
                chunk = self.connection.recv(min(byte_count - len(data), 1 << 20))
            except ConnectionResetError as error:
                raise EOFError from error
            if not chunk:
                raise EOFError
            data += chunk
        return bytes(data)
