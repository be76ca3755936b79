"""What the two stages share around TRL's trainers: arguments, progress, resuming and saving."""

import dataclasses
import logging
import math
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import datasets
import torch
import transformers
import yaml
from accelerate import PartialState

from ..errors import HarnessError, UsageError
from ..files.cache import Progress
from ..files.yaml_files import did_you_mean
from ..runs.folders import claim, writing_to
from .configuration import Training
from .models import save_whole_model
from .training_folder import METRICS, TrainingFolder

_SHOWN = ("loss", "reward", "first_passed", "passed")
_SHOWN_UNLESS_ZERO = ("cut_off", "out_of_room", "unrewarded")


def process_count() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


def trainer_arguments(kind: Any, settings: Training, **own: Any) -> Any:
    """`kind` is TRL's class of arguments. A user's may not replace those that our settings give."""
    own |= {
        "output_dir": str(settings.out),
        "num_train_epochs": settings.epochs,
        "max_steps": settings.steps or -1,
        "per_device_train_batch_size": settings.batch_size,
        "learning_rate": settings.learning_rate,
        "bf16": settings.bf16,
        "seed": settings.seed,
        "save_strategy": "steps",
        "save_steps": settings.save_every,
        "disable_tqdm": True,
    }
    known = [item.name for item in dataclasses.fields(kind) if item.init]
    for key in settings.trainer:
        if key in own:
            raise UsageError(f"trainer: {key} follows from this command's settings. Leave it out.")
        if key not in known:
            raise UsageError(f"trainer: {kind.__name__} has no {key}.{did_you_mean(key, known)}")
    usual = {
        "use_cpu": not torch.cuda.is_available(),
        "logging_steps": 1,
        "save_total_limit": 2,
        "report_to": "none",
        "ddp_find_unused_parameters": False,
    }
    try:
        return kind(**usual | own | _guessed(settings.trainer))
    except (ValueError, TypeError) as error:
        raise UsageError(f"TRL refuses these settings: {error}") from error


def _guessed(value: Any) -> Any:
    """Our YAML reader keeps all as text, and TRL's arguments have many types."""
    if isinstance(value, Mapping):
        return {key: _guessed(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_guessed, value))
    for number in (int, float):
        with suppress(ValueError):
            return number(value)
    return yaml.safe_load(value.lower()) if value.lower() in ("true", "false", "null") else value


def quieten() -> None:
    datasets.disable_progress_bars()
    transformers.logging.disable_progress_bar()
    # TRL would print every completion that has no reward.
    logging.getLogger("trl.trainer.grpo_trainer").setLevel(logging.ERROR)
    # TRL reports each use of a trainer to Hugging Face, and the user has not asked for that.
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("TRL_EXPERIMENTAL_SILENCE", "1")


@contextmanager
def opened(settings: Training, conditions: Mapping[str, object]) -> Iterator[TrainingFolder]:
    """After `trainer_arguments`, which joins the other processes."""
    processes = PartialState()
    with ExitStack() as held:
        if processes.is_main_process:
            held.enter_context(claim(settings.out, "out"))
        folder = TrainingFolder(settings, {**conditions, "processes": processes.num_processes})
        processes.wait_for_everyone()
        yield folder


def train(
    make_trainer: Callable[[], Any], settings: Training, folder: TrainingFolder, progress: Progress
) -> None:
    if folder.is_finished:
        progress(f"{folder.path} is finished already. To go on, give it more steps or epochs")
        return
    # A new adapter's weights are drawn before the trainer seeds anything.
    transformers.set_seed(settings.seed)
    trainer = make_trainer()
    trainer.remove_callback(transformers.PrinterCallback)
    trainer.add_callback(_Reporter(folder, progress))
    is_main = trainer.is_world_process_zero()
    with writing_to(folder.path, "Make room, and run it again."):
        if is_main:
            folder.begin()
        if folder.checkpoint:
            progress(f"going on from step {folder.step}")
        try:
            trainer.train(resume_from_checkpoint=folder.checkpoint and str(folder.checkpoint))
        except torch.OutOfMemoryError as error:
            raise HarnessError(
                "the card is out of memory. Lower batch_size or max_tokens, or set lora_rank."
            ) from error
        save_whole_model(trainer, settings)
        if is_main:
            folder.finish()
    trainer.accelerator.wait_for_everyone()


class _Reporter(transformers.TrainerCallback):  # type: ignore[misc]
    def __init__(self, folder: TrainingFolder, progress: Progress) -> None:
        self._folder = folder
        self._progress = progress
        self._started = time.monotonic()

    def on_log(self, _args: Any, state: Any, _control: Any, logs: dict[str, Any], **_: Any) -> None:
        if not state.is_world_process_zero or "loss" not in logs:
            return
        # NaN is no JSON.
        row = {k: v for k, v in logs.items() if not isinstance(v, float) or math.isfinite(v)}
        self._folder.append(METRICS, state.global_step, [row])
        step_s = (time.monotonic() - self._started) / (state.global_step - self._folder.step)
        left_min = step_s * (state.max_steps - state.global_step) / 60
        names = [*_SHOWN, *filter(row.get, _SHOWN_UNLESS_ZERO)]
        figures = ", ".join(f"{k} {row[k]:.3g}" for k in names if row.get(k) is not None)
        self._progress(
            f"step {state.global_step}/{state.max_steps}: {figures}; {left_min:.0f} min left"
        )
