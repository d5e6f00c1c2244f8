"""Made-up examples for a self-hosted model. They show a small one what instructions fail to tell it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pydantic import JsonValue

from endturn.json_schemas import Schema, branches_of, subschema
from endturn.label_turns import label_turns
from endturn.results.result_type import ResultType


class MadeUpTurn(NamedTuple):
    """A text and its answer."""

    text: str
    answer: JsonValue
    instructions: str = ""
    """Those of another task, if the turn is not an example of this one."""


def _order(text: str, product: str | None, quantity: str | None, deadline: str | None) -> MadeUpTurn:
    answer: JsonValue = {"product": product, "quantity": quantity, "deadline": deadline}
    return MadeUpTurn(text, answer, "Quote the product, quantity and deadline.")


# No quote can be made up for a task that is not known, so copying is shown on another.
_QUOTING = (
    _order("Could you send me two dozen candles by next Friday?", "candles", "two dozen", "by next Friday"),
    _order("We have run out of printer paper again.", "printer paper", None, None),
    _order("Make it 12 boxes, please.", None, "12 boxes", None),
)
_GREETING = "Hello."
_ASIDE = "Thanks, I would also like to ask about something else."


def made_up_turns(result: ResultType, *, is_constrained: bool) -> Sequence[MadeUpTurn]:
    """One for each label. For a record of optional fields, empty ones, or the model invents values.

    `is_constrained` says that the server enforces the schema, so that another task's keys cannot mislead.
    """
    schema = result.schema(by_name=True)
    if result.labels:
        return [MadeUpTurn(text, answer) for text, answer in label_turns(schema)]
    fields = subschema(schema, schema).get("properties", {})
    if not (fields and all(map(_allows_null, fields.values()))):
        return ()
    empty: JsonValue = dict.fromkeys(fields)
    if result.has_quotes and is_constrained:
        return (*_QUOTING, MadeUpTurn(_GREETING, empty))
    return (MadeUpTurn(_GREETING, empty), MadeUpTurn(_ASIDE, empty))


def _allows_null(field: Schema) -> bool:
    return any(branch.get("type") == "null" for branch in branches_of(field))
