"""The prompt for JSON that is taken from a text, which may lack a part of it."""

from __future__ import annotations

from collections.abc import Callable
from statistics import fmean

from pydantic import JsonValue

from endturn import demonstrations
from endturn.json_schemas import Schema, as_json, subschema
from endturn.local.inference.drafts import MOST_FIT, Grounds
from endturn.local.inference.runtime import Runtime
from endturn.local.prompting.dialogue import HEADING, answering_turns, asking, split_instructions
from endturn.local.prompting.request import Request, Slot
from endturn.local.prompting.similarity import asks_for_writing, field_similarities
from endturn.local.tokenizer import Turn
from endturn.native import fork_lock
from endturn.outlines import WRAPPER_FIELD, has_quotes

# What a lead in cosine over the other fields is worth, in log-odds.
_FIT_WEIGHT = 15


def is_extraction(request: Request, record: Schema, runtime: Runtime) -> bool:
    """Whether the record is to be found in the prompt's data, which may lack a part of it."""
    if has_quotes(record):
        return True
    if not request.prompt.arguments or request.has_tool_results or not demonstrations.empty_values(record):
        return False
    # Taught to leave things empty, a model that is asked for ideas would give none.
    with fork_lock.released():
        encoder = runtime.encoder
        return encoder is not None and not asks_for_writing(encoder, request.all_instructions)


def extraction_turns(
    request: Request, slot: Slot, record: Schema, show: Callable[[JsonValue], str]
) -> tuple[list[Turn], list[Turn]]:
    """The turns that every row shares, and the row's own."""
    history = answering_turns(request, slot, HEADING, show)
    fixed = [Turn("system", demonstrations.rule_for(record))]
    if not demonstrations.is_bare_value(record):
        for task, examples in demonstrations.for_record(request.instructions, record):
            fixed.append(Turn("user", task))
            for text, answer in examples:
                fixed += _exchange(text, answer)
        return fixed, history

    for text, question, value in demonstrations.for_bare_value(record):
        fixed += _exchange(f"{text}\n\n{question}", {WRAPPER_FIELD: value})
    standing, reminder = split_instructions(request.instructions)
    if standing:
        fixed.append(Turn("user", standing))
    return fixed, asking(history, demonstrations.bare_value_question(reminder, record))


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


def _exchange(text: str, answer: dict[str, JsonValue]) -> list[Turn]:
    return [Turn("user", HEADING + text), Turn("assistant", as_json(answer))]
