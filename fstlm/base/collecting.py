"""A pause in Python's search for reference cycles."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def uncollected() -> Iterator[None]:
    """For work that makes very many objects and no cycles, where looking for them can double the time."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            if not gc.get_freeze_count():  # make the new objects old, or the next search would visit all
                gc.freeze()
                gc.unfreeze()
            gc.enable()
