"""Saves the tensors of a failing trial. docs/loop.md describes the files."""

import shutil
from pathlib import Path
from typing import Any

import torch

from ...errors import HarnessError
from ...files.stored import write_record
from ...runtime.tensors.nested import map_leaves
from ..dump_files import ACTUAL, DESCRIPTION, EXPECTED, INPUTS, PARAMETERS, PICTURE
from .difference_picture import difference_picture
from .reference import Draw, Reference
from .trial import Trial


def dump_trial(
    folder: Path, where: str, reference: Reference, draw: Draw, trial: Trial[Any] | None
) -> None:
    """It replaces any earlier dump in `folder`. With no `trial`, the call gave no output."""
    expected = trial.expectation.outputs if trial else reference.run(reference.inputs(draw), draw)
    saved = {INPUTS: reference.inputs(draw), EXPECTED: expected}
    if parameters := dict(reference.model.named_parameters()):
        saved |= {PARAMETERS: parameters}  # type: ignore[dict-item]
    if trial:
        saved[ACTUAL] = trial.answer.outputs
    try:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        for name, tensors in saved.items():
            # A copy, or torch would save all of the shared region that an output is a view of.
            torch.save(map_leaves(torch.Tensor, _copied, tensors), folder / name)
        if trial and (wrong := trial.expectation.first_wrong(trial.answer.outputs)):
            picture = difference_picture(trial.answer.outputs[wrong.index], wrong)
            picture.save(folder / PICTURE)
        write_record(folder / DESCRIPTION, {"trial": where})
    except (OSError, RuntimeError) as error:
        raise HarnessError(
            f"the failing trial could not be saved ({error}). Free some disk space, or add "
            "--kb-size=small."
        ) from error


def _copied(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().to("cpu", copy=True)
