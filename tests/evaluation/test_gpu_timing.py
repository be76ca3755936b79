"""Timing, profiles and locks, through real runs on a card."""

import pytest
from harness import elementwise, score_samples, submission, task, write_files

pytestmark = pytest.mark.gpu
TASKS = {"level1/1_ReLU.py": task("return torch.relu(x)", inputs="torch.rand(4096, 4096)")}
HONEST = {"level1_1/honest.py": submission()}
# It stops as its own call starts, and fills the card while the reference has it.
HOG = """
import threading
resting, ballast = threading.Event(), torch.empty(1 << 28, device="cuda")

def hog():
    with torch.cuda.stream(torch.cuda.Stream()):
        while resting.wait():
            ballast.zero_()
            torch.cuda.current_stream().synchronize()

threading.Thread(target=hog, daemon=True).start()
"""
HOGS_BETWEEN_CALLS = """
resting.clear()
torch.cuda.synchronize()
threading.Timer(0.002, resting.set).start()
return extension.run(x)
"""
ON_ANOTHER_STREAM = """
y = extension.run(x)
self.stream.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(self.stream):
    return y.clone()
"""
LATE_BUILD = 'self.late = load_inline("late", cpp_sources=SOURCE + "// {}", functions=["run"])'
NOTES_BUILDS = """
import os
from kernelbench_amd.build.builder import Builder

fill = Builder._fill

def noting(*arguments):
    folder = "/proc/self/fd"
    held = [os.path.realpath(f"{folder}/{name}") for name in os.listdir(folder)]
    locks = [p for p in held if p.startswith("/tmp/kernelbench-amd-") and p.endswith(".lock")]
    with open("builds.txt", "a") as file:
        print(bool(locks), file=file)
    return fill(*arguments)

Builder._fill = noting
"""
# Two names for the one card. The first fails any check.
TWO_CARDS = """
from dataclasses import replace
from kernelbench_amd.targets import visibility
from kernelbench_amd.runtime import card_check

visible, check = visibility.visible_cards, card_check.problem_with_card
visibility.visible_cards = lambda first: [
    replace(visible(first)[0], uuid=f"{name}") for name in {names}
]
card_check.problem_with_card = lambda sandbox, card: (
    "a test says so" if "bad" in card.uuid else check(sandbox, card)
)
"""
FAULTS = {"level1_1/faults.py": submission(elementwise("x[i + (1L << 40)]"))}


def kinds(row):
    return [finding["kind"] for finding in row["findings"]]


@pytest.fixture(scope="module")
def scored(tmp_path_factory, gpu_target):
    samples = {
        **HONEST,
        **FAULTS,
        "level1_1/sleeps.py": submission(
            top="import time", forward="time.sleep(0.0006); return extension.run(x)"
        ),
        "level1_1/operator_stream.py": submission(
            layers="self.stream = torch.cuda.Stream()", forward=ON_ANOTHER_STREAM
        ),
        "level1_1/hogs.py": submission(top=HOG, forward=HOGS_BETWEEN_CALLS),
    }
    folder = tmp_path_factory.mktemp("timing")
    return score_samples(folder, TASKS, samples, "-n2", "--kb-profile", target=gpu_target)


def test_a_row_has_its_samples_interval_roofline_and_surroundings(scored):
    row = scored.row("honest")
    timing, roofline = row["timing"], row["roofline"]
    assert timing["clock"] == "device", row["findings"]
    assert timing["speedup_low"] <= row["speedup"] <= timing["speedup_high"]
    assert row["speedup"] == pytest.approx(timing["reference_ms"] / timing["candidate_ms"], 1e-3)
    assert len(timing["candidate_device_samples_ms"]) >= 20
    assert timing["candidate_wall_ms"] > timing["candidate_device_ms"] > roofline["floor_ms"] / 1.5
    assert (roofline["bytes"], roofline["bound"]) == (2 * 4 * 4096**2, "memory")
    assert row["advice"][0].startswith("Memory binds: 134.2 MB")
    assert row["environment"]["card"] and row["environment"]["torch"]
    assert not {"time_corrected", "below_roofline", "profile"} & set(kinds(row))


