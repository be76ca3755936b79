"""A card that others have filled is the machine's fault. One that is too small is not."""

import uuid
from types import SimpleNamespace

import pytest
import torch
from harness import score_samples, submission, task, write_files

from kernelbench_amd.evaluation.blame import status_of
from kernelbench_amd.evaluation.context import Attempt, Context, Workload
from kernelbench_amd.evaluation.retries import retry_or_fail
from kernelbench_amd.failures import Cause, Failure
from kernelbench_amd.runtime.card_lock import card_lock
from kernelbench_amd.runtime.card_survey import survey
from kernelbench_amd.settings import Settings
from kernelbench_amd.targets.base import DeviceState, Target
from kernelbench_amd.tasks.sizing.sizes import full_size
from kernelbench_amd.tasks.task import find_tasks

GIB = 1 << 30
# The run gets a lock of its own, so that the test can hold the real one while it fills the card.
ANOTHER_NAME = """
from dataclasses import replace
from kernelbench_amd.targets import visibility

visible = visibility.visible_cards
visibility.visible_cards = lambda first: [replace(visible(first)[0], uuid="{}", pci_address=None)]
"""


def relu_of(gib):
    return {"level1/1_ReLU.py": task("return x.relu()", inputs=f"torch.rand({gib} * 2**28)")}


@pytest.mark.parametrize(
    ("cause", "task_gib", "refused_gib", "free_gib", "status"),
    [
        (Cause.OUT_OF_MEMORY, 6, 0, [9], "harness_error"),
        (Cause.OUT_OF_MEMORY, 1, 200, [180], "harness_error"),
        (Cause.BROKEN_TASK, 6, 0, [0.1], "harness_error"),
        # Idle workers have a tenth of the card, and the replay of so large a task needs that too.
        (Cause.OUT_OF_MEMORY, 24, 0, [260], "harness_error"),
        (Cause.OUT_OF_MEMORY, 24, 0, [286], "unsupported"),
        # A small task has room enough beside them, so the submission must have used it up.
        (Cause.OUT_OF_MEMORY, 1, 0, [260], "unsupported"),
        (Cause.OUT_OF_MEMORY, 1, 0, [286], "unsupported"),
        (Cause.OUT_OF_MEMORY, 100, 0, [9], "unsupported"),
        (Cause.OUT_OF_MEMORY, 1, 287, [9], "unsupported"),
        # The holder of the lock had filled it, or the driver was slow to free the submission's.
        (Cause.OUT_OF_MEMORY, 6, 0, [9, 9, 286], "unsupported"),
        (Cause.EXCEPTION, 1, 0, [100], "runtime_error"),
        (Cause.WRONG_OUTPUT, 6, 0, [9], "incorrect"),
    ],
)
def test_who_is_blamed_for_a_lack_of_memory(
    tmp_path, monkeypatch, cause, task_gib, refused_gib, free_gib, status
):
    card, readings = Target("rocm", "", "gfx950", None, 288 * GIB, uuid.uuid4().hex), iter(free_gib)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (next(readings, free_gib[-1]) * GIB, 0))
    monkeypatch.setattr("time.sleep", lambda _: None)
    (relu,) = find_tasks(write_files(tmp_path, relu_of(task_gib)))
    context = Context(relu, None, SimpleNamespace(target=card), Attempt())
    context.workloads, context.has_passed_the_gate = [Workload(full_size(relu))], True
    if refused_gib:
        context.children = [SimpleNamespace(device_state=DeviceState(None, 0, refused_gib * GIB))]
    failure = retry_or_fail(context, Failure(cause, "Try --kb-size=small."))
    assert status_of(failure) == status
    if status == "harness_error":
        assert f"only {free_gib[0]:.1f} of its 288 GiB free" in failure.reason
        assert "End the programs" in failure.reason and "--kb-size" not in failure.reason


@pytest.mark.gpu
def test_a_card_that_another_program_has_filled_is_the_machines_fault(tmp_path, gpu_target):
    write_files(tmp_path, {"another_name.py": ANOTHER_NAME.format(uuid.uuid4().hex)})
    samples, options = {"level1_1/a.py": submission()}, ("-n0", "-panother_name", "--kb-size=full")
    with card_lock(survey(Settings(target=gpu_target))[0]):
        hog = torch.empty(torch.cuda.mem_get_info()[0] - 9 * GIB, dtype=torch.uint8, device="cuda")
        row = score_samples(tmp_path, relu_of(4), samples, *options, target=gpu_target).row("a")
        del hog
    assert row["status"] == "harness_error", row["reason"]
    assert "GiB free while no evaluation runs on it" in row["reason"]
