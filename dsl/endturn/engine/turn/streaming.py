"""From pydantic-ai's stream to endturn's events."""

from __future__ import annotations

from dataclasses import dataclass, field

from pydantic_ai import messages
from pydantic_core import to_json

from endturn import events
from endturn.engine.emitter import Emitter
from endturn.engine.turn.items import ItemFeed
from endturn.engine.turn.output_tools import Offer, require_reply_size
from endturn.tasks.end_turn import MarkTaskSuccessful


@dataclass
class _Part:
    tool: str | None = None
    call_id: str = ""
    announced: bool = False
    chunks: list[str] = field(default_factory=list)


class Translation:
    """Listens to one reply."""

    def __init__(self, emit: Emitter, offer: Offer, feed: ItemFeed | None) -> None:
        self._emit, self._offer, self._feed = emit, offer, feed
        self.start_over()

    def start_over(self) -> bool:
        self._parts: dict[int, _Part] = {}
        self._characters = 0
        if self._feed and not self._feed.delivered:
            self._feed.start_over("")
        return not (self._feed and self._feed.delivered)

    async def hear(self, event: messages.ModelResponseStreamEvent) -> None:
        # Other kinds, such as thinking or those of a later pydantic-ai, are passed over.
        match event:
            case messages.PartDeltaEvent(delta=messages.ToolCallPartDelta() as delta):
                if (part := self._parts.get(event.index)) and part.tool is not None:
                    part.tool += delta.tool_name_delta or ""
                    part.call_id = delta.tool_call_id or part.call_id
                    await self._arguments(part, delta.args_delta)
            case messages.PartDeltaEvent(delta=messages.TextPartDelta(content_delta=text)):
                await self._text(self._parts.setdefault(event.index, _Part()), text)
            case messages.PartStartEvent(part=messages.ToolCallPart() as call):
                part = self._parts[event.index] = _Part(call.tool_name, call.tool_call_id)
                await self._arguments(part, call.args)
            case messages.PartStartEvent(part=messages.TextPart(content=text)):
                part = self._parts[event.index] = _Part()
                await self._text(part, text)

    def _append(self, part: _Part, text: str, is_result: bool) -> None:
        self._characters += len(text)
        require_reply_size(self._characters)
        part.chunks.append(text)
        if self._feed and is_result:
            self._feed.read(part, text)

    async def _text(self, part: _Part, text: str) -> None:
        if text:
            self._append(part, text, is_result=self._offer.mode != "tool")
            await self._emit(events.ActorMessageDeltaEvent, text, part.chunks, len(part.chunks))

    async def _arguments(self, part: _Part, more: object) -> None:
        if part.tool in self._offer.endings and not part.announced:
            part.announced = True
            await self._emit(events.EndTurnToolCallEvent, part.tool, part.call_id)
        if more:
            text = more if isinstance(more, str) else to_json(more).decode()
            self._append(part, text, is_result=part.tool == MarkTaskSuccessful.__name__)
            await self._emit(
                events.ToolCallDeltaEvent, text, part.chunks, len(part.chunks), part.tool, part.call_id
            )

    async def finish(self, response: messages.ModelResponse) -> None:
        for part in response.parts:
            if isinstance(part, messages.TextPart) and part.content.strip():
                await self._emit(events.ActorMessageEvent, part.content)
            elif isinstance(part, messages.ToolCallPart) and part.tool_name not in self._offer.endings:
                await self._emit(events.ToolCallEvent, part.tool_name, part.tool_call_id, part.args_as_dict())
