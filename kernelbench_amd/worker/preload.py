"""What the fork server imports, so that no job has to."""

import importlib
from unittest import mock

import torch

_MODULES = ("..worker.relaunch", "..worker.card_check", "..build.job", "..targets.selection")

# Importing torch's extension builder asks whether there is a card. Asking starts the driver,
# after which no forked process can use one.
with mock.patch.object(torch.cuda, "is_available", return_value=False):
    for name in _MODULES:
        importlib.import_module(name, __package__)
