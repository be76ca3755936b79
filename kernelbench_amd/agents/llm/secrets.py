"""Keeps the environment's keys out of whatever is stored or shown."""

import os
import re

_SECRETS_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL", re.IGNORECASE)
# A shorter value is a flag or a count, and may well occur in a kernel.
_SHORTEST_SECRET = 8


def redacted(text: str, also_variable: str | None = None) -> str:
    for name, value in os.environ.items():
        is_secret = name == also_variable or (_SECRETS_NAME.search(name) and not value.isdecimal())
        if is_secret and len(value.strip()) >= _SHORTEST_SECRET:
            text = text.replace(value.strip(), f"[{name}]")
    return text
