"""A call's arguments as data and as text: what examples are compared by, and what a classifier reads."""

from __future__ import annotations

import json
import unicodedata
from collections.abc import Mapping, Sequence
from hashlib import sha256
from typing import TYPE_CHECKING, NamedTuple

from pydantic import JsonValue
from pydantic_core import to_json

from endturn.errors import TaskDefinitionError
from endturn.values.serialise import Serialiser

if TYPE_CHECKING:
    from endturn.tasks.task import Task


class Row(NamedTuple):
    """The arguments of one call, as a model would be sent them. It has nothing that a body adds."""

    data: dict[str, JsonValue]
    attachments: str = ""
    """A digest of its files and media, if it has any."""

    @property
    def key(self) -> str:
        """The same for equal rows only."""
        return json.dumps(self.data, sort_keys=True) + self.attachments

    @property
    def loose_key(self) -> str:
        """The same for rows that differ only in letter case, spacing or a closing full stop."""
        texts = [_normalised(as_text(self.data[name])) for name in sorted(self.data)]
        return json.dumps(texts) + self.attachments


class TextSource(NamedTuple):
    """Which arguments make a row's text: those in which the examples differ."""

    varying: tuple[str, ...]
    fixed: dict[str, JsonValue]
    """The others, with the value that every example has. As text they would only drown the rest."""

    @classmethod
    def of(cls, rows: Sequence[Row]) -> TextSource:
        first = rows[0].data
        varying = [name for name in first if any(row.data.get(name) != first[name] for row in rows)]
        return cls(tuple(varying), {name: value for name, value in first.items() if name not in varying})

    def text(self, row: Row) -> str:
        if len(self.varying) == 1:
            return as_text(row.data.get(self.varying[0]))
        return as_text({name: row.data.get(name) for name in self.varying})


def read_row(task: Task[object]) -> Row:
    """The row of a task that a task function made."""
    call = task.spec.call
    assert call is not None
    serialiser = Serialiser()
    quoted = call.quoted or {}
    data: dict[str, JsonValue] = {}
    for name, value in call._replace(asked=None).arguments_as_data(task.spec.inputs).items():
        try:
            data[name] = json.loads(serialiser.as_json(name, value))
        except TaskDefinitionError:
            # Such an object reaches a model only through placeholders, such as {user.name}.
            if not (attributes := _attributes(name, quoted, serialiser)) and not call.definition.has_body:
                raise
            data[name] = attributes
    if not serialiser.attachments:
        return Row(data)
    return Row(data, _digest(serialiser.attachments))


def digest_of_additions(task: Task[object]) -> str:
    """Stands for what the task's body gave to `ask`, if anything."""
    call = task.spec.call
    if call is None or call.asked is None or not call.asked.values:
        return ""
    serialiser = Serialiser()
    values = call.arguments_as_data(task.spec.inputs)
    return _digest(
        [serialiser.as_object({name: values[name] for name in call.asked.values}), serialiser.attachments]
    )


def as_text(value: JsonValue) -> str:
    """JSON data without its punctuation."""
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        return "\n".join(f"{key}: {as_text(item)}" for key, item in value.items())
    if isinstance(value, list):
        return "\n".join(map(as_text, value))
    return json.dumps(value)


def nested(values: Mapping[tuple[str, ...], JsonValue]) -> JsonValue:
    """The JSON objects that have these values at these keys. The empty tuple stands for the whole."""
    if () in values:
        return values[()]
    firsts = dict.fromkeys(keys[0] for keys in values)
    return {
        first: nested({keys[1:]: value for keys, value in values.items() if keys[0] == first})
        for first in firsts
    }


def _attributes(name: str, quoted: Mapping[str, object], serialiser: Serialiser) -> JsonValue:
    paths = [path for path in quoted if path.startswith(f"{name}.")]
    return nested(
        {tuple(path.split(".")[1:]): json.loads(serialiser.as_json(path, quoted[path])) for path in paths}
    )


def _digest(value: object) -> str:
    return sha256(to_json(value, bytes_mode="base64", fallback=repr)).hexdigest()


def _normalised(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".!。 ")
