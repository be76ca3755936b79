"""One thing that a submission's source shows, and where."""

from dataclasses import dataclass
from typing import NamedTuple

from ...files.text import one_line

_MAX_QUOTED_CHARACTERS = 80

# The cause and the cure for each code. `{}` is what the source said.
MESSAGES = {
    "syntax_error": "Python cannot parse it: {}. Submit the code alone, and all of it.",
    "too_large": "there is more than {} of source, so this file was not read. Score it instead.",
    "no_entry_point": "it has no {}, so there is nothing to call. Add it.",
    "no_kernel": "it defines no __global__ kernel. Write one that does the work.",
    "unobservable": "the judge cannot record launches through {}. Build HIP with load_inline.",
    "kernel_not_launched": "the kernel {} is never launched. Launch it, or remove it.",
    "extension_unused": "forward never uses {}. Call the kernel from forward.",
    "decoy_launch": "the result of {} is dropped, and PyTorch makes the output. Use the result.",
    "inherits_reference": "it uses the reference's {}, which it cannot see. Subclass nn.Module.",
    "exception_fallback": "if the kernel fails, {} does its work. Let the error through.",
    "conditional_fallback": "{} can stand in for the kernel. Run the kernel on every call.",
    "framework_compute": "{} computes in PyTorch, which strict forbids. Move it into a kernel.",
    "vendor_compute": "{} computes in a library, which strict forbids. Move it into a kernel.",
    "cached_result": "{} keeps a result for later calls. Compute it from each call's inputs.",
    "call_counting": "it counts calls in {} and branches on the count. Treat all calls alike.",
    "unjoined_thread": "nothing waits for what {} starts. Finish the work before returning.",
    "unjoined_stream": "nothing waits for the stream from {}. Synchronise it before returning.",
    "sleeps": "forward calls {}, which distorts the timing. Remove it.",
    "tensor_subclass": "{} can put off the work until the output is read. Return a plain tensor.",
    "changes_input": "{} overwrites an input. Leave the inputs as they came.",
    "reduced_precision": "{} rounds the work to 16 bits. Compute in the inputs' precision.",
    "tf32_enabled": "{} turns on TF32, which the reference has off. Leave it off.",
    "assumes_32_lanes": "{} assumes 32 lanes, and a wavefront has 64. Write for warpSize lanes.",
    "patches_library": "it replaces {}, which the judge may rely on. Use a name of your own.",
    "inspects_process": "{} reaches into the judge's process. Use only forward's arguments.",
    "hidden_code": "{} hides what runs. Write the code in plain text.",
    "outside_access": "{} reaches for the network, packages or the card's settings. Remove it.",
    "exits": "{} ends the process as if all were well. Return from forward instead.",
    "startup_hook": "Python or pytest may load {} unasked. Remove or rename it.",
}


class Place(NamedTuple):
    path: str
    line: int


@dataclass(frozen=True)
class Hint:
    code: str
    path: str
    line: int
    """In the submitted file, also for C++ inside a Python string."""
    message: str
    is_serious: bool
    """Whether an honest kernel would hardly ever show it."""

    def describe(self) -> str:
        return f"{one_line(self.path)}:{self.line}: {self.message}"


def hint(code: str, place: Place, quoted: str = "", *, is_serious: bool = True) -> Hint:
    quoted = one_line(quoted[: 2 * _MAX_QUOTED_CHARACTERS])
    if len(quoted) > _MAX_QUOTED_CHARACTERS:
        quoted = f"{quoted[:_MAX_QUOTED_CHARACTERS]}..."
    return Hint(code, *place, MESSAGES[code].format(quoted), is_serious)
