"""Has the judge build what a submission asks of `load_inline` and `load`."""

from functools import partial
from pathlib import Path
from typing import Any

from torch.utils import cpp_extension

from ...standalone.extension_calls import ExtensionCalls, import_library
from ..protocol import Built
from ..sandbox.channel import Channel
from .loaded_kernels import LoadedKernels


def serve_extensions(
    channel: Channel, scratch: Path, submitted: list[Path], kernels: LoadedKernels
) -> None:
    calls = ExtensionCalls(scratch, submitted, partial(_built, channel, kernels))
    vars(cpp_extension).update(calls.stand_ins())


def _built(
    channel: Channel, kernels: LoadedKernels, request: dict[str, Any], is_python_module: bool
) -> Any:
    channel.send_reply({"kind": "build", "request": request})
    built: Built = channel.receive_request()[0][1]
    if built.library is None:
        raise RuntimeError(f"Error building extension {request['name']!r}: {built.error}")
    loaded = import_library(built.library, is_python_module)
    kernels.add(built.library, built.argument_sizes, built.exported_variables, built.kernels)
    return loaded
