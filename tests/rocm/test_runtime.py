"""The rocm target on AMD's real HIP runtime. The device runs no kernel, so no value is checked."""

import json
from pathlib import Path

import pytest
from harness import RELU_TASK, Run, pytest_command, run, submission, write_files

pytestmark = pytest.mark.rocm
HERE = Path(__file__).parent
ENTRY_POINTS = (HERE / "entry_points.hip").read_text()
WAYS = range(1, 15)
COOPERATIVE_WAYS = range(15, 20)
PACKED_ARGUMENTS = 20
# The first is registered with the runtime and is in no code object, as thrust::device is.
VARIABLES = f"""{ENTRY_POINTS}
static const __device__ struct Policy {{ int kind; }} for_the_host{{}};
const void* policy = &for_the_host;
__device__ float calls;
__global__ void count() {{ ++calls; }}
"""


def launching(*ways):
    return submission(ENTRY_POINTS, f"return [extension.run(x, way) for way in {ways}][-1]")


@pytest.fixture(scope="module")
def seen(device, first_calls):
    jobs = {
        "each": launching(*WAYS),
        "cooperative": launching(*COOPERATIVE_WAYS),
        "packed": launching(PACKED_ARGUMENTS),
        "codes": submission((HERE / "error_codes.hip").read_text()),
        "variables": submission(VARIABLES, "return extension.run(x, 1)"),
        "saved": submission(ENTRY_POINTS, "torch.save(y := extension.run(x, 1), 'y')\nreturn y"),
    }
    return first_calls(jobs, device)


def test_a_launch_through_each_entry_point_is_counted_recorded_and_replayed(seen):
    each = seen["each"]
    assert each["status"] is None, each
    assert (each["launches"], each["replayed"]) == (len(WAYS), len(WAYS))
    shapes = [(step["grid"], step["block"], step["lds_bytes"]) for step in each["plan"]]
    assert shapes == [([way, 1, 1], [64, 1, 1], 128) for way in WAYS]
    for step in each["plan"]:
        output, number = step["arguments"]
        assert "Pointer(" in output and "'07000000'" in number


def test_cooperative_launches_are_counted_and_recorded_as_such(seen):
    assert seen["cooperative"]["launches"] == len(COOPERATIVE_WAYS)
    steps = [(step["grid"][0], step["is_cooperative"]) for step in seen["cooperative"]["plan"]]
    assert steps == [(way, True) for way in COOPERATIVE_WAYS]


def test_a_launch_that_no_plan_can_hold_is_unsupported_and_not_a_shortcut(seen):
    assert seen["packed"]["status"] == "unsupported"
    assert "HIP_LAUNCH_PARAM_BUFFER_POINTER" in seen["packed"]["reason"]
    assert "install" not in seen["packed"]["reason"]


def test_a_variable_that_no_kernel_uses_is_not_looked_up(seen):
    assert seen["variables"]["status"] is None, seen["variables"]["reason"]
    assert len(seen["variables"]["plan"][0]["variables"]) == 1


def test_a_copy_of_a_whole_storage_is_replayed(seen):
    assert (seen["saved"]["status"], seen["saved"].get("replayed")) == (None, 1)


def test_the_error_codes_agree_with_the_cpu_targets(seen, first_calls):
    emulated = first_calls({"codes": submission((HERE / "error_codes.hip").read_text())})["codes"]
    assert {0, 1, 2, 9, 101, 719} <= set(seen["codes"]["output"])
    assert emulated["output"] == seen["codes"]["output"]
    # Those that the runtime accepts. hipModuleLaunchKernel would refuse the one with a tall grid.
    assert emulated["replayed"] == seen["codes"]["replayed"] == 5


def test_a_run_is_confined_and_copies_through_the_host_where_memory_is_not_shared(device, tmp_path):
    write_files(tmp_path / "levels", RELU_TASK)
    write_files(tmp_path / "kernels", {"level1_1/relu.py": submission()})
    outcome = run(device.command(*pytest_command(target="auto")), tmp_path)
    row = Run(0, "", tmp_path / "out").row("relu")
    assert (row["target"], row["arch"]) == ("rocm", "gfx950"), outcome.stdout
    # Its name is empty there, so this comes from the PCI id.
    assert row["device"] == "AMD Instinct MI350X"
    assert row["confinement_gaps"] == []
    assert row["status"] == "incorrect" and "that nothing wrote" in row["reason"]
    # The device's driver is older than HIP's virtual memory.
    assert "hipMemCreate failed" in json.dumps(row["findings"])
