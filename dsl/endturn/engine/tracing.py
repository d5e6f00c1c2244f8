"""OpenTelemetry spans: one a task, with pydantic-ai's model spans beneath."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import lru_cache
from typing import Any, Literal

from opentelemetry import trace
from pydantic_ai.models.instrumented import InstrumentationSettings
from pydantic_core import to_json

from endturn.tasks.task import Task

_UNTRACED = nullcontext()
_UNSET = (trace.ProxyTracerProvider, trace.NoOpTracerProvider)


def _records_content() -> bool:
    return os.environ.get("ENDTURN_TRACE_CONTENT", "").lower() in ("1", "true")


@lru_cache(maxsize=4)
def _settings(provider: trace.TracerProvider, content: bool) -> InstrumentationSettings:
    return InstrumentationSettings(
        tracer_provider=provider, include_content=content, include_binary_content=content
    )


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
                "task.attempts": len(task.attempts) + (task.is_successful() and task.usage.requests > 0),
                "usage.requests": task.usage.requests,
                "usage.input_tokens": task.usage.input_tokens,
                "usage.output_tokens": task.usage.output_tokens,
            }
            if _records_content():
                facts["task.instructions"] = task.instructions
                if task.is_successful():
                    facts["task.result"] = to_json(
                        task._as_input(as_data=True), serialize_unknown=True
                    ).decode()
                elif task.error:
                    facts["task.error"] = task.error
            span.set_attributes({f"endturn.{key}": value for key, value in facts.items()})
            if task._failure is not None:
                span.set_attribute("error.type", type(task._crash or task._failure).__name__)
                span.set_status(trace.StatusCode.ERROR)
