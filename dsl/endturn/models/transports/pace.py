"""Holding a request back until it may start."""

from __future__ import annotations

import time

from pydantic_ai.messages import ModelResponse

from endturn.models.info import model_info
from endturn.models.request import Request
from endturn.models.transports.base import WrapperTransport, max_retries, shared_wait

_LONGEST_PAUSE_OF_ROW = 900
_LONGEST_PAUSE_OF_CALL = 60


def longest_pause(request: Request) -> float:
    """The most seconds that a request waits for a busy server."""
    if not request.is_lone_call:
        return _LONGEST_PAUSE_OF_ROW
    return _LONGEST_PAUSE_OF_CALL if max_retries(request) else 0


class PaceTransport(WrapperTransport):
    """Waits for a free slot of the map, and then for the endpoint's pauses and pace."""

    async def send(self, request: Request) -> ModelResponse:
        slots = request.slots
        if slots is None:
            return await self._send_in_turn(request)
        if slots.locked():
            with shared_wait(request):
                await slots.acquire()
        else:
            await slots.acquire()
        try:
            return await self._send_in_turn(request)
        finally:
            slots.release()

    async def _send_in_turn(self, request: Request) -> ModelResponse:
        endpoint = model_info(request.model).endpoint
        if endpoint.is_slowed():
            with shared_wait(request):
                await endpoint.start(longest_pause(request))
        sent_at = time.monotonic()
        response = await self.inner.send(request)
        endpoint.note_reply(sent_at)
        return response
