"""One evaluation at a time on a card, across workers, runs and users."""

import gc
import re
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch

from ..errors import HarnessError, is_device_error
from ..files.cache import cache_folder, file_lock
from ..targets.base import Target

# Not $TMPDIR or the cache: every user of the card has to agree on the place.
_LOCK_FOLDER = Path("/tmp")
# The libraries' workspaces stay, and are less than this. Collecting takes a tenth of a second.
_WORTH_COLLECTING_BYTES = 256 << 20


class CardFailed(HarnessError):
    """The card did not pass its check after a fault."""


@dataclass
class CardHold:
    may_have_hurt_the_card: bool = False


def lock_path(uuid: str | None, purpose: str) -> Path:
    return _LOCK_FOLDER / f"kernelbench-amd-{_plain(uuid)}.{purpose}"


@contextmanager
def card_lock(target: Target, when_next: Callable[[], None] = lambda: None) -> Iterator[CardHold]:
    """`when_next` runs when no other holder is to come first, and so beside only one of them."""
    turn = CardHold()
    if not target.is_gpu:
        yield turn
        return
    with ExitStack() as held:
        with file_lock(lock_path(target.uuid, "queue")):
            when_next()
            held.enter_context(file_lock(lock_path(target.uuid, "lock")))
        # It is set for the whole turn, so that it also outlives a holder that is killed.
        suspicion = _suspicion(target)
        if suspicion.exists() and target.check and (problem := target.check()):
            raise CardFailed(f"the card {target.uuid} failed its check after a fault ({problem})")
        suspicion.touch()
        try:
            yield turn
        except BaseException as error:
            turn.may_have_hurt_the_card |= _comes_from_the_card(error)
            _drop_locals(error)
            raise
        finally:
            if not turn.may_have_hurt_the_card:
                suspicion.unlink(missing_ok=True)
            if torch.cuda.memory_allocated() > _WORTH_COLLECTING_BYTES:
                gc.collect()
            torch.cuda.empty_cache()


def is_suspect(target: Target) -> bool:
    """Also true during another holder's turn."""
    return target.is_gpu and _suspicion(target).exists()


def _comes_from_the_card(error: BaseException) -> bool:
    return isinstance(error, HarnessError) or is_device_error(str(error))


def _suspicion(target: Target) -> Path:
    return cache_folder("cards") / f"{_plain(target.uuid)}.suspect"


def _plain(uuid: str | None) -> str:
    return re.sub(r"\W", "", str(uuid))


def _drop_locals(error: BaseException | None) -> None:
    """A traceback would keep its frames' tensors on the card into the next holder's turn."""
    while error is not None:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__
