"""How a task ended on a worker: as JSON, and as the same `Outcome` for the caller's task."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from endturn.distributed.wire.codec import Encoder, NotSerialisable, as_text, decode
from endturn.distributed.wire.exceptions import decode_exception, encode_exception
from endturn.errors import Attempt, InvalidResult, TaskFailed
from endturn.results.label_type import LabelType
from endturn.results.result_type import explain
from endturn.results.scored import Scored
from endturn.tasks.outcome import Answer, Outcome, Probabilities
from endturn.tasks.state import TaskState
from endturn.tasks.task import Task
from endturn.usage import Usage


def encode_outcome(task: Task[object], worker: str) -> dict[str, object]:
    outcome = task.outcome or Outcome.failed(TaskFailed("it was cancelled on the worker"))
    probabilities = (outcome.answer and outcome.answer.probabilities) or {}
    encoded: dict[str, object] = {
        "state": outcome.state.value,
        "worker": worker,
        "task": task.id,
        "usage": task.usage.to_data(),
        "attempts": task.attempts,
        "probabilities": probabilities.get("result"),
        "source": outcome.source,
        "model": outcome.model_name,
    }
    if outcome.failure is not None:
        return encoded | _encode_failure(outcome)
    if outcome.state is TaskState.SKIPPED:
        return encoded
    try:
        return encoded | _encode_result(task, outcome.value)
    except NotSerialisable as error:
        failure = InvalidResult(f"its result cannot travel back from the worker: {error}")
        return encoded | _encode_failure(Outcome.failed(failure))


def encode_refusal(error: Exception, worker: str) -> dict[str, object]:
    """The outcome of a row that the worker could not make a task of."""
    return {"state": TaskState.FAILED.value, "worker": worker, "refusal": encode_exception(error)}


def _encode_result(task: Task[object], value: object) -> dict[str, object]:
    """A label goes by its name, so that it comes back by identity."""
    result = task.spec.result
    if result.labels is None:
        return {"result": Encoder()(value)}
    encoded = {"result": Encoder()(result.to_raw(value))}
    if isinstance(value, Scored) and isinstance(result, LabelType):  # a body's or a validator's has no answer
        encoded["probabilities"] = {result.key_of(label): p for label, p in value.probabilities.items()}
    return encoded


def _encode_failure(outcome: Outcome) -> dict[str, object]:
    assert outcome.failure is not None
    # Its own text names the worker's task. `error` is that text before the name was added.
    failure = encode_exception(outcome.failure) | {"text": outcome.error, "args": [outcome.error]}
    return {"state": TaskState.FAILED.value, "failure": failure, "crashed": outcome.raised is not None}


def decode_outcome(task: Task[object], encoded: Mapping[str, Any]) -> Outcome:
    """Also gives the task the usage and attempts of its run on the worker."""
    if "refusal" in encoded:
        raise decode_exception(encoded["refusal"])
    task.usage = Usage.from_data(encoded["usage"])
    task.attempts = [Attempt(*each) for each in encoded["attempts"]]
    if encoded["state"] == TaskState.SUCCESSFUL:
        probabilities = {"result": encoded["probabilities"]} if encoded["probabilities"] else None
        value = _decode_result(task, encoded, probabilities)
        outcome = Outcome.success(value, answer=Answer(None, probabilities))
    elif encoded["state"] == TaskState.SKIPPED:
        outcome = Outcome.skipped()
    else:
        outcome = _decode_failure(task, encoded)
    return outcome._replace(source=encoded.get("source"), model_name=encoded.get("model"))


def _decode_result(
    task: Task[object], encoded: Mapping[str, Any], probabilities: Probabilities | None
) -> object:
    result, context = task.spec.result, task.spec.call_context(probabilities)
    try:
        value = decode(encoded["result"])
        if result.labels:
            return result.decode(value, by_name=True, context=context)
        result.recheck(value)
    except ValueError as error:
        raise InvalidResult(
            f"the worker {encoded['worker']} sent no valid {result}: {explain(error)}"
        ) from None
    return value


def _decode_failure(task: Task[object], encoded: Mapping[str, Any]) -> Outcome:
    data = json.loads(as_text(encoded["failure"]).replace(f"Task {encoded['task']}", f"Task {task.id}"))
    failure = decode_exception(data)
    assert isinstance(failure, TaskFailed)
    cause = link = failure.__cause__
    while link is not None:
        if isinstance(link, TaskFailed):
            link.task = task  # the nested task that failed stays on the worker
        link = link.__cause__
    if not encoded["crashed"] or cause is None:
        return Outcome.failed(failure)
    cause.add_note(f"Raised on the worker {encoded['worker']}:\n{data['cause']['traceback'].rstrip()}")
    return Outcome.failed(failure, raised=cause)
