"""A reply as it arrives, in OpenAI's or Anthropic's format, and the tokens that it cost."""

from abc import ABC, abstractmethod
from typing import Any

from ...files.markdown import code_blocks
from .chat import Reply

# For what a server does not count, so that a budget still binds.
_CHARACTERS_PER_TOKEN = 3
_CUT_OFF = ("length", "max_tokens", "model_length", "model_context_window_exceeded")
_FILTERED = ("content_filter", "refusal")
_ABORTED = ("error", "abort", "insufficient_system_resource")


class ReplyReader(ABC):
    def __init__(self, prompt: str, max_reply_tokens: int) -> None:
        self.finish_reason = ""
        self.has_ended = False
        self.characters = 0
        """Of the answer and the reasoning."""
        self._prompt = prompt
        self._max_reply_tokens = max_reply_tokens
        self._pieces: list[str] = []
        self._usage: dict[str, int] = {}
        self._is_usage_final = False

    @abstractmethod
    def add(self, record: dict[str, Any]) -> None:
        """An event of a stream, or a whole reply."""

    @abstractmethod
    def _reported(self) -> tuple[int, int, int, int]:
        """Tokens of input, cached input, output and reasoning. Each is 0 if it is unknown."""

    @property
    def has_begun(self) -> bool:
        return bool(self.characters or self._usage)

    @property
    def is_whole(self) -> bool:
        if self.finish_reason:
            return self.finish_reason not in _ABORTED
        # Some servers never give a reason, but a proxy also ends a stream that broke behind it.
        text = "".join(self._pieces)
        is_closed = all(block.is_closed for block in code_blocks(text))
        return self.has_ended and (is_closed if text else self._is_usage_final)

    def reply(self) -> Reply:
        text, is_cut_off = "".join(self._pieces), self.finish_reason in _CUT_OFF
        read, cached, written, reasoning = self._reported()
        if not (written and self._is_usage_final and self.is_whole):
            # Reasoning may be hidden, but a reply that was cut off is known to have used its limit.
            estimate = self._max_reply_tokens if is_cut_off else tokens_in(self.characters)
            written = max(written, estimate)
        reasoning = reasoning or tokens_in(self.characters - len(text))
        read = read or tokens_in(len(self._prompt))
        is_filtered = self.finish_reason.startswith(_FILTERED)
        return Reply(
            text, is_cut_off, read, written, min(cached, read), min(reasoning, written), is_filtered
        )

    def _add_content(self, content: Any) -> None:
        """Text, or a list of typed parts."""
        for part in [{"text": content}] if isinstance(content, str) else content or ():
            self._pieces.append(text := part.get("text") or "")
            self.characters += len(text) + len(str(part.get("thinking") or ""))

    def _add_usage(self, usage: dict[str, Any] | None) -> None:
        """Counts are running totals. Those in a section of details have names of their own."""
        for name, count in (usage or {}).items():
            if isinstance(count, dict):
                self._add_usage(count)
            elif isinstance(count, int) and count > 0:
                self._usage[name] = count

    def _counts(self, *names: str) -> list[int]:
        return [self._usage.get(name, 0) for name in names]


class OpenAIReader(ReplyReader):
    def add(self, record: dict[str, Any]) -> None:
        # Azure's filter, and the count of tokens, come in records that have no choice.
        for choice in (record.get("choices") or ())[:1]:
            said = choice.get("delta") or choice.get("message") or {}
            if said.get("content") or said.get("reasoning_content") or said.get("reasoning"):
                self._is_usage_final = False
            self._add_content(said.get("content"))
            self.characters += len(said.get("reasoning_content") or said.get("reasoning") or "")
            reason = "refusal" if said.get("refusal") else choice.get("finish_reason")
            if "message" in choice and "delta" not in choice:
                reason = reason or "stop"
            self.finish_reason = self.finish_reason or (reason or "").lower()
        if record.get("usage"):
            self._add_usage(record["usage"])
            self._is_usage_final = True

    def _reported(self) -> tuple[int, int, int, int]:
        read, completion, total = self._counts("prompt_tokens", "completion_tokens", "total_tokens")
        cached, reasoning = self._counts("cached_tokens", "reasoning_tokens")
        # OpenAI has reasoning inside completion_tokens. Gemini has it only in the total.
        written = max(completion, total - read if read else 0)
        if reasoning > written:
            written += reasoning
        return read, cached, written, reasoning or written - completion


class AnthropicReader(ReplyReader):
    def add(self, record: dict[str, Any]) -> None:
        # Each kind of event, like a whole message, has only some of these members.
        message, delta = record.get("message") or record, record.get("delta") or {}
        self._add_content(message.get("content"))
        self._add_content([record.get("content_block") or delta])
        self._add_usage(message.get("usage"))
        if reason := message.get("stop_reason") or delta.get("stop_reason"):
            self.finish_reason, self._is_usage_final = reason, bool(message.get("usage"))
        self.has_ended |= record.get("type") == "message_stop"

    def _reported(self) -> tuple[int, int, int, int]:
        fresh, stored, cached = self._counts(
            "input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"
        )
        written, reasoning = self._counts("output_tokens", "thinking_tokens")
        return fresh + stored + cached, cached, written, reasoning


def tokens_in(characters: int) -> int:
    return -(-characters // _CHARACTERS_PER_TOKEN)
