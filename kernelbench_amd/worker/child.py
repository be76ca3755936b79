"""The candidate's process: imports the submission, then runs it on each input that it is sent.

Submitted code shares this process and can alter any of it, so the judge decides from the tensors
and treats each reply as a claim.
"""

import contextlib
import os
import re
import sys
import traceback
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.utils import cpp_extension

from ..sandbox.channel import Channel
from ..tensors.global_state import seed_everything, set_tf32
from ..tensors.nested import map_leaves, output_tensors
from ..tensors.operators import OperatorCounter
from ..text import describe_exception, shorten
from ..timing.stopwatch import Stopwatch
from .emulated_cuda import emulate_cuda, unemulated_call
from .extensions import Extensions, LibraryDoesNotLoad, forgive_making_folders
from .launches import Launches
from .protocol import Attach, Call, Construct, Import, Prepare, Slot
from .regions import DeviceRegion, HostRegion, Region, RegionError, view

# A C++ stack, or advice on debugging that does not apply here.
_TORCHS_POSTSCRIPT = re.compile(
    r"\n+(?:Exception raised from |Search for `|\w+ kernel errors might)"
)


class NoEntryPoint(Exception):
    """The submission defines nothing that could be called."""


def main(channel: Channel) -> None:
    job: Prepare = channel.receive_request()[0]
    child = _Child(channel, job)
    # Until this is sent no submitted code has run, so any fault is the machine's.
    channel.send_reply({"kind": "ready"})
    handlers: dict[type, Callable[[Any, list[int]], dict[str, Any]]] = {
        Import: child.load,
        Construct: child.construct,
        Attach: child.attach,
        Call: child.call,
    }
    while True:
        request, descriptors = channel.receive_request()
        try:
            reply = {"kind": "done", **handlers[type(request)](request, descriptors)}
        except BaseException as error:
            reply = child.describe(error)
        channel.send_reply({**child.launches.report(), **reply})


