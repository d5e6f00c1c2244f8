"""Made-up tasks with their answers, which show a small model how to answer a task of the same form.

Told to use `null` for what a text lacks, a small model still invents a value. Shown that on other tasks,
it does not.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from endturn.json_schemas import Schema, branches_of, subschema
from endturn.outlines import WRAPPER_FIELD, field_notes, has_quotes, is_quote, outline, wrapped

if TYPE_CHECKING:
    from pydantic import JsonValue

NULL_RULE = "Use null for anything that the text does not give."
_QUOTE_RULE = "Copy each value from the text, word for word, as a whole phrase."
_TEXT_WITH_NOTHING = "Hello, I have a question."
_OPTIONAL_TEXT: Schema = {"anyOf": [{"type": "string"}, {"type": "null"}]}
_TEXTS: Schema = {"type": "array", "items": {"type": "string"}}


class Demonstration(NamedTuple):
    """A task in words, and texts with their answers."""

    task: str
    examples: Sequence[tuple[str, dict[str, JsonValue]]]


class _Task(NamedTuple):
    """A made-up task, with texts and the values of their answers' fields."""

    instructions: str
    schema: Schema
    rows: Sequence[tuple[str, Sequence[JsonValue]]]


def _optional_texts(**descriptions: str) -> Schema:
    return {
        "properties": {name: {**_OPTIONAL_TEXT, "description": text} for name, text in descriptions.items()}
    }


