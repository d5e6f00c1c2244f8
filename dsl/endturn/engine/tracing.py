"""OpenTelemetry spans: one a task, with pydantic-ai's model spans beneath."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import lru_cache
from typing import Any, Literal, cast

from opentelemetry import trace
from opentelemetry.util.types import AttributeValue
from pydantic_ai.models.instrumented import InstrumentationSettings
from pydantic_core import to_json

from endturn.tasks.task import Task

_UNTRACED = nullcontext()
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


def _records_content() -> bool:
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
    """With content off, pydantic-ai still records the tools' schemas, and a task's labels are in those."""

    def __init__(self, tracer: trace.Tracer) -> None:
        self._tracer = tracer

    def start_span(self, *args: Any, **kwargs: Any) -> trace.Span:
        return cast(trace.Span, _FactsOnlySpan(self._tracer.start_span(*args, **kwargs)))

    @contextmanager
    def start_as_current_span(self, *args: Any, **kwargs: Any) -> Iterator[trace.Span]:  # type: ignore[override]
        with self._tracer.start_as_current_span(*args, **kwargs) as span:
            yield cast(trace.Span, _FactsOnlySpan(span))


class _FactsOnlySpan:
    def __init__(self, span: trace.Span) -> None:
        self._span = span

    def __getattr__(self, name: str) -> Any:
        return getattr(self._span, name)

    def set_attribute(self, key: str, value: AttributeValue) -> None:
        self.set_attributes({key: value})

    def set_attributes(self, attributes: Mapping[str, AttributeValue]) -> None:
        self._span.set_attributes({key: v for key, v in attributes.items() if key.startswith(_FACTS)})


def model_instrumentation() -> InstrumentationSettings | Literal[False]:
    provider = trace.get_tracer_provider()
    return False if isinstance(provider, _UNSET) else _settings(provider, _records_content())


def task_span(task: Task[Any]) -> AbstractContextManager[None]:
    return _UNTRACED if isinstance(trace.get_tracer_provider(), _UNSET) else _span(task)


@contextmanager
def _span(task: Task[Any]) -> Iterator[None]:
    # Not friendly_name(), nor an error's text: either may quote the prompt.
    name = f"task {task.name}" if task.name else "task"
    tracer = trace.get_tracer("endturn")
    with tracer.start_as_current_span(name, record_exception=False, set_status_on_exception=False) as span:
        try:
            yield
        finally:
            facts: dict[str, str | int] = {
                "task.id": task.id,
                "task.name": task.name or "",
                "task.state": task.state.value,
                "task.attempts": _attempts(task),
                "usage.requests": task.usage.requests,
                "usage.input_tokens": task.usage.input_tokens,
                "usage.output_tokens": task.usage.output_tokens,
            }
            if _records_content():
                facts["task.instructions"] = task.instructions
                if task.is_successful():
                    facts["task.result"] = _result_as_json(task)
                elif task.error:
                    facts["task.error"] = task.error
            span.set_attributes({f"endturn.{key}": value for key, value in facts.items()})
            if task._failure is not None:
                span.set_attribute("error.type", type(task._crash or task._failure).__name__)
                span.set_status(trace.StatusCode.ERROR)


def _attempts(task: Task[Any]) -> int:
    """The replies that were refused, and the one that was accepted."""
    asked = (
        task.usage.requests > 0 or task.usage.total_tokens > 0
    )  # a packed row has only its share of tokens
    return len(task.attempts) + (asked and (task.is_successful() or task.is_skipped()))


def _result_as_json(task: Task[Any]) -> str:
    try:
        return to_json(task._as_input(as_data=True), serialize_unknown=True, bytes_mode="base64").decode()
    except ValueError:  # a trace must not fail the task
        return "(not serialisable)"
