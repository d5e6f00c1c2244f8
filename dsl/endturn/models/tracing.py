"""The OpenTelemetry spans of requests to models, which pydantic-ai makes."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, Literal, cast

from opentelemetry import trace
from opentelemetry.util.types import AttributeValue
from pydantic_ai.models.instrumented import InstrumentationSettings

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


def model_instrumentation() -> InstrumentationSettings | Literal[False]:
    """What pydantic-ai takes as `instrument=`."""
    return is_tracing() and _settings(trace.get_tracer_provider(), records_content())
