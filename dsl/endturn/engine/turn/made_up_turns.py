"""Made-up examples for a self-hosted model. They show a small one what instructions fail to tell it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pydantic import JsonValue

from endturn import demonstrations
from endturn.json_schemas import Schema, subschema
from endturn.label_turns import label_turns
from endturn.outlines import wrapped
from endturn.results.label_type import LabelType
from endturn.results.result_type import ResultType

# Longer instructions would cost more to repeat than a small model gains.
_LONGEST_REPEATED = 1000
_TEXTS_WITH_NOTHING = ("Hello.", "Thanks, I would also like to ask about something else.")


class MadeUpTurn(NamedTuple):
    """A text and its answer."""

    text: str
    answer: JsonValue
    instructions: str = ""
    """Where another task begins: what goes before the text."""
    question: str = ""
    """What follows the text."""


class MadeUp(NamedTuple):
    """The turns that go before a task's prompt, and the question that follows its text as it does theirs."""

    turns: Sequence[MadeUpTurn] = ()
    question: str = ""


def made_up_for(result: ResultType, instructions: str, *, is_constrained: bool) -> MadeUp:
    """A turn for each label, or other tasks of the same form. Most results get none.

    `is_constrained` says that the server enforces the schema, so that another task's keys cannot mislead.
    """
    if len(instructions) > _LONGEST_REPEATED:
        instructions = ""
    if isinstance(result, LabelType) and result.is_bool:
        turns = [
            MadeUpTurn(text, answer, question=_yes_or_no(question))
            for text, question, answer in demonstrations.YES_OR_NO
        ]
        return MadeUp(turns, _yes_or_no(instructions))
    schema = result.schema(by_name=True)
    if result.labels:
        return MadeUp([MadeUpTurn(text, answer) for text, answer in label_turns(schema)])
    schema = subschema(schema, schema)
    if "properties" in schema:
        return MadeUp(list(_for_record(schema, instructions, result.has_quotes, is_constrained)))
    if result.has_quotes and demonstrations.is_bare_value(wrapped(schema)):
        return _for_bare_quotes(wrapped(schema), instructions)
    return MadeUp()


def _yes_or_no(question: str) -> str:
    return f"{question} Yes or no?".lstrip()


def _for_record(
    record: Schema, instructions: str, has_quotes: bool, is_constrained: bool
) -> Iterator[MadeUpTurn]:
    """Turns for a record that a text may leave empty. Without them the model invents values."""
    empty = demonstrations.empty_values(record)
    if not empty or len(empty) < len(record["properties"]):
        return
    if [] in empty.values() and not has_quotes:  # a list may be one of ideas, which are not to be found
        return
    if not is_constrained:
        yield from (MadeUpTurn(text, empty) for text in _TEXTS_WITH_NOTHING)
        return
    rule = demonstrations.rule_for(record)
    for task, [first, *others] in demonstrations.for_record(instructions, record):
        yield MadeUpTurn(*first, instructions=f"{task}\n{rule}")
        yield from (MadeUpTurn(text, answer) for text, answer in others)


def _for_bare_quotes(record: Schema, instructions: str) -> MadeUp:
    turns = [
        MadeUpTurn(text, answer, question=question)
        for text, question, answer in demonstrations.for_bare_value(record)
    ]
    return MadeUp(turns, demonstrations.bare_value_question(instructions, record))
