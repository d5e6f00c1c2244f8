"""The OpenTelemetry spans of requests to models, which pydantic-ai makes."""

from __future__ import annotations

import os
from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from functools import lru_cache
from typing import TYPE_CHECKING, Any, cast

from opentelemetry import trace
from opentelemetry.util.types import AttributeValue
from pydantic_ai.models.instrumented import InstrumentationSettings, InstrumentedModel
from pydantic_ai.models.wrapper import WrapperModel

from endturn.models.secrets import ErrorMasking

if TYPE_CHECKING:
    from pydantic_ai import RunContext
    from pydantic_ai.messages import ModelMessage, ModelResponse
    from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
    from pydantic_ai.settings import ModelSettings

_UNSET = (trace.ProxyTracerProvider, trace.NoOpTracerProvider)
# What a model span may say with content off. Whatever a later pydantic-ai adds is left out until listed.
_FACTS = (
    "gen_ai.client.",
    "gen_ai.provider.",
    "gen_ai.request.",
    "gen_ai.response.",
    "gen_ai.usage.",
    "operation.cost",
    "server.",
    "error.type",
)


def is_tracing() -> bool:
    """Whether the application has set up OpenTelemetry."""
    return not isinstance(trace.get_tracer_provider(), _UNSET)


def records_content() -> bool:
    """Whether spans may hold prompts and replies."""
    return os.environ.get("ENDTURN_TRACE_CONTENT", "").lower() in ("1", "true")


@lru_cache(maxsize=4)
def _settings(provider: trace.TracerProvider, content: bool) -> InstrumentationSettings:
    settings = InstrumentationSettings(
        tracer_provider=provider,
        include_content=content,
        include_binary_content=content,
        include_model_request_parameters=content,
    )
    if not content:
        settings.tracer = _FactsOnlyTracer(settings.tracer)
    return settings


class _FactsOnlyTracer(trace.Tracer):
    """A tracer whose spans keep only `_FACTS`.

    With content off, pydantic-ai still records the tools' schemas, and a task's labels are in those.
    """

    def __init__(self, tracer: trace.Tracer) -> None:
        self._tracer = tracer

    def start_span(self, *args: Any, **kwargs: Any) -> trace.Span:
        return cast(trace.Span, _FactsOnlySpan(self._tracer.start_span(*args, **kwargs)))

    @contextmanager
    def start_as_current_span(self, *args: Any, **kwargs: Any) -> Iterator[trace.Span]:  # type: ignore[override]
        with self._tracer.start_as_current_span(*args, **kwargs) as span:
            yield cast(trace.Span, _FactsOnlySpan(span))


class _FactsOnlySpan:
    """A span that drops every attribute but `_FACTS`."""

    def __init__(self, span: trace.Span) -> None:
        self._span = span

    def __getattr__(self, name: str) -> object:
        return getattr(self._span, name)

    def set_attribute(self, key: str, value: AttributeValue) -> None:
        self.set_attributes({key: value})

    def set_attributes(self, attributes: Mapping[str, AttributeValue]) -> None:
        self._span.set_attributes({key: v for key, v in attributes.items() if key.startswith(_FACTS)})


class _MaskingModel(WrapperModel):
    """A model that masks its key in its errors, before the span around it records them."""

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        with ErrorMasking(self.wrapped):
            return await self.wrapped.request(messages, model_settings, model_request_parameters)

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[object] | None = None,
    ) -> AsyncGenerator[StreamedResponse]:
        with ErrorMasking(self.wrapped):
            async with self.wrapped.request_stream(
                messages, model_settings, model_request_parameters, run_context
            ) as stream:
                yield stream


def traced(model: Model) -> Model:
    """The model, with a span around each request if the application has set up OpenTelemetry."""
    if not is_tracing():
        return model
    if isinstance(model, InstrumentedModel):  # the user's own settings hold
        return InstrumentedModel(_MaskingModel(model.wrapped), model.instrumentation_settings)
    return InstrumentedModel(_MaskingModel(model), _settings(trace.get_tracer_provider(), records_content()))
