"""Waiting for a reply that the provider writes in the background, as with `openai_background`."""

from __future__ import annotations

import asyncio
from contextlib import suppress

from pydantic_ai.exceptions import ModelAPIError
from pydantic_ai.messages import ModelResponse

from endturn.models.errors import is_transient
from endturn.models.request import Request
from endturn.models.transports.base import WrapperTransport, setting

_MOST_FAILED_POLLS = 5
_SECONDS_TO_CANCEL = 3


class BackgroundTransport(WrapperTransport):
    """Polls a background job until it ends, and cancels one that is abandoned. It counts as one request."""

    async def send(self, request: Request) -> ModelResponse:
        if not setting(request, "openai_background"):
            return await self.inner.send(request)
        unstreamed = request._replace(listener=None)
        response = await self._finished(unstreamed, await self.inner.send(unstreamed))
        await request.tell_whole_reply(response)
        return response

    async def _finished(self, request: Request, response: ModelResponse) -> ModelResponse:
        failures = 0
        try:
            while (delay := request.model.continuation_delay(response)) is not None:
                await asyncio.sleep(delay)
                try:
                    response = await self.inner.send(request._replace(messages=[*request.messages, response]))
                    failures = 0
                except ModelAPIError as error:
                    failures += 1  # raising at once would have the job submitted, and paid for, again
                    if failures > _MOST_FAILED_POLLS or not is_transient(error):
                        raise
        except BaseException:
            with suppress(ModelAPIError, TimeoutError):
                await asyncio.wait_for(request.model.cancel_suspended_response(response), _SECONDS_TO_CANCEL)
            raise
        return response
