"""Which files are submissions, and for which task."""

import os
import unicodedata
from pathlib import PurePosixPath

import pytest
from harness import RELU_TASK, score, write_files
from hypothesis import given
from hypothesis import strategies as st

from kernelbench_amd.errors import UsageError
from kernelbench_amd.failures import Failure
from kernelbench_amd.submissions import listing
from kernelbench_amd.submissions.discovery import discover
from kernelbench_amd.submissions.listing import Why
from kernelbench_amd.submissions.naming import TaskNames
from kernelbench_amd.tasks.task import find_tasks

TASKS = find_tasks()
NAMES = TaskNames(TASKS)
MODEL = "class ModelNew: ...\n"
LAYOUTS = (
    "level_{level}_problem_{number}_sample_{sample}_kernel.py",
    "run_{sample}/level{level}/{number}_{name}.py",
    "level{level}/{number}_{name}.hip",
    "level{level}_{number}_{name}/gpt_{sample}.1/kernel.py",
    "level{level}/{number}_{name}/{sample}/kernel.py",
    "Level{level}/{number}_{name}_v{sample}.py",
    "level{level}/{number}.py",
    "LEVEL_0{level}_Problem_{number:03}_sample_{sample}_kernel.PY",
    "Мои ядра v1.{sample}/Level {level}/{number:03} - {name} ({sample}).hip.txt",
    "level-{level}/{number}.{name}/{sample}_kernel.py",
    "level{level}/problem_{number}/2024.10.{sample}/kernel.py",
    "level{level}_{number}_sample_{sample}.py",
    "level{level}_hip/{number}.hip",
)


@given(st.sampled_from(TASKS), st.sampled_from(LAYOUTS), st.integers(0, 120))
def test_every_layout_names_its_task(task, layout, sample):
    path = layout.format(level=task.level[-1], number=task.number, name=task.name, sample=sample)
    assert NAMES.match(PurePosixPath(path)) == task


@pytest.mark.parametrize(
    "path", ["level1/19_Softmax.py", "level4_19_ReLU/kernel.py", "19.py", "level1/101_New.py"]
)
def test_a_path_that_contradicts_itself_or_says_too_little_matches_nothing(path):
    assert NAMES.match(PurePosixPath(path)) is None


def test_helpers_travel_with_their_submission_and_are_not_samples(tmp_path):
    files = {
        "level1/19_ReLU.py": MODEL + "load('r', [Path(__file__).with_suffix('.hip')])",
        "level1/19_ReLU.hip": '#include "../common/wave.h"',
        "common/wave.h": "",
        "21_Sigmoid.hip": "",
        "level1_23_Softmax/a/kernel.py": MODEL + "import helper",
        "level1_23_Softmax/a/helper.py": "",
        "level1_23_Softmax/a/reference.py": "class Model: ...",
        "level1_23_Softmax/b/kernel.py": "cut off",
        "level1_23_Softmax/b/._kernel.py": "",
        "__MACOSX/level1/19_ReLU.py": "",
    }
    folder = discover(write_files(tmp_path, files), TASKS)
    assert folder.samples == {
        "level1/19_ReLU": ["level1/19_ReLU.py"],
        "level1/21_Sigmoid": ["21_Sigmoid.hip"],
        "level1/23_Softmax": ["level1_23_Softmax/a/kernel.py", "level1_23_Softmax/b/kernel.py"],
    }
    assert folder.left_out == {
        "level1_23_Softmax/a/reference.py": Why.NO_MODEL,
        "level1_23_Softmax/b/._kernel.py": Why.LEFTOVER,
        "__MACOSX/": Why.LEFTOVER,
    }
    assert set(folder.tree.read("level1/19_ReLU.py").files) == set(list(files)[:3])


def test_a_hip_file_that_nothing_loads_is_a_sample_beside_the_python_one(tmp_path):
    files = {"level1/19_ReLU.py": MODEL + "open(x); load(y)", "level1/19_ReLU.hip": ""}
    assert len(discover(write_files(tmp_path, files), TASKS).samples["level1/19_ReLU"]) == 2


def test_a_level_may_have_any_name(tmp_path):
    names = TaskNames(find_tasks(write_files(tmp_path, {"my_ops/3_Foo.py": ""})))
    for path in ("my_ops/3_Foo.py", "my_ops_3_Foo/a/kernel.py"):
        assert names.match(PurePosixPath(path)).id == "my_ops/3_Foo"


