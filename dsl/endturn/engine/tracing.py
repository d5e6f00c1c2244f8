"""The OpenTelemetry span of a task. Its requests have pydantic-ai's spans beneath it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial

from opentelemetry import trace

from endturn.errors import EndTurnError
from endturn.models.tracing import is_tracing, records_content
from endturn.tasks.inputs import result_as_declared
from endturn.tasks.task import Task
from endturn.values.serialise import Serialiser

_UNTRACED = nullcontext(lambda: None)


def task_span(task: Task[object]) -> AbstractContextManager[Callable[[], None]]:
    """A block that is the task's span. It gives a function that writes the task's state and usage to it."""
    return _span(task) if is_tracing() else _UNTRACED


@contextmanager
def _span(task: Task[object]) -> Iterator[Callable[[], None]]:
    # Not friendly_name(), nor an error's text: either may quote the prompt.
    name = f"task {task.name}" if task.name else "task"
    tracer = trace.get_tracer("endturn")
    with tracer.start_as_current_span(name, record_exception=False, set_status_on_exception=False) as span:
        yield partial(_describe, task, span)


def _describe(task: Task[object], span: trace.Span) -> None:
    facts: dict[str, str | int] = {
        "task.id": task.id,
        "task.name": task.name or "",
        "task.state": task.state.value,
        "task.attempts": _attempts(task),
        "usage.requests": task.usage.requests,
        "usage.input_tokens": task.usage.input_tokens,
        "usage.output_tokens": task.usage.output_tokens,
    }
    if records_content():
        facts["task.instructions"] = task.instructions
        if task.is_successful():
            facts["task.result"] = _result_as_json(task)
        elif task.error:
            facts["task.error"] = task.error
    span.set_attributes({f"endturn.{key}": value for key, value in facts.items()})
    if task.outcome and task.outcome.failure:
        span.set_attribute("error.type", type(task.outcome.raised or task.outcome.failure).__name__)
        span.set_status(trace.StatusCode.ERROR)


def _attempts(task: Task[object]) -> int:
    """The replies that were rejected, and the one that was accepted."""
    was_accepted = task.source == "model" and not task.is_failed()
    return len(task.attempts) + was_accepted


def _result_as_json(task: Task[object]) -> str:
    try:
        return Serialiser().as_json("result", result_as_declared(task))
    except EndTurnError:  # a trace must not fail the task
        return "(not serialisable)"
