"""A file as people and models save it gets a clean file's verdict, or a message that says why."""

import time

import pytest
from harness import BINDING, RELU_TASK, elementwise, score_samples, submission
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelbench_amd.files.text import decode
from kernelbench_amd.submissions.saved_file import code_of
from kernelbench_amd.submissions.submission import SourceTree

PYTHON = submission()
HIP = elementwise() + BINDING
LOADER = submission(" ", load='load("same_name", ["relu.hip"])')
EXAMPLE = "```python\nclass ModelNew: ...\n```\n"
ENCODINGS = ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")


def fenced(code, language="python"):
    return f"```{language}\n{code}```\n"


def read(folder, name, text):
    (folder / name).write_text(text)
    return SourceTree(folder, [name]).read(name)


@given(
    st.text(st.characters(exclude_categories=("Cc", "Cs")), max_size=40),
    st.sampled_from(ENCODINGS),
    st.sampled_from(["", "\ufeff"]),
    st.sampled_from(["\n", "\r\n", "\r", "\r\r\n"]),
)
def test_every_encoding_and_line_ending_gives_the_same_text(comment, encoding, mark, newline):
    text = f"# {comment}\n{PYTHON}"
    assert decode((mark + text.replace("\n", newline)).encode(encoding)) == text


@settings(max_examples=300)
@given(
    st.text(st.characters(codec="ascii", exclude_characters="\0\r\x1a"))
    | st.text(st.characters(codec="utf-8", exclude_characters="\0\r\x1a\ufeff")),
    st.sampled_from(["", "# coding: cp037\n", "+AGE-~{\x1b$B", "BZh"]),
    st.integers(0, 5000),
)
def test_utf_8_is_never_taken_for_anything_else(text, start, padding):
    assert decode((start + text).encode() + bytes(padding * (len(text) > 3))) == start + text


@pytest.mark.parametrize(
    ("data", "text"),
    [
        ("# café \u2013 5 µs".encode("cp1252"), "# café \u2013 5 µs"),
        ("# 核 ".encode("utf-8-sig") + "café".encode("latin-1"), "# 核 café"),
        ("# coding: gbk\n# 核".encode("gbk"), "# coding: utf-8\n# 核"),
        ("x = 12".encode("utf-16")[:-1], "x = 1"),
        ("x = 12".encode("utf-32")[:-2], "x = 1"),
        ("seed: 1".encode("utf-16-le") + bytes(4000), "seed: 1"),
        (b"x = 1\r\n\x1a", "x = 1\n"),
    ],
)
def test_old_mixed_and_damaged_encodings_are_read(data, text):
    assert decode(data) == text


PROSE = st.lists(
    st.sampled_from(
        [
            "Here's the kernel:\n",
            "\n",
            "## Notes\n- It uses `float4`; see src/*.hip and https://example.org.\n",
            'Mind the """ quotes (all of them.\n',
            fenced("pip install ninja\n", "bash"),
            fenced("model = ModelNew()\n"),
            fenced('source = """\n'),
        ]
    ),
    max_size=3,
).map("".join)


@given(
    st.sampled_from([("k.py", PYTHON, "python"), ("k.py", PYTHON, ""), ("k.hip", HIP, "C++")]),
    st.sampled_from(["", f"<think>\n{EXAMPLE}</think>\n", f"Hm.\n{EXAMPLE}</think>"]),
    PROSE,
    st.sampled_from(["```", "````", "~~~"]),
    st.sampled_from(["", "   "]),
    PROSE,
)
def test_a_reply_gives_its_code_on_the_same_lines(file, reasoning, before, fence, indent, after):
    name, code, language = file
    head = f"{reasoning}{before}{indent}{fence}{language}\n"
    body = "".join(indent + line for line in code.splitlines(keepends=True))
    saved = code_of(name, f"{head}{body}{indent}{fence}\n{after}")
    assert (saved.code, saved.defect) == ("\n" * head.count("\n") + code, "")
    assert [kind for kind, _ in saved.notes] == ["unwrapped"]


