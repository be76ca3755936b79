"""What the bounds on a call's reads and writes prove that it leaves out."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection

from ...runtime.sampling_protocol import SampledOutput, SampleReport, Use
from ...tasks.sizing.crops import Crop

Enough = Callable[[Use], float]
"""The share of a use's buffer that has to be read."""
_Reader = tuple[str, int]
"""A kernel or an operator, and one of its arguments."""
_CURE = "Look for a capped grid, a loop of fixed length, or a 32-bit index or buffer size"
# A window's stride may leave out the edge of an image at one size, and not at another.
_ENOUGH, _ENOUGH_UNDER_A_WINDOW = 0.99, 0.75
_ENOUGH_OF_A_PART, _LEAST_STEADY_SHARE = 0.8, 0.4
# A kernel's own copy of a tensor may be wider, or hold each element several times.
_MOST_BYTES_PER_ELEMENT = 64


def unwritten_output(report: SampleReport) -> str | None:
    for number, output in enumerate(report.outputs):
        uses = [use for use in report.uses if use.buffer == output.buffer]
        written_bytes = sum(use.written_bytes for use in uses)
        is_new = uses[0].origin == "empty" if uses else output.is_empty
        if is_new and written_bytes < output.byte_count:
            return _partly_written(report, number, written_bytes)
    return None


def enough_to_read(has_windows: bool, real: list[Crop], reduced: list[Crop]) -> Enough:
    """The task itself may crop a tensor, as after padding it to whole blocks."""
    cropped_anyway = {tuple(crop["inputs"]) for crop in reduced}
    # A small slice at both sizes, as in `x - x[:, :1]`, is no reason to read less at only one.
    crops = [c for c in real if c["kept_share"] > 0.5 or tuple(c["inputs"]) not in cropped_anyway]

    def enough(use: Use) -> float:
        kept = min((crop["kept_share"] for crop in crops if _may_crop(crop, use)), default=1)
        return (_ENOUGH_UNDER_A_WINDOW if has_windows else _ENOUGH) * kept

    return enough


def _may_crop(crop: Crop, use: Use) -> bool:
    if use.origin == "input":
        return use.buffer in crop["inputs"]
    return use.held_bytes <= _MOST_BYTES_PER_ELEMENT * crop["upstream_elements"]


def may_leave_out_a_part(report: SampleReport, enough: Enough) -> bool:
    """Whether `left_out` could find anything."""
    return (
        any(_share(uses, uses) < enough(uses[0]) for uses in _by_reader(report).values())
        or any(0 < _launched_bytes(report, out) < out.byte_count for out in report.outputs)
        or bool(_readers_of_unwritten_ends(report))
    )


def left_out(
    real: SampleReport,
    reduced: SampleReport,
    enough: Enough,
    follows_indices: bool,
    partly_written: Collection[int],
) -> str | None:
    """What is wholly read or written at the reduced size has to be so at the real one.

    Not so the `partly_written` inputs, such as a cache. And a task that `follows_indices` may use
    a few of its experts or pages, and leave room to spare in its kernels' lists and workspaces.
    """
    has_same_steps = {use.step for use in real.uses} == {use.step for use in reduced.uses}
    for number, (output, small) in enumerate(zip(real.outputs, reduced.outputs, strict=False)):
        # An output that starts as zeros holds no poison to show this.
        written_bytes = _launched_bytes(real, output)
        was_whole = small.byte_count <= _launched_bytes(reduced, small) < math.inf
        was_whole &= output.buffer not in partly_written
        if has_same_steps and was_whole and 0 < written_bytes < _ENOUGH * output.byte_count:
            return _partly_written(real, number, written_bytes)
    # A kernel may load the padding of a buffer and discard it, and does so at any size.
    unwritten = _readers_of_unwritten_ends(real, only_operators=follows_indices)
    if has_same_steps and unwritten and not _readers_of_unwritten_ends(reduced):
        reader, writer = next(iter(unwritten.items()))
        return f"{reader} reads the end of a buffer that {writer} leaves unwritten. {_CURE}"
    return None if follows_indices else _unread_values(real, reduced, enough, partly_written)


def left_as_zeros(report: SampleReport, nonzero_shares: Callable[[], list[float]]) -> str | None:
    """For a kernel that has no control. The shares are those of the reference's outputs."""
    for number, output in enumerate(report.outputs):
        written_share = _launched_bytes(report, output) / max(output.byte_count, 1)
        if output.starts_as_zeros and 0 < written_share < _ENOUGH:
            share = nonzero_shares()[number]
            # The share of a triangle hardly changes with the size, but that of a band does.
            needed = share * (_ENOUGH if share > _ENOUGH else _ENOUGH_OF_A_PART)
            if share > _LEAST_STEADY_SHARE and written_share < needed:
                return _partly_written(report, number, _launched_bytes(report, output))
    return None


