"""Loading the model to train, and saving the one that results."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import peft
import torch
import transformers

from ..errors import UsageError
from .configuration import Training


def load_tokenizer(settings: Training) -> tuple[Any, int]:
    """With the most tokens that a whole conversation may have."""
    with _loading(settings.model) as name:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        description = transformers.AutoConfig.from_pretrained(_base_of(name) or name)
    if not tokenizer.chat_template:
        raise UsageError(f"{settings.model} has no chat template. Choose an instruct model.")
    context = getattr(description, "max_position_embeddings", None) or settings.max_tokens
    return tokenizer, min(context, settings.max_tokens)


def load_model(settings: Training) -> Any:
    # Weights that are trained stay in float32, or small updates would be rounded away.
    is_frozen_in_bf16 = settings.bf16 and settings.lora_rank
    return _weights(settings.model, torch.bfloat16 if is_frozen_in_bf16 else torch.float32)


def lora_config(settings: Training) -> Any:
    rank = settings.lora_rank
    if not rank:
        return None
    return peft.LoraConfig(
        r=rank, lora_alpha=2 * rank, target_modules="all-linear", task_type="CAUSAL_LM"
    )


def save_whole_model(trainer: Any, settings: Training) -> None:
    """So that `out` needs no other folder, and no PEFT, to be served or trained further."""
    if not settings.lora_rank:
        trainer.save_model(str(settings.out))
        return
    adapter = settings.out / "adapter"
    trainer.save_model(str(adapter))
    if trainer.is_world_process_zero():
        # Into float32: the sum would round back to the very bfloat16 weights that it came from.
        base = _weights(settings.model, torch.float32)
        merged = peft.PeftModel.from_pretrained(base, str(adapter), torch_device="cpu")
        merged.merge_and_unload().save_pretrained(settings.out)
        trainer.processing_class.save_pretrained(settings.out)


def _weights(model: str, dtype: torch.dtype) -> Any:
    with _loading(model) as name:
        if _base_of(name):
            adapted = peft.AutoPeftModelForCausalLM.from_pretrained(name, dtype=torch.float32)
            return adapted.merge_and_unload().to(dtype).requires_grad_()
        return transformers.AutoModelForCausalLM.from_pretrained(name, dtype=dtype)


def _base_of(name: str) -> str | None:
    """Of a checkpoint that holds only an adapter."""
    if not Path(name, "adapter_config.json").is_file():
        return None
    return str(peft.PeftConfig.from_pretrained(name).base_model_name_or_path)


@contextmanager
def _loading(model: str) -> Iterator[str]:
    path = Path(model).expanduser()
    # An adapter records this name, and may be loaded from another folder.
    name = os.path.abspath(path) if path.is_dir() else model
    if not path.is_dir() and (model.startswith((".", "/", "~")) or _is_in_a_folder(path)):
        raise UsageError(f"the model {model} is not a folder. Train it first, or check the path.")
    try:
        yield name
    except (OSError, ValueError) as error:
        said = str(error).strip().partition("\n")[0]
        raise UsageError(f"cannot load {model} ({said}). Give a folder, or a hub's id.") from error


def _is_in_a_folder(path: Path) -> bool:
    """Such as trained/sft, which on a hub would be some stranger's model."""
    return len(path.parts) > 1 and Path(path.parts[0]).is_dir()
