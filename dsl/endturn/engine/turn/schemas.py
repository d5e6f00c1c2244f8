"""The JSON schemas of EndTurn tools' arguments."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping

from endturn.json_schemas import Schema, subschema
from endturn.models.profile import Kind
from endturn.results.label_schemas import LARGEST_ENUM
from endturn.results.label_type import YES_AND_NO, LabelType
from endturn.results.labels import name_as_text
from endturn.results.references import inline_references
from endturn.results.result_type import ResultType

# A longer name, such as the text of a record, is slower to write than an index and easier to misspell.
_LONGEST_USABLE_NAME = 80


def goes_by_name(result: ResultType, kind: Kind) -> bool:
    """Whether labels are offered by name, which models get right more often than an index."""
    if kind in ("embedded", "decision"):
        return True
    if kind == "custom":  # most often a test's fake, which may count on the legend of indices
        return False
    names = result.labels.names if result.labels else ()
    if len(names) > LARGEST_ENUM:  # no schema could hold the model to them, as a range of indices does
        return False
    return all(len(name_as_text(name)) <= _LONGEST_USABLE_NAME for name in names)


def asks_yes_or_no(result: ResultType, kind: Kind) -> bool:
    """Whether a `bool` is asked for as a word. A small model says `true` to nearly any text."""
    return kind == "self-hosted" and isinstance(result, LabelType) and result.is_bool


def result_schema(result: ResultType, kind: Kind) -> Schema:
    """The schema of a result as this kind of model is shown it."""
    if kind == "decision" and result.labels is not None:
        # It decides on each label alone, and refuses a bound on their number. Validation still holds it.
        schema = result.schema(by_name=True)
        return {key: value for key, value in schema.items() if key not in ("minItems", "maxItems")}
    if kind in ("embedded", "decision"):
        return result.schema(by_name=True)
    if asks_yes_or_no(result, kind):
        return {**result.named_schema(), "type": "string", "enum": list(YES_AND_NO.values())}
    return result.named_schema() if goes_by_name(result, kind) else result.schema()


def for_the_wire(schema: Schema, kind: Kind) -> Schema:
    """With every label and field in sight, since many chat templates do not show `$defs`."""
    inlined = inline_references(schema)
    return inlined if kind == "embedded" else {key: _without_quote_format(v) for key, v in inlined.items()}


def _without_quote_format(node: object) -> object:
    """Only the embedded model knows that format, and a strict provider refuses one that it does not."""
    if isinstance(node, list):
        return [_without_quote_format(item) for item in node]
    if isinstance(node, dict):
        return {key: _without_quote_format(v) for key, v in node.items() if (key, v) != ("format", "quote")}
    return node


def fields_schema(tool: ResultType) -> Schema:
    """The arguments of an EndTurn tool other than `MarkTaskSuccessful`, which are its fields."""
    if not dataclasses.fields(tool.annotation):
        return object_of({})
    schema = tool.schema()
    schema = subschema(schema, schema)  # that of a recursive class is a reference
    return {key: value for key, value in schema.items() if key not in ("title", "description")}


def object_of(properties: Mapping[str, Schema]) -> Schema:
    """An object with all these properties. References are relative to the root, so their targets move up."""
    inner = {
        name: {key: value for key, value in schema.items() if key not in ("$defs", "title")}
        for name, schema in properties.items()
    }
    whole = {"type": "object", "properties": inner, "required": list(inner)}
    definitions = {name: d for each in properties.values() for name, d in each.get("$defs", {}).items()}
    return {**whole, "$defs": definitions} if definitions else whole
