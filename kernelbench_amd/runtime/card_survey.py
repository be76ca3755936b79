"""Finds the target and its cards, which starts the GPU's runtime in the process that asks."""

from contextlib import closing
from functools import partial

import torch

from ..errors import HarnessError, UsageError
from ..settings import Settings
from ..targets import selection, visibility
from ..targets.base import Target
from .forker import Forker
from .sandbox.channel import Channel

Survey = tuple[Target, list[Target]]


def survey(settings: Settings) -> Survey:
    target = selection.select_target(settings.target, settings.arch)
    return target, visibility.visible_cards(target) if target.is_gpu else []


def survey_in_a_fork(settings: Settings) -> Survey | None:
    """None if this process has started the runtime already, after which no fork can use a card."""
    with closing(Forker(partial(_main, settings))) as forker:
        channel = forker.start()
        with channel.connection:
            try:
                found: Survey | Exception | None = channel.receive_request()[0]
            except EOFError:
                raise HarnessError(
                    f"the process that looks for cards {forker.end().describe()}. "
                    "Run `kernelbench-amd doctor`."
                ) from None
        forker.pass_on_errors()
    if isinstance(found, Exception):
        raise found
    return found


def _main(settings: Settings, channel: Channel) -> None:
    try:
        channel.send_request(None if torch.cuda._is_in_bad_fork() else survey(settings))
    except (UsageError, HarnessError) as error:
        channel.send_request(error)
