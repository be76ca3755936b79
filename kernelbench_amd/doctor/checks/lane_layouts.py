"""Whether the card's lanes get what the emulator's do."""

from collections.abc import Mapping

from ...failures import Failure
from ..check_outcome import REPORT_IT, CheckOutcome, failed, ok, skipped
from ..probes import ARCHS, Registers, arch_to_compare, run_probe, stored_answers
from ..testbed import Testbed

_MOST_NAMED = 3
_CURE = (
    "Until the emulator is mended, judge kernels that use these operations on the card, and not "
    "on the cpu target. Attach the report file, which has the card's values, to a bug report."
)


def check_shuffles(testbed: Testbed) -> CheckOutcome:
    return _check("shuffles", "shuffles", testbed)


def check_wavefront(testbed: Testbed) -> CheckOutcome:
    return _check("wavefront", "operations on 64 lanes", testbed)


def check_mfma(testbed: Testbed) -> CheckOutcome:
    return _check("mfma", "MFMA", testbed)


def _check(probe: str, what: str, testbed: Testbed) -> CheckOutcome:
    if (arch := arch_to_compare(probe, testbed.target)) is None:
        emulated, card = " and ".join(ARCHS), testbed.target.arch
        return skipped(f"the emulator has the {what} of {emulated}, and this card is {card}")
    try:
        found = run_probe(probe, testbed)
    except Failure as failure:
        return failed(f"the probe did not build and run: {failure.reason}", REPORT_IT, failure.log)
    return compared(found, stored_answers(probe, arch))


def compared(found: Mapping[str, Registers], emulated: Mapping[str, Registers]) -> CheckOutcome:
    if not found:
        cure = f"If the check `kernel` failed too, follow its cure. {REPORT_IT}"
        return failed("the probe launched but wrote nothing", cure)
    lacking = tuple(prefix for prefix, registers in found.items() if not registers)
    left_out = [name for name in emulated if name.startswith(lacking) and not found.get(name)]
    names = [name for name in emulated if name not in left_out]
    differences = {
        name: text for name in names if (text := _difference(found.get(name), emulated[name]))
    }
    figures = {"compared": len(names), "not_in_this_compiler": left_out}
    if differences:
        lines = [f"{name}: {text}" for name, text in differences.items()]
        summary = f"{len(lines)} of {len(names)} operations differ from the emulator's. "
        summary += ". ".join(lines[:_MOST_NAMED])
        # As text, since the report would give each number a line.
        values = {name: list(map(str, found.get(name, []))) for name in differences}
        return failed(summary, _CURE, "\n".join(lines), **figures, card_values=values)
    note = f", and this compiler lacks {len(left_out)} more" if left_out else ""
    return ok(f"{len(names)} operations agree with the emulator in every lane{note}", **figures)


def _difference(found: Registers | None, emulated: Registers) -> str | None:
    if found is None or len(found) != len(emulated):
        return "the card gave no whole record of it"
    for lane in range(len(emulated[0])):
        for register, (cards, ours) in enumerate(zip(found, emulated, strict=True)):
            if cards[lane] != ours[lane]:
                return (
                    f"lane {lane} has {cards[lane]} in register {register}, "
                    f"and the emulator has {ours[lane]}"
                )
    return None
