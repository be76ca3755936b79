"""Whose fault a server's error is: this prompt's, the user's settings', or the server's.

The status decides where it can. But servers answer 400 to a bad prompt, option, model or key
alike, and share no codes for them, so there the error's words decide.
"""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

from ...errors import UsageError
from ...files.text import shorten
from .chat import ModelOptions, NoReply, PromptRefused, ServerUnavailable
from .secrets import redacted

_BAD_REQUEST, _TRY_AGAIN = (400, 413, 422), (408, 409, 429)
# Other members may echo the request, and so name every parameter.
_TELLING = ("error", "message", "detail", "msg", "raw", "metadata", "param", "loc", "code", "type")
_TOO_LONG = (
    r"context[ _](length|size|window|limit)|too long|inputs?.? token|input length|\bprompt\b"
)
_RAN_OUT = r"output limit was reached"
_FILTERED = r"content[ _](filter|policy|management)|invalid_prompt|flagged|safety|moderation"
_NO_CREDIT = r"insufficient_quota|credit balance"
_NO_MODEL = (
    r"(invalid|unknown|unexpected|unsupported|not a valid|no such)[ _]model|model_not_"
    r"|\bmodel\b\S*( \S+)? (is |was )?(not found|does not exist)|pinned to"
)
# Each option, and the words that servers have for it. An error about the first may name the second.
_WORDS_FOR = {
    "temperature": r"temperature",
    "reasoning_effort": r"effort|reasoning|thinking|output_config",
    "max_reply_tokens": r"max_?(completion_|output_?|new_)?tokens",
}


@dataclass(frozen=True)
class Complaint:
    status: int
    words: str
    retry_after_s: float | None = None

    @classmethod
    def of(cls, status: int, body: object, headers: Mapping[str, str]) -> "Complaint":
        return cls(status, ", ".join(dict.fromkeys(_words_in(body))), _retry_after_s(headers))

    def says(self, pattern: str) -> bool:
        return bool(re.search(pattern, self.words, re.IGNORECASE))

    @property
    def is_from_filter(self) -> bool:
        return self.status in _BAD_REQUEST and self.says(_FILTERED)

    def objects_to(self, pattern: str) -> bool:
        """Whether it refuses a parameter that `pattern` names, whatever the prompt."""
        is_refusal = self.status in (*_BAD_REQUEST, 501)
        is_about_prompt = self.says(f"{_TOO_LONG}|{_RAN_OUT}|{_FILTERED}")
        return is_refusal and self.says(pattern) and not is_about_prompt

    def as_error(self, options: ModelOptions, key_variable: str | None) -> Exception:
        said = f"({self.status}: {shorten(redacted(self.words, key_variable), 300)})"
        if mistake := self._mistake(options, key_variable):
            return UsageError(f"the server {mistake[0]} {said}. {mistake[1]}")
        if self.status in _BAD_REQUEST:
            is_long = self.says(_TOO_LONG) and not self.is_from_filter
            cure = ". Shorten the prompt" * (is_long or self.status == 413)
            cure += ", or lower max_reply_tokens if the server counts that in" * is_long
            return PromptRefused(f"the server refused this prompt {said}{cure}")
        if self.status in _TRY_AGAIN or self.status >= 500:
            return ServerUnavailable(f"the server failed {said}", self.retry_after_s)
        return NoReply(f"the server refused the request {said}. Check base_url")

    def _mistake(self, options: ModelOptions, key_variable: str | None) -> tuple[str, str] | None:
        """What no other prompt would get past, and its cure."""
        model = options.model
        if self.status in (401, 403) or self.objects_to(r"api[ _-]?key"):
            cure = "Put it in the environment, and name its variable in api_key_env."
            return (
                f"refused the key for {model}",
                f"Check {key_variable}." if key_variable else cure,
            )
        if self.status == 402 or self.says(_NO_CREDIT):
            return f"has no credit left for {model}", "Add some, and run the command again."
        for option, words in _WORDS_FOR.items():
            if (value := getattr(options, option)) is not None and self.objects_to(words):
                cure = (
                    "Lower it." if option == "max_reply_tokens" else "Change it, or leave it out."
                )
                return f"refused {option}={value} for {model}", cure
        context = re.search(r"context length is (?:only )?(\d+)", self.words)
        if context and int(context[1]) <= options.max_reply_tokens:
            return f"has no room for max_reply_tokens={options.max_reply_tokens}", "Lower it."
        if self.status in (404, 405) or self.objects_to(_NO_MODEL):
            return f"has no {model}", "Check the option model, and base_url."
        return None


def _words_in(body: object) -> Iterator[str]:
    if isinstance(body, dict):
        body = [body.get(key) for key in _TELLING]
    if isinstance(body, list):
        for part in body:
            yield from _words_in(part)
    elif isinstance(body, str) and body.strip() not in ("", "error"):
        yield body.strip()


def _retry_after_s(headers: Mapping[str, str]) -> float | None:
    wait_s = 0.0
    with suppress(ValueError, OverflowError):
        if milliseconds := headers.get("retry-after-ms"):
            wait_s = float(milliseconds) / 1000
        elif (after := headers.get("retry-after", ""))[:1].isalpha():
            wait_s = parsedate_to_datetime(after).timestamp() - time.time()
        else:
            wait_s = float(after)
    return wait_s if wait_s > 0 else None
