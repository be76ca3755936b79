"""Runs a plan on a card with the waves of each workgroup one after another between barriers."""

from collections import Counter
from typing import Any

import torch

from ..plans.loaded_plan import LoadedPlan
from ..plans.playback import Playback
from ..plans.steps import Interpret, KernelLaunch
from ..protocol import WaveOrder

STATE_VARIABLE = "kb_stagger"
# Each may take milliseconds longer, and a loop over time steps has thousands.
_MOST_LAUNCHES_ALIKE = 16


class StaggeredPlayback(Playback):
    def __init__(
        self, loaded: LoadedPlan, inputs: list[torch.Tensor], poison_byte: int, order: WaveOrder
    ) -> None:
        super().__init__(loaded, inputs, None, poison_byte)
        self._order = order
        self._launches: Counter[object] = Counter()

    def _launch(self, step: KernelLaunch | Interpret, prepared: Any) -> None:
        modules = self._loaded.modules
        if isinstance(step, KernelLaunch) and modules and step.module in modules.staggered:
            shape = (step.module, step.kernel, *step.grid, *step.block)
            self._launches[shape] += 1
            is_staggered = self._launches[shape] <= _MOST_LAUNCHES_ALIKE
            state, _ = modules.variable(step.module, STATE_VARIABLE)
            state.zero_()[0].fill_(self._order if is_staggered else WaveOrder.TOGETHER)
        super()._launch(step, prepared)
