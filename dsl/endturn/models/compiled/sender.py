"""`CompiledSender`: the templates of one model, and the sending of requests by them."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING

import httpx2
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model, check_allow_model_requests
from pydantic_core import PydanticSerializationError

from endturn.models.compiled.template import Template, compile_template
from endturn.models.compiled.turn import Turn, plain_turn
from endturn.models.http import HttpTransport, Reply, Tap
from endturn.models.request import Request, Transport
from endturn.models.special_tokens import TOKEN_LIKE
from endturn.models.transports.history import needs_preparing

if TYPE_CHECKING:
    from endturn.models.compiled.reading import PlainReader

_USES_BEFORE_COMPILING = 2  # so a short script, or instructions that always change, pay nothing
_MOST_COUNTED = 64
_MOST_COMPILED = 256
_SETTINGS_OF_USUAL_PATH = ("request_timeout", "openai_include_unmapped_response_data")
_ID_RULES = ("tool_call_id_length", "restricts_tool_call_id_characters", "tool_call_ids_are_response_scoped")
# Where pydantic-ai may add a note on a tag. It leaves our own alone.
_TAG_LIKE = re.compile(r"<(?!/?(?:context|instructions)>)|&[#lL\x80-\U0010ffff]|[＜﹤＆﹠]")


@dataclass
class _Entry:
    """What is known of requests that differ only in their turn's texts."""

    kept: object
    """The objects whose ids are in the key. Keeping them keeps the ids from being used again."""
    uses: int = 0
    is_prepared: bool = False
    template: Template | None = None


class CompiledSender:
    """Sends a request by its template if it has one, and otherwise the usual way."""

    def __init__(self, model: Model, http: HttpTransport) -> None:
        # Not the model itself: this is kept until the model is collected, which that would prevent.
        self._profile = model.profile
        self._http = http
        self._counted: dict[object, _Entry] = {}
        self._compiled: dict[object, _Entry] = {}
        self._breaks_tokens = model.profile.get("may_tokenize_special_tokens_in_content", False)
        self._rewrites_ids = any(map(model.profile.get, _ID_RULES))

    @cached_property
    def _reader(self) -> PlainReader:
        from endturn.models.compiled.reading import PlainReader  # its validator takes a while to build

        return PlainReader(self._profile)

    async def send(self, request: Request, usual: Transport) -> ModelResponse:
        turn = plain_turn(request.messages)
        if turn is None or (turn.rounds and (self._rewrites_ids or not request.parameters.function_tools)):
            return await usual.send(request)
        entry = await self._entry(request, turn, usual)
        if (template := entry.template) is None or self._may_be_rewritten(request, turn, entry):
            return await usual.send(request)
        try:
            body = template.body(turn.texts)
        except PydanticSerializationError:  # a lone surrogate
            return await usual.send(request)

        check_allow_model_requests()
        sent_at = datetime.now(UTC)
        outcome: Reply | httpx2.TransportError
        try:
            outcome = await self._http.post(template.url, template.headers, body, template.timeout)
        except httpx2.TransportError as error:
            outcome = error
        response = await self._read(outcome, request, usual)
        response.request_timestamp = sent_at
        response.duration = response.timestamp - sent_at
        return response

    async def _read(
        self, outcome: Reply | httpx2.TransportError, request: Request, usual: Transport
    ) -> ModelResponse:
        if isinstance(outcome, Reply) and (response := self._reader.read(outcome)):
            return response
        with Tap(outcome).installed():
            response = await usual.send(request)
        if isinstance(outcome, Reply):
            self._reader.compare(outcome, response)
        return response

    async def _entry(self, request: Request, turn: Turn, usual: Transport) -> _Entry:
        settings = request.settings
        key = (
            id(request.parameters),
            tuple(map(id, turn.earlier)),
            turn.rounds,
            repr(settings),
            request.prefix_is_reused,
            request.is_lone_call,
        )
        if entry := self._compiled.get(key):
            return entry
        if (entry := self._counted.get(key)) is None:
            entry = _Entry((request.parameters, turn.earlier))
            _add(self._counted, key, entry, _MOST_COUNTED)
        entry.uses += 1
        if entry.uses <= _USES_BEFORE_COMPILING:
            return entry
        del self._counted[key]
        _add(self._compiled, key, entry, _MOST_COMPILED)  # rows that come meanwhile go the usual way
        if not any(name in (settings or ()) for name in _SETTINGS_OF_USUAL_PATH):
            entry.is_prepared = needs_preparing(request)
            entry.template = await compile_template(request, turn, usual, self._http)
        return entry

    def _may_be_rewritten(self, request: Request, turn: Turn, entry: _Entry) -> bool:
        """Whether pydantic-ai may send something other than the turn's texts as they are."""
        if self._breaks_tokens and any(map(TOKEN_LIKE.search, turn.texts)):
            return True
        if not entry.is_prepared or not any(map(_TAG_LIKE.search, turn.texts)):
            return False
        messages = list(turn.messages)
        return request.model.prepare_messages(messages, request.parameters) != messages


def _add(entries: dict[object, _Entry], key: object, entry: _Entry, most: int) -> None:
    if len(entries) >= most:
        del entries[next(iter(entries))]
    entries[key] = entry
