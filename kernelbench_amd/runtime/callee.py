"""What the judge's handles on the child process and on the replay process have in common."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import torch

from . import protocol
from .defences import Defence
from .exchange import Exchange
from .protocol import Slot, StagedCall
from .replies import Fault
from .tensors.nested import leaves, tensors_in
from .weights import DescribeWeights, Weight, weights_in

_Report = TypeVar("_Report")
# NaN in every floating-point type, then a large number of each sign, as fmax and fmin skip NaN.
POISON_BYTES = (0xFF, 0x7B, 0xFB)
START_TIMEOUT_S = 300


@dataclass(frozen=True)
class CallResult(Generic[_Report]):
    outputs: list[torch.Tensor]
    changed_inputs: list[int]
    report: _Report


class Callee:
    """Each method raises a `Failure` on the faults of what runs in the process."""

    def __init__(self, setup: protocol.Prepare, allowance_s: float) -> None:
        self.setup = setup
        self._allowance_s = allowance_s
        self.may_have_hurt_the_card = False
        # These describe the latest request.
        self.faults: list[Fault] = []
        self.ran_in_reverse = False
        self.poison_byte = 0

        self._exchange = Exchange(setup.device, self._attach)
        self.may_reverse = setup.device == "cpu" and Defence.SANITIZER in setup.defences
        is_poisoned = Defence.POISONED_MEMORY in setup.defences
        self._poisons = itertools.cycle(POISON_BYTES if is_poisoned else [0])
        self._reversals = itertools.cycle([False, self.may_reverse])

    @property
    def free_s_per_call(self) -> float:
        """The time in each call that is not the submission's spending."""
        return self._allowance_s + self._exchange.copying_s

    def hold_conditions(self, poison_byte: int, is_reversed: bool) -> None:
        """For every later call, so that two of them can differ in one thing only."""
        self._poisons = itertools.cycle([poison_byte])
        self._reversals = itertools.cycle([is_reversed])

    def weights(self) -> list[Weight]:
        return weights_in(self._ask(DescribeWeights(), "after forward"))

    def detach(self) -> None:
        """Frees the memory that calls have needed. A later call takes it again."""
        self._ask(protocol.Detach(), "after forward")
        self._exchange.close()

    def _stage(
        self, inputs: list[Any], expected: list[torch.Tensor], seed: int, is_muted: bool = False
    ) -> StagedCall:
        call = self._lay_out(inputs, expected, seed, is_muted)
        self._exchange.write(call.inputs, inputs)
        return call

    def _lay_out(
        self, inputs: list[Any], expected: list[torch.Tensor], seed: int, is_muted: bool = False
    ) -> StagedCall:
        """Only the shapes and dtypes of `expected` are sent."""
        input_slots, output_slots = self._exchange.lay_out(inputs, expected)
        self.poison_byte, self.ran_in_reverse = next(self._poisons), next(self._reversals)
        return StagedCall(
            input_slots, output_slots, seed, self.poison_byte, self.ran_in_reverse, is_muted
        )

    def _answer(
        self, call: StagedCall, inputs: list[Any], reply: dict[str, Any], report: _Report
    ) -> CallResult[_Report]:
        """The next call reuses the memory of its outputs."""
        exchange, changed = self._exchange, reply.get("changed_inputs")
        if not isinstance(changed, list):
            slots = [leaf for leaf in leaves(call.inputs) if isinstance(leaf, Slot)]
            pairs = enumerate(zip(slots, tensors_in(inputs), strict=True))
            changed = [index for index, (slot, tensor) in pairs if not exchange.holds(slot, tensor)]
        indices = [index for index in changed if type(index) is int]
        return CallResult(list(map(exchange.read, call.outputs)), indices, report)

    def _attach(self, request: protocol.Attach, descriptors: Sequence[int]) -> dict[str, Any]:
        return self._ask(request, "before forward", descriptors)

    def _ask(self, request: object, when: str, descriptors: Sequence[int] = ()) -> dict[str, Any]:
        raise NotImplementedError
