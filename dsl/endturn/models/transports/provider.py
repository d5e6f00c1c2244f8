"""Asking a model, through pydantic-ai."""

from __future__ import annotations

from pydantic_ai import direct
from pydantic_ai.messages import ModelResponse, PartStartEvent
from pydantic_ai.settings import ModelSettings

from endturn.models.info import model_info
from endturn.models.request import Request
from endturn.models.tracing import model_instrumentation
from endturn.models.transports.base import setting


class ProviderTransport:
    """The innermost transport. It makes exactly one request, streamed if there is a listener."""

    async def send(self, request: Request) -> ModelResponse:
        model, listener = request.model, request.listener
        if listener and model_info(model).streams:
            async with direct.model_request_stream(
                model,
                request.messages,
                model_settings=_settings(request),
                model_request_parameters=request.parameters,
                instrument=model_instrumentation(),
            ) as stream:
                async for event in stream:
                    await listener.on_event(event)
                return stream.get()
        response = await direct.model_request(
            model,
            request.messages,
            model_settings=_settings(request),
            model_request_parameters=request.parameters,
            instrument=model_instrumentation(),
        )
        if listener:
            for index, part in enumerate(response.parts):
                await listener.on_event(PartStartEvent(index=index, part=part))
        return response


def _settings(request: Request) -> ModelSettings | None:
    """The request's settings, with the SDK's own retries turned off."""
    if model_info(request.model).sdk_retries or setting(request, "max_retries"):
        return {**(request.settings or {}), "max_retries": 0}
    return request.settings
