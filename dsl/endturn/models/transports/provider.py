"""Asking a model, through pydantic-ai."""

from __future__ import annotations

from typing import cast

from pydantic_ai import direct
from pydantic_ai.exceptions import ModelConnectionError
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings

from endturn.errors import EndTurnError
from endturn.models.errors import causes
from endturn.models.info import model_info
from endturn.models.reply_size import ReplySize
from endturn.models.request import Listener, Request
from endturn.models.tracing import traced
from endturn.models.transports.base import setting
from endturn.models.transports.history import goes_as_it_is

# Without it, Claude holds back each argument of a call until it is whole.
_EAGER_STREAMING = "anthropic_eager_input_streaming"


class ProviderTransport:
    """The innermost transport. It makes exactly one request, streamed if there is a listener."""

    def __init__(self, is_traced: bool) -> None:
        self._is_traced = is_traced

    async def send(self, request: Request) -> ModelResponse:
        model = traced(request.model) if self._is_traced else request.model
        try:
            if request.listener and model_info(request.model).streams:
                return await _streamed(model, request, request.listener)
            return await _whole(model, request)
        except ModelConnectionError as error:
            # An SDK reports whatever `HttpTransport` raises as a failed connection.
            ours = next((each for each in causes(error) if isinstance(each, EndTurnError)), None)
            if ours is None:
                raise
        raise ours


async def _whole(model: Model, request: Request) -> ModelResponse:
    if _needs_direct(request):
        response = await direct.model_request(
            model,
            request.messages,
            model_settings=_settings(request),
            model_request_parameters=request.parameters,
            instrument=False,
        )
    else:
        response = await model.request(list(request.messages), _settings(request), request.parameters)
    await request.tell_whole_reply(response)
    return response


async def _streamed(model: Model, request: Request, listener: Listener) -> ModelResponse:
    settings = _settings(request)
    if model.system == "anthropic" and setting(request, _EAGER_STREAMING) is None:
        settings = cast(ModelSettings, {**(settings or {}), _EAGER_STREAMING: True})
    size = ReplySize()
    async with direct.model_request_stream(
        model,
        request.messages,
        model_settings=settings,
        model_request_parameters=request.parameters,
        instrument=False,
    ) as stream:
        async for event in stream:
            size.add_event(event)
            await listener.on_event(event)
        return stream.get()


def _needs_direct(request: Request) -> bool:
    """Whether `direct` has anything to add. Its passes over a long history are a third of a call's CPU."""
    return (
        request.parameters.instruction_parts is None
        or setting(request, "request_timeout") is not None
        or not goes_as_it_is(request.messages)
    )


def _settings(request: Request) -> ModelSettings | None:
    """The request's settings, with the SDK's own retries turned off."""
    if model_info(request.model).sdk_retries or setting(request, "max_retries"):
        return {**(request.settings or {}), "max_retries": 0}
    return request.settings
