"""Triton on the cpu target: a launch goes into the plan with its kernel's source."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from ..plans.arguments import CannotEncode, encoded
from ..plans.buffers import Buffer
from ..plans.recording import Done, Recording, nothing_more
from ..plans.steps import Interpret
from ..sanitizer import Sanitizer
from ..tensors.addresses import unobserved
from ..triton_interpreter import TritonKernels
from ..triton_source import NotPlainTriton, described, plain_value
from .calls import Caller
from .captured_work import CapturedWork, as_they_are
from .emulated_streams import is_capturing
from .launches import Launches


def interpret_triton(
    caller: Caller,
    launches: Launches,
    captured: CapturedWork,
    sanitizer: Sanitizer,
    arch: str,
    root: Path,
) -> None:
    def admit(kernel: Any, grid: Any, args: Any, named: Any, signature: int, steps: int) -> Done:
        def action(recording: Recording) -> Done:
            operands: list[Buffer] = []
            values = plain_value([args, list(named.values())])
            arguments, keywords = encoded(values, lambda t: recording.view_of(t, operands))
            by_name = dict(zip(named, keywords, strict=True))
            step = Interpret(described(kernel), list(grid), arguments, by_name)
            return recording.add(step, [*operands, *recording.buffers.in_tables])

        if launches.log.muted:
            return None
        launches.add(1, signature, steps)
        with caller.recorder.working():
            caller.device_calls.catch_up()
            try:
                done = caller.recorder.record(action)
            except (CannotEncode, NotPlainTriton) as error:
                caller.recorder.obstacle = f"a Triton kernel with {error}"
                return nothing_more

        def settled() -> None:
            with caller.recorder.working():
                assert done is not None
                done()

        return settled if done else None

    def queue(launch: Callable[[Any, Any], None], args: Any, named: Any) -> None:
        if not is_capturing():
            return launch(args, named)
        with unobserved():
            captured.defer(partial(launch, *as_they_are([args, named])))
        return None

    TritonKernels(sanitizer, arch, root, launches.note_unsupported, admit, queue)
