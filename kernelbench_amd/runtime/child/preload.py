"""What the fork server imports, so that no job has to."""

from unittest import mock

import torch

# Importing torch's extension builder asks whether there is a card. Asking starts the driver,
# after which no forked process can use one.
with mock.patch.object(torch.cuda, "is_available", return_value=False):
    from ...build import compile_process
    from ...targets import selection
    from .. import card_check, spare_processes
    from ..replayer import replay_main
    from ..sampler import sampler_main
    from . import relaunch

__all__ = [
    "card_check",
    "compile_process",
    "relaunch",
    "replay_main",
    "sampler_main",
    "selection",
    "spare_processes",
]
