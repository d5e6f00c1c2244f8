"""The prompt for JSON that is taken from a text, which may lack a part of it.

Told to use `null` for what a text lacks, a small model still invents a value. Shown that on other tasks,
it does not.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

from pydantic import JsonValue

from endturn.json_schemas import Schema, as_json, branches_of, subschema
from endturn.local.inference.drafts import MOST_FIT, Grounds
from endturn.local.inference.runtime import Runtime
from endturn.local.prompting.dialogue import HEADING, answering_turns
from endturn.local.prompting.request import Request, Slot
from endturn.local.prompting.similarity import asks_for_writing, field_similarities
from endturn.local.schemas import field_notes, has_quotes, in_object, outline
from endturn.local.tokenizer import Turn
from endturn.native import fork_lock

_RULE = "Use null for anything that the text does not give."
_RULE_FOR_QUOTES = f"Copy each value from the text, word for word, as a whole phrase. {_RULE}"
_TEXT_WITH_NOTHING = "Hello, I have a question."
# What a lead in cosine over the other fields is worth, in log-odds.
_FIT_WEIGHT = 15
_OPTIONAL_TEXT: Schema = {"anyOf": [{"type": "string"}, {"type": "null"}]}
_TEXTS = in_object("answer", {"type": "array", "items": {"type": "string"}})


class _Demonstration(NamedTuple):
    """A made-up task, with texts and the values of their answers' fields."""

    instructions: str
    schema: Schema
    rows: Sequence[tuple[str, Sequence[JsonValue]]]


def _optional_texts(**descriptions: str) -> Schema:
    return {
        "properties": {name: {**_OPTIONAL_TEXT, "description": text} for name, text in descriptions.items()}
    }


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
_LISTING_RECORDS = _Demonstration(
    "Extract the books.",
    in_object("answer", {"type": "array", "items": _optional_texts(title="", author="")}),
    [
        (
            "I lent her Emma, by Jane Austen, and Dracula.",
            [[{"title": "Emma", "author": "Jane Austen"}, {"title": "Dracula", "author": None}]],
        ),
        ("The bus was late again.", [[]]),
    ],
)
_SEVERAL_LISTS = _Demonstration(
    "Extract the towns and the distances.",
    {"properties": dict.fromkeys(["towns", "distances"], _TEXTS["properties"]["answer"])},
    [
        ("3. Route. The driver shall take the shortest road to each depot.", [[], []]),
        ("The driver goes on from the depot to Ghent and Lille.", [["Ghent", "Lille"], []]),
    ],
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


def is_extraction(request: Request, record: Schema, runtime: Runtime) -> bool:
    """Whether the record is to be found in the prompt's data, which may lack a part of it."""
    if has_quotes(record):
        return True
    if not _empty_values(record) or not request.prompt.arguments or request.has_tool_results:
        return False
    # Taught to leave things empty, a model that is asked for ideas would give none.
    with fork_lock.released():
        encoder = runtime.encoder
        return encoder is not None and not asks_for_writing(encoder, request.all_instructions)


def extraction_turns(
    request: Request, slot: Slot, record: Schema, show: Callable[[JsonValue], str]
) -> tuple[list[Turn], list[Turn]]:
    """The turns that every row shares, and the row's own."""
    quotes = has_quotes(record)
    fixed = [Turn("system", _RULE_FOR_QUOTES if quotes else _RULE)]
    for instructions, schema, rows in _demonstrations(record, quotes=quotes):
        fixed.append(_task_turn(instructions, schema))
        for text, values in rows:
            fixed += _exchange(text, dict(zip(schema["properties"], values, strict=True)))
    fixed.append(_task_turn(request.instructions, record))
    empty = _empty_values(record)
    if empty and len(empty) == len(record["properties"]):
        fixed += _exchange(_TEXT_WITH_NOTHING, empty)
    return fixed, answering_turns(request, slot, HEADING, show)


def grounds_for(request: Request, record: Schema, runtime: Runtime) -> Grounds:
    """The sources of a record's quotes, and where several fields take one, which of them a text suits."""
    fields = {name: subschema(field, record) for name, field in record.get("properties", {}).items()}
    described = {name: field.get("description", "") for name, field in fields.items() if has_quotes(field)}
    if len(described) < 2:
        return Grounds(request.prompt.sources)

    def fit(field: str, text: str) -> float:
        with fork_lock.released():
            if (encoder := runtime.encoder) is None:
                return 0.0
            cosines = field_similarities(encoder, text, described)
        # Only the lead over other fields tells: a person's name is near no word, not even "name".
        lead = cosines.pop(field) - fmean(cosines.values())
        return max(-MOST_FIT, min(_FIT_WEIGHT * lead, MOST_FIT))

    return Grounds(request.prompt.sources, described, fit)


def _task_turn(instructions: str, record: Schema) -> Turn:
    if _is_flat(record):
        fields = record["properties"].items()
        form = ["Fields:", *(": ".join(filter(None, [name, f.get("description")])) for name, f in fields)]
    else:
        form = [f"Form: {outline(record)}", *field_notes(record)]
    return Turn("user", "\n".join(filter(None, [instructions, record.get("description"), *form])))


def _demonstrations(record: Schema, *, quotes: bool) -> list[_Demonstration]:
    """Those that are most like the record come last."""
    kinds = [kind for field in record.get("properties", {}).values() for kind in _kinds(field, record)]
    items = [subschema(kind.get("items", {}), record) for kind in kinds if kind.get("type") == "array"]
    if not items:
        return [*_RECORDS]
    # Without one that writes, the model would only ever copy.
    first = _RECORDS[0] if quotes else _WRITING
    if any("properties" in item for item in items):
        return [first, _LISTING, _LISTING_RECORDS]
    if len(record["properties"]) > 1:
        return [first, _RECORDS[1], _SEVERAL_LISTS]
    return [first, _LISTING]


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
