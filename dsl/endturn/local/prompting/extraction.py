"""The prompt for JSON that holds quotes, or that may be empty.

Told to use `null` for what a text lacks, a small model still invents a value. Shown that on other tasks,
it does not.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from pydantic import JsonValue

from endturn.json_schemas import Schema, as_json, branches_of, subschema
from endturn.local.prompting.dialogue import HEADING, answering_turns
from endturn.local.prompting.request import Request, Slot
from endturn.local.schemas import field_notes, in_object, outline
from endturn.local.tokenizer import Turn

_RULE = "Use null for anything that the text does not give."
_RULE_FOR_QUOTES = f"Copy each value from the text, word for word, as a whole phrase. {_RULE}"
_TEXT_WITH_NOTHING = "Hello, I have a question."
_OPTIONAL_TEXT: Schema = {"anyOf": [{"type": "string"}, {"type": "null"}]}
_TEXTS = in_object("answer", {"type": "array", "items": {"type": "string"}})


class _Demonstration(NamedTuple):
    """A made-up task, with texts and the values of their answers' fields."""

    instructions: str
    schema: Schema
    rows: Sequence[tuple[str, Sequence[JsonValue]]]


def _optional_texts(**descriptions: str) -> Schema:
    return {"properties": {name: {**_OPTIONAL_TEXT, "description": d} for name, d in descriptions.items()}}


_WRITING = _Demonstration(
    "Suggest things to pack for the trip.",
    _TEXTS,
    [("We are off to the seaside.", [["towel", "sun cream", "sandals"]])],
)
_LISTING = _Demonstration(
    "List the rivers that the text names.",
    _TEXTS,
    [("The hotel was quiet and clean.", [[]]), ("We crossed the Rhine, then the Elbe.", [["Rhine", "Elbe"]])],
)
_RECORDS = (
    _Demonstration(
        "Extract the order.",
        _optional_texts(
            product="What is ordered", quantity="How many are ordered", address="Where to send it"
        ),
        [
            ("Could you send me 12 boxes of candles as soon as you can?", ["candles", "12 boxes", None]),
            ("Do you deliver abroad?", [None, None, None]),
        ],
    ),
    _Demonstration(
        "Extract the details of the job.",
        _optional_texts(
            employer="The company", staff="How many work there", salary="The pay", start="When it starts"
        ),
        [
            ("I join a team of 40 engineers in two weeks.", [None, "40 engineers", None, "in two weeks"]),
            ("They asked Ines Okafor about her salary, but she did not say.", [None, None, None, None]),
            ("Norvik offered her $52,000.", ["Norvik", None, "$52,000", None]),
        ],
    ),
)


def may_be_empty(record: Schema) -> bool:
    """Whether some field of the record may be `null` or `[]`."""
    return bool(_empty_values(record))


def extraction_turns(
    request: Request, slot: Slot, record: Schema, show: Callable[[JsonValue], str], *, quotes: bool
) -> tuple[list[Turn], list[Turn]]:
    """The turns that every row shares, and the row's own."""
    demonstrations = [*_RECORDS]
    if not _is_flat(record):
        demonstrations.append(_LISTING)
    if not _is_flat(record) and not quotes:
        demonstrations.insert(0, _WRITING)  # or it would only ever copy

    fixed = [Turn("system", _RULE_FOR_QUOTES if quotes else _RULE)]
    for instructions, schema, rows in demonstrations:
        fixed.append(_task_turn(instructions, schema))
        for text, values in rows:
            fixed += _exchange(text, dict(zip(schema["properties"], values, strict=True)))
    fixed.append(_task_turn(request.instructions, record))
    empty = _empty_values(record)
    if _is_flat(record) and len(empty) == len(record["properties"]):
        fixed += _exchange(_TEXT_WITH_NOTHING, empty)
    return fixed, answering_turns(request, slot, HEADING, show)


def _task_turn(instructions: str, record: Schema) -> Turn:
    if _is_flat(record):
        fields = record["properties"].items()
        form = ["Fields:", *(": ".join(filter(None, [name, f.get("description")])) for name, f in fields)]
    else:
        form = [f"Form: {outline(record)}", *field_notes(record)]
    return Turn("user", "\n".join(filter(None, [instructions, record.get("description"), *form])))


def _exchange(text: str, answer: dict[str, JsonValue]) -> list[Turn]:
    return [Turn("user", HEADING + text), Turn("assistant", as_json(answer))]


def _is_flat(record: Schema) -> bool:
    """Whether every field is a text, or a text or null."""
    kinds = (kind for field in record.get("properties", {}).values() for kind in _kinds(field, record))
    return "properties" in record and all(
        kind.get("type") in ("string", "null")
        and kind.get("format", "quote") == "quote"
        and "enum" not in kind
        for kind in kinds
    )


def _empty_values(record: Schema) -> dict[str, JsonValue]:
    """The empty value of each field that has one."""
    empty: dict[str, JsonValue] = {}
    for name, field in record.get("properties", {}).items():
        for kind in _kinds(field, record):
            if kind.get("type") == "null":
                empty[name] = None
            elif kind.get("type") == "array" and not kind.get("minItems"):
                empty.setdefault(name, [])
    return empty


def _kinds(field: Schema, record: Schema) -> list[Schema]:
    field = subschema(field, record)
    return [subschema(branch, record) for branch in branches_of(field)] or [field]
