"""A model with its pace and its budget, which all of a search's threads share."""

import random
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from dataclasses import replace

from ...errors import UsageError
from ...files.text import one_line, shorten
from ...files.yaml_files import did_you_mean
from .chat import (
    Chat,
    Message,
    ModelOptions,
    NoReply,
    PromptRefused,
    Reply,
    ReplyLost,
    ServerUnavailable,
    said_by,
    text_of,
)
from .hosted import AnthropicChat, OpenAIChat
from .local_model import TransformersChat
from .reply_readers import tokens_in
from .secrets import redacted

_PROVIDERS: dict[str, Callable[[str, ModelOptions], Chat]] = {
    "openai": OpenAIChat,
    "gemini": OpenAIChat,
    "anthropic": AnthropicChat,
    "transformers": TransformersChat,
}
# Each has had all its retries, so by then the server is down.
_MOST_FAILURES_IN_A_ROW = 8
# Each may be billed in full, and whatever broke a reply twice is likely to do so again.
_MOST_LOSSES_OF_ONE_REPLY = 2
_FIRST_WAIT_S, _LONGEST_WAIT_S, _LONGEST_RETRY_AFTER_S = 0.5, 8, 120
_LONGEST_SILENT_WAIT_S = 3
_OnLoss = Callable[[ReplyLost], None]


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
        self._under_way: dict[int, tuple[list[Message], _OnLoss]] = {}
        """By the thread that waits for each."""
        self._is_abandoned = False
        self._lock = threading.Lock()
        self._slots = threading.Semaphore(options.concurrency)

    def reply(
        self,
        prompt: str,
        earlier: Sequence[Message] = (),
        on_loss: _OnLoss = lambda loss: None,
        say: Callable[[str], None] = lambda message: None,
    ) -> Reply:
        """`on_loss` hears of each request that the budget counts though it gave no reply."""
        with self._slots:
            try:
                reply = self._with_retries([*earlier, said_by("user", prompt)], on_loss, say)
            except NoReply as error:
                self._note(None if isinstance(error, PromptRefused) else str(error))
                raise
            self._note(None)
        return replace(reply, text=redacted(reply.text, self.options.api_key_env))

    def abandon(self) -> None:
        """The calls that are under way are lost, and may be billed all the same."""
        with self._lock:
            calls, self._is_abandoned = list(self._under_way.values()), True
        for messages, on_loss in calls:
            part = Reply("", False, tokens_in(len(text_of(messages))), 0)
            on_loss(ReplyLost("the search stopped before the reply had come", part))

    def cost_usd(self, reply: Reply) -> float | None:
        options = self.options
        fresh = options.usd_per_million_input_tokens
        cached = options.usd_per_million_cached_input_tokens
        priced = [
            (reply.input_tokens - reply.cached_tokens, fresh),
            (reply.cached_tokens, fresh if cached is None else cached),
            (reply.output_tokens, options.usd_per_million_output_tokens),
        ]
        costs = [tokens * price for tokens, price in priced if price is not None]
        return sum(costs) / 1e6 if costs else None

    def _with_retries(
        self, messages: list[Message], on_loss: _OnLoss, say: Callable[[str], None]
    ) -> Reply:
        """The SDKs' own retries are off: they would repeat a request that no budget had counted."""
        retries, losses, back_off_s = 0, 0, _FIRST_WAIT_S
        while True:
            wait_s = back_off_s * random.uniform(0.75, 1)
            try:
                return self._counted(messages, on_loss)
            except ReplyLost as loss:
                if self._is_abandoned:
                    raise CancelledError from None
                on_loss(loss)
                losses += 1
                if retries >= self.options.retries or losses >= _MOST_LOSSES_OF_ONE_REPLY:
                    raise
            except ServerUnavailable as error:
                if retries >= self.options.retries:
                    raise
                wait_s = min(error.retry_after_s or wait_s, _LONGEST_RETRY_AFTER_S)
                if wait_s > _LONGEST_SILENT_WAIT_S:
                    say(f"asking again in {wait_s:.0f} s, as {error}")
            time.sleep(wait_s)
            retries, back_off_s = retries + 1, min(2 * back_off_s, _LONGEST_WAIT_S)

    def _counted(self, messages: list[Message], on_loss: _OnLoss) -> Reply:
        time.sleep(self._take_turn())
        paid = None
        with self._lock:
            self._under_way[threading.get_ident()] = (messages, on_loss)
        try:
            paid = self._chat.reply(messages)
            return paid
        except (NoReply, UsageError) as error:
            paid = error.part if isinstance(error, ReplyLost) else None
            # A server's words may quote the key.
            error.args = (shorten(one_line(redacted(str(error), self.options.api_key_env)), 600),)
            raise error from None
        finally:
            with self._lock:
                del self._under_way[threading.get_ident()]
                if paid is None:
                    self._calls -= 1
                else:
                    self._tokens += paid.input_tokens + paid.output_tokens

    def _note(self, failure: str | None) -> None:
        with self._lock:
            self._failures = [] if failure is None else [*self._failures, failure]

    def _take_turn(self) -> float:
        """Counts the call, and returns the seconds that it has to wait."""
        options = self.options
        with self._lock:
            if len(self._failures) >= _MOST_FAILURES_IN_A_ROW:
                raise NoReply(self._failures[-1])
            if options.max_calls is not None and self._calls >= options.max_calls:
                raise BudgetSpent(f"max_calls={options.max_calls} is spent. Raise it.")
            if options.max_total_tokens is not None and self._tokens >= options.max_total_tokens:
                limit = f"max_total_tokens={options.max_total_tokens}"
                raise BudgetSpent(f"{limit} is spent. Raise it.")
            self._calls += 1
            now = time.monotonic()
            start = max(now, self._next_start)
            pace = options.requests_per_minute
            self._next_start = start + (60 / pace if pace else 0)
        return start - now
