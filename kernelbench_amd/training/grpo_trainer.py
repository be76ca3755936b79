"""TRL's GRPO trainer, with rollouts of several turns and an advantage for each turn.

TRL has no public hook for advantages, so this overrides private methods, and its version is pinned.
"""

from collections.abc import Sequence
from typing import Any

import torch
import trl

from ..files.cache import Progress
from .configuration import Grpo
from .conversation import Conversation
from .data import Record
from .peers import Peers
from .rewards import Smoothing
from .rollouts import Judge, Player, Rollout, score, shares
from .training_folder import ROLLOUTS, TrainingFolder


class TurnTrainer(trl.GRPOTrainer):  # type: ignore[misc]
    def __init__(
        self,
        settings: Grpo,
        max_tokens: int,
        judge: Judge,
        peers: Peers,
        folder: TrainingFolder,
        progress: Progress,
        **for_trl: Any,
    ) -> None:
        def gate(last_reward: list[float | None], **_: Any) -> list[float | None]:
            """Only for TRL's logs."""
            return last_reward

        super().__init__(reward_funcs=gate, rollout_func=lambda *_: self._as_played(), **for_trl)
        self._settings, self._peers, self._folder = settings, peers, folder
        self._progress = progress
        conversation = Conversation(self.processing_class, self.eos_token_ids)
        self._player = Player(settings, conversation, max_tokens, self._sample, judge)
        self._own: list[Rollout] = []
        self._smoothing = Smoothing() if settings.smoothing else None
        if self._smoothing:
            self._smoothing(t["reward"] for row in folder.rows(ROLLOUTS) for t in row["turns"])

    def _get_train_sampler(self, dataset: Any = None) -> Any:
        sampler = super()._get_train_sampler(dataset)
        if sampler.shuffle:
            # Or a run that is resumed in a later epoch would get the first one's order.
            sampler.set_epoch = lambda epoch: sampler.generator.manual_seed(sampler.seed + epoch)
        return sampler

    def _generate_and_score_completions(self, inputs: list[Record]) -> dict[str, Any]:
        # TRL has repeated each prompt already, and a group may span two processes.
        rollouts = self._player.play(self._peers.joined(inputs))
        score(rollouts, self._settings, self._smoothing)
        if self._peers.rank == 0:
            self._folder.append(ROLLOUTS, self.state.global_step + 1, (r.row() for r in rollouts))
        for name, share in shares(rollouts).items():
            self._metrics["train"][name].append(share)
        self._own = rollouts[self._peers.rank * len(inputs) :][: len(inputs)]
        batch: dict[str, Any] = super()._generate_and_score_completions(inputs)
        batch["advantages"] = torch.zeros_like(batch["completion_ids"], dtype=torch.float32)
        for row, rollout in zip(batch["advantages"], self._own, strict=True):
            advantages = torch.tensor(rollout.advantages)
            row[: len(advantages)] = advantages
        return batch

    def _compute_loss(self, model: Any, inputs: dict[str, Any]) -> Any:
        # TRL drops a small batch's padding from the columns that it knows.
        advantages = inputs["advantages"][:, : inputs["completion_ids"].size(1)]
        return super()._compute_loss(model, inputs | {"advantages": advantages})

    def _sample(self, contexts: Sequence[list[int]]) -> list[list[int]]:
        def generate(share: Sequence[list[int]]) -> list[list[int]]:
            replies: list[list[int]] = self._generate_single_turn(list(share), None, {}, 1)[0]
            # The workers may be on this card.
            torch.cuda.empty_cache()
            return replies

        self._progress(f"step {self.state.global_step + 1}: writing {len(contexts)} replies")
        return self._peers.shared_out(generate, contexts)

    def _as_played(self) -> dict[str, Any]:
        return {
            "prompt_ids": [rollout.prompt_ids for rollout in self._own],
            "completion_ids": [rollout.completion_ids for rollout in self._own],
            "env_mask": [rollout.mask for rollout in self._own],
            "logprobs": None,
            "last_reward": [rollout.turns[-1].reward for rollout in self._own],
        }
