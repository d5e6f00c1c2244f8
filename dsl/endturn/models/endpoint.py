"""`Endpoint`: the pauses and pace of one model at one server, which all its callers share."""

from __future__ import annotations

import asyncio
import time
from weakref import WeakSet, WeakValueDictionary

from pydantic_ai.models import Model

from endturn.models.secrets import client_keys
from endturn.pacing import StartQueue
from endturn.sync import ProcessLock

_FIRST_GAP = 0.02
_WIDEST_GAP = 2.0
_NARROWEST_GAP = 0.001
_RECOVERY = 0.92

_lock = ProcessLock()


class Endpoint:
    """When a server says that it is busy, all requests to it pause.

    If it turned away more than a third of those since the last pause, they then start spaced out.
    Each reply narrows that gap, until there is none.
    """

    def __init__(self) -> None:
        self.pauses = 0
        """So far. Requests that were in flight together cause one."""
        self.pauses_since_reply = 0
        self.given_up_by: WeakSet[asyncio.Semaphore] = WeakSet()
        """The runs, known by their slots, whose rows do not wait for it again until it has replied."""
        self._queue = StartQueue()
        self._paused_at = self._resume_at = self._next_start = 0.0
        self._gap = 0.0
        self._accepted = self._rejected = 0

    def _delay(self) -> float:
        """Seconds until a request may start. Not above 0 if one may now."""
        return max(self._resume_at, self._next_start) - time.monotonic()

    def is_paused(self) -> bool:
        return self._resume_at > time.monotonic()

    def is_slowed(self) -> bool:
        return self._gap > 0 or self._delay() > 0

    def is_worth_waiting(self, longest_pause: float) -> bool:
        return self._resume_at - time.monotonic() <= longest_pause

    async def start(self, longest_pause: float) -> None:
        """Wait for a request's turn, unless a pause has more than `longest_pause` seconds to go."""
        if self.is_worth_waiting(longest_pause):
            await self._queue.wait(self._try_start)

    def _try_start(self) -> float:
        delay = self._delay()
        if delay <= 0:
            self._next_start = time.monotonic() + self._gap
        return delay

    def pause(self, seconds: float) -> None:
        """Note that the server turned a request away."""
        with _lock:
            now = time.monotonic()
            self._rejected += 1
            if now >= self._resume_at:
                self._begin_pause(now, seconds)
            self._resume_at = max(self._resume_at, now + seconds)

    def _begin_pause(self, now: float, seconds: float) -> None:
        if self._accepted < 2 * self._rejected:
            # A server that accepts nothing is down, and a slower pace would not help.
            wider = self._gap * 2 if self._accepted else self._gap
            self._gap = min(max(wider, _FIRST_GAP), seconds, _WIDEST_GAP)
        self.pauses += 1
        self.pauses_since_reply += 1
        self._paused_at = now
        self._accepted = self._rejected = 0

    def note_reply(self, sent_at: float) -> None:
        """Note that the server answered a request."""
        with _lock:
            self._accepted += 1
            self.pauses_since_reply = 0
            if self.given_up_by:
                self.given_up_by.clear()
            if sent_at < self._paused_at:
                return
            self._resume_at = 0.0  # if there is a pause, this request ignored it and got through
            self._gap *= _RECOVERY
            if self._gap < _NARROWEST_GAP:
                self._gap = 0.0


_endpoints: WeakValueDictionary[object, Endpoint] = WeakValueDictionary()


def endpoint_of(model: Model) -> Endpoint:
    """Providers limit each model of each account, so all instances with that model and key share one."""
    if model.provider is None:
        return Endpoint()
    key = model.provider.base_url, model.model_name, hash(client_keys(model))
    with _lock:
        return _endpoints.setdefault(key, Endpoint())
