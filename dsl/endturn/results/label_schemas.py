"""How a choice among labels is described to a model. Cache keys hash these schemas."""

from __future__ import annotations

import re
from enum import Enum

from endturn.json_schemas import Schema, as_json
from endturn.results.enum_docstrings import member_docstring
from endturn.results.labels import Labels, Name, telling_value

# Providers cap an enum's size: OpenAI limits its total length above 250 values.
LARGEST_ENUM = 250
_PLAIN_WORD = re.compile(r"[\w./-]+")
_JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}


class LabelSchemas:
    """The JSON schemas of one choice. `declared` is pydantic's own, if `Annotated` adds to the type."""

    def __init__(self, labels: Labels, is_optional: bool, declared: Schema) -> None:
        self._labels = labels
        self._is_optional = is_optional
        self._declared: Schema = {**declared.get("anyOf", [{}])[0], **declared}
        self._details = list(map(_detail, labels.labels, labels.descriptions))

    def by_index(self) -> Schema:
        last = len(self._labels.labels) - 1
        legend = self.legend(by_name=False)
        return self._whole({"type": "integer", "minimum": 0, "maximum": last, "description": legend})

    def by_name(self) -> Schema:
        """For a language model: an enum, with any descriptions in a legend beside it."""
        if len(self._labels.names) > LARGEST_ENUM:
            one = self._any_name()
        elif any(self._details):
            one = self._enum()
        else:
            return self._whole(self._enum())
        return self._whole({**one, "description": self.legend(by_name=True)})

    def for_scoring(self) -> Schema:
        """For a model that scores each label: all of them, each with its own description."""
        if not any(self._details):
            return self._whole(self._enum())
        options = [
            {"const": name, "description": detail} if detail else {"const": name}
            for name, detail in zip(self._labels.names, self._details, strict=True)
        ]
        return self._whole({"anyOf": options})

    def legend(self, by_name: bool) -> str:
        """The labels in words, such as `Index of: 0=spam 1=ham`."""
        entries = ["One of:" if by_name else "Index of:"]
        for index, (name, detail) in enumerate(zip(self._labels.names, self._details, strict=True)):
            entry = _quoted(name) if by_name else f"{index}={_quoted(name)}"
            entries.append(f"{entry}: {detail}" if detail else entry)
        separator = "\n" if any(self._details) else " "
        return separator.join(entries)

    def _json_types(self) -> list[str]:
        return list(dict.fromkeys(_JSON_TYPES.get(type(name), "string") for name in self._labels.names))

    def _any_name(self) -> Schema:
        options = [{"type": kind} for kind in self._json_types()]
        return options[0] if len(options) == 1 else {"anyOf": options}

    def _enum(self) -> Schema:
        names = list(self._labels.names)
        match self._json_types():
            case ["boolean"] if len(names) == 2:
                return {"type": "boolean"}
            case [kind]:
                return {"type": kind, "enum": names}
        return {"enum": names}

    def _whole(self, schema: Schema) -> Schema:
        """The schema of the result, from that of one label."""
        declared = self._declared
        notes = [declared.get("description") or self._enum_docstring(), schema.pop("description", None)]
        if self._labels.many:
            schema = {"type": "array", "items": schema}
            if not self._labels.allow_empty:
                schema["minItems"] = 1
            schema |= {key: declared[key] for key in ("minItems", "maxItems") if key in declared}
        if self._is_optional:
            schema = {"anyOf": [schema, {"type": "null"}]}
        if any(notes):
            schema["description"] = "\n".join(filter(None, notes))
        return schema

    def _enum_docstring(self) -> str | None:
        first = self._labels.labels[0]
        return vars(type(first)).get("__doc__") if isinstance(first, Enum) else None


def _detail(label: object, description: str | None) -> str:
    """What is said of a label beside its name, on one line."""
    value = telling_value(label) if isinstance(label, Enum) else None
    parts = filter(None, (value, description or member_docstring(label)))
    return " ".join(" ".join(parts).split())


def _quoted(name: Name) -> str:
    return name if isinstance(name, str) and _PLAIN_WORD.fullmatch(name) else as_json(name)
