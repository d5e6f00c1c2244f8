"""On a worker, the caller's other tasks: just enough of each to give the same prompt and arguments."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from typing import Any

from endturn.distributed.wire.codec import Encoder, decode
from endturn.errors import TaskFailed
from endturn.options import Settings
from endturn.tasks.detached import DetachedResult, TypeSummary
from endturn.tasks.inputs import Inputs, result_as_data, result_as_declared
from endturn.tasks.outcome import Outcome
from endturn.tasks.prompt import outcome_of
from endturn.tasks.spec import TaskSpec
from endturn.tasks.state import TaskState
from endturn.tasks.task import Task
from endturn.values.serialise import Serialiser


def describe(task: Task[object], encode: Encoder) -> dict[str, object]:
    """A finished task, as a later one's model is told of it."""
    return _described(task, encode, _as_the_model_sees_it)


def _as_the_model_sees_it(task: Task[object]) -> object:
    """As its declared type, since the worker's copy has none to leave a subclass's fields out by."""
    return json.loads(Serialiser().as_json("depends_on", result_as_declared(task)))


def _described(
    task: Task[object], encode: Encoder, result_of: Callable[[Task[object]], object]
) -> dict[str, object]:
    described = outcome_of(task, result_of)
    return {**described, "state": task.state.value, "result": encode(described.get("result"))}


def describe_argument(task: Task[object], encode: Encoder) -> dict[str, object]:
    """Also its value, where a body gets something else than the model does: a label, or an iterator."""
    described, result = _described(task, encode, result_as_data), task.spec.result
    if task.outcome and task.is_successful():
        if result.labels:
            described["value"] = encode(task.outcome.value)
        elif result.item:
            described["iterator"] = "async" if result.is_async else "sync"
    return described


def rebuild(described: Mapping[str, Any]) -> Task[object]:
    """A task that has the described outcome, and nothing else."""
    data, iterator = decode(described.get("result")), described.get("iterator")
    result = DetachedResult(TypeSummary(is_iterator=bool(iterator), is_async=iterator == "async"), data)
    task = Task.from_spec(TaskSpec(described["task"], result, Settings(), Inputs({}), described["task"]))
    state = TaskState(described["state"])
    if "error" in described:
        task.finish(Outcome.failed(TaskFailed(described["error"])))
    elif state is not TaskState.RUNNING:
        task.finish(Outcome(state, decode(described["value"]) if "value" in described else data))
    return task
