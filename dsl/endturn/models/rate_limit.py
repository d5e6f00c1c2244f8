"""The pace that the rows of one map or graph share."""

from __future__ import annotations

import asyncio
import time

_FIRST_GAP = 0.02
_WIDEST_GAP = 5.0
_RECOVERY = 0.9


class Throttle:
    """Bounds the requests in flight. After a 429 all pause, then start spaced out, then speed up again."""

    def __init__(self, concurrency: int) -> None:
        self._slots = asyncio.Semaphore(concurrency)
        self._turnstile = asyncio.Lock()
        self._next_start = 0.0
        self._gap = 0.0
        self._slowed_at = 0.0

    async def __aenter__(self) -> None:
        await self._slots.acquire()
        if self._gap:
            try:
                await self._wait_for_turn()
            except BaseException:
                self._slots.release()
                raise

    async def _wait_for_turn(self) -> None:
        async with self._turnstile:
            while (delay := self._next_start - time.monotonic()) > 0:
                await asyncio.sleep(delay)
            self._next_start = time.monotonic() + self._gap

    async def __aexit__(self, error: object, *_: object) -> None:
        self._slots.release()
        if error is None and self._gap and time.monotonic() > self._slowed_at:
            self._gap = self._gap * _RECOVERY if self._gap > _FIRST_GAP / 20 else 0.0

    def slow_down(self, seconds: float) -> None:
        now = time.monotonic()
        if now > self._slowed_at:  # requests that were in flight together count as one refusal
            self._gap = min(max(self._gap * 2, _FIRST_GAP), _WIDEST_GAP)
        self._slowed_at = self._next_start = max(self._next_start, now + seconds)
