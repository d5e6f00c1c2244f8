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
        self._faults = self._rejections = 0

    async def wait(self, error: ModelAPIError) -> bool:
        """Prepare for the next try, or return `False` if there should be none."""
        self.error = error
        if is_busy(error):
            return self._pause_endpoint(error)
        self._faults += 1
        if not is_transient(error) or self._faults + self._lone_rejections() > max_retries(self._request):
            return False
        seconds = _retry_after(error) or _doubled(_FIRST_WAIT, self._faults - 1) * random.uniform(0.75, 1)
        if seconds > _LONGEST_WAIT:
            return False
        await asyncio.sleep(seconds)
        return True

    def _lone_rejections(self) -> int:
        return self._rejections if self._request.slots is None else 0

    def _pause_endpoint(self, error: ModelAPIError) -> bool:
        """Pause all callers of the endpoint. This request then waits among them, in `PaceTransport`."""
        self._rejections += 1
        endpoint, retries = self._endpoint, max_retries(self._request)
        in_vain = min(endpoint.pauses - self._earlier_pauses, endpoint.pauses_since_reply)
        if in_vain and endpoint.is_paused():
            in_vain -= 1  # that one has not been waited out yet
        seconds = _retry_after(error) or _FIRST_WAIT
        if self._request.slots is None:
            if seconds <= _LONGEST_WAIT:
                endpoint.pause(_doubled(seconds, min(in_vain, self._rejections - 1, max(retries - 1, 0))))
            return self._faults + self._rejections <= retries and seconds <= _LONGEST_WAIT
        waited_long = seconds * in_vain > longest_pause(self._request) or seconds > longest_pause(
            self._request
        )
        if waited_long or in_vain >= max(retries, 1) * _PAUSES_PER_RETRY:
            error.add_note(STILL_BUSY)
            return False
        endpoint.pause(_doubled(seconds, in_vain))
        return self._rejections <= retries * _TRIES_PER_RETRY


def _doubled(seconds: float, times: int) -> float:
    return max(seconds, min(seconds * 2.0 ** min(times, 30), _LONGEST_BACKOFF))


def _retry_after(error: ModelAPIError) -> float | None:
    """The wait that the server asks for. pydantic-ai does not read fractions of a second."""
    if error.retry_after is None and isinstance(error, ModelHTTPError) and error.headers:
        with suppress(KeyError, ValueError):
            if 0 < (seconds := float(error.headers["retry-after"])) < math.inf:
                return seconds
    return error.retry_after
