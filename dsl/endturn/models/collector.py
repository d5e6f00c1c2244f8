"""Keeping Python's garbage collector from searching, again and again, objects that are all in use."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from endturn.sync import ProcessLock

_OBJECTS_A_REQUEST = 200
_HIGHEST_THRESHOLD = 200_000

_lock = ProcessLock()


@contextmanager
def collector_paused() -> Iterator[None]:
    """For the import of an SDK, which makes little garbage and takes a fifth longer with collections."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class CollectorHeadroom:
    """Raises the collector's first threshold by the objects of the requests in flight, until `release`.

    Otherwise each wave of requests counts as growth of the heap, and full collections take a third of
    a map's CPU. Garbage is still collected, once there is that much more of it.
    """

    def __init__(self, concurrency: int) -> None:
        with _lock:
            threshold = gc.get_threshold()[0]
            self._added = 0
            if 0 < threshold < _HIGHEST_THRESHOLD:  # at 0 the application has turned collection off
                self._added = min(concurrency * _OBJECTS_A_REQUEST, _HIGHEST_THRESHOLD - threshold)
                gc.set_threshold(threshold + self._added)

    def release(self) -> None:
        with _lock:
            threshold = gc.get_threshold()[0]
            if threshold > self._added:  # or the application has set its own meanwhile
                gc.set_threshold(threshold - self._added)
            self._added = 0
