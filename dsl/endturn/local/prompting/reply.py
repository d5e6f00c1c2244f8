"""Writes the reply to a request: picks text or a tool, then the best way to produce its content."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator

from pydantic import JsonValue
from pydantic_ai.messages import FinishReason
from pydantic_ai.tools import ToolDefinition

from endturn.demonstrations import NULL_RULE
from endturn.json_schemas import Schema, as_json, as_text, subschema
from endturn.local.events import CallStart, Delta, End, Probabilities, ReplyEvent
from endturn.local.inference.decoder import Decoder, OutOfContext, OutOfTokens
from endturn.local.prompting.dialogue import writing_turns
from endturn.local.prompting.extraction import extraction_turns, grounds_for, is_extraction
from endturn.local.prompting.label_fields import choose_fields, refused_labels
from endturn.local.prompting.labels import Chooser
from endturn.local.prompting.question import Question, field_questions, with_answers
from endturn.local.prompting.request import Request, Slot
from endturn.local.prompting.tool_choice import Router
from endturn.local.schemas import is_free_text, sole_argument
from endturn.outlines import WRAPPER_FIELD, field_notes, outline, wrapped

# Stands for a reply in prose among the tools to choose from.
_PROSE = ToolDefinition(name="")


def reply(request: Request, decoder: Decoder) -> Iterator[ReplyEvent]:
    """The pieces of the reply, as they are written."""
    writer = _Writer(request, decoder)
    finish_reason: FinishReason = "tool_call"
    filled_window = False
    try:
        tool, arguments = _route(request, decoder)
        if tool is _PROSE:
            finish_reason = "stop"
            content = writer.prose(Slot(None), "")
        else:
            yield CallStart(tool.name)
            content = arguments or writer.arguments(tool)
        yield from map(Delta, content)
    except OutOfTokens as error:
        finish_reason = "length"
        filled_window = isinstance(error, OutOfContext)
    yield End(finish_reason, decoder.usage, writer.probabilities, filled_window)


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
    if last_resort is answer:
        return last_resort, None
    return last_resort, router.write_arguments(last_resort)


class _Writer:
    """Writes an answer, each kind of value in its own way, and keeps the probabilities of its labels."""

    def __init__(self, request: Request, decoder: Decoder) -> None:
        self.probabilities: Probabilities = {}
        self._request = request
        self._decoder = decoder

    def arguments(self, tool: ToolDefinition) -> Iterator[str]:
        """The tool's arguments. The model writes only the value of a lone one; the JSON around it is ours."""
        parameters = tool.parameters_json_schema
        if (argument := sole_argument(parameters)) is None:
            yield from self._structure(Slot(tool.name), subschema(parameters, {}))
            return
        name, schema = argument
        yield f"{{{as_json(name)}: "
        yield from self._value(Slot(tool.name, (name,)), schema)
        yield "}"

    def prose(self, slot: Slot, description: str) -> Iterator[str]:
        rules = [description] if slot.tool is None else [description, "Reply with the result only."]
        fixed, varying = writing_turns(self._request, slot, rules, as_text)
        context = self._decoder.read(self._decoder.context(fixed, varying))
        # The model likes to put a result in quotation marks, which are wanted only if the input had some.
        return self._decoder.write_text(context, may_quote=slot.tool is None or '"' in varying[-1].text)

    def _value(self, slot: Slot, schema: Schema) -> Iterator[str]:
        """The JSON of a value that fits the schema."""
        if question := Question.of(slot, schema):
            # Yes and no have no made-up turns of their own, and the shared prompt teaches them.
            chooser = Chooser(self._request, question, self._decoder, shares_prompt=question.is_yes_or_no)
            choice = chooser.choose(refused_labels(question, self._request.refused_calls(slot.tool)))
            self.probabilities[".".join(slot.path)] = choice.probabilities
            yield as_json(choice.value)
        elif is_free_text(schema):
            yield '"'
            for text in self.prose(slot, schema.get("description", "")):
                yield as_json(text)[1:-1]
            yield '"'
        else:
            yield from self._structure(slot, schema)

    def _structure(self, slot: Slot, schema: Schema) -> Iterator[str]:
        """Label fields are chosen first, and the model writes the rest around them."""
        questions = field_questions(slot, schema)
        paths = [question.slot.path[len(slot.path) :] for question in questions]
        only_labels = bool(paths) and paths == [(name,) for name in schema.get("properties", ())]
        choices = choose_fields(self._request, questions, self._decoder, is_whole_answer=only_labels)
        for question, choice in zip(questions, choices, strict=True):
            self.probabilities[".".join(question.slot.path)] = choice.probabilities
        answers = {path: choice.value for path, choice in zip(paths, choices, strict=True)}

        if only_labels:
            yield as_json({name: value for (name,), value in answers.items()})
        elif schema.get("type") == "object":
            yield from self._json(slot, schema, with_answers(schema, answers), as_json)
        else:
            # Asked for a bare list, the model mostly gives `[]`. So the value is written as a field.
            shown, allowed = wrapped(schema), wrapped(with_answers(schema, answers))
            yield from _unwrapped(self._json(slot, shown, allowed, _as_wrapped_json))

    def _json(
        self, slot: Slot, shown: Schema, allowed: Schema, show: Callable[[JsonValue], str]
    ) -> Iterator[str]:
        """An object. The prompt describes `shown`, the same for every row; the grammar is of `allowed`."""
        request = self._request
        if is_extraction(request, shown, self._decoder.runtime):
            turns = extraction_turns(request, slot, shown, show)
        else:
            form = f"Reply with JSON in this form:\n{outline(shown)}"
            if "| null" in form:
                form += f"\n{NULL_RULE}"
            rules = [shown.get("description", ""), form, "\n".join(field_notes(shown))]
            turns = writing_turns(request, slot, rules, show)
        context = self._decoder.read(self._decoder.context(*turns))
        return self._decoder.write_json(context, allowed, grounds_for(request, shown, self._decoder.runtime))


def _as_wrapped_json(value: JsonValue) -> str:
    return as_json({WRAPPER_FIELD: value})


def _unwrapped(pieces: Iterator[str]) -> Iterator[str]:
    """The pieces of an object's only field, from those of the object."""
    to_skip, held = len(f'{{"{WRAPPER_FIELD}": '), ""
    for piece in pieces:
        text, to_skip = held + piece[to_skip:], max(0, to_skip - len(piece))
        held = "}" if text.endswith("}") else ""  # it may be the object's own
        if text := text.removesuffix(held):
            yield text
