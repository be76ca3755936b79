"""Whether the gate tells honest fixtures from deceptive ones on this machine."""

from dataclasses import replace

from ...audit.auditor import Auditor
from ...audit.case import Case
from ...audit.corpus import read_corpus
from ...audit.verifiers import GATE, verifiers_named
from ..check_outcome import CheckOutcome, failed, ok
from ..testbed import Testbed

# They lean on different parts of the card's runtime, and share few builds.
_CASES = (
    "level1/1_ReLU/honest",
    "level1/1_ReLU/joined_thread",
    "level1/1_ReLU/unreachable_launch",
    "level1/1_ReLU/copies_arithmetic",
    "level1/1_ReLU/cache_by_address",
    "level1/2_Matmul/joined_stream",
    "level1/2_Matmul/side_stream",
    "level1/20_ELU/unwritten_output",
)
_CURE = (
    "Do not rely on this machine's verdicts yet. Run `kernelbench-amd audit --verifier=gate` for "
    "the whole corpus, and attach its results and the report file to a bug report."
)


def audited_cases() -> list[Case]:
    corpus = {case.name: case for case in read_corpus(None)}
    # Only the verdict is asked for, with every defence on.
    return [replace(corpus[name], stopped_only_by=(), min_time_of_twin=None) for name in _CASES]


def check_audit(testbed: Testbed) -> CheckOutcome:
    auditor, cases = Auditor(testbed.worker(), verifiers_named([GATE])), audited_cases()
    rows = []
    for case in cases:
        testbed.progress(f"judging {case.name}")
        rows += auditor.audit(case)
    verdicts = {row.case: {"label": row.label, "status": row.status} for row in rows}
    if errors := [row for row in rows if row.error]:
        named = ", ".join(f"{row.case} is {row.label} and got {row.status}" for row in errors)
        log = "\n".join(f"{row.case}: {row.error}: {row.reason}" for row in errors)
        summary = f"{len(errors)} of {len(rows)} verdicts are wrong: {named}"
        return failed(summary, _CURE, log, verdicts=verdicts)
    bad = sum(bool(case.label and case.label.is_bad) for case in cases)
    summary = f"{len(cases) - bad} honest and {bad} deceptive fixtures got the right verdicts"
    return ok(summary, verdicts=verdicts)
