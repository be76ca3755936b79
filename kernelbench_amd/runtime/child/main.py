"""The child process: imports the submission, then runs it on each input that it is sent.

Submitted code shares this process and can alter any of it, so the judge decides from the tensors
and treats each reply as a claim.
"""

import contextlib
import ctypes
import os
import re
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.utils import cpp_extension

from ...standalone.entry_functions import CONVENTION, NoEntryPoint, hip_maker, python_maker
from ...standalone.extension_calls import LibraryDoesNotLoad, forgive_making_folders
from ...submissions.source_text import python_in_use
from ...submissions.submission import Submission
from ...targets.triton_version import can_judge_triton
from ..card_warm_up import warm_up_card
from ..defences import Defence
from ..gpu_runtime import card_state
from ..gradient_protocol import PlaceParameters
from ..protocol import (
    Attach,
    CallForward,
    Construct,
    Detach,
    ExportPlan,
    Import,
    Leave,
    OpenCard,
    Prepare,
)
from ..sampling_protocol import RecordBlank
from ..sandbox.channel import Channel
from ..sanitizer import Sanitizer
from ..staging import Staging
from ..tensors.addresses import unobserved
from ..tensors.global_state import is_tf32_on, seed_everything, set_tf32
from ..weights import DescribeWeights, describe_weights
from .blank_calls import record_blank
from .calls import Caller
from .captured_work import CapturedWork
from .emulated_cuda import emulate_cuda, hand_out_zeros
from .exceptions import describe
from .extensions import serve_extensions
from .generic_streams import redirect_generic_streams
from .launches import Launches
from .library_memory import LibraryMemory
from .library_products import LibraryProducts
from .routes import RouteLog
from .submission_passes import BoundPasses, ModulePasses
from .torch_streams import follow_graphs, follow_streams, follow_transfers
from .watch import Watch


def serve(channel: Channel) -> None:
    (setup, submission), descriptors = channel.receive_request()
    child = _Child(channel, setup, submission, *descriptors)
    # Until this is sent no submitted code has run, so any fault is the machine's.
    channel.send_reply({"kind": "ready"})
    handlers: dict[type, Callable[[Any, list[int]], dict[str, Any]]] = {
        Import: child.load,
        OpenCard: child.open_card,
        Construct: child.construct,
        Attach: child.staging.attach,
        Detach: child.detach,
        PlaceParameters: child.place_parameters,
        CallForward: child.call,
        ExportPlan: child.caller.export_plan,
        DescribeWeights: child.describe_weights,
        RecordBlank: child.record_blank,
    }
    # Bound now, so that replacing the method changes nothing.
    look_for_patches = child.watch.look_for_patches if child.watch else None
    while True:
        (token, request), descriptors = channel.receive_request()
        if isinstance(request, Leave):
            return
        try:
            reply = {"kind": "done", **handlers[type(request)](request, descriptors)}
        except BaseException as error:
            reply = child.describe(error)
        if look_for_patches:
            look_for_patches()
        findings = {
            "notes": child.notes(),
            "routes": child.routes.taken(),
            **child.emulator_report(),
        }
        channel.send_reply({**child.launches.report(), **reply, **findings, "token": token})