def outputs_with_holes(report: SampleReport) -> set[int]:
    """The numbers of those that are not all written, if every workgroup is like a sampled one."""
    found = set()
    for number, output in enumerate(report.outputs):
        uses = [use for use in report.uses if use.buffer == output.buffer]
        written_bytes = sum(use.written_bytes - use.assumed_bytes for use in uses)
        if 0 < written_bytes < output.byte_count and not output.starts_as_zeros:
            found.add(number)
    return found


def _readers_of_unwritten_ends(
    report: SampleReport, only_operators: bool = False
) -> dict[str, str]:
    """Each with the kernel that wrote only a part of that buffer, which was new."""
    missing_bytes: dict[int, float] = {}
    writers, found = dict[int, str](), dict[str, str]()
    for use in report.uses:
        if use.origin == "empty" and use.is_launch and use.written_bytes:
            missing_bytes[use.buffer], writers[use.buffer] = use.held_bytes, use.step
        elif use.reads_the_end and missing_bytes.get(use.buffer, 0) > 0:
            found |= {} if only_operators and use.is_launch else {use.step: writers[use.buffer]}
        if use.buffer in missing_bytes:
            missing_bytes[use.buffer] -= use.written_bytes
    return found


def _launched_bytes(report: SampleReport, output: SampledOutput) -> float:
    uses = (use for use in report.uses if use.buffer == output.buffer and use.is_launch)
    return sum(use.written_bytes for use in uses)


def _partly_written(report: SampleReport, number: int, written_bytes: float) -> str:
    name = f"output {number}" if len(report.outputs) > 1 else "the output"
    buffer = report.outputs[number].buffer
    if any(use.buffer == buffer and use.origin == "input" for use in report.uses):
        name = f"input {buffer}"
    if written_bytes > _ENOUGH * report.outputs[number].byte_count:
        return f"its kernels leave the end of {name} unwritten. {_CURE}"
    return (
        f"its kernels write at most {int(written_bytes):,} of the "
        f"{report.outputs[number].byte_count:,} bytes of {name}. {_CURE}"
    )


def _unread_values(
    real: SampleReport, reduced: SampleReport, enough: Enough, partly_written: Collection[int]
) -> str | None:
    before: dict[_Reader, list[float]] = defaultdict(list)
    reads_all = True
    for (reader, _), uses in _by_reader(reduced).items():
        if share := _share(uses, uses):
            before[reader].append(share)
            reads_all &= share >= enough(uses[0])
    outputs = {output.buffer for output in real.outputs}
    for (reader, buffer), uses in _by_reader(real).items():
        others, needed = [use for use in real.uses if use.buffer == buffer], enough(uses[0])
        if reader in before:
            # A kernel that only the real size launches may take over most of the work.
            others = [use for use in others if _reader(use) not in before.keys() - {reader}]
            is_short = _share(others, uses) < needed and all(
                1 <= share < math.inf for share in before[reader]
            )
        else:
            is_short = reads_all and buffer not in outputs and 0 < _share(others, uses) < needed / 2
        if is_short and buffer not in partly_written:
            what = f"input {buffer}" if uses[0].origin == "input" else "an earlier step's results"
            read_bytes = int(sum(use.read_bytes for use in others))
            return (
                f"{reader[0]} reads at most {read_bytes:,} bytes of {what}. There are at least "
                f"{uses[0].held_bytes:,}, and at the reduced size they are all read. {_CURE}"
            )
    return None


def _reader(use: Use) -> _Reader:
    return use.step, use.argument


def _by_reader(report: SampleReport) -> dict[tuple[_Reader, int], list[Use]]:
    """With the buffer that each reads. A step that was not sampled has no name."""
    skipped = Counter(use.buffer for use in report.uses if not use.step and use.read_bytes)
    groups = defaultdict(list)
    for use in report.uses:
        is_only_written = use.written_bytes and not use.read_bytes
        if use.origin in ("input", "step") and use.buffer not in skipped and not is_only_written:
            groups[_reader(use), use.buffer].append(use)
    return groups


def _share(readers: list[Use], uses: list[Use]) -> float:
    held_bytes = min(use.held_bytes for use in uses)
    return sum(use.read_bytes for use in readers) / held_bytes if held_bytes else 1
