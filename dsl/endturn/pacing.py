"""`RateLimit`, a pace that calls share, and the queue in which they wait for it."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Real
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from endturn.errors import TaskDefinitionError
from endturn.sync import ProcessLock

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop, Lock

# Requests do not arrive as evenly as they leave, so a pace of exactly the limit would pass it.
_SHARE_OF_LIMIT = 0.96
_TIMER_SLACK = 0.01
_WARM_UP = 1.0
_LONGEST_SLEEP = 0.25

_lock = ProcessLock()


class StartQueue:
    """Requests that wait to start, on any event loops. Those of one loop start in the order they came."""

    def __init__(self) -> None:
        self._heads: WeakValueDictionary[AbstractEventLoop, Lock] = WeakValueDictionary()

    async def wait(self, try_start: Callable[[], float]) -> None:
        """Wait until `try_start` returns no delay. It is called under a lock that all threads share."""
        import asyncio

        with _lock:
            head = self._heads.setdefault(asyncio.get_running_loop(), asyncio.Lock())
        async with head:
            while True:
                with _lock:
                    delay = try_start()
                if delay <= 0:
                    return
                await asyncio.sleep(min(delay, _LONGEST_SLEEP))  # a reply may shorten the delay


@dataclass(frozen=True, eq=False, kw_only=True)
class RateLimit:
    """The most requests and tokens a minute, for all calls that are given this object.

    Requests start evenly spaced, in whichever threads they are made. Tokens are input and output together.
    """

    requests_per_minute: float | None = None
    tokens_per_minute: float | None = None
    schedule: Schedule = field(init=False, repr=False)

    def __post_init__(self) -> None:
        limits = {
            "requests_per_minute": self.requests_per_minute,
            "tokens_per_minute": self.tokens_per_minute,
        }
        if all(limit is None for limit in limits.values()):
            raise TaskDefinitionError("RateLimit needs requests_per_minute=, tokens_per_minute= or both.")
        for name, limit in limits.items():
            if limit is not None and not _is_positive(limit):
                raise TaskDefinitionError(f"RateLimit({name}=) takes a number above 0, not {limit!r}.")
        object.__setattr__(self, "schedule", Schedule(self.requests_per_minute, self.tokens_per_minute))

    def __reduce__(self) -> tuple[object, ...]:
        raise TypeError("A RateLimit paces one process, so it cannot be sent to another. Make one in each.")

    def __deepcopy__(self, memo: object) -> RateLimit:
        return self  # a copy would double the pace


def _is_positive(limit: object) -> bool:
    return isinstance(limit, Real) and not isinstance(limit, bool) and float(limit) > 0


class Schedule:
    """When the next request under a `RateLimit` may start.

    A request's tokens are known only from its reply. So it is charged an estimate from its size,
    and the difference once it is answered.
    """

    def __init__(self, requests_per_minute: float | None, tokens_per_minute: float | None) -> None:
        self._seconds_per_request = 60 / _SHARE_OF_LIMIT / (requests_per_minute or math.inf)
        self._seconds_per_token = 60 / _SHARE_OF_LIMIT / (tokens_per_minute or math.inf)
        self._queue = StartQueue()
        self._next_by_requests = self._next_by_tokens = 0.0
        self._warm_at: float | None = None
        self._tokens_per_character = 0.3
        self._replies = 0

    async def start(self, characters: int, check: Callable[[], None]) -> float:
        """Wait for a request's turn, unless `check` raises meanwhile. Returns the tokens charged for it."""
        tokens = 0.0
        arrived = time.monotonic()

        def try_start() -> float:
            nonlocal tokens
            check()
            now = time.monotonic()
            due = max(self._next_by_requests, self._next_by_tokens, self._warm_at or 0, arrived)
            if due > now:
                return due - now
            started = max(due, now - _TIMER_SLACK)  # timers fire late, which must not slow the pace
            tokens = characters * self._tokens_per_character
            self._next_by_requests = started + self._seconds_per_request
            self._next_by_tokens = started + tokens * self._seconds_per_token
            if self._warm_at is None:
                # The first request leaves late, after imports and a handshake. The next must not catch it up.
                self._warm_at = now + _WARM_UP + self._seconds_per_request
            return 0

        await self._queue.wait(try_start)
        return tokens

    def finish(self, characters: int, charged: float, tokens: int) -> None:
        """Correct a request's charge to the `tokens` that its reply reported, if it did."""
        with _lock:
            if not self._replies and self._warm_at:
                self._warm_at = min(self._warm_at, time.monotonic() + self._seconds_per_request)
            self._replies += 1
            if tokens and characters:
                self._next_by_tokens += (tokens - charged) * self._seconds_per_token
                weight = 1 / min(self._replies, 20)
                self._tokens_per_character += weight * (tokens / characters - self._tokens_per_character)
