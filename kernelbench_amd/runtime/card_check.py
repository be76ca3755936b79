"""Whether a card still works, asked in a new process so that a hang costs only that process."""

import torch

from ..targets.base import Target
from .sandbox.channel import Channel
from .sandbox.client import Sandbox

_DEADLINE_S = 60
_MEMORY_LIMIT_BYTES = 16 << 30
_ELEMENTS = 1 << 24


def problem_with_card(sandbox: Sandbox, target: Target) -> str | None:
    with sandbox.start(
        _main,
        time_limit_s=_DEADLINE_S,
        memory_limit_bytes=_MEMORY_LIMIT_BYTES,
        readable=target.compiler.readable,
        devices=target.device_files,
        environment=target.mask,
    ) as process:
        try:
            is_right = process.ask(None)["is_right"]
        except TimeoutError:
            return f"a small sum had not finished after {_DEADLINE_S} s"
        except EOFError:
            ending = process.end()
            return ending.output_tail.strip().rpartition("\n")[2][:300] or ending.describe()
    return None if is_right else "a small sum came out wrong"


def _main(channel: Channel) -> None:
    channel.receive_request()
    try:
        total = int(torch.arange(_ELEMENTS, device="cuda").sum())
        is_right = total == _ELEMENTS * (_ELEMENTS - 1) // 2
    except RuntimeError as error:
        if "out of memory" not in str(error):
            raise
        is_right = True  # A full card is not a broken one.
    channel.send_reply({"is_right": is_right})
