"""A call's arguments on their way to a worker."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from pydantic import ConfigDict, PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import SchemaError

from endturn.distributed.wire.codec import Encoder, NotSerialisable
from endturn.distributed.wire.other_tasks import describe_argument
from endturn.functions.definition import Definition
from endturn.results.result_type import explain
from endturn.tasks.inputs import Inputs
from endturn.tasks.task import Task


class PromptEncoder(Encoder):
    """For values that only a model will see. To a model a secret is a mask, so a mask is what travels."""

    def secret(self, value: Any) -> Any:
        content = value.get_secret_value()
        return content and (b"*" if isinstance(content, bytes) else "*")

    def task(self, task: Task[Any]) -> Any:
        return describe_argument(task, self) if task.is_complete() else None


class _BodyEncoder(PromptEncoder):
    """For values that a body gets, to which a secret's mask would be no use."""

    def secret(self, value: Any) -> Any:
        raise NotSerialisable(
            "it holds a secret, which would be written to the database. Have the body read it on the worker"
        )


def encode_arguments(definition: Definition, inputs: Inputs) -> dict[str, Any]:
    encoded = {}
    encode = _BodyEncoder() if definition.has_body else PromptEncoder()
    for name, value in inputs.values.items():
        try:
            encoded[name] = encode(value)
        except NotSerialisable as error:
            # Such as a client or a key: the worker has the same default.
            if value is not definition.signature.parameters[name].default:
                raise NotSerialisable(f"the argument {name!r} cannot travel: {error}") from None
    return encoded


def validate_arguments(definition: Definition, inputs: Inputs) -> None:
    """Check each argument that is known by now against its annotation. None is converted."""
    unknown = {link.name for link in inputs.links if link.task.is_incomplete() or link.task.is_failed()}
    parameters, adapters = definition.signature.parameters, _adapters(definition)
    for name, value in inputs.resolved().items():
        if name in adapters and name not in unknown and value is not parameters[name].default:
            try:
                adapters[name].validate_python(value.tolist() if type(value).__module__ == "numpy" else value)
            except ValidationError as error:
                raise NotSerialisable(
                    f"an argument does not fit its annotation: {explain(error, name)}"
                ) from None
            except (TypeError, AttributeError):
                pass  # a validator that reads only raw input, and was given the finished value


@lru_cache(maxsize=1024)
def _adapters(definition: Definition) -> dict[str, TypeAdapter[Any]]:
    adapters = {}
    for name, parameter in definition.signature.parameters.items():
        annotation = definition.annotations[name]
        if parameter.kind is parameter.VAR_POSITIONAL:
            annotation = tuple[annotation, ...]  # type: ignore[valid-type]
        elif parameter.kind is parameter.VAR_KEYWORD:
            annotation = dict[str, annotation]  # type: ignore[valid-type]
        for config in (ConfigDict(arbitrary_types_allowed=True), None):  # a model refuses any config
            try:
                adapter = TypeAdapter[Any](annotation, config=config)
            except (PydanticUserError, SchemaError):
                continue  # such as a Protocol, which cannot be checked
            if adapter.pydantic_complete:
                adapters[name] = adapter
            break
    return adapters
