"""Sending each request inside a `FallbackModel` through the transports."""

from __future__ import annotations

import copy
from contextlib import nullcontext

from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings

from endturn.errors import EndTurnError, LimitExceeded, TaskFailed
from endturn.models.errors import describe
from endturn.models.info import model_info
from endturn.models.request import Request, Transport
from endturn.models.transports.base import WrapperTransport


class FallbackTransport(WrapperTransport):
    """Lets a `FallbackModel` choose among its models, while each is asked through the inner transport."""

    async def send(self, request: Request) -> ModelResponse:
        if not model_info(request.model).falls_back:
            return await self.inner.send(request)
        tries = _Tries(request, self.inner)
        model = _rerouted(request.model, tries, is_last=True)
        try:
            return await model.request(list(request.messages), request.settings, request.parameters)
        except Exception:
            if tries.final_error is None:
                raise
        raise tries.final_error


class _Tries:
    """The tries of one request on the models of a `FallbackModel`."""

    def __init__(self, request: Request, transport: Transport) -> None:
        self.request = request
        self.final_error: EndTurnError | None = None
        """After this, no other model is asked, whatever `fallback_on` says."""
        self._transport = transport
        self._errors: list[Exception] = []
        self._has_started = False

    async def send(self, request: Request, is_last: bool) -> ModelResponse:
        if self._has_started and request.listener and not request.listener.start_over():
            self._end(TaskFailed, "the reply broke off, and part of it is already with the caller")
        if self.final_error:
            raise self.final_error
        self._has_started = True
        try:
            if is_last:
                return await self._transport.send(request)
            # With another model to go to, a row waits for a busy server no longer than a lone call does.
            async with request.slots or nullcontext():
                return await self._transport.send(request._replace(slots=None))
        except LimitExceeded as limit:
            self._end(LimitExceeded, str(limit), limit.__cause__)
            raise
        except Exception as error:
            self._errors.append(error)
            raise

    def _end(self, kind: type[TaskFailed], reason: str, cause: BaseException | None = None) -> None:
        if self.final_error:
            return
        if self._errors:
            reason += f", after a failure: {'; '.join(map(describe, self._errors))}"
            cause = cause or self._errors[-1]
        self.final_error = kind(reason)
        self.final_error.__cause__ = cause


class _ReroutedModel(WrapperModel):
    """One model of a `FallbackModel`, which makes its request through the transports."""

    def __init__(self, wrapped: Model, tries: _Tries, is_last: bool) -> None:
        super().__init__(wrapped)
        self._tries = tries
        self._is_last = is_last

    def prepare_messages(
        self, messages: list[ModelMessage], model_request_parameters: ModelRequestParameters | None = None
    ) -> list[ModelMessage]:
        return messages  # the last transport prepares them

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        request = self._tries.request._replace(
            model=self.wrapped,
            messages=messages,
            settings=model_settings,
            parameters=model_request_parameters,
        )
        return await self._tries.send(request, self._is_last)


def _rerouted(model: Model, tries: _Tries, is_last: bool) -> Model:
    """A copy of `model` in which each model that makes requests is a `_ReroutedModel`."""
    if not model_info(model).falls_back:
        return _ReroutedModel(model, tries, is_last)
    model = copy.copy(model)
    if isinstance(model, FallbackModel):
        *others, last = model.models
        model.models = [*(_rerouted(each, tries, False) for each in others), _rerouted(last, tries, is_last)]
    elif isinstance(model, WrapperModel):
        model.wrapped = _rerouted(model.wrapped, tries, is_last)
    return model