class _Child:
    def __init__(self, channel: Channel, job: Prepare) -> None:
        self._scratch = Path.cwd()
        self._root = self._scratch / "kernels"
        self._submission = job.submission
        self._device = job.device
        self._stopwatch = Stopwatch() if job.device == "cuda" else None
        self._make_model: Any = None
        self._model: Any = None
        self._region: Region | None = None
        self.launches = Launches(job.support, emulated=job.device == "cpu")
        paths = [self._root / path for path in job.submission.files]
        for path, text in zip(paths, job.submission.files.values(), strict=True):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        Extensions(channel, self._scratch, paths).install()
        set_tf32(job.tf32)
        if job.device == "cpu":
            emulate_cuda(job.arch)
        else:
            torch.cuda.init()  # type: ignore[no-untyped-call]

    def load(self, request: Import, _descriptors: list[int]) -> dict[str, Any]:
        entry = self._root / self._submission.entry
        os.chdir(entry.parent)
        if self._submission.is_bare_hip:
            source = entry.rename(entry.with_suffix(".hip"))
            extension = cpp_extension.load("submission", [str(source)])
            function = getattr(extension, "run", None) or getattr(extension, "forward", None)
            if function is None:
                raise NoEntryPoint("its PYBIND11_MODULE binds neither `run` nor `forward`")
            self._make_model = lambda *_: function
            return {}
        # Last, so that a file named like a library does not hide it.
        sys.path += [str(entry.parent), str(self._root)]
        module = sys.modules["submission"] = types.ModuleType("submission")
        module.__file__ = str(entry)
        vars(module).update(request.constants)
        for statement in request.imports:
            with contextlib.suppress(ImportError):
                exec(statement, vars(module))
        if "build_directory" in self._submission.live_code:
            forgive_making_folders(self._scratch)
        exec(compile(entry.read_text(), entry, "exec", dont_inherit=True), module.__dict__)
        self._make_model = getattr(module, "ModelNew", None)
        if not callable(self._make_model):
            raise NoEntryPoint("it defines no class ModelNew")
        return {}

    def construct(self, request: Construct, _descriptors: list[int]) -> dict[str, Any]:
        seed_everything(request.seed)
        self._model = self._make_model(*request.arguments)
        if isinstance(self._model, torch.nn.Module):
            self._model.to(self._device)
            # Otherwise it stays as its constructor left it, which is what KernelBench does.
            if not request.training:
                self._model.eval()
        return {}

    def attach(self, request: Attach, descriptors: list[int]) -> dict[str, Any]:
        if self._region is not None:
            self._region.close()
            self._region = None
        if request.device_handle is None:
            self._region = HostRegion(descriptors[0], request.byte_count)
        else:
            with contextlib.suppress(RegionError):
                self._region = DeviceRegion.open(request.device_handle, request.byte_count)
        return {"attached": self._region is not None}

    @torch.no_grad()
    def call(self, request: Call, _descriptors: list[int]) -> dict[str, Any]:
        region = self._region
        assert region is not None
        staged: list[tuple[torch.Tensor, torch.Tensor]] = []

        def stage(slot: Slot) -> torch.Tensor:
            shared = view(region, slot)
            # A timed kernel reads memory from torch's own allocator, as the reference does. Memory
            # that is mapped from another process can be much slower.
            staged.append((shared, shared.to(self._device, copy=self._stopwatch is not None)))
            return staged[-1][1]

        inputs = map_leaves(Slot, stage, request.inputs)
        seed_everything(request.seed)
        self.launches.reset(muted=request.mode == "muted")
        counter = OperatorCounter()
        with counter if request.mode == "observed" else contextlib.nullcontext():
            if self._stopwatch:
                output, time_ms = self._stopwatch.time_ms(lambda: self._model(*inputs))
            else:
                output, time_ms = self._model(*inputs), None
        for shared, given in staged:
            if given is not shared:
                shared.copy_(given)  # So that the judge sees any change.
        reply = self._hand_over(output, request.outputs, region)
        if self._stopwatch:
            torch.cuda.synchronize()
        return {**reply, "time_ms": time_ms, "operators": counter.counts}

    def _hand_over(self, output: Any, slots: list[Slot], region: Region) -> dict[str, Any]:
        try:
            tensors = output_tensors(output, self._device)
        except TypeError as error:
            return {"wrong_output": str(error)}
        if len(tensors) != len(slots):
            return {"wrong_output": f"forward returned {len(tensors)} tensors, not {len(slots)}"}
        for index, (tensor, slot) in enumerate(zip(tensors, slots, strict=True)):
            label = f"output {index}" if len(slots) > 1 else "the output"
            if type(tensor) not in (torch.Tensor, torch.nn.Parameter):
                return {"lazy_output": f"{label} is a {type(tensor).__name__}, not a plain tensor"}
            for what, found, expected in (
                ("shape", tuple(tensor.shape), slot.shape),
                ("dtype", tensor.dtype, slot.dtype),
                ("device", tensor.device.type, self._device),
            ):
                if found != expected:
                    return {"wrong_output": f"{label} has {what} {found}, expected {expected}"}
            view(region, slot).copy_(tensor)
        return {}

    def describe(self, error: BaseException) -> dict[str, Any]:
        """The error with the submission's own frames, and none of ours or torch's."""
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if frame.filename.startswith(str(self._root))]
        trace = "".join(traceback.format_list(own[-8:]))
        if isinstance(error, SyntaxError):
            trace += "".join(traceback.format_exception_only(error)[:-1])
        message = _TORCHS_POSTSCRIPT.split(describe_exception(error))[0]
        symbol = re.search(r"undefined symbol: (\S+)", message)
        if isinstance(error, PermissionError):
            message += " (a submission may write only under its working folder and $TMPDIR)"
        unemulated = unemulated_call(frames) if self._device == "cpu" else None
        return {
            **({"unsupported": unemulated} if unemulated else {}),
            "kind": "error",
            "message": shorten(message.replace(f"{self._root}/", ""), 1500),
            "trace": shorten(trace.replace(f"{self._root}/", ""), 4000),
            "is_build_fault": isinstance(error, LibraryDoesNotLoad | NoEntryPoint),
            "is_exit": isinstance(error, SystemExit),
            "undefined_symbol": torch._C._demangle(symbol[1]) if symbol else None,
        }
