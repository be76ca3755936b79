"""Whether a kernel builds and loads. What later checks need is built beside it."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

from ...errors import HarnessError
from ...failures import Failure
from ...submissions.submission import Submission
from ...tasks.sizing.sizes import full_size
from ..check_outcome import CheckOutcome, failed, ok
from ..direct_call import load, started
from ..probes import PROBES, arch_to_compare, probe_kernel
from ..testbed import Testbed
from .audit_slice import audited_cases
from .memory_fault import wild_kernel

_MOST_AT_ONCE = 8
# After this, a build that has not begun is left to the check that needs it.
_BUILDING_AHEAD_S = 200
_CURE = (
    "Unless that message names another cause, check that the compiler is of the release that "
    "torch was built for, and is installed with its headers and device libraries. ROCM_HOME or "
    "CUDA_HOME chooses another."
)


def check_build(testbed: Testbed) -> CheckOutcome:
    # What a runtime's threads spend while a process waits for its build counts as its own time.
    settings = replace(testbed.settings, timeout_s=testbed.settings.build_timeout_s)
    worker = testbed.worker(with_spares=False).variant(settings).on_card()
    size, started_s = full_size(testbed.known_task), time.monotonic()

    def build(submission: Submission) -> float:
        with started(worker, submission, size) as child:
            load(child)
        return round(time.monotonic() - started_s, 1)

    def build_ahead(submission: Submission) -> None:
        # The check that needs it reports a failure.
        with suppress(Failure, HarnessError):
            if time.monotonic() - started_s < _BUILDING_AHEAD_S:
                build(submission)

    later = _needed_later(testbed)
    with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), _MOST_AT_ONCE)) as pool:
        known = pool.submit(build, testbed.known_kernel)
        for submission in later:
            pool.submit(build_ahead, submission)
        try:
            build_s = known.result()
        except (Failure, HarnessError) as error:
            pool.shutdown(cancel_futures=True)
            log = error.log if isinstance(error, Failure) else ""
            return failed(f"a known kernel does not build and load: {error}", _CURE, log)
    return ok(f"a known kernel was built and loaded in {build_s:g} s", build_s=build_s)


def _needed_later(testbed: Testbed) -> list[Submission]:
    names, target = testbed.names, testbed.target
    probes = [p for p in PROBES if p in names and target.is_gpu and arch_to_compare(p, target)]
    fixtures = [case.submission for case in audited_cases()] if "audit" in names else []
    # A fixture that waits for another's build of the same source would only hold up a thread.
    by_sources = {
        tuple(text for path, text in each.files.items() if not path.endswith(".py")): each
        for each in fixtures
    }
    faulty = [wild_kernel()] if "fault" in names else []
    return [*map(probe_kernel, probes), *by_sources.values(), *faulty]
