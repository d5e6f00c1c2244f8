"""`StreamAdapter`: from pydantic-ai's stream to endturn's events."""

from __future__ import annotations

import re
from copy import deepcopy
from dataclasses import dataclass, field

from pydantic_ai import messages
from pydantic_core import to_json

from endturn import events
from endturn.engine.emitter import Emitter
from endturn.engine.turn.items import ItemStream
from endturn.engine.turn.output_tools import SUCCESS, OutputTools
from endturn.engine.turn.reading import arguments_of, calls_in
from endturn.events.growing_text import GrowingText
from endturn.results.json_text import dump_json
from endturn.results.partial import PartialResult, Snapshot

_FIRST_KEY = re.compile(r'(?:```(?:json)?\s*)?\{\s*"([\w-]*)"')
_BEFORE_FIRST_KEY = re.compile(r'(?:`{1,3}j?s?o?n?\s{0,20})?(?:\{\s{0,20}(?:"[\w-]{0,64})?)?')


@dataclass
class _Part:
    """A text or a tool call, as far as it has arrived."""

    tool: str | None = None
    call_id: str = ""
    announced: bool = False
    held: str = ""
    """The start of a text, while it cannot be told whether that is prose or an ending."""
    text: GrowingText = field(default_factory=GrowingText)
    partial: PartialResult | None = None


class StreamAdapter:
    """The `Listener` of one request.

    A reply in JSON is told as the call that it stands for, so that handlers get the same
    events in every output mode.
    """

    def __init__(self, emit: Emitter, output_tools: OutputTools, items: ItemStream | None) -> None:
        self._emit = emit
        self._output_tools = output_tools
        self._items = items
        self._parts: dict[int, _Part] = {}
        self._latest: Snapshot | None = None

    def start_over(self) -> bool:
        self._parts = {}
        self._latest = None
        if self._items is None:
            return True
        if not self._items.delivered:
            self._items.start_over("")
        return not self._items.delivered

    async def on_event(self, event: messages.ModelResponseStreamEvent) -> None:
        # Other kinds, such as thinking or those of a later pydantic-ai, are passed over.
        match event:
            case messages.PartDeltaEvent(delta=messages.ToolCallPartDelta() as delta):
                if (part := self._parts.get(event.index)) and part.tool is not None:
                    part.tool += delta.tool_name_delta or ""
                    part.call_id = delta.tool_call_id or part.call_id
                    await self._on_arguments(part, delta.args_delta)
            case messages.PartDeltaEvent(delta=messages.TextPartDelta(content_delta=text)):
                await self._on_text(self._parts.setdefault(event.index, _Part()), text)
            case messages.PartStartEvent(part=messages.ToolCallPart() as call):
                part = self._parts[event.index] = _Part(call.tool_name, call.tool_call_id)
                await self._on_arguments(part, call.args)
            case messages.PartStartEvent(part=messages.TextPart(content=text)):
                part = self._parts[event.index] = _Part()
                await self._on_text(part, text)

    async def _on_text(self, part: _Part, text: str) -> None:
        if not part.text.length:
            text, part.held = (part.held + text).lstrip(), ""
            if not self._output_tools.format.uses_tools:
                if _BEFORE_FIRST_KEY.fullmatch(text):
                    part.held = text
                    return
                part.tool = self._ending_that_starts_with(text)
        if part.tool is None:
            await self._on_prose(part, text)
        else:
            await self._on_arguments(part, text)

    def _ending_that_starts_with(self, text: str) -> str | None:
        """The tool whose call a reply stands for, where JSON was asked for. `None` for prose."""
        match = _FIRST_KEY.match(text)
        key = match[1] if match else ""
        if key in self._output_tools.tools:
            return key
        may_be_json = text.startswith(("{", "[", "`")) and not self._output_tools.takes_prose
        return SUCCESS if key == "result" or may_be_json else None

    async def _on_prose(self, part: _Part, text: str) -> None:
        if not text:
            return
        part.text.append(text)
        await self._emit(events.ActorMessageDeltaEvent, text, part.text, part.text.length)
        if not self._output_tools.format.uses_tools or part.text.first(1) == "{":
            await self._on_result(part, text)

    async def _on_arguments(self, part: _Part, more: object) -> None:
        if part.tool in self._output_tools.tools and not part.announced:
            part.announced = True
            await self._emit(events.EndTurnToolCallEvent, part.tool, part.call_id)
        if not more:
            return
        text = more if isinstance(more, str) else to_json(more).decode()
        part.text.append(text)
        if self._items and part.tool == SUCCESS:
            self._items.read(part, text)
        await self._emit(
            events.ToolCallDeltaEvent, text, part.text, part.text.length, part.tool, part.call_id
        )
        if part.tool == SUCCESS:
            await self._on_result(part, text)

    async def _on_result(self, part: _Part, text: str) -> None:
        if not self._emit.handlers:
            return
        if part.partial is None:
            is_text = part.tool is None and self._output_tools.takes_prose
            part.partial = PartialResult(self._output_tools.result, [SUCCESS], is_text)
        self._latest = part.partial.feed(text)
        await self._emit(events.PartialResultEvent, self._latest)

    async def _tell_whole_result(self, response: messages.ModelResponse) -> None:
        """Tell a result that could not be read while it arrived, as one after prose or in another wrapper."""
        if not self._emit.handlers or any(map(self._is_as_asked, self._parts.values())):
            return
        result = self._output_tools.result
        try:
            [call] = [call for call in calls_in(response, self._output_tools) if call.name == SUCCESS]
            raw = result.unwrap(arguments_of(call))
        except ValueError:  # there is no result, or more than one
            return
        whole = PartialResult(result).feed(dump_json({"result": raw}))
        if self._latest is None or self._latest.value() != whole.value():
            await self._emit(events.PartialResultEvent, whole)

    def _is_as_asked(self, part: _Part) -> bool:
        if part.tool is None:
            return self._output_tools.takes_prose
        key = _FIRST_KEY.match(part.text.first(part.text.length))
        return part.tool == SUCCESS and key is not None and key[1] == "result"

    async def finish(self, response: messages.ModelResponse) -> None:
        """Tell what can be told only of the whole reply: its texts, and its calls of ordinary tools."""
        for streamed in self._parts.values():
            await self._on_prose(streamed, streamed.held)
        await self._tell_whole_result(response)
        is_prose = all(part.tool is None or part.call_id for part in self._parts.values())
        for part in response.parts:
            if isinstance(part, messages.TextPart) and is_prose and part.content.strip():
                await self._emit(events.ActorMessageEvent, part.content)
            elif isinstance(part, messages.ToolCallPart) and part.tool_name not in self._output_tools.tools:
                arguments = deepcopy(part.args_as_dict())  # a handler may edit them, as for a log
                await self._emit(events.ToolCallEvent, part.tool_name, part.tool_call_id, arguments)
