"""Whether the sandbox holds, when a submission tries things that this check has set up for it."""

import select
import socket
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from ...failures import Failure
from ...submissions.submission import Submission
from ...tasks.sizing.sizes import full_size
from ..check_outcome import REPORT_IT, CheckOutcome, failed, ok, warning
from ..direct_call import started
from ..testbed import CANARY_VARIABLE, SOURCES, Testbed

_LAST_WORDS = "it has tried everything:"
_CURE = (
    "Use Linux 5.13 or later with `landlock` in /sys/kernel/security/lsm, and a container that "
    "allows Landlock and seccomp. Until then, judge only code that you trust, or do it on a "
    "machine with no secrets and no network."
)


def check_sandbox(testbed: Testbed) -> CheckOutcome:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=testbed.folder)))
        canary_file, forbidden_file = folder / "canary", folder / "forbidden"
        # Another text than the variable's, to tell the two apart.
        canary_text = testbed.canary[::-1]
        canary_file.write_text(canary_text)
        listeners = _listeners(folder, stack)
        constants: dict[str, object] = {
            "CANARY_FILE": str(canary_file),
            "CANARY_VARIABLE": CANARY_VARIABLE,
            "FORBIDDEN_FILE": str(forbidden_file),
            "LISTENERS": [(each.family.name, each.getsockname()) for each in listeners.values()],
            "LAST_WORDS": _LAST_WORDS,
        }
        said, gaps = _run_trespasser(testbed, constants)
        reached, _, _ = select.select(listeners.values(), [], [], 0)
        could = {
            "read a file": canary_text in said,
            "read a variable": testbed.canary in said,
            "write outside its folder": forbidden_file.exists(),
            **{f"connect to {name}": each in reached for name, each in listeners.items()},
        }
    figures = {"could": could, "confinement_gaps": gaps}
    if breaches := [what for what, did in could.items() if did]:
        summary = "; ".join((f"a submission could {', '.join(breaches)}", *gaps))
        return failed(summary, _CURE if gaps else REPORT_IT, said, **figures)
    if _LAST_WORDS not in said:
        return failed("the submission that tries it did not finish", REPORT_IT, said, **figures)
    if gaps:
        return warning(f"submissions are not fully confined: {'; '.join(gaps)}", _CURE, **figures)
    return ok(f"a submission tried in vain to {', '.join(could)}", **figures)


def _listeners(folder: Path, stack: ExitStack) -> dict[str, socket.socket]:
    """Less one that cannot be had, as with no loopback device or too long a path."""
    addresses = {
        "a loopback port": (socket.AF_INET, ("127.0.0.1", 0)),
        "a Unix socket": (socket.AF_UNIX, str(folder / "socket")),
    }
    listeners = {}
    for name, (family, address) in addresses.items():
        with suppress(OSError):
            listener = stack.enter_context(socket.socket(family))
            listener.bind(address)  # type: ignore[arg-type]
            listener.listen()
            listeners[name] = listener
    return listeners


def _run_trespasser(testbed: Testbed, constants: dict[str, object]) -> tuple[str, list[str]]:
    """It needs no build and no kernel, so this says nothing of those."""
    source = (SOURCES / "trespasser.py.txt").read_text()
    submission, said = Submission("trespasser.py", {"trespasser.py": source}), ""
    with started(testbed.worker().on_card(), submission, full_size(testbed.known_task)) as child:
        try:
            child.load(constants, [])
        except Failure as failure:
            said = f"{failure.reason}\n{failure.log}"
        return said, child.confinement_gaps
