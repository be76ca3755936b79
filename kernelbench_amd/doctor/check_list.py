"""The checks, in the order in which they run. The process that reads this list loads no torch."""

from collections.abc import Collection
from dataclasses import dataclass

BUDGET_S = 570.0
_CARD_HANGS = (
    "See with amd-smi or nvidia-smi whether the card is busy or hung, and wait or reset it."
)
_SLOW_SET_UP = "Run `kernelbench-amd setup`, and then this again. Finished builds are kept."


@dataclass(frozen=True)
class MachineCheck:
    name: str
    function: str
    """Its module in `checks`, and its name there."""
    deadline_s: float
    """Under the default budget. Few checks come near theirs, so they add up to more than that."""
    needs: tuple[str, ...] = ()
    needs_card: bool = False
    cure_if_late: str = _CARD_HANGS


CHECKS = (
    MachineCheck("prerequisites", "installation:check_prerequisites", 120),
    MachineCheck("target", "installation:check_target", 120),
    MachineCheck(
        "build", "building:check_build", 360, ("prerequisites", "target"), cure_if_late=_SLOW_SET_UP
    ),
    MachineCheck("sandbox", "trespassing:check_sandbox", 60, ("prerequisites", "target")),
    MachineCheck("kernel", "known_kernel:check_output", 90, ("build",)),
    MachineCheck("verdict", "known_kernel:check_verdict", 120, ("kernel",)),
    MachineCheck("sharing", "known_kernel:check_sharing", 90, ("build",), needs_card=True),
    MachineCheck("replay", "known_kernel:check_replay", 90, ("verdict",), needs_card=True),
    MachineCheck("shuffles", "lane_layouts:check_shuffles", 90, ("build",), needs_card=True),
    MachineCheck("wavefront", "lane_layouts:check_wavefront", 90, ("build",), needs_card=True),
    MachineCheck("mfma", "lane_layouts:check_mfma", 90, ("build",), needs_card=True),
    MachineCheck("audit", "audit_slice:check_audit", 180, ("verdict",)),
    MachineCheck("timer", "timer_accuracy:check_timer", 120, ("verdict",), needs_card=True),
    MachineCheck("profiler", "profiling:check_profiler", 120, ("verdict",), needs_card=True),
    MachineCheck("leak", "leaks:check_leak", 150, ("verdict",), needs_card=True),
    # Last, since a card may not recover from it.
    MachineCheck("fault", "memory_fault:check_fault", 120, ("verdict",)),
)


def checks_for(names: Collection[str]) -> list[MachineCheck]:
    """Those named and those that they need, or with no names all."""
    wanted = set(names)
    for check in reversed(CHECKS):
        if check.name in wanted or not names:
            wanted |= {check.name, *check.needs}
    return [check for check in CHECKS if check.name in wanted]
