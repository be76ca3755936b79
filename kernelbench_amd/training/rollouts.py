"""A model's attempts at tasks, each retry seeing the last error, and what each attempt earns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any

from ..agents.llm.secrets import redacted
from ..agents.prompting import feedback, not_run, render, unusable
from ..errors import HarnessError
from ..results import Result, Status
from .advantages import trloo
from .configuration import Grpo
from .conversation import Conversation
from .data import Record
from .rewards import FAILURES, Smoothing

Sample = Callable[[Sequence[list[int]]], list[list[int]]]
"""Gives a reply to each context."""
Judge = Callable[[Sequence[tuple[str, str]]], list[Result]]
"""Gives a verdict on each task and reply."""


@dataclass
class Turn:
    lead_in: list[int]
    """The feedback on the turn before, with the chat template's tokens around it."""
    ids: list[int]
    reply: str
    is_cut_off: bool
    result: Result | None = None
    reward: float | None = None
    smoothed: float | None = None
    advantage: float = 0.0

    @property
    def defect(self) -> str:
        return unusable(self.reply, self.is_cut_off)

    @property
    def status(self) -> Status | None:
        """None for a reply with a defect, which is not judged."""
        return self.result.status if self.result else None

    def row(self) -> dict[str, Any]:
        return {
            "reply": redacted(self.reply),
            "tokens": len(self.ids),
            "is_cut_off": self.is_cut_off,
            "status": self.status,
            "reason": self.result.reason if self.result else self.defect,
            "speedup": self.result and self.result.speedup,
            "own_share": self.result and self.result.own_share,
            "reward": self.reward,
            "smoothed": self.smoothed,
            "advantage": self.advantage,
        }


@dataclass
class Rollout:
    task: str
    prompt_ids: list[int]
    turns: list[Turn] = field(default_factory=list)
    is_out_of_room: bool = False
    """Whether it had a retry left that would not have fitted."""

    @property
    def completion_ids(self) -> list[int]:
        return [token for turn in self.turns for token in (*turn.lead_in, *turn.ids)]

    @property
    def mask(self) -> list[int]:
        """1 for each token of the completion that the model wrote."""
        return [bit for t in self.turns for bit in [0] * len(t.lead_in) + [1] * len(t.ids)]

    @property
    def advantages(self) -> list[float]:
        return [a for t in self.turns for a in [0.0] * len(t.lead_in) + [t.advantage] * len(t.ids)]

    def row(self) -> dict[str, Any]:
        turns = [turn.row() for turn in self.turns]
        return {"task": self.task, "is_out_of_room": self.is_out_of_room, "turns": turns}


@dataclass(frozen=True)
class Player:
    settings: Grpo
    conversation: Conversation
    max_tokens: int
    sample: Sample
    judge: Judge

    def play(self, records: Sequence[Record]) -> list[Rollout]:
        rollouts = [Rollout(r["task"], self.conversation.opening(r["prompt"])) for r in records]
        waiting = [(rollout, list[int]()) for rollout in rollouts]
        while waiting:
            contexts = [[*r.prompt_ids, *r.completion_ids, *lead_in] for r, lead_in in waiting]
            for (rollout, lead_in), ids in zip(waiting, self.sample(contexts), strict=True):
                is_cut_off = not self.conversation.has_ended(ids)
                rollout.turns.append(Turn(lead_in, ids, self.conversation.text(ids), is_cut_off))
            usable = [(r.task, r.turns[-1]) for r, _ in waiting if not r.turns[-1].defect]
            results = self.judge([(task, turn.reply) for task, turn in usable])
            for (_, turn), result in zip(usable, results, strict=True):
                turn.result = result
            waiting = [(r, lead_in) for r, _ in waiting if (lead_in := self._retry(r))]
        _require_a_working_judge(rollouts)
        return rollouts

    def _retry(self, rollout: Rollout) -> list[int]:
        """What leads in to its next turn, if it gets one."""
        turn = rollout.turns[-1]
        if len(rollout.turns) > self.settings.retries or turn.status not in (None, *FAILURES):
            return []
        error = feedback(turn.result) if turn.result else not_run(turn.defect)
        text = render(self.settings.prompts, "retry", feedback=error)
        lead_in = self.conversation.after(turn.ids, text)
        used = len(rollout.prompt_ids) + len(rollout.completion_ids) + len(lead_in)
        rollout.is_out_of_room = used + self.settings.max_reply_tokens > self.max_tokens
        return [] if rollout.is_out_of_room else lead_in


def _require_a_working_judge(rollouts: Sequence[Rollout]) -> None:
    results = [turn.result for rollout in rollouts for turn in rollout.turns if turn.result]
    if len(results) > 1 and all(result.status == Status.HARNESS_ERROR for result in results):
        raise HarnessError(
            f"no kernel of this step could be judged: {results[0].reason}\n"
            "Try `kernelbench-amd doctor`, and then run this again to go on."
        )


def score(rollouts: Sequence[Rollout], settings: Grpo, smoothing: Smoothing | None) -> None:
    """Fills in the turns' rewards and advantages. A prompt's rollouts stand together."""
    # Credit for each failure that compiles would make it pay to fail before passing.
    before_the_last = replace(settings, compile_credit=0.0)
    for rollout in rollouts:
        last = rollout.turns[-1]
        # With no verdict on its last turn, the return of every turn is unknown.
        if last.status in (None, Status.PASSED, *FAILURES):
            for turn in rollout.turns:
                reward = settings if turn is last else before_the_last
                turn.reward = reward(turn.result) if turn.result else 0.0
    turns = [turn for rollout in rollouts for turn in rollout.turns]
    rewards = [turn.reward for turn in turns]
    for turn, smoothed in zip(turns, smoothing(rewards) if smoothing else rewards, strict=True):
        turn.smoothed = smoothed
    for start in range(0, len(rollouts), settings.candidates):
        group = rollouts[start : start + settings.candidates]
        advantages = trloo([[turn.smoothed for turn in r.turns] for r in group], settings.gamma)
        for rollout, own in zip(group, advantages, strict=True):
            for turn, advantage in zip(rollout.turns, own, strict=True):
                turn.advantage = advantage


def shares(rollouts: Sequence[Rollout]) -> dict[str, float]:
    """Of the rollouts. docs/training.md describes each."""
    tests: dict[str, Callable[[Rollout], object]] = {
        "first_compiled": lambda r: r.turns[0].result and r.turns[0].result.compiled,
        "first_passed": lambda r: r.turns[0].status == Status.PASSED,
        "passed": lambda r: r.turns[-1].status == Status.PASSED,
        "cut_off": lambda r: any(turn.is_cut_off for turn in r.turns),
        "out_of_room": lambda r: r.is_out_of_room,
        "unrewarded": lambda r: r.turns[-1].reward is None,
    }
    return {name: fmean(bool(test(r)) for r in rollouts) for name, test in tests.items()}
