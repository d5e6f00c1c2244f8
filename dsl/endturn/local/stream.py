"""Presents a job's reply as a pydantic-ai stream."""

from __future__ import annotations

from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from datetime import UTC, datetime

from pydantic_ai.messages import ModelResponseStreamEvent
from pydantic_ai.models import StreamedResponse

from endturn.local.events import CallStart, End, ReplyEvent
from endturn.local.inference.worker import Job


@dataclass
class LocalStream(StreamedResponse):
    """The reply that a job is writing."""

    _job: Job[ReplyEvent]
    _model_name: str
    _url: str
    _timestamp: datetime = field(default_factory=lambda: datetime.now(UTC))

    async def _get_event_iterator(self) -> AsyncIterator[ModelResponseStreamEvent]:
        parts = self._parts_manager
        calling = False
        async for piece in self._job:
            if isinstance(piece, End):
                self.finish_reason = piece.finish_reason
                self._usage = piece.usage
                if piece.filled_window:
                    self.provider_details = {"finish_reason": "model_context_window_exceeded"}
                elif piece.probabilities:
                    self.provider_details = {"probabilities": piece.probabilities}
                continue
            if isinstance(piece, CallStart):
                calling = True
                events = parts.handle_tool_call_delta_events(vendor_part_id=0, tool_name=piece.tool, args="")
            elif calling:
                events = parts.handle_tool_call_delta_events(vendor_part_id=0, args=piece.text)
            else:
                events = parts.handle_text_delta(vendor_part_id=0, content=piece.text)
            for event in events:
                yield event

    async def close_stream(self) -> None:
        self._job.cancel()

    @property
    def model_name(self) -> str:
        return self._model_name

    @property
    def provider_name(self) -> str:
        return "local"

    @property
    def provider_url(self) -> str:
        return self._url

    @property
    def timestamp(self) -> datetime:
        return self._timestamp
