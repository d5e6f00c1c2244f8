"""Asking a model, through pydantic-ai."""

from __future__ import annotations

from typing import cast

from pydantic_ai import direct
from pydantic_ai.exceptions import ModelConnectionError
from pydantic_ai.messages import ModelResponse, ModelResponseStreamEvent, PartDeltaEvent
from pydantic_ai.settings import ModelSettings

from endturn.errors import EndTurnError, LimitExceeded
from endturn.limits import MAX_CHARACTERS
from endturn.models.info import model_info
from endturn.models.request import Listener, Request
from endturn.models.tracing import model_instrumentation
from endturn.models.transports.base import setting
from endturn.models.transports.history import goes_as_it_is

_LONG_HISTORY = 20


class ProviderTransport:
    """The innermost transport. It makes exactly one request, streamed if there is a listener."""

    def __init__(self, is_traced: bool) -> None:
        self._is_traced = is_traced

    async def send(self, request: Request) -> ModelResponse:
        try:
            if request.listener and model_info(request.model).streams:
                return await self._streamed(request, request.listener)
            return await self._whole(request)
        except ModelConnectionError as error:
            if (ours := _our_cause(error)) is None:
                raise
        raise ours

    async def _whole(self, request: Request) -> ModelResponse:
        instrument = self._is_traced and model_instrumentation()
        if not instrument and _is_long_and_plain(request):
            response = await request.model.request(
                list(request.messages), _settings(request), request.parameters
            )
        else:
            response = await direct.model_request(
                request.model,
                request.messages,
                model_settings=_settings(request),
                model_request_parameters=request.parameters,
                instrument=instrument,
            )
        await request.tell_whole_reply(response)
        return response

    async def _streamed(self, request: Request, listener: Listener) -> ModelResponse:
        settings = _settings(request)
        if (
            request.model.system == "anthropic"
            and setting(request, "anthropic_eager_input_streaming") is None
        ):
            # Or Claude holds back each argument of a call until it is whole.
            settings = cast(ModelSettings, {**(settings or {}), "anthropic_eager_input_streaming": True})
        size = 0
        async with direct.model_request_stream(
            request.model,
            request.messages,
            model_settings=settings,
            model_request_parameters=request.parameters,
            instrument=self._is_traced and model_instrumentation(),
        ) as stream:
            async for event in stream:
                size += _characters(event)
                if size > MAX_CHARACTERS:
                    raise LimitExceeded(f"the reply is longer than {MAX_CHARACTERS:,} characters")
                await listener.on_event(event)
            return stream.get()


def _is_long_and_plain(request: Request) -> bool:
    """Whether `direct` has nothing to add. Its passes over a long history are a third of a call's CPU."""
    return (
        len(request.messages) > _LONG_HISTORY
        and request.parameters.instruction_parts is not None
        and setting(request, "request_timeout") is None
        and goes_as_it_is(request.messages)
    )


def _characters(event: ModelResponseStreamEvent) -> int:
    if not isinstance(event, PartDeltaEvent):
        return 0
    text = getattr(event.delta, "args_delta", None) or getattr(event.delta, "content_delta", None)
    return len(text) if isinstance(text, str) else 0


def _settings(request: Request) -> ModelSettings | None:
    """The request's settings, with the SDK's own retries turned off."""
    if model_info(request.model).sdk_retries or setting(request, "max_retries"):
        return {**(request.settings or {}), "max_retries": 0}
    return request.settings


def _our_cause(error: BaseException | None) -> EndTurnError | None:
    """An SDK reports whatever `HttpTransport` raises as a failed connection."""
    while error is not None and not isinstance(error, EndTurnError):
        error = error.__cause__
    return error