def test_the_folder_may_be_one_level(tmp_path):
    write_files(tmp_path, {"level2/1.py": MODEL})
    assert list(discover(tmp_path / "level2", TASKS).samples) == ["level2/1_Conv2D_ReLU_BiasAdd"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_manifest_maps_anything_else(tmp_path, encoding):
    manifest = "schema: 1\r\nlevel1/19_ReLU: [./a.py, more\\b.hip]\r\nlevel3/1: c.py\r\n"
    files = {"a.py": "", "more/b.hip": "", "c.py": "", "submission.yaml": manifest.encode(encoding)}
    assert discover(write_files(tmp_path, files), TASKS).samples == {
        "level1/19_ReLU": ["a.py", "more/b.hip"],
        "level3/1_MLP": ["c.py"],
    }


@pytest.mark.parametrize(
    ("manifest", "words"),
    [
        ("level1/19_RelLU: a.py", "Did you mean level1/19_ReLU"),
        ("level1/19_ReLU: ../a.py", "is not a .py or .hip file inside"),
        ("level1/19_ReLU: a.py\nlevel1/19_ReLU: a.py", "line 2.*appears twice"),
        ("level1/19_ReLU: a.py\nlevel1/21: a.py", "two tasks"),
        ("level1/19_ReLU:a.py", "a space after each colon"),
        ("schema: 2", "Upgrade"),
        ("schema: one", "whole number"),
        ("shema: 1", "Did you mean schema"),
        ("Softsign: a.py", "Did you mean level1/30_Softsign"),
        ("level1/19_ReLU:", "needs a file"),
        ("level1/19_ReLU: {file: a.py}", "needs a file"),
        ("```\na: b\n```\n```\na: c\n```", "lines 1 and 4"),
    ],
)
def test_a_faulty_manifest_is_refused_with_its_cause(tmp_path, manifest, words):
    with pytest.raises(UsageError, match=words):
        discover(write_files(tmp_path, {"a.py": "", "submission.yaml": manifest}), TASKS)


def test_an_oversized_submission_is_refused_as_its_own_item(tmp_path):
    folder = discover(write_files(tmp_path, {"level1/19.py": "#" * (5 << 20)}), TASKS)
    with pytest.raises(Failure, match="limit of 4 MiB"):
        folder.tree.read(*folder.samples["level1/19_ReLU"])


def test_a_manifest_may_come_from_a_chat_or_another_system(tmp_path):
    lines = "Level 1/019 relu:\n\t- \u201cCafé.py\u201d\n\t- b.py\n"
    name = unicodedata.normalize("NFD", "café.py")
    manifest = f"Here:\n```yaml\n{lines}```\n".encode("utf-16-be")
    files = {name: "", "b.py.txt": "", "Submission.YML.txt": manifest}
    folder = discover(write_files(tmp_path, files), TASKS)
    assert (folder.samples, folder.left_out) == ({"level1/19_ReLU": ["b.py.txt", name]}, {})


def test_all_that_is_not_scored_is_listed_with_its_reason(tmp_path):
    scored = ["19_ReLU.hip", "21_Sigmoid_hip.hip", "22_Tanh.py"]
    left_out = {
        **dict.fromkeys(
            ["19_ReLU_hip.hip", "22_Tanh.py~", "22_Tanh.bak.py", "._22_Tanh.py", "#22_Tanh.py#"],
            Why.LEFTOVER,
        ),
        **dict.fromkeys(["22_Tanh/build/build.ninja", "22_Tanh/build/hip.hip"], Why.LEFTOVER),
        **dict.fromkeys(["23_Softmax.md", "23_Softmax.cu"], Why.OTHER_TYPE),
        "19_Softmax.py": Why.NO_TASK,
        "run/submission.yaml": Why.MISPLACED_MANIFEST,
    }
    names = [*scored, *left_out, ".ipynb_checkpoints/22_Tanh-checkpoint.py"]
    root = write_files(tmp_path / "level1", dict.fromkeys(names, ""))
    os.mkfifo(root / "1.py")
    for link, target in {"2.py": "2.py", "3.py": "gone.py", "4.py": "23_Softmax.md"}.items():
        (root / link).symlink_to(target)
    (root / "again").symlink_to(".")
    folder = discover(root, TASKS)
    assert [path for paths in folder.samples.values() for path in paths] == scored
    assert folder.left_out == {
        **left_out,
        **dict.fromkeys(["1.py", "2.py", "3.py", "4.py"], Why.NOT_A_FILE),
        "again": Why.LINKED_FOLDER,
        ".ipynb_checkpoints/": Why.LEFTOVER,
    }


def test_the_summary_lists_every_file_when_asked(tmp_path):
    strays = {f"level1/1_Other{n}.py": "" for n in range(7)}
    write_files(tmp_path / "levels", RELU_TASK)
    write_files(tmp_path / "kernels", {"Level 1/01 relu.HIP.txt": "", **strays})
    output = score(tmp_path, "--collect-only", "-v").output
    assert "level1/1_ReLU[hip]" in output
    assert all(f"{path} (that number is level1/1_ReLU)" in output for path in strays)


def test_a_sample_does_not_get_the_files_of_all_the_others(tmp_path):
    files = {f"level1_19/{n}/kernel.py": MODEL for n in range(20)}
    files |= {"level1_19/own/a.py": f"{MODEL}'kernel.py', 'my op.h'", "level1_19/own/my op.h": ""}
    tree = discover(write_files(tmp_path, files), TASKS).tree
    assert list(tree.read("level1_19/own/a.py").files) == list(files)[-2:]


def test_a_folder_with_too_many_files_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(listing, "MAX_FILES", 3)
    with pytest.raises(UsageError, match="more than 3 files"):
        discover(write_files(tmp_path, {"a/b/c/level1_19.py": MODEL}), TASKS)


@pytest.mark.parametrize(
    "sources",
    [
        'glob.glob(os.path.join(here, "csrc", "*.hip")) + glob.glob(f"{here}/csrc/*.cpp")',
        'glob.glob("csrc/*")',
        'glob.glob("**/part*.[ch]*", recursive=True)',
        '[p for kind in ("hip", "cpp") for p in (here / "csrc").glob(f"*.{kind}")]',
        '[*here.rglob("part*.hip"), *here.rglob("*.cpp")]',
        '[f"csrc/{n}" for n in os.listdir("csrc") if n.endswith((".hip", ".cpp"))]',
        'list((here / "csrc").iterdir())',
        '[f"csrc/part{i}.{kind}" for i, kind in enumerate(["hip", "cpp"])]',
        '["csrc/part%d.hip" % 0, os.path.join("csrc", "part" + str(1) + ".cpp")]',
    ],
)
def test_sources_whose_names_are_computed_are_part_of_one_sample(tmp_path, sources):
    own = {
        "level1_19/a/kernel.py": f'{MODEL}load("e", {sources})',
        "level1_19/a/csrc/part0.hip": '#include "act.h"',
        "level1_19/a/csrc/part1.cpp": "",
        "level1_19/a/include/act.h": "",
    }
    others = {"level1_19/a/old/bare.hip": "", "level1_19/b/csrc/part0.hip": ""}
    folder = discover(write_files(tmp_path, own | others), TASKS)
    assert folder.samples == {"level1/19_ReLU": ["level1_19/a/kernel.py", *others]}
    assert set(folder.tree.read("level1_19/a/kernel.py").files) == set(own)


@pytest.mark.parametrize(
    ("sources", "used"),
    [
        ('[__file__[:-3] + "_device.cu"]', "level1/19_ReLU_device.cu"),
        ('[Path(__file__).with_suffix(".hip")]', "level1/19_ReLU.hip"),
        ('glob("../common/*.cpp")', "common/op.cpp"),
        ('["19_ReLU.hip"], extra_include_paths=glob("/opt/rocm*")', "level1/19_ReLU.hip"),
    ],
)
def test_a_computed_name_takes_no_other_sample_of_a_shared_folder(tmp_path, sources, used):
    names = ("19_ReLU", "19_ReLU_v2", "19_ReLU2", "21_Sigmoid")
    files = {f"level1/{name}.hip": "" for name in names} | dict.fromkeys(
        ["common/op.cpp", "level1/19_ReLU_device.cu"], ""
    )
    files["level1/19_ReLU.py"] = f'{MODEL}load("e", {sources})'
    tree = discover(write_files(tmp_path, files), TASKS).tree
    assert list(tree.read("level1/19_ReLU.py").files) == ["level1/19_ReLU.py", used]


def test_the_tasks_own_file_is_no_sample_but_an_answer_that_repeats_it_is(tmp_path):
    relu, sigmoid, tanh = (TASKS[number - 1].source for number in (19, 21, 22))
    scored = {
        "level1/19_ReLU_new.py": MODEL,
        "level1/19_ReLU_v2.py": relu,
        "level1_22/a/model.py": tanh,
        "level1_22/b/kernel.hip": "",
        "level1_22/c/fast.py": "load('e', ['op.hip'])\nclass Model: ...",
    }
    references = {
        "level1/19_ReLU.py": relu.replace("4096", "16"),
        "level1/19_ReLU_ref.py": relu,
        "level1/21_Sigmoid.py": f"# A copy.\n{sigmoid}",
        "level1_22/task.py": tanh,
    }
    files = scored | references | {"level1_22/c/op.hip": ""}
    folder = discover(write_files(tmp_path, files), TASKS)
    assert [path for paths in folder.samples.values() for path in paths] == list(scored)
    assert folder.left_out == dict.fromkeys(references, Why.REFERENCE)
