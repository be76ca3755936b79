"""On the cpu target, has a submission's Python take the CPU for the device "cuda"."""

import ctypes
import os
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch
from torch.nn.functional import scaled_dot_product_attention
from torch.overrides import TorchFunctionMode
from torch.utils import cpp_extension
from torch.utils._device import DeviceContext

from ...targets.cpu.dispatch_keys import emulated_key
from ..plans.pinning import is_pinned, pin, unpin
from .emulated_card import CUDA, pretended_answers, stand_ins

_HIP_VERSION = "7.1.0"
_M_PERTURB = -6
_MOVES = frozenset({"cuda", "to", "type", "type_as", "as_tensor", "asarray"})


class _CudaMeansCpu(TorchFunctionMode):
    def __init__(self, note_unsupported: Callable[[str], None]) -> None:
        super().__init__()
        self._note_unsupported = note_unsupported

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        is_move = getattr(func, "__name__", "") in _MOVES
        if is_move and args and isinstance(args[0], torch.Tensor) and is_pinned(args[0]):
            unpin(args[0].untyped_storage().data_ptr())
        if func is torch.Tensor.cuda:
            return args[0]
        if func is torch.Tensor.pin_memory:
            return args[0] if is_pinned(args[0]) else pin(args[0].clone())
        if func is torch.Tensor.record_stream:
            return None
        if func is torch.Tensor.to and len(args) > 1:
            args = (args[0], _redirected(args[1]), *args[2:])
        if func is torch._C._nn._parse_to and args:  # Module.to reads its arguments with this.
            args = (_redirected(args[0]), *args[1:])
        if func is torch.Tensor.type and len(args) > 1 and isinstance(args[1], str):
            args = (args[0], args[1].replace("torch.cuda.", "torch."), *args[2:])
        if "device" in kwargs:
            kwargs["device"] = _redirected(kwargs["device"])
        is_to_pin = kwargs.pop("pin_memory", None)
        try:
            result = func(*args, **kwargs)
            return pin(result) if is_to_pin else result
        except RuntimeError:
            if func is scaled_dot_product_attention and not torch._C._get_math_sdp_enabled():
                self._note_unsupported("a GPU build of torch (the chosen backend of attention)")
            raise


def emulate_cuda(arch: str, note_unsupported: Callable[[str], None]) -> None:
    """For the rest of the process. torch's own code gets the truth, and takes its CPU paths."""
    from .absent_cuda_backend import listeners  # Never on a card: importing it changes torch.

    # What torch.compile would make is code for this CPU, which says nothing about the card.
    os.environ["TORCHDYNAMO_DISABLE"] = "1"
    for module, answers in pretended_answers(arch).items():
        for name, answer in answers.items():
            setattr(module, name, _pretending(getattr(module, name), answer))
    for module, replacements in stand_ins().items():
        vars(module).update(replacements)
    for name, answer in (("is_cuda", True), ("is_cpu", False), ("device", CUDA)):
        truth = getattr(torch.Tensor, name).__get__
        setattr(torch.Tensor, name, property(_pretending(truth, answer)))
    torch.Tensor.get_device = _pretending(torch.Tensor.get_device, 0)  # type: ignore[method-assign]
    real_version = torch.version.hip
    version = {"hip": property(_pretending(lambda _: real_version, _HIP_VERSION))}
    torch.version.__class__ = type("RocmVersion", (ModuleType,), version)
    cpp_extension.ROCM_HOME, cpp_extension.IS_HIP_EXTENSION = "/opt/rocm", True
    _redirect_autocast()
    _redirect_backward(note_unsupported)
    _redirect_default_device()
    _redirect_generators()
    _redirect_operators(note_unsupported)
    listeners.append(note_unsupported)
    _CudaMeansCpu(note_unsupported).__enter__()  # type: ignore[no-untyped-call]


def hand_out_zeros() -> None:
    """New memory is then like that of an idle card, and not poisoned as the emulator has it."""
    ctypes.CDLL(None).mallopt(_M_PERTURB, 0xFF)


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


def _redirect_backward(note_unsupported: Callable[[str], None]) -> None:
    """torch leaves the mode as it calls `backward` or `grad`, which run the submission's code."""
    run = vars(torch.autograd)["_engine_run_backward"]

    def emulated(*args: Any, **kwargs: Any) -> Any:
        with _CudaMeansCpu(note_unsupported):
            return run(*args, **kwargs)

    vars(torch.autograd)["_engine_run_backward"] = emulated


def _redirect_default_device() -> None:
    """`torch.set_default_device` and `with torch.device(...)` both act through this class."""
    context: Any = DeviceContext
    initialise = context.__init__
    context.__init__ = lambda self, device: initialise(self, _redirected(device))


def _redirect_generators() -> None:
    real: Any = torch.Generator

    class TakesRealOnesAsItsOwn(type(real)):  # type: ignore[misc]
        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, real)

    def create(_class: type, device: Any = "cpu") -> Any:
        return real(_redirected(device))

    vars(torch)["Generator"] = TakesRealOnesAsItsOwn("Generator", (real,), {"__new__": create})


def _redirect_operators(note_unsupported: Callable[[str], None]) -> None:
    """Each of Python's ways to register a kernel goes through this class."""
    library: Any = torch.library.Library
    initialise, register = library.__init__, library.impl

    def create(self: Any, ns: str, kind: str, dispatch_key: str = "") -> None:
        initialise(self, ns, kind, emulated_key(dispatch_key))

    def impl(self: Any, op_name: Any, fn: Any, dispatch_key: str = "", **more: Any) -> None:
        def emulated(*args: Any, **kwargs: Any) -> Any:
            # torch left the mode as it called the operator.
            with _CudaMeansCpu(note_unsupported):
                return fn(*args, **kwargs)

        is_called = callable(fn) and fn is not torch.library.fallthrough_kernel
        register(self, op_name, emulated if is_called else fn, emulated_key(dispatch_key), **more)

    library.__init__, library.impl = create, impl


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
