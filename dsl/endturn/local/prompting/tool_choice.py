"""Decides which tool to call, in the format that small models learn tool calls in."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pydantic_ai.tools import ToolDefinition

from endturn.json_schemas import as_json, subschema
from endturn.local.inference.decoder import Decoder
from endturn.local.inference.drafts import Grounds
from endturn.local.prompting.dialogue import alternating, system_turn
from endturn.local.prompting.prompt import Prompt
from endturn.local.prompting.request import Answer, Call, Request
from endturn.local.tokenizer import Turn
from endturn.outlines import field_notes, outline

_CALL_START = '<tool_call>[{"name": "'
_FORMAT = _CALL_START + 'tool_name", "arguments": {"argument": "value"}}]</tool_call>'


class Router:
    """Asks the model which tool to call.

    `answer` is the tool that gives the result. Its arguments are written from another prompt, so they are
    not shown, and it goes by a plain name: beside a tool with a similar name, the model confuses the two.
    """

    def __init__(
        self,
        request: Request,
        tools: Sequence[ToolDefinition],
        answer: ToolDefinition | None,
        decoder: Decoder,
    ) -> None:
        self._tools = tools
        self._answer = answer
        self._decoder = decoder
        self._answer_name = "give_result"
        while any(tool.name == self._answer_name for tool in tools):
            self._answer_name = f"{self._answer_name}_"
        listing = ", ".join(map(self._describe, tools))
        system = system_turn(
            request.instructions,
            f"You have access to the following tools:\n<tools>[{listing}]</tools>",
            f"Reply with one call, in this format:\n{_FORMAT}",
        )
        self._context = decoder.read(
            decoder.context([system], alternating(self._retell(request)), _CALL_START)
        )
        self._grounds = Grounds(request.prompt.sources)

    def ranked(self) -> list[ToolDefinition]:
        """The chosen tool, then the others from likeliest to least."""
        options = [self._decoder.chat.encode(f'{self._name(tool.name)}",') for tool in self._tools]
        scores = self._decoder.score(self._context, options)
        picked = self._decoder.pick(scores)
        order = sorted(range(len(options)), key=lambda i: (i != picked, -scores[i]))
        return [self._tools[i] for i in order]

    def write_arguments(self, tool: ToolDefinition) -> Iterator[str]:
        start = self._decoder.chat.encode(f'{tool.name}", "arguments":')
        context = self._context.followed_by(start)
        return self._decoder.write_json(context, tool.parameters_json_schema, self._grounds)

    def _name(self, tool: str) -> str:
        return self._answer_name if self._answer and tool == self._answer.name else tool

    def _describe(self, tool: ToolDefinition) -> str:
        if tool is self._answer:
            name, parameters = self._answer_name, '{"result": string}'
            description = "Call this to give the result."
        else:
            schema = subschema(tool.parameters_json_schema, {})
            name, parameters = tool.name, outline({"properties": {}, **schema})
            description = " ".join([tool.description or "", *field_notes(schema)])
        return f'{{"name": "{name}", "description": {as_json(description)}, "parameters": {parameters}}}'

    def _retell(self, request: Request) -> Iterator[Turn]:
        for event in request.history:
            if isinstance(event, Prompt):
                yield Turn("user", event.plain())
            elif isinstance(event, Answer):
                yield Turn("assistant", event.text)
            elif not isinstance(event, Call):
                yield Turn("user", event.text)
            else:
                name = self._name(event.tool)
                call = as_json({"name": name, "arguments": event.arguments})
                yield Turn("assistant", f"<tool_call>[{call}]</tool_call>")
                if not event.succeeded:
                    yield Turn("user", f"{name} failed: {event.result}")
                elif name != self._answer_name:
                    yield Turn(
                        "user", f"{name} returned: {event.result}\nIf that is enough, give the result."
                    )
