"""Reinforcement learning with the gate as the reward: from settings and prompts to a trainer."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import datasets
import trl

from ..agents.prompting import render
from ..api import Evaluator
from ..errors import UsageError
from ..files.cache import Progress, digest
from ..files.schema import Count, UserPath, checked
from ..results import Result
from ..settings import settings_in
from .configuration import Grpo
from .data import PROMPTS, TASKS, Record, read_records
from .grpo_trainer import TurnTrainer
from .lengths import those_that_fit
from .models import load_model, load_tokenizer, lora_config
from .peers import Peers
from .rewards import judged_once
from .stage import opened, process_count, quieten, train, trainer_arguments

_JUDGE_TYPES = {"workers": Count, "executor": str, "config": UserPath, "levels": UserPath}


def train_grpo(settings: Grpo, progress: Progress) -> None:
    quieten()
    records = read_records(settings.data / PROMPTS, "task")
    render(settings.prompts, "retry", feedback="")  # A broken template is not to cost a step.
    tokenizer, max_tokens = load_tokenizer(settings)
    if (room := max_tokens - settings.max_reply_tokens) < 1:
        raise UsageError(
            f"a conversation may have {max_tokens} tokens, which leaves none for the prompt. "
            f"Lower max_reply_tokens from {settings.max_reply_tokens}."
        )
    records = those_that_fit(records, tokenizer, room, "lower max_reply_tokens", progress)
    examples = [{name: record[name] for name in ("task", "prompt")} for record in records]
    arguments = _arguments(settings, len(examples))

    with opened(settings, {"digest of data": digest(examples)}) as folder, ExitStack() as held:

        def make_trainer() -> Any:
            peers = Peers()
            # One for all processes, since each would want every card of a cluster.
            if peers.rank == 0:
                evaluator = held.enter_context(_evaluator(settings, records))
                for example in examples:
                    evaluator.task_source(example["task"])

            def judge(pairs: Sequence[tuple[str, str]]) -> list[Result]:
                return peers.by_the_first(lambda: judged_once(evaluator, pairs))

            progress(f"training {settings.model} on {len(examples)} prompts")
            return TurnTrainer(
                settings,
                max_tokens,
                judge,
                peers,
                folder,
                progress,
                model=load_model(settings),
                args=arguments,
                train_dataset=datasets.Dataset.from_list(examples),
                processing_class=tokenizer,
                peft_config=lora_config(settings),
            )

        train(make_trainer, settings, folder, progress)


def _arguments(settings: Grpo, prompt_count: int) -> Any:
    # TRL takes no step at all with fewer prompts than one step needs.
    rollouts = min(settings.prompts_per_step, prompt_count) * settings.candidates
    each, left_over = divmod(rollouts, process_count())
    if left_over:
        raise UsageError(
            f"a step's {rollouts} rollouts do not divide among {process_count()} processes. "
            "Change prompts_per_step or candidates."
        )
    batch_size = math.gcd(each, settings.batch_size)
    return trainer_arguments(
        trl.GRPOConfig,
        replace(settings, batch_size=batch_size),
        gradient_accumulation_steps=each // batch_size,
        steps_per_generation=None,
        generation_batch_size=None,
        num_iterations=1,
        num_generations=settings.candidates,
        max_completion_length=settings.max_reply_tokens,
        temperature=settings.temperature,
        disable_dropout=True,
        remove_unused_columns=False,
        eval_strategy="no",
        # It needs the sampler's log-probabilities, which a rollout does not keep.
        vllm_importance_sampling_correction=False,
    )


def _evaluator(settings: Grpo, records: Sequence[Record]) -> Evaluator:
    options: dict[str, Any] = {"levels": settings.data / TASKS, **settings.judge}
    for name in options.keys() & _JUDGE_TYPES:
        options[name] = checked(_JUDGE_TYPES[name], str(options[name]).strip(), f"judge.{name}")
    chosen = settings_in(options.get("config")) | options
    # A kernel is judged by the rules that its prompt states.
    for name in {"policy", "precision"} - chosen.keys():
        stated = sorted({str(record[name]) for record in records if record.get(name)})
        if len(stated) > 1:
            raise UsageError(f"the prompts are for {' and '.join(stated)}. Set judge.{name}.")
        options[name] = stated[0] if stated else None
    return Evaluator(**options)
