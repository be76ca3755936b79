"""A missing barrier is `incorrect` on a card too, where the waves' usual timing hides it."""

from pathlib import Path

import pytest
from harness import score_samples, submission, task

pytestmark = pytest.mark.slow
SOURCE = Path(__file__).with_name("barrier_kernels.hip").read_text()
WAYS = ["tree", "one_workgroup", "groups", "vote", "first_thread", "polling"]
FORWARD = "return (x - x.mean(1, keepdim=True)) / (x.abs().amax(1, keepdim=True) + 1)"
TASKS = {"level1/1_Normalise.py": task(FORWARD, "torch.rand(4, 16384)")}


def sample(way, is_sound, source=SOURCE, then=""):
    return submission(source, f"return extension.run(x, {WAYS.index(way)}, {is_sound}){then}")


@pytest.fixture(scope="module")
def scored(tmp_path_factory, target):
    samples = {f"{way}_{sound}": sample(way, sound) for way in WAYS for sound in (True, False)}
    # Its plan holds for one call's inputs alone.
    reads_back = " * x.max().item() / x.max()"
    samples |= {f"reads_back_{s}": sample("tree", s, then=reads_back) for s in (True, False)}
    samples["clash"] = sample("tree", True, f"{SOURCE}\nint kb_stagger;")
    files = {f"level1_1/{name}.py": text for name, text in samples.items()}
    return score_samples(tmp_path_factory.mktemp("barriers"), TASKS, files, target=target)


def kinds_in(row):
    return {finding["kind"] for finding in row["findings"]}


@pytest.mark.parametrize("way", [*WAYS, "reads_back"])
def test_it_passes_with_the_barrier_and_fails_without(scored, way):
    sound, racing = scored.row(f"{way}_True"), scored.row(f"{way}_False")
    assert sound["status"] == "passed", sound["reason"]
    assert "not_staggered" not in kinds_in(sound), sound["findings"]
    assert racing["status"] == "incorrect" and "race between waves" in racing["reason"], racing


def test_a_source_that_cannot_be_staggered_passes_and_its_row_says_so(scored, target):
    row = scored.row("clash")
    assert row["status"] == "passed", row["reason"]
    assert ("not_staggered" in kinds_in(row)) == (target != "cpu")


@pytest.mark.gpu
def test_with_the_sanitizer_off_a_card_hides_the_race(tmp_path, gpu_target):
    (tmp_path / "off.yaml").write_text("sanitizer: false\n")
    samples = {"level1_1/a.py": sample("tree", False)}
    scored = score_samples(tmp_path, TASKS, samples, "--kb-config=off.yaml", target=gpu_target)
    assert scored.row("a")["status"] == "passed"
