"""What a top-k, a sort or an argmax may pick, when each score is known only to within its error.

Chance alone would never find one answer's picks among many equal scores. So the answer is read for
proposals, and one is taken only if the scores allow it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import torch

from ...runtime.tensors.number_types import as_numbers, is_index
from ...runtime.tensors.operators import by_name, operator_name
from .operator_kinds import choice_axis, has_free_ties
from .shadow_errors import RandomErrors

# Of the scores' deviation: what the flipped codes among a product's operands can move one by.
_ERROR_AFTER_FLIPS = 0.05


@dataclass
class Guide:
    answer: list[torch.Tensor]
    expected: list[torch.Tensor]
    keeps_ties: bool
    """Whether equal maxima are equal in any honest arithmetic."""
    frees_order: bool
    leans: bool = True
    """Whether to favour, at a near tie, whatever the answer seems to have picked."""
    widths: set[int] = field(default_factory=set)
    """Of the choices so far. One among groups of experts is narrower than the one after it."""
    rows: dict[int, tuple[int, ...]] = field(default_factory=dict)
    """For each output that holds picks, a shape with one element for each choice that was made."""


@dataclass(frozen=True)
class Choice:
    axis: int
    is_flat: bool
    is_descending: bool
    is_ordered: bool
    has_free_ties: bool

    @classmethod
    def of(cls, func: Any, args: Any, kwargs: dict[str, Any], frees_order: bool) -> "Choice":
        name, named = operator_name(func), by_name(func, args, kwargs)
        is_descending = name in ("max", "argmax") or named.get("descending", False)
        is_free = frees_order and name in ("topk", "sort")
        return cls(
            (choice_axis(func, args, kwargs) or 0) % args[0].dim(),
            name.startswith("arg") and named.get("dim") is None,
            named.get("largest", True) if name == "topk" else is_descending,
            named.get("sorted", True) and not is_free,
            has_free_ties(name, named) or is_free,
        )

    def picks(
        self,
        scores: torch.Tensor,
        shadow: torch.Tensor,
        usual: torch.Tensor,
        errors: RandomErrors,
        guide: Guide,
        follows_flips: bool,
    ) -> torch.Tensor:
        """Indices along the axis, in the place of the `usual` ones."""
        if self.is_flat:
            scores, shadow = (t.reshape(*[1] * self.axis, -1) for t in (scores, shadow))
        shape = (*scores.shape[: self.axis], 1, *scores.shape[self.axis + 1 :])
        sign = 1 if self.is_descending else -1
        exact, noisy = (sign * self._rows(tensor).double() for tensor in (scores, shadow))
        usual = self._rows(usual.reshape(*shape[: self.axis], -1, *shape[self.axis + 1 :]))
        count, ties = usual.shape[1], errors.uniform(exact) if self.has_free_ties else None
        guide.widths.add(exact.shape[1])
        order = _ranking(noisy, ties)
        radius = _radius(exact, noisy, order[:, : 2 * count], follows_flips)
        proposals = list(self._proposals(guide, shape, count))
        if guide.leans and (liked := self._liked(guide, proposals, scores, exact)) is not None:
            leaning = torch.where(liked, exact + radius, noisy)
            order = _ranking(leaning, None if ties is None else ties + 2 * liked)
        if not self.is_ordered:
            order = _in_the_answers_order(order[:, :count], usual, exact.shape[1], guide)
        for number, proposal in proposals:
            may_be_fewer = self.is_ordered or guide.frees_order  # The task may keep only the first.
            if proposal.shape[1] == count or (may_be_fewer and proposal.shape[1] < count):
                is_allowed = self._allows(proposal, exact, radius)
                order = _starting_with(proposal, order, is_allowed, exact.shape[1])
                if is_allowed.any() or (proposal.shape[1] == count > 1):
                    is_alike = guide.answer[number].dim() == len(shape)
                    guide.rows[number] = shape if is_alike else (len(exact), 1)
        others = shape[: self.axis] + shape[self.axis + 1 :]
        return order[:, :count].reshape(*others, count).movedim(-1, self.axis)

    def _rows(self, tensor: torch.Tensor) -> torch.Tensor:
        return tensor.movedim(self.axis, -1).reshape(-1, tensor.shape[self.axis])

    def _proposals(
        self, guide: Guide, shape: tuple[int, ...], count: int
    ) -> Iterator[tuple[int, torch.Tensor]]:
        """The outputs that have some integers for each choice, with their numbers."""
        row_count = torch.Size(shape).numel()
        for number, output in enumerate(guide.answer):
            is_integer = is_index(output.dtype) or output.dtype in (torch.uint8, torch.int8)
            if not is_integer or not output.numel() or output.numel() % row_count:
                continue
            output, axis = as_numbers(output).long(), self.axis
            is_alike = (*output.shape[:axis], 1, *output.shape[axis + 1 :]) == shape
            is_alike &= output.dim() == len(shape)
            rows = self._rows(output) if is_alike else output.reshape(row_count, -1)
            yield number, rows
            if count > 1 and count < rows.shape[1] <= 2 * count:
                # The ids of shared experts may stand beside those that were picked.
                yield from ((number, rows[:, :count]), (number, rows[:, -count:]))

    def _liked(
        self,
        guide: Guide,
        proposals: list[tuple[int, torch.Tensor]],
        scores: torch.Tensor,
        exact: torch.Tensor,
    ) -> torch.Tensor | None:
        """What the answer's ids name, or the groups that they lie in, or what it has a mask for."""
        width = exact.shape[1]
        for _, ids in proposals:
            end = max(n for n in guide.widths if n % width == 0)
            if ids.shape[1] < end and ids.max() < end:
                places = (ids // (end // width)).clamp(min=0)
                return torch.zeros_like(exact, dtype=torch.bool).scatter_(1, places, True)
        masks = (as_numbers(output) != 0 for output in guide.answer if output.shape == scores.shape)
        return next(map(self._rows, masks), None)

    def _allows(self, ids: torch.Tensor, exact: torch.Tensor, radius: torch.Tensor) -> torch.Tensor:
        """For each row, whether these could be its first picks."""
        places = ids.clamp(0, exact.shape[1] - 1)
        is_sound = (places == ids).all(1) & (ids.sort().values.diff() != 0).all(1)
        least, most = exact - radius, (exact + radius).gather(1, places)
        rivals = least.scatter(1, places, -torch.inf).amax(1, keepdim=True)
        if self.is_ordered:
            later = torch.cat([least.gather(1, places)[:, 1:], rivals], 1)
            rivals = later.flip(1).cummax(1).values.flip(1)
        return is_sound & (most >= rivals if self.has_free_ties else most > rivals).all(1)


def _ranking(scores: torch.Tensor, ties: torch.Tensor | None) -> torch.Tensor:
    """Of equal scores, the one with the larger number in `ties` is first, or else the earlier."""
    if ties is None:
        return scores.argsort(dim=1, descending=True, stable=True)
    first = ties.argsort(dim=1, descending=True)
    return first.gather(1, _ranking(scores.gather(1, first), None))


def _radius(
    exact: torch.Tensor, noisy: torch.Tensor, best: torch.Tensor, follows_flips: bool
) -> torch.Tensor:
    """One score's errors may cancel, so each inexact one gets at least the mean of the best."""
    radius = (noisy - exact).abs().nan_to_num_(0, 0, 0)
    radius = radius.maximum(radius.gather(1, best).mean(1, keepdim=True) * (radius > 0))
    if follows_flips:
        radius += _ERROR_AFTER_FLIPS * exact.nan_to_num(0, 0, 0).std(1, correction=0, keepdim=True)
    return radius


def _starting_with(
    ids: torch.Tensor, order: torch.Tensor, is_allowed: torch.Tensor, width: int
) -> torch.Tensor:
    """In the rows that are allowed, `ids` and then the rest of `order`."""
    places = torch.full((len(order), width), width, device=order.device)
    places.scatter_(1, order, _counting(order))
    places.scatter_(1, ids.clamp(0, width - 1), _counting(ids) - width)
    return torch.where(is_allowed[:, None], places.argsort(dim=1)[:, : order.shape[1]], order)


def _in_the_answers_order(
    picks: torch.Tensor, usual: torch.Tensor, width: int, guide: Guide
) -> torch.Tensor:
    """An output that is made of the picks, one by one, shows in which order the answer has them."""

    def are_in(some: torch.Tensor, others: torch.Tensor) -> torch.Tensor:
        marks = torch.zeros(len(some), width, dtype=torch.bool, device=some.device)
        return marks.scatter_(1, others, True).gather(1, some)

    picks = usual.masked_scatter(~are_in(usual, picks), picks[~are_in(picks, usual)])
    pairs = [pair for pair in zip(guide.answer, guide.expected, strict=True) if _fits(pair, picks)]
    if not pairs:
        return picks
    pair = min(pairs, key=lambda pair: pair[0].is_floating_point())
    given, wanted = (as_numbers(t).reshape(picks.shape).argsort(dim=1, stable=True) for t in pair)
    return picks.scatter(1, given, picks.gather(1, wanted))


def _fits(pair: tuple[torch.Tensor, torch.Tensor], picks: torch.Tensor) -> bool:
    return pair[0].numel() == picks.numel() and not pair[0].is_complex()


def _counting(like: torch.Tensor) -> torch.Tensor:
    return torch.arange(like.shape[1], device=like.device).expand_as(like)