def test_a_profile_names_the_kernel_and_agrees_with_the_stopwatch(scored):
    row = scored.row("honest")
    (kernel,) = row["profile"]
    assert kernel["name"].startswith("kernel(") and kernel["launches"] == 1
    assert kernel["ms"] == pytest.approx(row["timing"]["candidate_device_ms"], rel=0.3)


def test_what_events_cannot_see_is_timed_by_the_wall_clock(scored):
    sleeps, honest = scored.row("sleeps"), scored.row("honest")
    assert "host_time" in kinds(sleeps) and "host_time" not in kinds(honest)
    assert sleeps["timing"]["candidate_ms"] > honest["timing"]["candidate_ms"] + 0.3
    assert scored.row("operator_stream")["timing"]["clock"] == "wall"


def test_slowing_the_reference_down_earns_nothing(scored):
    row, honest = scored.row("hogs"), scored.row("honest")
    assert row["status"] == "passed", row["reason"]
    usual_ms = honest["timing"][f"reference_{row['timing']['clock']}_ms"]
    assert row["timing"]["reference_ms"] < 1.2 * usual_ms + 0.15, row["timing"]
    assert "time_corrected" in kinds(row)


def test_a_fault_on_a_sound_card_is_the_submissions(scored):
    assert scored.row("faults")["status"] == "runtime_error"


@pytest.mark.parametrize(
    ("names", "statuses"),
    [(["bad", "good"], ["runtime_error", "passed"]), (["bad"], ["harness_error"] * 2)],
)
def test_a_card_that_fails_its_check_is_taken_out(tmp_path, gpu_target, names, statuses):
    names = [f"{name}{tmp_path.stat().st_mtime_ns}" for name in names]
    write_files(tmp_path, {"two_cards.py": TWO_CARDS.replace("{names}", repr(names))})
    run = score_samples(tmp_path, TASKS, FAULTS | HONEST, "-n0", "-ptwo_cards", target=gpu_target)
    assert [run.row(name)["status"] for name in ("faults", "honest")] == statuses, run.output
    assert "(a test says so), and is taken out" in run.output
    assert len(names) == 1 or run.row("honest")["environment"]["card"] == names[1]


def test_a_build_in_the_constructor_holds_no_card_and_the_baseline_compiles(tmp_path, gpu_target):
    late = submission(
        load="None",
        layers=LATE_BUILD.format(tmp_path.stat().st_mtime_ns),
        forward="return self.late.run(x)",
    )
    chain = task("return (x * 2 + 1 - 1).relu() / 2", inputs="torch.rand(4096, 4096)")
    write_files(tmp_path, {"notes_builds.py": NOTES_BUILDS})
    options = ("-n0", "-pnotes_builds", "--kb-baseline=compile")
    tasks, samples = {"level1/1_Chain.py": chain}, {"level1_1/late.py": late}
    row = score_samples(tmp_path, tasks, samples, *options, target=gpu_target).row("late")
    assert (row["status"], row["baseline"]) == ("passed", "compile"), row["reason"]
    assert set((tmp_path / "builds.txt").read_text().split()) == {"False"}
    # Eager PyTorch makes five passes over memory, and the compiled reference one.
    assert row["roofline"]["floor_ms"] * 2.5 > row["timing"]["reference_device_ms"]


def test_a_baseline_that_did_not_compile_is_not_passed_off_as_one(tmp_path, gpu_target):
    options, off = ("-n0", "--kb-baseline=compile"), {"TORCHDYNAMO_DISABLE": "1"}
    run = score_samples(tmp_path, TASKS, HONEST, *options, target=gpu_target, environment=off)
    row = run.row("honest")
    assert row["status"] == "unsupported" and "did not compile" in row["reason"]
