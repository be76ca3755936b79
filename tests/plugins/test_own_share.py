"""The least share of own work, and resuming a timed run. The times are made up."""

import csv
import json
import re
from xml.etree import ElementTree

import pytest
from harness import RELU_TASK, REPOSITORY, Run, score, write_files
from made_up_card import stating

SAMPLES = {
    "whole": stating(2.0),
    "most": stating(0.5, 0.577, "outside"),
    "little": stating(3.0, 0.1),
}


@pytest.fixture
def folder(tmp_path):
    write_files(tmp_path / "levels", RELU_TASK)
    return with_samples(tmp_path, SAMPLES)


def with_samples(folder, samples):
    return write_files(folder, {f"kernels/level1/1_ReLU/{n}.py": s for n, s in samples.items()})


def on_a_card(folder, *options):
    environment = {"PYTHONPATH": str(REPOSITORY / "tests")}
    return score(folder, "-p", "made_up_card", *options, target="rocm", environment=environment)


def failed(scored):
    return set(re.findall(r"^FAILED \S+\[(\w+)\]", scored.output, re.MULTILINE))


def test_a_lower_or_unknown_share_fails_the_item_and_its_row_still_passes(folder):
    with_samples(folder, {"unknown": stating(2.0, None)})
    scored = on_a_card(folder, "--kb-min-own-share=57.7%", "--junitxml=junit.xml", "-n", "2")

    assert scored.exit_code == 1 and failed(scored) == {"little", "unknown"}
    assert "too little own work: it is correct, with a share of 0.1 " in scored.output
    assert {row["status"] for row in scored.rows} == {"passed"}
    assert "so the speedup may be too low: 1." in scored.output
    assert "in its own kernels: 2." in scored.output
    cases = ElementTree.parse(folder / "junit.xml").iter("testcase")
    junit = [{p.get("name"): p.get("value") for p in case.iter("property")} for case in cases]
    table = csv.DictReader((folder / "out/leaderboard.csv").read_text().splitlines())
    for rows in (junit, table):
        assert {(row["measured_by"], row.get("own_share", "")) for row in rows} == {
            *(("replay", "1.0"), ("outside", "0.577"), ("replay", "0.1"), ("replay", ""))
        }


@pytest.mark.parametrize(
    ("flags", "too_low"),
    [
        ([], {"little"}),
        (["--kb-min-own-share=0"], set()),
        (["--kb-min-speedup=1"], {"little", "most"}),
    ],
)
def test_the_rates_of_a_run_do_not_excuse_it_and_the_flag_overrides_the_file(
    folder, flags, too_low
):
    with_samples(folder, {"wrong": stating("incorrect")})
    write_files(folder, {"gate.yaml": "min_own_share: 50%\nmin_correct_rate: 50%"})
    scored = on_a_card(folder, "--kb-config=gate.yaml", *flags)
    assert failed(scored) == {"wrong", *too_low} and "Threshold met" in scored.output
    assert scored.exit_code == bool(too_low)


@pytest.mark.parametrize("workers", ["0", "1"])
def test_resume_holds_kept_rows_to_it_and_keeps_no_self_reported_time(folder, workers):
    earlier = on_a_card(folder)
    rows = {name: earlier.row(name) | {"speedup": 99.0} for name in SAMPLES}
    del rows["whole"]["timing"]["measured_by"], rows["whole"]["timing"]["own_share"]
    write_files(folder, {"out/results.jsonl": "".join(f"{json.dumps(r)}\n" for r in rows.values())})

    resumed = on_a_card(folder, "--kb-resume", "--kb-min-own-share=0.5", "-n", workers)

    assert [resumed.row(name)["speedup"] for name in SAMPLES] == [2, 99, 99]
    assert resumed.exit_code == 1 and failed(resumed) == {"little"}
    assert "their times are self-reported: 1" in resumed.output
    assert Run(0, "", folder / "out/earlier-1").row("whole") == rows["whole"]


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--kb-min-own-share=50", "--kb-min-own-share must be from 0 to 1"),
        ("--kb-min-own-share=0", "needs a GPU"),
        ("--kb-config=gate.yaml", "min_own_share, needs a GPU"),
    ],
)
def test_a_least_share_that_cannot_be_checked_is_refused(folder, option, words):
    scored = score(write_files(folder, {"gate.yaml": "min_own_share: 0.5"}), option)
    assert scored.exit_code == 4 and words in scored.output
