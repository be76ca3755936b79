"""One evaluation at a time on a card, across workers, runs and users."""

import gc
import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from ..cache import file_lock
from ..targets.base import Target

# Not $TMPDIR or the cache: every user of the card has to agree on the place.
_LOCK_FOLDER = Path("/tmp")


@contextmanager
def lease(target: Target) -> Iterator[None]:
    if not target.is_gpu:
        yield
        return
    name = re.sub(r"\W", "", str(target.uuid))
    with file_lock(_LOCK_FOLDER / f"kernelbench-amd-{name}.lock"):
        try:
            yield
        except BaseException as error:
            _drop_locals(error)
            raise
        finally:
            gc.collect()
            torch.cuda.empty_cache()


def _drop_locals(error: BaseException | None) -> None:
    """A traceback would keep its frames' tensors on the card into the next holder's turn."""
    while error is not None:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__