# Without a task that writes, the model would only ever copy.
_WRITING = _Task(
    "Suggest things to pack for the trip.",
    wrapped(_TEXTS),
    [("We are off to the seaside.", [["towel", "sun cream", "sandals"]])],
)
_LISTING = _Task(
    "List the rivers that the text names.",
    wrapped(_TEXTS),
    [("The hotel was quiet and clean.", [[]]), ("We crossed the Rhine, then the Elbe.", [["Rhine", "Elbe"]])],
)
_LISTING_RECORDS = _Task(
    "Extract the books.",
    wrapped({"type": "array", "items": _optional_texts(title="", author="")}),
    [
        (
            "I lent her Emma, by Jane Austen, and Dracula.",
            [[{"title": "Emma", "author": "Jane Austen"}, {"title": "Dracula", "author": None}]],
        ),
        ("The bus was late again.", [[]]),
    ],
)
_SEVERAL_LISTS = _Task(
    "Extract the towns and the distances.",
    {"properties": dict.fromkeys(["towns", "distances"], _TEXTS)},
    [
        ("3. Route. The driver shall take the shortest road to each depot.", [[], []]),
        ("The driver goes on from the depot to Ghent and Lille.", [["Ghent", "Lille"], []]),
    ],
)
_RECORDS = (
    _Task(
        "Extract the order.",
        _optional_texts(
            product="What is ordered", quantity="How many are ordered", address="Where to send it"
        ),
        [
            ("Could you send me 12 boxes of candles as soon as you can?", ["candles", "12 boxes", None]),
            ("Do you deliver abroad?", [None, None, None]),
        ],
    ),
    _Task(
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

# A text, what is asked of it, and all that is found.
_SEARCHES: Sequence[tuple[str, str, Sequence[str]]] = (
    ("We crossed the Rhine, then the Elbe.", "List the rivers that the text names.", ["Rhine", "Elbe"]),
    ("The hotel in Ghent cost 90 euros a night.", "Extract the name of the airline.", []),
    ("Her car, with the plate KX19 TRD, was towed on Monday.", "Find the number plate.", ["KX19 TRD"]),
    ("3. Route. The driver shall take the shortest road to each depot.", "Find any distance.", []),
    ("Ines Okafor joins Norvik as head of sales in two weeks.", "What is the job title?", ["head of sales"]),
    ("Bring 2 towels and a hat to gate 14.", "Which colour does it mention?", []),
    (
        "Emma is by Jane Austen, Dracula by Bram Stoker and Ulysses by Joyce.",
        "Extract the books.",
        ["Emma", "Dracula", "Ulysses"],
    ),
)

# A text, what is asked of it, and the answer. Instructions and descriptions are seldom worded as questions.
YES_OR_NO = (
    ("The museum is cheaper on Mondays.", "Say whether it gives a price.", False),
    ("I adore this little cafe!", "Is the review positive?", True),
    ("The train was a bit late, but no harm done.", "Decide if the writer is furious.", False),
    ("Turn left at the church, then go straight on.", "Whether it tells the way", True),
    ("We looked at flats in Rome, but will stay where we are.", "Is the writer about to move?", False),
    ("Bake for 20 minutes at 180 C.", "Return True if it names a temperature.", True),
)


def rule_for(record: Schema) -> str:
    """The rule that all the demonstrations for this record follow."""
    return f"{_QUOTE_RULE} {NULL_RULE}" if has_quotes(record) else NULL_RULE


def is_bare_value(record: Schema) -> bool:
    """Whether the record only wraps one value or a list of them, so that no field says what is wanted."""
    if list(record.get("properties", ())) != [WRAPPER_FIELD]:
        return False
    return not any("properties" in kind for kind in [*_field_kinds(record), *_item_kinds(record)])


def for_record(instructions: str, record: Schema) -> list[Demonstration]:
    """Made-up tasks, and last the real one. Each task is to be stated once, before its texts."""
    shown = [_demonstration(task) for task in _tasks_like(record)]
    empty = empty_values(record)
    may_be_empty = empty and len(empty) == len(record["properties"])
    examples = [(_TEXT_WITH_NOTHING, empty)] if may_be_empty else []
    return [*shown, Demonstration(_task_text(instructions, record), examples)]


def for_bare_value(record: Schema) -> list[tuple[str, str, JsonValue]]:
    """Each made-up text, the question that is to follow it, and the value."""
    if not _item_kinds(record):
        return [(text, asked, next(iter(found), None)) for text, asked, found in _SEARCHES if len(found) <= 1]
    shown: list[tuple[str, str, JsonValue]] = []
    if not has_quotes(record):
        shown += [(text, _WRITING.instructions, value) for text, [value] in _WRITING.rows]
    shown += [(text, asked, [*found]) for text, asked, found in _SEARCHES]
    return shown


def bare_value_question(instructions: str, record: Schema) -> str:
    """What is to follow each real text."""
    value = subschema(record["properties"][WRAPPER_FIELD], record)
    lines = [instructions, record.get("description"), value.get("description")]
    if not all(map(_is_text, _item_kinds(record) or _field_kinds(record))):
        lines.append(f"Form: {outline(record)}")
    return "\n".join(filter(None, lines))


def empty_values(record: Schema) -> dict[str, JsonValue]:
    """The empty value of each field that has one."""
    empty: dict[str, JsonValue] = {}
    for name, field in record.get("properties", {}).items():
        for kind in _kinds(field, record):
            if kind.get("type") == "null":
                empty[name] = None
            elif kind.get("type") == "array" and not kind.get("minItems"):
                empty.setdefault(name, [])
    return empty


def _tasks_like(record: Schema) -> list[_Task]:
    """Those that are most like the record come last."""
    items = _item_kinds(record)
    if not items:
        return [*_RECORDS]
    first = _RECORDS[0] if has_quotes(record) else _WRITING
    if any("properties" in item for item in items):
        return [first, _LISTING, _LISTING_RECORDS]
    if len(record["properties"]) > 1:
        return [first, _RECORDS[-1], _SEVERAL_LISTS]
    return [first, _LISTING]


def _demonstration(task: _Task) -> Demonstration:
    fields = task.schema["properties"]
    examples = [(text, dict(zip(fields, values, strict=True))) for text, values in task.rows]
    return Demonstration(_task_text(task.instructions, task.schema), examples)


def _task_text(instructions: str, record: Schema) -> str:
    if "properties" in record and all(map(_is_text, _field_kinds(record))):
        form = ["Fields:"]
        for name, field in record["properties"].items():
            form.append(": ".join(filter(None, [name, field.get("description")])))
    else:
        form = [f"Form: {outline(record)}", *field_notes(record)]
    return "\n".join(filter(None, [instructions, record.get("description"), *form]))


def _is_text(kind: Schema) -> bool:
    """Whether it is a quote, null, or a string of no special form."""
    if is_quote(kind):
        return True
    return kind.get("type") in ("string", "null") and "format" not in kind and "enum" not in kind


def _item_kinds(record: Schema) -> list[Schema]:
    """What the record's lists may hold."""
    lists = [kind for kind in _field_kinds(record) if kind.get("type") == "array"]
    return [item for kind in lists for item in _kinds(kind.get("items", {}), record)]


def _field_kinds(record: Schema) -> list[Schema]:
    return [kind for field in record.get("properties", {}).values() for kind in _kinds(field, record)]


def _kinds(field: Schema, record: Schema) -> list[Schema]:
    """The members of a union, or else the schema itself."""
    field = subschema(field, record)
    return [subschema(branch, record) for branch in branches_of(field)] or [field]
