"""Turning values into prompt text that cannot pass for the prompt's own structure."""

from __future__ import annotations

import json
import re
from collections.abc import ItemsView, Iterator, KeysView, Mapping, ValuesView
from contextlib import suppress
from enum import Enum
from itertools import islice
from typing import TYPE_CHECKING, Any

from pydantic_core import SchemaSerializer, core_schema

from endturn.errors import LimitExceeded, TaskDefinitionError
from endturn.limits import MAX_CHARACTERS, MAX_VALUES
from endturn.results.labels import telling_value
from endturn.text import one_line
from endturn.values.declared import adapter_for_dataclass
from endturn.values.walk import TooLarge, Walk, is_media

if TYPE_CHECKING:
    from pydantic_ai.messages import UserContent

_ELEMENTS = "task|instructions|context|parent|earlier-tasks|memories|result-type"
# Only a `<` that could open or close one of our elements, or a chat template's token, is escaped.
# Escaping them all would change what the model copies out of code and HTML.
_DANGEROUS = re.compile(rf"<(?=[|｜]|\s*+/?\s*+(?:{_ELEMENTS})\b)", re.IGNORECASE)

_serializer = SchemaSerializer(core_schema.any_schema(), {"ser_json_inf_nan": "constants"})
_to_json = _serializer.to_json


def guard_text(text: str) -> str:
    return _DANGEROUS.sub("&lt;", text)


def guard_json(text: str) -> str:
    return _DANGEROUS.sub(r"\\u003c", text)


class Serialiser(Walk):
    """Serialises the values of one prompt, and collects their media as attachments."""

    _serializer = _serializer
    _names_enums = True

    def __init__(self) -> None:
        self.attachments: list[UserContent] = []
        self._how: dict[str, Any] = {"mode": "json", "warnings": False, "fallback": _from_numpy}
        super().__init__(self._simplify)

    def as_object(self, values: Mapping[str, Any]) -> str:
        fields = (f"{self.as_json(name, str(name))}:{self.as_json(name, v)}" for name, v in values.items())
        return f"{{{','.join(fields)}}}"

    def as_text(self, name: str, value: Any) -> str:
        """A string as it is, anything else as JSON. The caller guards the text that it goes into."""
        text = self.as_json(name, value)
        return str(json.loads(text)) if text[0] == '"' else text

    def as_json(self, name: str, value: Any) -> str:
        try:
            value = self(value)
            if self.characters > MAX_CHARACTERS:
                raise TooLarge(f"the arguments hold more than {MAX_CHARACTERS:,} characters")
            return guard_json(_to_json(value, warnings=False, fallback=_from_numpy).decode())
        except TooLarge as error:
            raise LimitExceeded(f"the argument {name!r} is too large: {error}") from None
        except ValueError as error:
            raise TaskDefinitionError(
                f"the argument {name!r} cannot be sent to a model: {one_line(str(error), 200)}. Pass JSON "
                "values, a dataclass or a pydantic model, and files as pydantic_ai.BinaryContent."
            ) from None

    def _simplify(self, value: Any, depth: int) -> Any:
        if is_media(value):
            self.attachments.append(value)
            return f"(attachment {len(self.attachments)})"
        if isinstance(value, set | frozenset):
            items = self(list(value), depth)
            return sorted(items, key=lambda item: _to_json(item, warnings=False))
        if isinstance(value, tuple) and hasattr(value, "_asdict"):
            return self(value._asdict(), depth)
        if isinstance(value, Enum) and self._names_enums and not isinstance(value.value, str) and value.name:
            return " ".join(filter(None, (value.name, telling_value(value))))
        if isinstance(value, KeysView | ValuesView | ItemsView | range):
            return self(list(islice(value, MAX_VALUES + 1)), depth)
        if type(value).__name__ in ("NAType", "NaTType"):  # pandas' missing values
            return None
        if isinstance(value, Iterator):
            raise ValueError(f"reading a {type(value).__name__} would use it up, so make it a list")
        return value

    def _record(self, value: Any, names: list[str], depth: int) -> Any:
        """A field is simplified only if its class neither hides it nor has its own way to serialise it."""
        declared = adapter_for_dataclass(value.__class__)

        def dump(record: Any, only: str | None = None) -> Any:
            include = {only} if only else None
            if declared:
                return declared.dump_python((record,), include=include and {0: include}, **self._how)[0]
            return self.as_data(record, include)

        if declared:
            with suppress(ValueError, TypeError):
                names = [name for name in names if dump(value, name)]
        new = super()._record(value, names, depth)
        if new is value and not declared:
            return value
        try:
            data = dump(value)
            for name in names:
                old, simpler = getattr(value, name, None), getattr(new, name, None)
                if simpler is old:
                    continue
                usual = self.as_data(old)
                if getattr(value, "__pydantic_root_model__", False):
                    return simpler if data == usual else data
                if isinstance(data, dict):
                    data |= {key: simpler for key, sent in dump(value, name).items() if sent == usual}
        except (ValueError, TypeError):  # it holds something that has a JSON form only once simplified
            return dump(new)
        return data

    def as_data(self, value: Any, include: set[str] | None = None) -> Any:
        return self._serializer.to_python(value, include=include, **self._how)


def _from_numpy(value: Any) -> Any:
    """numpy's values, as the Python values that they stand for."""
    kind = type(value)
    if kind.__module__ == "numpy" and hasattr(value, "tolist"):
        return (value.astype(str) if value.dtype.kind in "mM" else value).tolist()  # or times become ints
    raise ValueError(f"a {kind.__name__} has no JSON form")
