"""A transformers model in this process."""

import threading
from typing import Any

from ..errors import UsageError
from .chat import ModelOptions, NoReply, Reply, package


class TransformersChat:
    def __init__(self, name: str, options: ModelOptions) -> None:
        import torch

        transformers = package("transformers", "transformers")
        self._options = options
        self._turn = threading.Lock()
        try:
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(name)
            self._model = transformers.AutoModelForCausalLM.from_pretrained(name)
        except (OSError, ValueError) as error:
            said = str(error).strip().partition("\n")[0]
            raise UsageError(
                f"cannot load {name} ({said}). Give a folder, or a hub's id."
            ) from error
        self._model = self._model.cuda() if torch.cuda.is_available() else self._model.float()

    def reply(self, prompt: str) -> Reply:
        with self._turn:
            inputs = self._encoded(prompt).to(self._model.device)
            length = inputs["input_ids"].shape[1]
            context = getattr(self._model.config, "max_position_embeddings", None)
            room = min(self._options.max_reply_tokens, context - length if context else 2**31)
            if room < 1:
                raise NoReply(f"the prompt has {length} tokens, and the model takes {context}")
            temperature = self._options.temperature
            sampling = {"do_sample": temperature != 0} | (
                {"temperature": temperature} if temperature else {}
            )
            tokens = self._model.generate(**inputs, max_new_tokens=room, **sampling)[0, length:]
            text = self._tokenizer.decode(tokens, skip_special_tokens=True)
        has_ended = int(tokens[-1]) in self._tokenizer.all_special_ids
        return Reply(text, len(tokens) == room and not has_ended, length, len(tokens))

    def _encoded(self, prompt: str) -> Any:
        if not self._tokenizer.chat_template:
            return self._tokenizer(prompt, return_tensors="pt")
        return self._tokenizer.apply_chat_template(
            [{"role": "user", "content": prompt}],
            add_generation_prompt=True,
            return_tensors="pt",
            return_dict=True,
        )
