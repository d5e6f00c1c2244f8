"""One call of a task function: as JSON for the queue, and as the same task again on a worker."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from endturn.distributed.wire import options, other_tasks
from endturn.distributed.wire.arguments import PromptEncoder, encode_arguments, validate_arguments
from endturn.distributed.wire.codec import NotSerialisable, decode
from endturn.distributed.wire.registry import Entry, entry_of
from endturn.errors import TaskDefinitionError
from endturn.options import Settings
from endturn.tasks.call import FunctionCall, capture_call
from endturn.tasks.prompt import earlier_tasks
from endturn.tasks.spec import TaskSpec
from endturn.tasks.task import Task

# What may be assigned to a task between `.task(...)` and its run.
_ATTRIBUTES = ("instructions", "attachments", "prompt_template", "allow_fail", "allow_skip", "plan")


def encode_call(task: Task[object]) -> dict[str, Any]:
    """All that shapes the outcome, and nothing else. Raises `TaskDefinitionError` if it cannot travel."""
    call = task.spec.call
    if call is None:
        raise TaskDefinitionError(
            f"{task.friendly_name()} cannot run on workers, which run only task functions. "
            "Make it a @task function, or make it outside `with workers(...)`."
        )
    entry = entry_of(call.definition)
    try:
        return _encoded(task, call, entry)
    except NotSerialisable as error:
        raise call.definition.refusal(f"it cannot run on workers: {error}.") from None


def _encoded(task: Task[object], call: FunctionCall, entry: Entry) -> dict[str, object]:
    spec, definition, encode = task.spec, call.definition, PromptEncoder()
    if call.bound:
        raise NotSerialisable("`self` is in this process. Make it a function or a staticmethod")
    if spec.result_validator is not definition.own.get("result_validator"):
        raise NotSerialisable("a result_validator cannot travel with a call. Give it in @task(...)")
    if any(spec.learned):
        raise NotSerialisable(
            "its examples or classifier are in this process. Call it in the body of another task"
        )
    arguments = encode_arguments(definition, spec.inputs)
    validate_arguments(definition, spec.inputs)
    # The calls that a body makes take their options from the `using` blocks around this one.
    around = call.around if definition.has_body else Settings()
    declared = TaskSpec._field_defaults | {"instructions": definition.instructions, **definition.own}
    return {
        "function": entry.name,
        "fingerprint": entry.fingerprint,
        "arguments": arguments,
        "around": options.changes(around, Settings()),
        "options": options.changes(spec.settings, around.merged(entry.layer)),
        "attributes": {
            name: encode(getattr(spec, name)) for name in _ATTRIBUTES if getattr(spec, name) != declared[name]
        },
        "parent": task.parent and task.parent.instructions,
        "earlier": [other_tasks.describe(each, encode) for each in earlier_tasks(task) if each.is_complete()],
    }


def decode_call(encoded: Mapping[str, Any], entry: Entry) -> Task[object]:
    definition = entry.definition
    around = options.with_changes(Settings(), encoded["around"])
    settings = options.with_changes(around.merged(entry.layer), encoded["options"])
    arguments = {name: parameter.default for name, parameter in definition.signature.parameters.items()}
    for name in arguments.keys() & encoded["arguments"]:
        arguments[name] = decode(encoded["arguments"][name], other_tasks.rebuild)
    call, inputs = capture_call(definition, arguments, has_self=False, around=around, copying=False)
    validate_arguments(definition, inputs)

    attributes = {
        name: decode(encoded["attributes"][name]) for name in encoded["attributes"].keys() & _ATTRIBUTES
    }
    task = Task.from_spec(call.spec(inputs, settings)._replace(**attributes))
    task.depends_on.update(map(other_tasks.rebuild, encoded["earlier"]))
    if encoded["parent"] is not None:
        task.parent = other_tasks.rebuild({"task": encoded["parent"], "state": "running"})
    return task
