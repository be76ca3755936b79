"""A model with its pace and its budget, which all of a search's threads share."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from ...errors import UsageError
from ...files.text import one_line, shorten
from ...files.yaml_files import did_you_mean
from .chat import Chat, Message, ModelOptions, NoReply, Reply, said_by
from .hosted import GEMINI_URL, AnthropicChat, OpenAIChat
from .local_model import TransformersChat
from .secrets import redacted

_PROVIDERS: dict[str, Callable[[str, ModelOptions], Chat]] = {
    "openai": OpenAIChat,
    "gemini": partial(OpenAIChat, url=GEMINI_URL, key="GEMINI_API_KEY"),
    "anthropic": AnthropicChat,
    "transformers": TransformersChat,
}
# Each has had all its retries, so by then the server is down.
_MOST_FAILURES_IN_A_ROW = 8


class BudgetSpent(Exception):
    """Names the limit."""


class Model:
    def __init__(self, options: ModelOptions, calls_made: int = 0, tokens_used: int = 0) -> None:
        provider, _, name = options.model.partition(":")
        if provider not in _PROVIDERS or not name:
            raise UsageError(
                f"the option model must be PROVIDER:NAME, not {options.model!r}."
                f"{did_you_mean(provider, _PROVIDERS)} The providers are {', '.join(_PROVIDERS)}; "
                "with base_url, openai is any compatible server."
            )
        self.options = options
        self._chat = _PROVIDERS[provider](name, options)
        self._calls, self._tokens = calls_made, tokens_used
        self._failures: list[str] = []
        self._next_start = 0.0
        self._lock = threading.Lock()
        self._slots = threading.Semaphore(options.concurrency)

    def reply(self, prompt: str, earlier: Sequence[Message] = ()) -> Reply:
        variable = self.options.api_key_env
        with self._slots:
            time.sleep(self._take_turn())
            try:
                reply = self._chat.reply([*earlier, said_by("user", prompt)])
            except NoReply as error:
                said = shorten(one_line(redacted(str(error), variable)), 400)
                with self._lock:
                    self._calls -= 1
                    self._failures.append(said)
                raise NoReply(said) from None
            with self._lock:
                self._tokens += reply.input_tokens + reply.output_tokens
                self._failures.clear()
        return replace(reply, text=redacted(reply.text, variable))

    def cost_usd(self, reply: Reply) -> float | None:
        options = self.options
        prices = (options.usd_per_million_input_tokens, options.usd_per_million_output_tokens)
        if prices == (None, None):
            return None
        return (
            reply.input_tokens * (prices[0] or 0) + reply.output_tokens * (prices[1] or 0)
        ) / 1e6

    def _take_turn(self) -> float:
        """Counts the call, and returns the seconds that it has to wait."""
        options = self.options
        with self._lock:
            if len(self._failures) >= _MOST_FAILURES_IN_A_ROW:
                raise NoReply(self._failures[-1])
            if options.max_calls is not None and self._calls >= options.max_calls:
                raise BudgetSpent(f"max_calls={options.max_calls} is spent")
            if options.max_total_tokens is not None and self._tokens >= options.max_total_tokens:
                raise BudgetSpent(f"max_total_tokens={options.max_total_tokens} is spent")
            self._calls += 1
            now = time.monotonic()
            start = max(now, self._next_start)
            pace = options.requests_per_minute
            self._next_start = start + (60 / pace if pace else 0)
        return start - now
