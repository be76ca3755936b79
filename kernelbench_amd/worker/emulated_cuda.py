"""On the cpu target, has a submission's Python take the CPU for the device "cuda"."""

import contextlib
import ctypes
import os
import sys
import time
import traceback
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils import cpp_extension

from ..targets.cards import CARDS

_CUDA = torch.device("cuda", 0)
_HIP_VERSION = "7.1.0"
_M_PERTURB = -6


class _CudaMeansCpu(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        if func in (torch.Tensor.cuda, torch.Tensor.pin_memory):
            return args[0]
        if func is torch.Tensor.record_stream:
            return None
        if func is torch.Tensor.to and len(args) > 1:
            args = (args[0], _redirected(args[1]), *args[2:])
        if "device" in kwargs:
            kwargs["device"] = _redirected(kwargs["device"])
        kwargs.pop("pin_memory", None)
        return func(*args, **kwargs)


class _Stream(contextlib.nullcontext[None]):
    cuda_stream = 0

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def synchronize(self, *args: Any) -> None:
        """Every launch has finished by the time it returns."""

    wait_stream = wait_event = synchronize


class _Event:
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._recorded_s = 0.0

    def record(self, stream: Any = None) -> None:
        self._recorded_s = time.perf_counter()

    def synchronize(self, *args: Any) -> None:
        """Every launch has finished by the time it returns."""

    wait = synchronize

    def elapsed_time(self, end: "_Event") -> float:
        return (end._recorded_s - self._recorded_s) * 1e3


def emulate_cuda(arch: str) -> None:
    """For the rest of the process. torch's own code gets the truth, and takes its CPU paths."""
    # What torch.compile would make is code for this CPU, which says nothing about the card.
    os.environ["TORCHDYNAMO_DISABLE"] = "1"
    card = CARDS[arch]
    properties = SimpleNamespace(
        name=card.name,
        gcnArchName=arch,
        multi_processor_count=card.compute_units,
        total_memory=card.memory_gib << 30,
        shared_memory_per_block=card.lds_bytes,
        warp_size=64,
        major=9,
        minor=int(arch[4]),
        max_threads_per_multi_processor=2048,
    )
    answers = {
        "is_available": True,
        "device_count": 1,
        "current_device": 0,
        "get_device_name": card.name,
        "get_device_properties": properties,
        "get_device_capability": (properties.major, properties.minor),
        "is_bf16_supported": True,
        **dict.fromkeys(("init", "set_device", "synchronize", "empty_cache"), None),
        **dict.fromkeys(("current_stream", "default_stream", "stream", "device"), _Stream()),
    }
    for name, answer in answers.items():
        setattr(torch.cuda, name, _pretending(getattr(torch.cuda, name), answer))
    for name, stand_in in (("Stream", _Stream), ("Event", _Event)):
        setattr(torch.cuda, name, stand_in)
    for name, answer in (("is_cuda", True), ("is_cpu", False), ("device", _CUDA)):
        truth = getattr(torch.Tensor, name).__get__
        setattr(torch.Tensor, name, property(_pretending(truth, answer)))
    torch.Tensor.get_device = _pretending(torch.Tensor.get_device, 0)  # type: ignore[method-assign]
    real_version = torch.version.hip
    version = {"hip": property(_pretending(lambda _: real_version, _HIP_VERSION))}
    torch.version.__class__ = type("RocmVersion", (ModuleType,), version)
    cpp_extension.ROCM_HOME, cpp_extension.IS_HIP_EXTENSION = "/opt/rocm", True
    _redirect_autocast()
    _CudaMeansCpu().__enter__()  # type: ignore[no-untyped-call]


def hand_out_zeros() -> None:
    """New memory is then like that of an idle card, and not poisoned as the emulator has it."""
    ctypes.CDLL(None).mallopt(_M_PERTURB, 0xFF)


def unemulated_call(frames: traceback.StackSummary) -> str | None:
    """The torch.cuda function that an error came out of, which a card would have served."""
    real_cuda = os.path.dirname(torch.cuda.__file__)
    for frame in frames:
        if frame.filename.startswith(real_cuda):
            return f"torch.cuda's {Path(frame.filename).stem}.{frame.name}".replace("__init__.", "")
    return None


def _redirect_autocast() -> None:
    """Otherwise 16-bit arithmetic that a card would use is switched off here, and passes."""
    autocast: Any = torch.autocast
    initialise = autocast.__init__

    def on_the_cpu(self: Any, device_type: str, dtype: Any = None, *args: Any, **more: Any) -> None:
        if device_type == "cuda":
            device_type, dtype = "cpu", dtype or torch.float16
            if dtype == torch.float32:
                dtype, args, more = None, (), {"enabled": False}
        initialise(self, device_type, dtype, *args, **more)

    autocast.__init__ = on_the_cpu


def _pretending(truth: Any, answer: Any) -> Any:
    def respond(*args: Any, **kwargs: Any) -> Any:
        caller = sys._getframe(1).f_globals.get("__name__", "")
        if caller.partition(".")[0] in ("torch", "kernelbench_amd"):
            with torch._C.DisableTorchFunction():
                return truth(*args, **kwargs)
        return answer

    return respond


def _redirected(device: Any) -> Any:
    is_cuda = type(device) is int or (
        isinstance(device, str | torch.device) and str(device).startswith("cuda")
    )
    return "cpu" if is_cuda else device