@pytest.mark.parametrize(
    ("name", "text", "code"),
    [
        ("k.py", f"Here it is: ```python\n{PYTHON.rstrip()}```\nDone.", PYTHON),
        ("k.py", f"{PYTHON}```\nThat is all.", PYTHON),
        ("k.hip", f"{HIP}```\nThat is all.", HIP),
        ("k.py", f"```python\n{PYTHON}", PYTHON),
        ("k.py", f"<think>Easy.</think>\n<answer>\n{PYTHON}</answer>", PYTHON),
        ("k.py", f"{fenced(PYTHON)}Once more:\n{fenced(PYTHON)}", PYTHON),
        ("k.py", fenced(f'"""\n{EXAMPLE}"""\n{PYTHON}'), f'"""\n{EXAMPLE}"""\n{PYTHON}'),
        ("k.py", fenced(HIP, "cpp") + fenced(PYTHON), PYTHON),
        ("k.hip", fenced(HIP, "cpp") + fenced(submission(HIP)), HIP),
        ("k.py", PYTHON.replace("    ", "\xa0" * 4), PYTHON),
    ],
    ids=range(10),
)
def test_a_sloppy_reply_is_read_with_a_finding(name, text, code):
    saved = code_of(name, text)
    assert (saved.code.strip(), saved.defect) == (code.strip(), "") and saved.notes


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("k.py", f'"""<think>\n{EXAMPLE}</think>"""\n{PYTHON}'),
        ("k.py", f'"""\n{EXAMPLE}"""\nx = = 1\n{PYTHON}'),
        ("k.py", f"x = f(1,\n{PYTHON}"),
        ("k.hip", f"/*\n{fenced(BINDING, 'cpp')}*/\n// </think>\n{HIP}"),
        ("k.hip", f"#if 0\n{fenced('make', 'sh')}#endif\n{HIP}"),
        ("k.hip", f"#if A\nvoid f() {{\n#else\nvoid g() {{\n#endif\n}}\n{HIP}"),
        ("k.hip", f"#define END }}\nnamespace {{\n{HIP}END\n"),
        ("k.hip", f"char c = '{{'; auto s = R\"x({{\n)x\"; int n = 1'000;\n{HIP}"),
    ],
    ids=range(8),
)
def test_source_is_left_to_its_compiler(name, text):
    saved = code_of(name, text)
    assert (saved.code, saved.notes, saved.defect) == (text, (), "")


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        (
            "k.py",
            fenced(PYTHON) + fenced(PYTHON + "x = 1\n"),
            "lines 1 and 34 each have a ModelNew",
        ),
        ("k.py", fenced("ext = 1\n") + fenced("class ModelNew: x = ext\n"), "split over"),
        ("k.hip", fenced(elementwise(), "cpp") + fenced(BINDING, "cpp"), "split over"),
        ("k.hip", fenced(PYTHON), "name with .py"),
        ("k.py", fenced(HIP, "cpp"), "name with .hip"),
        ("k.py", fenced("ls\n", "sh"), "no code block has a ModelNew"),
        ("k.py", f"<think>\n{fenced(PYTHON)}But", "cut off inside the model's reasoning"),
        ("k.py", "<think>No.</think>\n", "reasoning and no code"),
        ("k.py", f"```python\n{PYTHON[:300]}", "cut off"),
        ("k.py", f"```python\n{PYTHON.partition('    def forward')[0]}", "has no forward"),
        ("k.py", f'"""\n{EXAMPLE}', "cut off"),
        ("k.py", PYTHON[:-3], "cut off (SyntaxError on line 31"),
        ("k.hip", HIP[:-8], "the `{` on line 15 is never closed"),
        ("k.hip", f"{HIP}/* The", "the comment on line 16"),
        ("k.hip", " \n", "empty"),
        ("k.py", "\x7fELF\2\1\1\0\0\0\0\3", "binary"),
        ("k.py", "version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("k.py", "{\\rtf1\\ansi import torch}", "plain text"),
    ],
    ids=range(18),
)
def test_a_file_that_holds_no_one_program_says_why(name, text, words):
    assert words in code_of(name, text).defect


@given(st.integers(PYTHON.index("#include"), PYTHON.rindex('"""')), st.booleans())
def test_a_cut_anywhere_in_the_kernel_is_called_one(end, is_fenced):
    assert "cut off" in code_of("k.py", "```python\n" * is_fenced + PYTHON[:end]).defect


def test_a_bare_file_that_is_cut_between_functions_says_so(tmp_path):
    assert "cut off" in read(tmp_path, "k.hip", elementwise()).defect


def test_blocks_serve_as_the_files_that_their_captions_name(tmp_path):
    source = f'#include "clip.h"\n{HIP}'
    blocks = f"**relu.hip**\n{fenced(source, 'cpp')}" + fenced("// clip.h\n", "cpp")
    files = read(tmp_path, "k.py", blocks + fenced(LOADER)).files
    assert files["relu.hip"] == f"\n\n{source}" and files["clip.h"].strip() == "// clip.h"


@pytest.mark.parametrize("unit", ["`a", "```a\nx\n", '"', "/*", 'R"(', "(", " ", "\n", "</think>"])
def test_repetition_takes_no_long_time(tmp_path, unit):
    started = time.process_time()
    for name in ("k.py", "k.hip"):
        read(tmp_path, name, "So:\n```\n" + unit * (20_000 // len(unit)))
    assert time.process_time() - started < 2


def test_the_rows_of_a_folder_of_replies(tmp_path):
    reply = f"<think>\n{EXAMPLE}</think>\nSure!\n{fenced(PYTHON)}Enjoy.\n"
    samples = {
        "reply.PY.txt": reply.replace("\n", "\r\n").encode("utf-16-le"),
        "raises.py": "One.\nTwo.\n" + fenced("class ModelNew: ...\nraise ValueError\n"),
        "cut_1.py": f"```python\n{PYTHON[: PYTHON.index('ModelNew') + 12]}",
        "empty.hip": "",
    }
    files = {f"Level 01/001 relu/试 1.5/{name}": text for name, text in samples.items()}
    scored = score_samples(tmp_path, RELU_TASK, files)
    passed, cut = scored.row("reply.PY"), scored.row("cut_1")
    assert (passed["status"], passed["submission"]) == ("passed", next(iter(files)))
    assert passed["findings"][0]["kind"] == cut["findings"][0]["kind"] == "unwrapped"
    assert 'raises.py", line 5' in scored.row("raises")["log"]
    assert cut["status"] == scored.row("empty")["status"] == "compile_error"
    assert "cut off" in cut["reason"] and cut["kernelbench_pass"] is False
    assert cut["submission_digest"]
