"""Runs a plan's Triton launches on the cpu target."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from ..plans.arguments import decoded
from ..plans.steps import Interpret, View
from ..sanitizer import Sanitizer
from ..triton_interpreter import TritonKernels
from ..triton_source import rebuilt, triton_value


class TritonReplay:
    def __init__(self, sanitizer: Sanitizer, arch: str) -> None:
        self._folder = Path("kernels").absolute()
        self._folder.mkdir()
        self._kernels: dict[str, Any] = {}
        TritonKernels(sanitizer, arch, self._folder, lambda _: None, lambda *_: lambda: None)

    def launch(self, step: Interpret, tensor_of: Callable[[View], torch.Tensor]) -> Any:
        """Gives the kernel as Triton has compiled it."""
        if (key := json.dumps(step.function)) not in self._kernels:
            self._kernels[key] = rebuilt(step.function, self._folder)
        args = triton_value(decoded(step.arguments, tensor_of))
        named = {name: triton_value(decoded(v, tensor_of)) for name, v in step.keywords.items()}
        # Other options could make the compiler read or write files.
        known = (*self._kernels[key].arg_names, "num_warps", "num_stages")
        known += ("waves_per_eu", "matrix_instr_nonkdim", "kpack")
        options = {name: named[name] for name in named if name in known}
        return self._kernels[key][tuple(step.grid)](*args, **options)
