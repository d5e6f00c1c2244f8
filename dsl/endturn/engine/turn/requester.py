"""`Requester`: sends the requests of one task, and keeps what was said."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import replace

from pydantic_ai.exceptions import ModelContextWindowExceededError
from pydantic_ai.messages import (
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    ModelResponsePart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
)
from pydantic_ai.tools import ToolDefinition

from endturn.engine.context import Work
from endturn.engine.turn.confidence import require_logprobs_accepted
from endturn.engine.turn.config import TurnConfig
from endturn.engine.turn.examples import without_made_up_turns
from endturn.engine.turn.reading import as_written, make_calls_legal
from endturn.engine.turn.request import build_request
from endturn.engine.turn.streaming import StreamAdapter
from endturn.engine.turn.trimming import filled_the_window
from endturn.errors import Attempt, LimitExceeded, TaskFailed
from endturn.models import transport
from endturn.models.errors import provider_errors, require_finished
from endturn.models.output_mode import Mode, refused_modes
from endturn.models.reply_size import ReplySize
from endturn.models.request import Request
from endturn.text import without_surrogates

Amend = Callable[[Request], Request]


class Requester:
    """Sends a task's requests, within `max_turns`. If a server refuses an output mode, it tries the next."""

    def __init__(self, work: Work, config: TurnConfig) -> None:
        self.work = work
        self.config = config
        self.turns = 0
        """Requests so far, without those whose replies were rejected."""
        items = work.run.items
        self.items = items if items and items.task is work.task else None

    async def ask(self, tools: Sequence[ToolDefinition] = (), amend: Amend | None = None) -> ModelResponse:
        """The model's next reply. `amend` lets a pydantic-ai `Agent` put in what its capabilities changed."""
        max_turns = self.work.task.spec.settings.max_turns
        if self.turns >= max_turns:
            raise LimitExceeded(f"the model had not finished after max_turns={max_turns} turns")
        if self.items:
            self.items.start_over("the model went on to another turn")
        self.turns += 1

        tried: frozenset[Mode] = frozenset()
        while True:
            request = await build_request(self.work, self.config, tools)
            try:
                return await self._send(amend(request) if amend else request)
            except TaskFailed as failure:
                require_logprobs_accepted(self.config, failure.__cause__)
                refused = refused_modes(self.config.model, self.config.output_tools.mode, failure.__cause__)
                tried |= refused
                if refused:
                    config = self.config.next_mode(tried)
                else:
                    config = without_made_up_turns(self.work, self.config, failure)
                if config is None:
                    raise
                self.config = config

    async def _send(self, request: Request) -> ModelResponse:
        listener = None
        if self.work.emit.handlers or self.items:
            listener = StreamAdapter(self.work.emit, self.config.output_tools, self.items)
            request = request._replace(listener=listener)
        with provider_errors(request.model.model_name):
            response = await (self.work.transport or transport).send(request)
        if self.work.transport:  # the usual way has checked this
            ReplySize().add_response(response)
        try:
            require_finished(response)
        except TaskFailed as failure:
            self.work.task.attempts.append(Attempt(as_written(response), str(failure)))
            if self.work.history.turns and filled_the_window(request, response):
                raise failure from ModelContextWindowExceededError(request.model.model_name, str(failure))
            raise
        make_calls_legal(response, {*request.parameters.tool_defs, *self.config.output_tools.tools})
        if listener:
            await listener.finish(response)
        return response

    def record(self, response: ModelResponse, answers: Sequence[ModelRequestPart]) -> None:
        """Keep a reply with the answers to its calls, so that the history is valid if it stops here."""
        turn = self.work.transcript.turn
        if response.parts:
            turn.append(_encodable(response))
        if answers:
            turn.append(ModelRequest(answers))


def _encodable(response: ModelResponse) -> ModelResponse:
    """A server may send half of a surrogate pair, which could be neither sent back nor stored."""
    parts = list(map(_encodable_part, response.parts))
    return response if parts == response.parts else replace(response, parts=parts)


def _encodable_part(part: ModelResponsePart) -> ModelResponsePart:
    if isinstance(part, ToolCallPart):
        text = part.args
        if not isinstance(text, str):
            text = json.dumps(text, ensure_ascii=False, default=str)
        clean = without_surrogates(text)
        return part if clean is text else replace(part, args=clean)
    if isinstance(part, TextPart | ThinkingPart):
        clean = without_surrogates(part.content)
        return part if clean is part.content else replace(part, content=clean)
    return part
