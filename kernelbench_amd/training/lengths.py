"""A record that does not fit is left out, and said to be. None is ever cut short."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from ..errors import UsageError
from ..files.cache import Progress
from ..files.text import one_line
from .conversation import token_ids
from .data import Record


def those_that_fit(
    records: Sequence[Record], tokenizer: Any, limit: int, cure: str, progress: Progress
) -> list[Record]:
    control_tokens = [str(t) for t in tokenizer.added_tokens_decoder.values() if t.special]
    kept, reasons, examples = [], Counter[str](), {}
    for record in records:
        messages = [*record["prompt"], *record.get("completion", ())]
        if any(token in message["content"] for message in messages for token in control_tokens):
            # The tokenizer would take it for the end of a turn, and not for text.
            reason = "quoting one of the model's control tokens"
        elif len(token_ids(tokenizer, messages)) > limit:
            reason = f"having more than {limit} tokens ({cure})"
        else:
            kept.append(record)
            continue
        reasons[reason] += 1
        examples[reason] = one_line(str(record.get("task", "one with no task")))
    lines = [
        f"{count} of {len(records)} records are left out for {reason}, such as {examples[reason]}"
        for reason, count in reasons.items()
    ]
    if not kept:
        raise UsageError(f"nothing is left to train on: {'; '.join(lines)}.")
    for line in lines:
        progress(line)
    return kept
