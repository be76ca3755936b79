"""Supervised fine-tuning on verified kernels, with TRL's trainer."""

from typing import Any

import datasets
import trl

from ..files.cache import Progress, digest
from .configuration import Sft
from .data import SFT, read_records
from .lengths import those_that_fit
from .models import load_model, load_tokenizer, lora_config
from .stage import opened, quieten, train, trainer_arguments


def train_sft(settings: Sft, progress: Progress) -> None:
    quieten()
    records = read_records(settings.data / SFT, "completion")
    # TRL would cut a record at 1024 tokens. A repair's prompt holds a kernel that failed.
    arguments = trainer_arguments(
        trl.SFTConfig, settings, max_length=None, packing=False, completion_only_loss=True
    )
    tokenizer, limit = load_tokenizer(settings)
    records = those_that_fit(records, tokenizer, limit, "max_tokens, or the model's own", progress)
    examples = [{name: record[name] for name in ("prompt", "completion")} for record in records]

    def make_trainer() -> Any:
        progress(f"training {settings.model} on {len(examples)} records")
        return trl.SFTTrainer(
            load_model(settings),
            arguments,
            train_dataset=datasets.Dataset.from_list(examples),
            processing_class=tokenizer,
            peft_config=lora_config(settings),
        )

    with opened(settings, {"digest of data": digest(examples)}) as folder:
        train(make_trainer, settings, folder, progress)
