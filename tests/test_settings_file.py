"""The settings file, as people save it."""

import pytest

from kernelbench_amd.errors import UsageError
from kernelbench_amd.settings import load_settings


def load(folder, text, encoding="utf-8"):
    (folder / "s.yaml").write_text(text, encoding)
    return load_settings(folder / "s.yaml", {})


def test_a_file_from_a_chat_or_a_word_processor_is_read(tmp_path):
    text = "Try:\n```yaml\nSchema: 1.0\nkb-target:\t\u201ccpu\u201d\nTimed calls: 7\n```\n"
    settings = load(tmp_path, text, "utf-16-le")
    assert (settings.target, settings.timed_calls) == ("cpu", 7)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("memory: 5", "Did you mean memory_limit_gib"),
        ("seed:", "has no value"),
        ("seed: [1]", "takes one value"),
        (f"seed: {'9' * 20}", "too large"),
        ("Try:\n\n```\nseed: 1\nseed: 2\n```", "line 5.*appears twice"),
        ("#" * (5 << 20), "larger than 4 MiB"),
    ],
    ids=range(6),
)
def test_a_fault_is_refused_with_its_cause(tmp_path, text, words):
    with pytest.raises(UsageError, match=words):
        load(tmp_path, text)
