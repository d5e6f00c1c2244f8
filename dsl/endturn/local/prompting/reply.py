"""Writes the reply to a request: picks text or a tool, then the best way to produce its content."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from dataclasses import replace

from pydantic_ai.messages import FinishReason
from pydantic_ai.tools import ToolDefinition

from endturn.json_schemas import Schema, as_json, as_text, item_labels_of, labels_of, subschema
from endturn.local.events import CallStart, Delta, End, ReplyEvent
from endturn.local.inference.decoder import Decoder, OutOfTokens
from endturn.local.prompting.arguments import Message
from endturn.local.prompting.dialogue import writing_turns
from endturn.local.prompting.labels import choose_many, choose_one
from endturn.local.prompting.request import Prompt, Request
from endturn.local.prompting.tool_choice import Router
from endturn.local.schemas import field_notes, in_object, is_free_text, outline, sole_argument

# Stands for a reply in prose among the tools to choose from.
_PROSE = ToolDefinition(name="")


def reply(request: Request, decoder: Decoder) -> Iterator[ReplyEvent]:
    probabilities: dict[str, dict[str, float]] = {}
    finish_reason: FinishReason = "tool_call"
    try:
        tool, arguments = _route(request, decoder)
        if tool is _PROSE:
            finish_reason = "stop"
            content = _prose(request, None, "", decoder)
        else:
            yield CallStart(tool.name)
            content = arguments or _answer(request, tool, decoder, probabilities)
        yield from map(Delta, content)
    except OutOfTokens:
        finish_reason = "length"
    yield End(finish_reason, decoder.usage, probabilities)


def _route(request: Request, decoder: Decoder) -> tuple[ToolDefinition, Iterator[str] | None]:
    """What to call, and its arguments unless it is the answer: prose, or else the first output tool."""
    endings = [_PROSE, *request.output_tools] if request.allow_text else [*request.output_tools]
    answer = endings[0] if endings else None
    if answer and len(endings) == 1 and not request.function_tools:
        return answer, None

    router = Router(request, [*request.function_tools, *endings], answer, decoder)
    *preferred, last_resort = router.ranked()
    for tool in preferred:
        if tool is answer:
            return tool, None
        earlier = [call.arguments for call in request.recent_calls if call.tool == tool.name]
        if not earlier:
            return tool, router.write_arguments(tool)
        # A small model that repeats a call once repeats it for ever, so it gets its next choice instead.
        arguments = "".join(router.write_arguments(tool))
        if json.loads(arguments) not in earlier:
            return tool, iter([arguments])
    return last_resort, None if last_resort is answer else router.write_arguments(last_resort)


def _answer(
    request: Request, tool: ToolDefinition, decoder: Decoder, probabilities: dict[str, dict[str, float]]
) -> Iterator[str]:
    """The tool's arguments. The model writes only the value of a lone one; the JSON around it is ours."""
    parameters = tool.parameters_json_schema
    if (argument := sole_argument(parameters)) is None:
        yield from _json(request, tool.name, subschema(parameters, {}), decoder)
        return
    name, schema = argument
    yield f"{{{as_json(name)}: "
    if labels := labels_of(schema):
        label, probabilities[name] = choose_one(request, tool.name, labels, decoder)
        yield as_json(label.value)
    else:
        yield from _value(request, tool.name, schema, decoder)
    yield "}"


def _value(request: Request, tool: str, schema: Schema, decoder: Decoder) -> Iterator[str]:
    """The JSON of a value that fits the schema."""
    if labels := labels_of(schema):
        yield as_json(choose_one(request, tool, labels, decoder)[0].value)
    elif labels := item_labels_of(schema):
        yield "["
        for index, label in enumerate(choose_many(request, tool, labels, schema, decoder)):
            yield (", " if index else "") + as_json(label.value)
        yield "]"
    elif is_free_text(schema):
        yield '"'
        for text in _prose(request, tool, schema.get("description", ""), decoder):
            yield as_json(text)[1:-1]
        yield '"'
    elif rows := _packed_rows(request, schema):
        for index, (key, row) in enumerate(rows.items()):
            yield f"{', ' if index else '{'}{as_json(key)}: "
            decoder.start_row()
            yield from _value(row, tool, subschema(schema["properties"][key], schema), decoder)
        yield "}"
    elif schema.get("type") == "object":
        yield from _json(request, tool, schema, decoder)
    else:
        yield from _json_in_object(request, tool, schema, decoder)


def _prose(request: Request, tool: str | None, description: str, decoder: Decoder) -> Iterator[str]:
    rules = [description] if tool is None else [description, "Reply with the result only."]
    turns = writing_turns(request, tool, rules, as_text)
    # The model likes to put a result in quotation marks, which the caller wants only if the input had some.
    return decoder.write_text(decoder.read(turns), may_quote=tool is None or '"' in turns[-1].text)


def _json(
    request: Request, tool: str, schema: Schema, decoder: Decoder, show: Callable[[object], str] = as_json
) -> Iterator[str]:
    form = f"Reply with JSON in this form:\n{outline(schema)}"
    if "| null" in form:
        form += "\nUse null for anything that the text does not give."
    rules = [schema.get("description", ""), form, "\n".join(field_notes(schema))]
    return decoder.write_json(decoder.read(writing_turns(request, tool, rules, show)), schema)


def _json_in_object(request: Request, tool: str, schema: Schema, decoder: Decoder) -> Iterator[str]:
    """Has the value written as an object's field. Asked for a bare list, the model mostly gives `[]`."""
    pieces = _json(request, tool, in_object("answer", schema), decoder, lambda v: as_json({"answer": v}))
    to_skip, held = len('{"answer": '), ""
    for piece in pieces:
        text, to_skip = held + piece[to_skip:], max(0, to_skip - len(piece))
        held = "}" if text.endswith("}") else ""  # it may be the object's own
        if text := text.removesuffix(held):
            yield text


def _packed_rows(request: Request, schema: Schema) -> dict[str, Request]:
    """If the request is numbered rows that each want an answer, a request for each.

    Answered apart, rows cost no more, since they share a cached prefix, and cannot be mixed up.
    """
    keys = list(schema.get("properties", ()))
    if not keys or keys != [str(n + 1) for n in range(len(keys))]:
        return {}
    if len(request.history) != 1 or not isinstance(prompt := request.history[0], Prompt):
        return {}
    message = Message.parse(prompt.text)
    if list(message.arguments) != keys or not all(isinstance(r, dict) for r in message.arguments.values()):
        return {}
    return {
        key: replace(request, history=[Prompt(message.with_arguments(arguments))])
        for key, arguments in message.arguments.items()
    }
