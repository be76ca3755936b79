"""One evaluation at a time on a card, across workers, runs and users."""

import gc
import re
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch

from ..errors import HarnessError
from ..failures import Cause, Failure
from ..files.cache import cache_folder, file_lock
from ..targets.base import Target

# Not $TMPDIR or the cache: every user of the card has to agree on the place.
_LOCK_FOLDER = Path("/tmp")
# The libraries' workspaces stay, and are less than this. Collecting takes a tenth of a second.
_WORTH_COLLECTING_BYTES = 256 << 20


@dataclass
class CardHold:
    may_have_hurt_the_card: bool = False


def lock_path(card: Target, purpose: str) -> Path:
    return _LOCK_FOLDER / f"kernelbench-amd-{_plain_name(card)}.{purpose}"


def take_if_free(held: ExitStack, path: Path) -> bool:
    def refuse() -> None:
        raise BlockingIOError

    with suppress(BlockingIOError):
        held.enter_context(file_lock(path, refuse))
        return True
    return False


@contextmanager
def card_lock(target: Target, when_next: Callable[[], None] = lambda: None) -> Iterator[CardHold]:
    """`when_next` runs once no other process is ahead in the queue for the lock."""
    hold = CardHold()
    if not target.is_gpu:
        yield hold
        return
    with (target.take_turn or partial(take_turn, target))(hold, when_next):
        try:
            yield hold
        except BaseException as error:
            hold.may_have_hurt_the_card |= isinstance(error, HarnessError)
            _drop_locals(error)
            raise
        finally:
            hold.may_have_hurt_the_card = hold.may_have_hurt_the_card or not can_use_card()
            if torch.cuda.memory_allocated() > _WORTH_COLLECTING_BYTES:
                gc.collect()
            torch.cuda.empty_cache()


@contextmanager
def take_turn(target: Target, hold: CardHold, when_next: Callable[[], None]) -> Iterator[None]:
    """The part of `card_lock` that is in files, and that a confined process has to ask for."""
    with ExitStack() as held:
        with file_lock(lock_path(target, "queue")):
            when_next()
            held.enter_context(file_lock(lock_path(target, "lock")))
        # It is set while the lock is held, so that it also outlives a holder that is killed.
        suspicion = _suspicion(target)
        if suspicion.exists() and target.check and (problem := target.check()):
            reason = f"the card {target.uuid} failed its check after a fault ({problem})"
            raise Failure(Cause.CARD_FAILED, reason)
        suspicion.touch()
        try:
            yield
        finally:
            if not hold.may_have_hurt_the_card:
                suspicion.unlink(missing_ok=True)


def check_card_if_suspect(target: Target) -> str | None:
    """Why the card cannot be used, if it failed its check. Taking its lock makes that check."""
    try:
        if target.take_turn or (target.check and _suspicion(target).exists()):
            with card_lock(target):
                pass
    except Failure as failure:
        return failure.reason
    return None


def can_use_card() -> bool:
    """After most errors of a card, the process that met one cannot use it again."""
    try:
        if torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
            torch.cuda.synchronize()
    except RuntimeError:
        return False
    return True


def _suspicion(target: Target) -> Path:
    return cache_folder("cards") / f"{_plain_name(target)}.suspect"


def _plain_name(card: Target) -> str:
    return re.sub(r"\W", "", card.physical_card)


def _drop_locals(error: BaseException | None) -> None:
    """A traceback would keep its frames' tensors on the card into the next holder's time."""
    while error is not None:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__
