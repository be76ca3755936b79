"""Runs a plan on a card with the waves of each workgroup one after another between barriers."""

from typing import Any

import torch

from ..plans.loaded_plan import LoadedPlan
from ..plans.playback import Playback
from ..plans.steps import Interpret, KernelLaunch
from ..protocol import WaveOrder

STATE_VARIABLE = "kb_stagger"


class StaggeredPlayback(Playback):
    def __init__(
        self, loaded: LoadedPlan, inputs: list[torch.Tensor], poison_byte: int, order: WaveOrder
    ) -> None:
        super().__init__(loaded, inputs, None, poison_byte)
        self._order = order
        self._launched: set[object] = set()

    def _launch(self, step: KernelLaunch | Interpret, prepared: Any) -> None:
        modules = self._loaded.modules
        if isinstance(step, KernelLaunch) and modules and modules.is_staggered(step.module):
            # Each takes milliseconds longer, and a loop over time steps has thousands alike.
            shape = (step.module, step.kernel, *step.grid, *step.block)
            state, _ = modules.variable(step.module, STATE_VARIABLE)
            state.zero_()[0].fill_(WaveOrder.TOGETHER if shape in self._launched else self._order)
            self._launched.add(shape)
        super()._launch(step, prepared)
