"""Writing out the `$ref`s of a JSON schema, for models that do not follow them."""

from __future__ import annotations

import json

from endturn.json_schemas import Schema, descendants, rewritten, subschema

_LARGEST_GROWTH = 4
"""How many times longer than the original a schema may become."""
_ALWAYS_SMALL = 20_000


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
        self._recursive = set(filter(self._leads_to_itself, self._targets))
        self._allowance = max(_ALWAYS_SMALL, _LARGEST_GROWTH * len(json.dumps(document)))

    def document(self) -> Schema:
        root = self._inline({key: value for key, value in self._document.items() if key != "$defs"})
        kept = {
            reference.removeprefix("#/$defs/"): self._inline(target)
            for reference, target in self._targets.items()
            if reference in self._recursive
        }
        return {**root, "$defs": kept} if kept else root

    def _leads_to_itself(self, reference: str) -> bool:
        reached = descendants(self._targets[reference], self._document)
        return any(each.get("$ref") == reference for each in reached)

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
        inlined = rewritten(schema, self._inline)
        if "discriminator" in inlined:  # its mapping names the references
            inlined["discriminator"] = {"propertyName": inlined["discriminator"]["propertyName"]}
        return inlined
