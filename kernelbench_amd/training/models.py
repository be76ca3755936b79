"""Loading the model to train, and saving the one that results."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import peft
import psutil
import torch
import transformers

from ..errors import UsageError
from .configuration import Training

# A weight, its gradient and Adam's two moments.
_TRAINED_BYTES = 16
_MEMORY_SAVERS = ("fsdp", "deepspeed", "optim")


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
    dtype = torch.bfloat16 if settings.bf16 and settings.lora_rank else torch.float32
    if settings.trainer.keys().isdisjoint(_MEMORY_SAVERS):
        _require_room(settings.model, dtype.itemsize if settings.lora_rank else _TRAINED_BYTES)
    return _weights(settings.model, dtype)


def _require_room(model: str, parameter_bytes: int) -> None:
    """Before tens of gigabytes are downloaded."""
    with _loading(model) as name, torch.device("meta"):
        description = transformers.AutoConfig.from_pretrained(_base_of(name) or name)
        count = transformers.AutoModelForCausalLM.from_config(description).num_parameters()
    if torch.cuda.is_available():
        place, room_bytes = "the card", torch.cuda.mem_get_info()[1]
    else:
        place, room_bytes = "this machine, with no GPU,", psutil.virtual_memory().total
    if count * parameter_bytes > room_bytes:
        raise UsageError(
            f"training {model} takes over {count * parameter_bytes / 1e9:.0f} GB, and {place} has "
            f"{room_bytes / 1e9:.0f}. Choose a smaller model"
            f"{', or set lora_rank' * (parameter_bytes == _TRAINED_BYTES)}."
        )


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
