"""Writing out the `$ref`s of a JSON schema, for models that do not follow them."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator

from endturn.json_schemas import Schema, subschema

_LARGEST_GROWTH = 4
"""How many times longer than the original a schema may become."""
_ALWAYS_SMALL = 20_000

_ONE = ("items", "additionalProperties", "propertyNames", "contentSchema", "not")
_LISTED = ("anyOf", "oneOf", "allOf", "prefixItems")
_NAMED = ("properties", "patternProperties")


class _TooLarge(Exception):
    """Writing out the references would take more than its allowance."""


def inline_references(schema: Schema) -> Schema:
    """The schema with all but its recursive references written out. As it is, if that would be huge."""
    if not schema.get("$defs"):
        return schema
    try:
        return _Inliner(schema).document()
    except _TooLarge:
        return schema


class _Inliner:
    """Writes out one schema."""

    def __init__(self, document: Schema) -> None:
        self._document = document
        self._targets = {f"#/$defs/{name}": each for name, each in document["$defs"].items()}
        self._recursive = {each for each in self._targets if each in self._reached_from(each)}
        self._allowance = max(_ALWAYS_SMALL, _LARGEST_GROWTH * len(json.dumps(document)))

    def document(self) -> Schema:
        root = self._inline({key: value for key, value in self._document.items() if key != "$defs"})
        kept = {
            reference.removeprefix("#/$defs/"): self._inline(target)
            for reference, target in self._targets.items()
            if reference in self._recursive
        }
        return {**root, "$defs": kept} if kept else root

    def _reached_from(self, reference: str) -> set[str]:
        reached: set[str] = set()
        waiting = [reference]
        while waiting:
            found = set(_references(self._targets.get(waiting.pop(), {}))) - reached
            reached |= found
            waiting += found
        return reached

    def _inline(self, schema: Schema) -> Schema:
        reference = schema.get("$ref")
        if reference in self._targets and reference not in self._recursive:
            target = self._targets[reference]
            self._allowance -= len(json.dumps(target))
            if self._allowance < 0:
                raise _TooLarge
            # A field's description must not hide the enum's, which says what its values mean.
            descriptions = dict.fromkeys(filter(None, (schema.get("description"), target.get("description"))))
            schema = subschema(schema, self._document)
            del schema["$defs"]
            if descriptions:
                schema["description"] = "\n".join(descriptions)
        inlined = _with_parts(schema, self._inline)
        if "discriminator" in inlined:  # its mapping names the references
            inlined["discriminator"] = {"propertyName": inlined["discriminator"]["propertyName"]}
        return inlined


def _with_parts(schema: Schema, convert: Callable[[Schema], Schema]) -> Schema:
    """A copy with each schema directly inside it converted. Defaults and examples are data, and stay."""

    def part(value: object) -> object:
        return convert(value) if isinstance(value, dict) else value

    new = dict(schema)
    for key, value in schema.items():
        if key in _ONE:
            new[key] = part(value)
        elif key in _LISTED:
            new[key] = [part(each) for each in value]
        elif key in _NAMED:
            new[key] = {name: part(each) for name, each in value.items()}
    return new


def _references(schema: Schema) -> Iterator[str]:
    waiting = [schema]

    def note(part: Schema) -> Schema:
        waiting.append(part)
        return part

    while waiting:
        schema = waiting.pop()
        if "$ref" in schema:
            yield schema["$ref"]
        _with_parts(schema, note)