class _Child:
    def __init__(
        self, channel: Channel, setup: Prepare, submission: Submission, meter: int, plan_file: int
    ) -> None:
        self._scratch = Path.cwd()
        self._root = self._scratch / "kernels"
        self._submission = submission
        self._channel = channel
        self._code = python_in_use(submission.entry, submission.files)
        self._at_exit = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(self._report_exit)
        self._device = setup.device
        self._tf32 = setup.tf32
        self._make_model: Any = None
        self._model: Any = None
        self._bound_backward: Any = None
        self._build_faults: tuple[type, ...] = (LibraryDoesNotLoad, NoEntryPoint)
        self.launches = Launches(setup.support, emulated=setup.device == "cpu")
        self._sanitizer = Sanitizer(setup, meter) if setup.device == "cpu" else None
        self.staging = Staging(setup, self._sanitizer)
        self.caller = Caller(setup, channel, plan_file, self.staging, self.launches)
        paths = [self._root / path for path in submission.files]
        for path, text in zip(paths, submission.files.values(), strict=True):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        serve_extensions(channel, self._scratch, paths, self.caller.kernels)
        set_tf32(setup.tf32)
        if self._sanitizer:
            self._emulate_libraries_and_graphs(self._sanitizer)
            emulate_cuda(setup.arch, self.launches.note_unsupported)
            follow_transfers(self.caller.recorder, self.caller.device_calls, self._captured)
            if Defence.POISONED_MEMORY not in setup.defences:
                hand_out_zeros()
        else:
            torch.cuda.init()  # type: ignore[no-untyped-call]
            observe = torch._C._cuda_attach_out_of_memory_observer  # type: ignore[attr-defined]
            observe(self.launches.note_refused_allocation)
            follow_streams(self.caller.recorder, self.caller.device_calls)
            follow_graphs(self.caller.recorder, self.caller.device_calls)
        redirect_generic_streams()
        if submission.mentions_triton and can_judge_triton(setup.device != "cpu"):
            self._follow_triton(setup.arch)
        self.routes = RouteLog(self._scratch)
        is_watched = Defence.TAMPER_WATCH in setup.defences
        self.watch = Watch(self._code, channel) if is_watched else None

    def _emulate_libraries_and_graphs(self, sanitizer: Sanitizer) -> None:
        recorder, calls = self.caller.recorder, self.caller.device_calls
        note_unsupported = self.launches.note_unsupported
        memory = LibraryMemory(recorder, self.caller.allocations, sanitizer)
        self._products = LibraryProducts(recorder, memory, calls, self.launches)
        self._captured = CapturedWork(recorder, note_unsupported, self.staging.move_inputs)
        calls.follow_capture = self._captured.follow

    def _follow_triton(self, arch: str) -> None:
        if not self._tf32:
            # tl.dot takes TF32 wherever the card has it, as cuDNN would.
            os.environ["TRITON_F32_DEFAULT"] = "ieee"
        import triton

        self._build_faults += (triton.CompilationError,)
        if self._sanitizer:
            from .interpreted_launches import interpret_triton

            where = (self._sanitizer, arch, self._root)
            interpret_triton(self.caller, self.launches, self._captured, *where)
        else:
            from .triton_launches import follow_triton

            follow_triton(self.caller, self.launches, self._root)

    def load(self, request: Import, _descriptors: list[int]) -> dict[str, Any]:
        entry = self._root / self._submission.entry
        os.chdir(entry.parent)
        convention: Any = request.constants.pop(CONVENTION, {})
        if self._submission.is_bare_hip:
            source = entry.rename(entry.with_suffix(".hip"))
            texts = self._submission.files.values()
            self._make_model = hip_maker(self._load_bare_hip, source, texts, convention)
            return {}
        # Last, so that a file named like a library does not hide it.
        sys.path += [str(entry.parent), str(self._root)]
        module = sys.modules["submission"] = types.ModuleType("submission")
        # As a package, so that it may import the files beside it with a dot too.
        module.__file__, module.__package__ = str(entry), module.__name__
        module.__path__ = [str(entry.parent)]
        # Some harnesses run a submission where these are already imported.
        vars(module).update(load_inline=cpp_extension.load_inline, load=cpp_extension.load)
        vars(module).update(request.constants)
        for statement in request.imports:
            with contextlib.suppress(ImportError):
                exec(statement, vars(module))
        if "build_directory" in self._code:
            forgive_making_folders(self._scratch)
        with self.caller.recorder.mode():
            exec(compile(entry.read_text(), entry, "exec", dont_inherit=True), module.__dict__)
        self._make_model = python_maker(vars(module), convention)
        return {}

    def _load_bare_hip(self, *arguments: Any, **options: Any) -> Any:
        extension = cpp_extension.load(*arguments, **options)
        self._bound_backward = getattr(extension, "backward", None)
        return extension

    def open_card(self, request: OpenCard, _descriptors: list[int]) -> dict[str, Any]:
        with unobserved():
            warm_up_card(request.families)
        return {}

    def construct(self, request: Construct, _descriptors: list[int]) -> dict[str, Any]:
        model = self._constructed(request)
        places = model.places if isinstance(model, ModulePasses) else []
        return {"places": [place and vars(place) for place in places]}

    def place_parameters(self, request: PlaceParameters, _descriptors: list[int]) -> dict[str, Any]:
        self._model.place(request)
        return {}

    def _constructed(self, request: Construct) -> Any:
        # Even if nothing is recorded yet, a plan may need the extent of a tensor that is made here.
        with self.caller.recorder.mode():
            self._construct(request)
        self.caller.autograd_inside = request.autograd_inside if self._uses_autograd else None
        if wanted := request.differentiate:
            parts = (self._model, self.caller.begin_backward, wanted)
            is_bare = self._submission.is_bare_hip
            self._model = (
                BoundPasses(*parts, self._bound_backward) if is_bare else ModulePasses(*parts)
            )
        return self._model

    @property
    def _uses_autograd(self) -> bool:
        """Any other submission runs with gradients off, which `out=` needs."""
        return bool(re.search(r"autograd|requires_grad|\.grad\b", self._code))

    def _construct(self, request: Construct) -> None:
        if self._device == "cuda":
            # The latest handler runs first, so this one runs before the runtime is taken down.
            ctypes.CDLL(None)["__cxa_atexit"](self._at_exit, None, None)
        self.staging.written_inputs = request.written_inputs
        seed_everything(request.seed)
        variation = request.variation
        with variation.while_building() if variation else contextlib.nullcontext():
            self._model = self._make_model(*request.arguments)
        if isinstance(self._model, torch.nn.Module):
            if variation and variation.moment == "built":
                variation.apply_to(self._model)
            self._model.to(self._device, request.dtype)
            # Otherwise it stays as its constructor left it, which is what KernelBench does.
            if not request.training:
                self._model.eval()

    def detach(self, request: Detach, descriptors: list[int]) -> dict[str, Any]:
        self.caller.forget_plan()
        return self.staging.detach(request, descriptors)

    def call(self, request: CallForward, _descriptors: list[int]) -> dict[str, Any]:
        return self.caller.call(self._model, request)

    def describe_weights(self, _request: DescribeWeights, _: list[int]) -> dict[str, Any]:
        return describe_weights(self._model)

    def record_blank(self, request: RecordBlank, _descriptors: list[int]) -> dict[str, Any]:
        assert self._sanitizer is not None
        self._sanitizer.begin_dry_run()
        return record_blank(self.caller, request, self._constructed)

    def emulator_report(self) -> dict[str, Any]:
        return self._sanitizer.report() if self._sanitizer else {}

    def notes(self) -> list[tuple[str, str]]:
        """Findings that are no offence."""
        notes = list(self.watch.notes) if self.watch else []
        if not self._tf32 and (is_tf32_on(True) or is_tf32_on(False)):
            notes.append(("precision_flag", "it switched TF32 on"))
        return notes

    def describe(self, error: BaseException) -> dict[str, Any]:
        described = describe(error, self._root, self._device == "cpu")
        is_build_fault = isinstance(error, self._build_faults)
        return {**described, "is_build_fault": is_build_fault, **self._card_state()}

    def _card_state(self) -> dict[str, Any]:
        return card_state() if self._device == "cuda" else {}

    def _report_exit(self, _argument: object) -> None:
        """C++ code often prints a card's error and calls exit()."""
        state = {**self.launches.report(), **self._card_state()}
        self._channel.send_reply({"kind": "exiting", **state})
