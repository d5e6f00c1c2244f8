"""How a task ended on a worker: as JSON, and as the same ending of the caller's task."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from endturn.distributed.wire.codec import Encoder, NotSerialisable, as_text, decode
from endturn.distributed.wire.exceptions import decode_exception, encode_exception
from endturn.errors import Attempt, InvalidResult, TaskFailed
from endturn.results.labels import name_as_text
from endturn.results.result_type import explain
from endturn.tasks.state import TaskState
from endturn.tasks.task import Task
from endturn.usage import Usage


def encode_outcome(task: Task[Any], worker: str) -> dict[str, Any]:
    outcome: dict[str, Any] = {
        "state": task.state.value,
        "worker": worker,
        "task": task.id,
        "usage": task.usage.to_data(),
        "attempts": task.attempts,
        "probabilities": _probabilities_by_name(task),
    }
    if task.is_successful():
        try:
            value = task._type.as_data(task._value)  # a label by its name, so that it comes back by identity
            outcome |= {"result": Encoder()(value), "checkable": _problem(task, task._value) is None}
        except NotSerialisable as error:
            failure = InvalidResult(f"its result cannot travel back from the worker: {error}")
            outcome |= {"state": TaskState.FAILED.value, **_failure(failure, str(failure))}
    elif task._failure is not None:
        outcome |= _failure(task._failure, task.error or "", crashed=task._crash is not None)
    return outcome


def encode_refusal(error: Exception, worker: str) -> dict[str, Any]:
    """The outcome of a row that the worker could not make a task of."""
    return {"state": TaskState.FAILED.value, "worker": worker, "refusal": encode_exception(error)}


def _failure(failure: TaskFailed, text: str, crashed: bool = False) -> dict[str, Any]:
    # Its own text names the worker's task. `Task.error` is that text before the name was added.
    return {"failure": encode_exception(failure) | {"text": text, "args": [text]}, "crashed": crashed}


def _probabilities_by_name(task: Task[Any]) -> dict[str, float] | None:
    labels = task._type.labels
    if not (labels and task.probabilities):
        return None
    names = {id(label): name for label, name in zip(labels.labels, labels.names, strict=True)}
    return {name_as_text(names.get(id(key), key)): odds for key, odds in task.probabilities.items()}


def _problem(task: Task[Any], value: Any) -> str | None:
    """A type with a validator that reads only raw input has a problem even with its own values."""
    try:
        task._type.check(value)
    except ValueError as error:
        return explain(error)
    except (TypeError, AttributeError) as error:
        return str(error)
    return None


def apply_outcome(task: Task[Any], outcome: Mapping[str, Any]) -> None:
    if "refusal" in outcome:
        raise decode_exception(outcome["refusal"])
    task.usage = Usage.from_data(outcome["usage"])
    task.attempts = [Attempt(*each) for each in outcome["attempts"]]
    task.probabilities = task._type.probabilities(outcome["probabilities"] or {})
    if outcome["state"] == TaskState.SUCCESSFUL:
        task._succeed(_result(task, outcome))
    elif outcome["state"] == TaskState.SKIPPED:
        task._move_to(TaskState.SKIPPED)
    else:
        _fail(task, outcome)


def _result(task: Task[Any], outcome: Mapping[str, Any]) -> Any:
    try:
        value = decode(outcome["result"])
        value = task._type.decode(value, by_name=True) if task._type.labels else value
        problem = _problem(task, value) if outcome["checkable"] else None
    except ValueError as error:
        problem = explain(error)
    if problem:
        raise InvalidResult(f"the worker {outcome['worker']} sent no valid {task._type}: {problem}")
    return value


def _fail(task: Task[Any], outcome: Mapping[str, Any]) -> None:
    data = json.loads(as_text(outcome["failure"]).replace(f"Task {outcome['task']}", f"Task {task.id}"))
    failure = decode_exception(data)
    assert isinstance(failure, TaskFailed)
    cause = link = failure.__cause__
    while link is not None:
        if isinstance(link, TaskFailed):
            link.task = task  # the nested task that failed stays on the worker
        link = link.__cause__
    task._fail(failure)
    if outcome["crashed"] and cause is not None:
        cause.add_note(f"Raised on the worker {outcome['worker']}:\n{data['cause']['traceback'].rstrip()}")
        task._crash = cause
