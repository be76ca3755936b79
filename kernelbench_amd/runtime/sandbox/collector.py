"""The garbage collector would take a sixth of the time of importing torch, and find nothing."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def paused_collector() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():
            # This moves the new objects to the oldest generation without a look at them.
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()
