"""What every provider's client has in common."""

import importlib
import os
import re
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Protocol

from ...errors import UsageError
from ...files.schema import Count, Positive


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """docs/generating.md describes each field."""

    model: str = ""
    base_url: str | None = None
    api_key_env: str | None = None
    temperature: float | None = None
    max_reply_tokens: Count = 16384
    concurrency: Count = 4
    requests_per_minute: float | None = None
    request_timeout_s: Positive = 600
    retries: int = 5
    max_calls: int | None = None
    max_total_tokens: int | None = None
    usd_per_million_input_tokens: float | None = None
    usd_per_million_output_tokens: float | None = None
    prompts: Path | None = None


# A search that has begun may go on with other values of these.
OPERATIONAL_OPTIONS = (
    *("base_url", "api_key_env", "concurrency", "requests_per_minute", "request_timeout_s"),
    *("retries", "max_calls", "max_total_tokens", "max_reply_tokens", "timeout_s"),
)


Message = dict[str, str]


def said_by(role: str, content: str) -> Message:
    return {"role": role, "content": content}


def text_of(messages: list[Message]) -> str:
    return "\n\n".join(message["content"] for message in messages)


@dataclass(frozen=True)
class Reply:
    text: str
    is_cut_off: bool
    input_tokens: int
    output_tokens: int


class NoReply(Exception):
    """The retries are used up, or the server refuses this prompt."""


class Chat(Protocol):
    def reply(self, messages: list[Message]) -> Reply:
        """Raises `NoReply`, or a `UsageError` where no other prompt would fare better."""


def package(name: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise UsageError(
            f"this model needs the package {name}: pip install 'kernelbench-amd[{extra}]'."
        ) from error


def api_key(options: ModelOptions, usual_variable: str) -> str:
    """A provider's own key goes to another server only if `api_key_env` says so."""
    if options.base_url and not options.api_key_env:
        return "none"
    variable = options.api_key_env or usual_variable
    if variable not in os.environ and not re.fullmatch(r"[A-Z][A-Z0-9_]{0,31}", variable):
        raise UsageError(
            "api_key_env takes the name of an environment variable that is set, not a key."
        )
    if not (key := os.environ.get(variable, "").strip()):
        raise UsageError(f"{options.model} needs a key. Put it in the environment as {variable}.")
    return key


def refusal(options: ModelOptions, status: int | None, said: str) -> Exception:
    """For an error that the provider's own retries did not get past."""
    if status in (401, 403):
        cure = "Check the key. With base_url, name its variable in api_key_env."
        return UsageError(f"the server refused the key for {options.model} ({status}). {cure}")
    if status == 404:
        return UsageError(f"the server has no {options.model} (404). Check it, and base_url.")
    return NoReply(said)
