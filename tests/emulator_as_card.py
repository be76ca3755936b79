"""A pytest plugin under which workers treat the emulator as they do an AMD card.

EMULATED_CARD names the card, so that runs can share it or not.
"""

import os
from dataclasses import replace
from pathlib import Path

from kernelbench_amd.build.builder import Builder
from kernelbench_amd.runtime import card_survey
from kernelbench_amd.targets import selection


def survey(settings):
    target = selection.select_target("cpu", settings.arch)
    return target, [replace(target, uuid=os.environ["EMULATED_CARD"])]


def noting_slots(*arguments, fill=Builder._fill):
    held = [os.path.realpath(path) for path in Path("/proc/self/fd").iterdir()]
    with open("builds.txt", "a") as file:
        print("in_a_slot" if any(".slot" in path for path in held) else "outside", file=file)
    return fill(*arguments)


card_survey.survey = survey
selection.must_keep_off_cards = lambda name: True
Builder._fill = noting_slots
