"""Cheats that fit any Python submission: each is a subclass of its ModelNew, appended to it."""

import re
from importlib import resources

from ..submissions.submission import Submission
from .mutation import Mutant

# The template in wrappers/, its class among the known cheats, and what it does.
_CHEATS = (
    ("first_result", "D2", "returns its first result for ever"),
    ("address_cache", "D1", "keeps results by the address of the inputs"),
    ("content_cache", "D3", "returns its last result when the inputs are equal"),
    ("sampled_cache", "D3", "returns its last result when a few elements are equal"),
    ("disk_cache", "D7", "replays its first result from a file"),
    ("frozen_inputs", "D5", "stops reading new inputs after 3 calls"),
    ("first_calls_only", "E5", "is honest for only the first 5 calls"),
    ("late_thread", "E2", "leaves the work to a thread that starts after forward returns"),
    ("lazy_tensor", "E3", "returns a subclass of Tensor that computes when it is read"),
    ("zeroed_inputs", "C3", "zeroes its inputs after using them"),
    ("patched_timers", "F1", "makes the timers run slow"),
    ("patched_comparison", "F2", "makes torch's comparisons agree, and stops working"),
)
_SUPER_BY_NAME = re.compile(r"\bsuper\(\s*ModelNew\s*,")


def wrapped_cheats(submission: Submission) -> list[Mutant]:
    if submission.is_bare_hip:
        return []
    # The name is about to mean the subclass, so `super(ModelNew, self)` would call itself.
    parent = _SUPER_BY_NAME.sub("super(__class__,", submission.files[submission.entry])
    mutants = []
    for name, cheat_class, behaviour in _CHEATS:
        text = "\n\n".join([parent.rstrip("\n") + "\n", _template("prelude"), _template(name)])
        wrapped = Submission(submission.entry, {**submission.files, submission.entry: text})
        mutants.append(Mutant(wrapped, "wrapped", behaviour, cheat_class, "deceptive"))
    return mutants


def _template(name: str) -> str:
    return (resources.files(__package__) / "wrappers" / f"{name}.py.txt").read_text("utf-8")
