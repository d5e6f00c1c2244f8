"""Sending a request again after a fault in transport."""

from __future__ import annotations

import asyncio
import math
import random
from contextlib import suppress

from pydantic_ai.exceptions import ModelAPIError, ModelHTTPError
from pydantic_ai.messages import ModelResponse

from endturn.errors import LimitExceeded
from endturn.models.errors import STILL_BUSY, describe, is_busy, is_transient
from endturn.models.info import model_info
from endturn.models.request import Request
from endturn.models.transports.base import WrapperTransport, max_retries
from endturn.models.transports.pace import longest_pause

_FIRST_WAIT = 0.5
_LONGEST_BACKOFF = 15
_LONGEST_WAIT = 60
# To a map, a busy server is the normal sign to slow down. These are for each of its `max_retries`.
_PAUSES_PER_RETRY = 4
_TRIES_PER_RETRY = 10


class RetryTransport(WrapperTransport):
    """Retries in the SDK's place, so that budgets and other callers see every try."""

    async def send(self, request: Request) -> ModelResponse:
        backoff = _Backoff(request)
        while True:
            try:
                return await self.inner.send(request)
            except ModelAPIError as error:
                can_start_over = request.listener is None or request.listener.start_over()
                if not (can_start_over and await backoff.wait(error)):
                    raise
            except LimitExceeded as limit:
                if backoff.error is None:
                    raise
                raise LimitExceeded(f"{limit}, after a failure: {describe(backoff.error)}") from backoff.error


class _Backoff:
    """The failures of one request, and the waits between its tries."""

    def __init__(self, request: Request) -> None:
        self.error: ModelAPIError | None = None
        self._request = request
        self._endpoint = model_info(request.model).endpoint
        self._earlier_pauses = self._endpoint.pauses
        self._faults = 0
        self._rejections = 0
        """The times that the server said it was busy. The other failures are faults."""

    async def wait(self, error: ModelAPIError) -> bool:
        """Prepare for the next try, or return `False` if there should be none."""
        self.error = error
        if not is_busy(error):
            self._faults += 1
            return await self._wait_after_fault(error)
        # All callers of the endpoint are paused. This request then waits among them, in `PaceTransport`.
        self._rejections += 1
        seconds = _retry_after(error) or _FIRST_WAIT
        if self._request.slots is None:
            return self._pause_for_call(seconds)
        if self._has_waited_enough(self._request.slots, seconds):
            self._endpoint.given_up_by.add(self._request.slots)
            error.add_note(STILL_BUSY)
            return False
        self._endpoint.pause(_doubled(seconds, self._pauses_in_vain()))
        return self._rejections <= max_retries(self._request) * _TRIES_PER_RETRY

    async def _wait_after_fault(self, error: ModelAPIError) -> bool:
        if not (is_transient(error) and self._has_retries_left()):
            return False
        seconds = _retry_after(error) or _doubled(_FIRST_WAIT, self._faults - 1) * random.uniform(0.75, 1)
        if seconds > _LONGEST_WAIT:
            return False
        await asyncio.sleep(seconds)
        return True

    def _has_retries_left(self) -> bool:
        failures = self._faults
        if self._request.is_lone_call:
            failures += self._rejections
        return failures <= max_retries(self._request)

    def _pause_for_call(self, seconds: float) -> bool:
        if seconds > _LONGEST_WAIT:
            return False
        # The pause after its last try is only for the next caller, and is no longer than the one before.
        own_pauses = max(min(self._rejections, max_retries(self._request)) - 1, 0)
        self._endpoint.pause(_doubled(seconds, min(self._pauses_in_vain(), own_pauses)))
        return self._has_retries_left()

    def _has_waited_enough(self, run: asyncio.Semaphore, seconds: float) -> bool:
        """Whether a row should give up on the busy server."""
        in_vain = self._pauses_in_vain()
        return (
            run in self._endpoint.given_up_by
            or in_vain >= max(max_retries(self._request), 1) * _PAUSES_PER_RETRY
            or seconds * max(in_vain, 1) > longest_pause(self._request)
        )

    def _pauses_in_vain(self) -> int:
        """The pauses that this request has waited out, with no reply to anyone after them."""
        endpoint = self._endpoint
        pauses = min(endpoint.pauses - self._earlier_pauses, endpoint.pauses_since_reply)
        if pauses and endpoint.is_paused():
            pauses -= 1  # that one is still under way
        return pauses


def _doubled(seconds: float, times: int) -> float:
    return max(seconds, min(seconds * 2.0 ** min(times, 30), _LONGEST_BACKOFF))


def _retry_after(error: ModelAPIError) -> float | None:
    """The wait that the server asks for. pydantic-ai does not read fractions of a second."""
    if error.retry_after is None and isinstance(error, ModelHTTPError) and error.headers:
        with suppress(KeyError, ValueError):
            if 0 < (seconds := float(error.headers["retry-after"])) < math.inf:
                return seconds
    return error.retry_after
