"""Turning values into prompt text that cannot pass for the prompt's own structure."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping

from endturn.errors import LimitExceeded, TaskDefinitionError
from endturn.limits import MAX_CHARACTERS
from endturn.text import one_line
from endturn.values.declared import declare
from endturn.values.encoder import Encoder
from endturn.values.walk import TooLarge

_ELEMENTS = "task|instructions|context|parent|earlier-tasks|memories|result-type"
# Only a `<` that could open or close one of our elements, or a chat template's token, is escaped.
# Escaping them all would change what the model copies out of code and HTML.
_DANGEROUS = re.compile(rf"<(?=[|｜]|\s*+/?\s*+(?:{_ELEMENTS})\b)", re.IGNORECASE)


def guard_text(text: str) -> str:
    return _DANGEROUS.sub("&lt;", text)


def guard_json(text: str) -> str:
    return _DANGEROUS.sub(r"\\u003c", text)


class Serialiser:
    """Serialises the values of one prompt, and collects their media as attachments.

    A value goes as its own class, unless it is wrapped in a `Typed`.
    """

    def __init__(self) -> None:
        self._encoder = Encoder()
        self._undeclared = declare(object)
        self.attachments = self._encoder.attachments

    def as_object(self, values: Mapping[str, object]) -> str:
        encoded = {str(name): self._encoded(name, value) for name, value in values.items()}
        try:
            return guard_json(self._encoder.dumper.to_json(encoded))
        except ValueError:
            for name, value in encoded.items():
                self._written(name, {name: value})  # this raises, naming the argument
            raise

    def as_text(self, name: str, value: object) -> str:
        """A string as it is, anything else as JSON. The caller guards the text that it goes into."""
        text = self.as_json(name, value)
        return str(json.loads(text)) if text[0] == '"' else text

    def as_json(self, name: str, value: object) -> str:
        return guard_json(self._written(name, self._encoded(name, value)))

    def _encoded(self, name: str, value: object) -> object:
        try:
            encoded = self._encoder.encode(value, self._undeclared)
            if self._encoder.characters > MAX_CHARACTERS:
                raise TooLarge(f"the arguments hold more than {MAX_CHARACTERS:,} characters")
        except TooLarge as error:
            raise LimitExceeded(f"the argument {name!r} is too large: {error}") from None
        except ValueError as error:
            raise _cannot_send(name, error) from None
        return encoded

    def _written(self, name: str, encoded: object) -> str:
        try:
            return self._encoder.dumper.to_json(encoded)
        except ValueError as error:
            raise _cannot_send(name, error) from None


def _cannot_send(name: str, error: ValueError) -> TaskDefinitionError:
    return TaskDefinitionError(
        f"the argument {name!r} cannot be sent to a model: {one_line(str(error), 200)}. Pass JSON "
        "values, a dataclass or a pydantic model, and files as pydantic_ai.BinaryContent."
    )
