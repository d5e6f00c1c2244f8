"""One call of a task function: as JSON for the queue, and as the same task again on a worker."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from endturn.distributed.wire import options
from endturn.distributed.wire.arguments import PromptEncoder, encode_arguments, validate_arguments
from endturn.distributed.wire.codec import NotSerialisable, decode
from endturn.distributed.wire.registry import Entry, entry_of
from endturn.distributed.wire.stand_ins import StandIn, describe
from endturn.errors import TaskDefinitionError
from endturn.functions.call import FunctionTask
from endturn.options import Settings
from endturn.scope import Scope
from endturn.tasks.state import in_order
from endturn.tasks.task import Task

# What may be assigned to a task between `.task(...)` and its run.
_ATTRIBUTES = ("instructions", "attachments", "prompt_template", "allow_fail", "allow_skip", "plan")


def encode_call(task: Task[Any]) -> dict[str, Any]:
    """All that shapes the outcome, and nothing else. Raises `TaskDefinitionError` if it cannot travel."""
    if not isinstance(task, FunctionTask):
        raise TaskDefinitionError(
            f"{task.friendly_name()} cannot run on workers, which run only task functions. "
            "Make it a @task function, or make it outside `with workers(...)`."
        )
    entry = entry_of(task.definition)
    try:
        return _encoded(task, entry)
    except NotSerialisable as error:
        raise task.definition.refusal(f"it cannot run on workers: {error}.") from None


def _encoded(task: FunctionTask, entry: Entry) -> dict[str, Any]:
    definition, encode = task.definition, PromptEncoder()
    if task._hidden:
        raise NotSerialisable("`self` is in this process. Make it a function or a staticmethod")
    if task.result_validator is not definition.own.get("result_validator"):
        raise NotSerialisable("a result_validator cannot travel with a call. Give it in @task(...)")
    arguments = encode_arguments(task)
    validate_arguments(task)
    # The calls that a body makes take their options from the `using` blocks around this one.
    around = task._around if definition.has_body else Settings()
    declared = {"instructions": definition.instructions, **definition.own}
    earlier = task._prerequisites() - {link.task for link in task._inputs.links}
    return {
        "function": entry.name,
        "fingerprint": entry.fingerprint,
        "arguments": arguments,
        "around": options.changes(around, Settings()),
        "options": options.changes(task._settings, around.merged(entry.layer)),
        "attributes": {
            name: encode(getattr(task, name))
            for name in _ATTRIBUTES
            if getattr(task, name) != declared.get(name, getattr(Task, name, None))
        },
        "parent": task.parent and task.parent.instructions,
        "earlier": [describe(each, encode) for each in in_order(earlier) if each.is_complete()],
    }


def decode_call(call: Mapping[str, Any], entry: Entry) -> FunctionTask:
    around = options.with_changes(Settings(), call["around"])
    settings = options.with_changes(around.merged(entry.layer), call["options"])
    arguments = {
        name: decode(call["arguments"][name], StandIn) if name in call["arguments"] else parameter.default
        for name, parameter in entry.definition.signature.parameters.items()
    }
    parent = None if call["parent"] is None else StandIn({"task": call["parent"], "state": "running"})
    task = FunctionTask(entry.definition, arguments, False, Scope(around, parent), settings, copying=False)
    validate_arguments(task)
    task.depends_on.update(map(StandIn, call["earlier"]))
    for name in call["attributes"].keys() & _ATTRIBUTES:
        setattr(task, name, decode(call["attributes"][name]))
    return task
