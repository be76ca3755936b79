"""A conversation as a model's tokens. What the model wrote is never tokenised a second time."""

from collections.abc import Collection, Sequence
from typing import Any

from ..agents.llm.chat import Message, said_by
from ..errors import UsageError

_REPLY, _FEEDBACK = "KERNELBENCH-REPLY", "KERNELBENCH-FEEDBACK"


def token_ids(tokenizer: Any, messages: Sequence[Message]) -> list[int]:
    """Ready for a reply, unless they end with one."""
    is_open = messages[-1]["role"] != "assistant"
    ids: list[int] = tokenizer.apply_chat_template(
        list(messages), add_generation_prompt=is_open, return_dict=False
    )
    return ids


class Conversation:
    def __init__(self, tokenizer: Any, end_ids: Collection[int]) -> None:
        self._tokenizer = tokenizer
        self._end_ids = end_ids
        turns = [said_by("user", "?"), said_by("assistant", _REPLY), said_by("user", _FEEDBACK)]
        text = tokenizer.apply_chat_template(turns, add_generation_prompt=True, tokenize=False)
        before, found, after = text.partition(_REPLY)[2].partition(_FEEDBACK)
        if not found:
            raise UsageError("this model's chat template drops earlier turns. Choose another.")
        self._before_feedback, self._after_feedback = self._ids(before), self._ids(after)

    def opening(self, prompt: Sequence[Message]) -> list[int]:
        return token_ids(self._tokenizer, prompt)

    def text(self, reply: Sequence[int]) -> str:
        said = reply[:-1] if self.has_ended(reply) else reply
        return str(self._tokenizer.decode(said, skip_special_tokens=True))

    def has_ended(self, reply: Sequence[int]) -> bool:
        return reply[-1] in self._end_ids

    def after(self, reply: Sequence[int], feedback: str) -> list[int]:
        """All that stands between `reply` and the next one."""
        is_closed = self._before_feedback[:1] == list(reply[-1:]) and self.has_ended(reply)
        # An error quotes the kernel, which must not get to end the turn and speak as the user.
        said = self._ids(feedback, split_special_tokens=True)
        return [*self._before_feedback[is_closed:], *said, *self._after_feedback]

    def _ids(self, text: str, **options: bool) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False, **options))
