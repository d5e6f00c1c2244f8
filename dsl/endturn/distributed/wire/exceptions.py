"""A worker's exception as JSON, and as an exception of the same class for the caller."""

from __future__ import annotations

import traceback
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from endturn.distributed.wire.codec import Encoder, NotSerialisable, decode
from endturn.distributed.wire.names import find_class, name_of, name_of_class

_LONGEST_CHAIN = 5


class _WithoutSecrets(Encoder):
    """An encoder that leaves out an attribute with a secret in it."""

    def secret(self, value: Any) -> Any:
        raise NotSerialisable("it holds a secret")


def encode_exception(error: BaseException, depth: int = 1) -> dict[str, Any]:
    encode = _WithoutSecrets()
    attributes, args = {}, None
    for name, value in vars(error).items():
        with suppress(NotSerialisable):  # such as an open response
            attributes[name] = encode(value)
    with suppress(NotSerialisable):
        args = encode(_arguments_of(error))
    cause = None
    if error.__cause__ is not None and depth < _LONGEST_CHAIN:
        cause = encode_exception(error.__cause__, depth + 1)
    return {
        "classes": [name_of_class(kind) or name_of(kind) for kind in type(error).__mro__],
        "text": str(error),
        "args": args,
        "attributes": attributes,
        "traceback": "".join(traceback.format_tb(error.__traceback__)),
        "cause": cause,
    }


def _arguments_of(error: BaseException) -> list[Any]:
    """What makes the same exception again."""
    if isinstance(error, ValidationError):
        problems = error.errors(include_url=False)
        for context in (problem.get("ctx", {}) for problem in problems):
            context.update(
                {key: str(value) for key, value in context.items() if isinstance(value, Exception)}
            )
        return [error.title, problems]
    if isinstance(error, OSError) and error.filename:
        return [*error.args, error.filename]
    return list(error.args)


def decode_exception(data: Mapping[str, Any]) -> Exception:
    """Of its own class, or else of the nearest base that is known here and can carry the same text."""
    error = next(_candidates(data), None)
    if error is None:
        error = Exception(data["text"])
    if name_of_class(type(error)) != data["classes"][0]:
        error.add_note(f"On the worker it was a {data['classes'][0]}.")
    if data["cause"]:
        error.__cause__ = decode_exception(data["cause"])
    return error


def _candidates(data: Mapping[str, Any]) -> Iterator[Exception]:
    for name in data["classes"]:
        kind = find_class(name)
        if kind is None or not issubclass(kind, Exception):
            continue
        for calls_constructor in (True, False):
            try:
                error = _made(kind, data, calls_constructor)
                # pydantic words some problems differently for JSON, and does not say which input it had.
                if str(error) != data["text"] and kind is not ValidationError:
                    continue
            except Exception:  # a constructor may want anything
                continue
            yield error


def _made(kind: type[Exception], data: Mapping[str, Any], calls_constructor: bool) -> Exception:
    if kind is ValidationError:
        return ValidationError.from_exception_data(*decode(data["args"]))
    if calls_constructor:
        error = kind(*decode(data["args"]))
    else:
        error = kind.__new__(kind)
        error.args = (data["text"],)
    for name, value in data["attributes"].items():
        with suppress(NotSerialisable):
            vars(error)[name] = decode(value)
    return error
