"""Probes: kernels that record what each lane gets from each operation, and the emulator's answers.

`python -m kernelbench_amd.doctor.probes` writes the answers again.
"""

import hashlib
import json
import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import torch

from ..files.cache import show_progress, write_atomically
from ..files.schema import SCHEMA, record_of
from ..files.stored import read_lines
from ..settings import Settings
from ..submissions.submission import Submission
from ..targets.base import Target
from ..tasks.sizing.sizes import full_size
from .direct_call import call_once
from .testbed import SOURCES, Testbed, packaged_kernel

Registers = list[list[int]]
"""By register, then by lane. With none, the compiler lacks the operations whose names start so."""

PROBES = ("shuffles", "wavefront", "mfma")
ARCHS = ("gfx950", "gfx942")
ANSWERS = SOURCES / "emulator_answers.jsonl"
_LANES, _INPUT_ROWS, _OUTPUT_ROWS = 64, 64, 2048


@dataclass(frozen=True)
class EmulatorAnswer:
    probe: str
    operation: str
    archs: list[str]
    registers: Registers


def probe_kernel(probe: str) -> Submission:
    return packaged_kernel(f"{probe}.hip", "probe.h")


def arch_to_compare(probe: str, target: Target) -> str | None:
    """Whose answers the card should give, if any's. Shuffles mean the same on every card."""
    if target.arch in ARCHS:
        return target.arch
    return ARCHS[0] if probe == "shuffles" else None


def run_probe(probe: str, testbed: Testbed) -> dict[str, Registers]:
    # Not from a random generator, whose numbers may change with its version.
    noise = hashlib.shake_128(b"probe").digest(_INPUT_ROWS * _LANES)
    x = torch.tensor([byte % 9 - 4 for byte in noise], dtype=torch.int32)
    room = torch.zeros(_OUTPUT_ROWS, _LANES, dtype=torch.int32)
    size = full_size(testbed.known_task)
    answer = call_once(testbed.worker(), probe_kernel(probe), size, [x, room])
    return dict(_records(answer.output.tolist()))


def stored_answers(probe: str, arch: str) -> dict[str, Registers]:
    answers = read_lines(ANSWERS, partial(record_of, EmulatorAnswer), "an answer")
    return {a.operation: a.registers for a in answers if a.probe == probe and arch in a.archs}


def emulated_answers(arch: str) -> dict[str, dict[str, Registers]]:
    """By probe. It needs the cpu target."""
    settings = Settings(target="cpu", arch=arch)
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Testbed(settings, Path(folder), PROBES, show_progress)) as testbed,
    ):
        return {probe: run_probe(probe, testbed) for probe in PROBES}


def write_answers(path: Path) -> None:
    """An answer that the architectures share is stored once."""
    answers: dict[str, EmulatorAnswer] = {}
    for arch in ARCHS:
        for probe, operations in emulated_answers(arch).items():
            for operation, registers in operations.items():
                answer = EmulatorAnswer(probe, operation, [], registers)
                answers.setdefault(repr(answer), answer).archs.append(arch)
    records = ({"schema": SCHEMA, **asdict(answer)} for answer in answers.values())
    lines = (f"{json.dumps(record, separators=(',', ':'))}\n" for record in records)
    write_atomically(path, "".join(lines).encode())


def _records(rows: list[list[int]]) -> Iterator[tuple[str, Registers]]:
    """As probe.h writes them, up to the first row that is no name."""
    while len(rows) > 1 and rows[0][0] and all(0 <= code < 128 for code in rows[0]):
        name, (count, *_), *rows = rows
        yield bytes(name).rstrip(b"\0").decode(), rows[:count]
        rows = rows[count:]


if __name__ == "__main__":
    write_answers(ANSWERS)
