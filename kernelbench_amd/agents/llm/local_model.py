"""A transformers model in this process."""

import threading
import time
from dataclasses import dataclass, field

from ...errors import UsageError
from .chat import Message, ModelOptions, PromptRefused, Reply, package, text_of

# How long to wait for one more thread's prompt.
_GATHERING_S = 0.2


@dataclass(eq=False)
class _Request:
    messages: list[Message]
    ids: list[int] = field(default_factory=list)
    reply: Reply | None = None


class TransformersChat:
    """The prompts of all threads that are waiting are answered in one batch."""

    def __init__(self, name: str, options: ModelOptions) -> None:
        if options.reasoning_effort:
            raise UsageError(
                f"{options.model} runs in this process, and takes no reasoning_effort. "
                "Leave it out, or serve the model with vLLM and give its base_url."
            )
        import torch

        transformers = package("transformers", "transformers")
        self._options = options
        self._turn = threading.Lock()
        self._waiting: list[_Request] = []
        try:
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(name)
            self._model = transformers.AutoModelForCausalLM.from_pretrained(name)
        except (OSError, ValueError) as error:
            said = str(error).strip().partition("\n")[0]
            raise UsageError(
                f"cannot load {name} ({said}). Give a folder, or a hub's id."
            ) from error
        self._model = self._model.cuda() if torch.cuda.is_available() else self._model.float()
        self._context: int = getattr(self._model.config, "max_position_embeddings", None) or 2**31
        ends = self._model.generation_config.eos_token_id
        ends = [*(ends if isinstance(ends, list) else [ends]), self._tokenizer.eos_token_id]
        self._end_ids = [token for token in ends if token is not None]

    def reply(self, messages: list[Message]) -> Reply:
        request = _Request(messages)
        self._waiting.append(request)
        with self._turn:
            if request.reply is None:
                self._answer(self._batch_with(request))
        assert request.reply is not None
        return request.reply

    def _batch_with(self, first: _Request) -> list[_Request]:
        """A batch has one limit on its replies, so a long prompt waits for a turn of its own."""
        count = 0
        while count < len(self._waiting) < self._options.concurrency:
            count = len(self._waiting)
            time.sleep(_GATHERING_S)
        self._waiting.remove(first)
        if (room := self._room(first)) < 1:
            raise PromptRefused(
                f"the prompt has {len(first.ids)} tokens, and the model takes {self._context}"
            )
        return [first, *(other for other in list(self._waiting) if self._room(other) == room)]

    def _answer(self, batch: list[_Request]) -> None:
        import torch

        room, width = self._room(batch[0]), max(len(request.ids) for request in batch)
        ids = [[0] * (width - len(request.ids)) + request.ids for request in batch]
        mask = [[0] * (width - len(request.ids)) + [1] * len(request.ids) for request in batch]
        temperature = self._options.temperature
        sampling = {"do_sample": temperature != 0} | (
            {"temperature": temperature} if temperature else {}
        )
        rows = self._model.generate(
            input_ids=torch.tensor(ids, device=self._model.device),
            attention_mask=torch.tensor(mask, device=self._model.device),
            max_new_tokens=room,
            eos_token_id=self._end_ids or None,
            pad_token_id=self._end_ids[0] if self._end_ids else None,
            **sampling,
        )
        for request, tokens in zip(batch, rows[:, width:].tolist(), strict=True):
            end = next((i for i, token in enumerate(tokens) if token in self._end_ids), None)
            text = self._tokenizer.decode(tokens[:end], skip_special_tokens=True)
            count = len(tokens) if end is None else end + 1
            request.reply = Reply(text, end is None, len(request.ids), count)
        for request in batch[1:]:
            self._waiting.remove(request)

    def _room(self, request: _Request) -> int:
        # Only in turn: a tokenizer is not safe for threads.
        request.ids = request.ids or self._encoded(request.messages)
        return min(self._options.max_reply_tokens, self._context - len(request.ids))

    def _encoded(self, messages: list[Message]) -> list[int]:
        if not self._tokenizer.chat_template:
            return list(self._tokenizer.encode(text_of(messages)))
        return list(
            self._tokenizer.apply_chat_template(
                messages, add_generation_prompt=True, return_dict=False
            )
        )
