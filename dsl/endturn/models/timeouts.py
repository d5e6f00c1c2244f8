"""Keeping a wait that is no task's fault from using up its `timeout`."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass


@dataclass(slots=True)
class _Stop:
    """A stopped clock. A task's votes share one, which starts again when none of them waits."""

    seconds_left: float
    waiters: int = 0


_stops: dict[asyncio.Timeout, _Stop] = {}


@contextmanager
def clocks_stopped(timeouts: Sequence[asyncio.Timeout]) -> Iterator[None]:
    """Keep the time spent in the block from counting against any of `timeouts`."""
    stopped = [timeout for timeout in timeouts if _stop(timeout)]
    try:
        yield
    finally:
        for timeout in stopped:
            _restart(timeout)


def _stop(timeout: asyncio.Timeout) -> bool:
    """`False` if it has no time left to keep."""
    if timeout not in _stops:
        deadline = timeout.when()
        if deadline is None or timeout.expired() or not _reschedule(timeout, None):
            return False
        _stops[timeout] = _Stop(deadline - asyncio.get_running_loop().time())
    _stops[timeout].waiters += 1
    return True


def _restart(timeout: asyncio.Timeout) -> None:
    stop = _stops[timeout]
    stop.waiters -= 1
    if not stop.waiters:
        del _stops[timeout]
        _reschedule(timeout, stop.seconds_left)


def _reschedule(timeout: asyncio.Timeout, seconds: float | None) -> bool:
    """`False` if the timeout's own block has ended, as when one row of a pack was cancelled."""
    with suppress(RuntimeError):
        timeout.reschedule(None if seconds is None else asyncio.get_running_loop().time() + seconds)
        return True
    return False
