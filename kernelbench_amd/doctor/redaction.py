"""Takes out of a report what would identify its user, or give a secret away."""

import getpass
import os
import re
import socket
from contextlib import suppress
from typing import Any

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSW|CREDENTIAL|AUTH", re.IGNORECASE)
# As in a compiler's flag: -DLICENSE_KEY=...
_SECRET_IN_VALUE = re.compile(
    rf"(?:{_SECRET_NAME.pattern})\w*=[\\'\"]*([^\s\\'\"]+)", re.IGNORECASE
)
_SHORTEST_SECRET = 6
# A download's address may hold a password, a token or the name of a private host.
_ADDRESS = r"(?<=://)[^\s'\"<>]+"
# They identify nobody, and messages use them as plain words.
_COMMON_NAMES = ("root", "user", "localhost", "rocm", "cuda", "cpu", "gpu", "amd")


class Redactor:
    def __init__(self, seed: int) -> None:
        host = socket.gethostname()
        names = dict.fromkeys((host, host.partition(".")[0]), "<host>")
        names[os.environ.get("SUDO_USER", "")] = "<user>"
        with suppress(KeyError, OSError):  # A container's user may have no name.
            names[getpass.getuser()] = "<user>"
        words = {name: mark for name, mark in names.items() if name not in ("", *_COMMON_NAMES)}
        secrets = [text for name, text in os.environ.items() if _SECRET_NAME.search(name)]
        secrets += _SECRET_IN_VALUE.findall(" ".join(os.environ.values()))
        secrets = [text for text in (*secrets, str(seed)) if len(text) >= _SHORTEST_SECRET]
        home = os.path.expanduser("~")
        homes = {path.rstrip("/") for path in (home, os.path.realpath(home))} - {"", "~"}
        self._marks = words | dict.fromkeys(homes, "~") | dict.fromkeys(secrets, "<secret>")
        patterns = [
            re.escape(text) if text in secrets else rf"(?<![^\W_]){re.escape(text)}(?![^\W_])"
            for text in sorted(self._marks, key=len, reverse=True)
        ]
        # A compiler's flag, such as -I, may be joined to a path.
        patterns += [rf"(?<=-[IL]){re.escape(path)}(?![^\W_])" for path in homes]
        self._pattern = re.compile("|".join((_ADDRESS, *patterns)))

    def redacted(self, value: Any) -> Any:
        """JSON data, with the same keys."""
        if isinstance(value, dict):
            return {key: self.redacted(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return list(map(self.redacted, value))
        if isinstance(value, str):
            return self._pattern.sub(lambda found: self._marks.get(found[0], "<address>"), value)
        return value
