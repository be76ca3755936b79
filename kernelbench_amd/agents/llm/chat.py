"""What every provider's client has in common."""

import importlib
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Annotated, Protocol

from ...errors import UsageError
from ...files.schema import Count, Positive, one_of

_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """docs/models.md describes each field."""

    model: str = ""
    base_url: str | None = None
    api_key_env: str | None = None
    temperature: float | None = None
    reasoning_effort: Annotated[str | None, one_of(*_EFFORTS)] = None
    max_reply_tokens: Count = 16384
    stream: bool = True
    concurrency: Count = 4
    requests_per_minute: float | None = None
    request_timeout_s: Positive = 600
    retries: int = 5
    max_calls: int | None = None
    max_total_tokens: int | None = None
    usd_per_million_input_tokens: float | None = None
    usd_per_million_cached_input_tokens: float | None = None
    usd_per_million_output_tokens: float | None = None
    prompts: Path | None = None


# A search that has begun may go on with other values of these.
OPERATIONAL_OPTIONS = (
    *("base_url", "api_key_env", "concurrency", "requests_per_minute", "request_timeout_s"),
    *("retries", "max_calls", "max_total_tokens", "max_reply_tokens", "timeout_s"),
    *("reasoning_effort", "stream", "usd_per_million_cached_input_tokens"),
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
    cached_tokens: int = 0
    """The part of the input that was read from the provider's cache."""
    reasoning_tokens: int = 0
    """The part of the output that was reasoning."""
    is_filtered: bool = False


class NoReply(Exception):
    """The message says why."""


class PromptRefused(NoReply):
    """The server is up, and may well take another prompt."""


class ServerUnavailable(NoReply):
    """It did not start on the request, so asking again costs nothing."""

    def __init__(self, reason: str, retry_after_s: float | None = None) -> None:
        super().__init__(reason)
        self.retry_after_s = retry_after_s


class ReplyLost(NoReply):
    """The server took the request, and may bill for it, but no whole reply came."""

    def __init__(self, reason: str, part: Reply) -> None:
        super().__init__(reason)
        self.part = part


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
