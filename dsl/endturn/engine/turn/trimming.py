"""Leaving out of a request what does not fit the model.

Few servers state their context window, and fewer count tokens. So the limit is learned, in characters, from
the requests that a model rejects. It is kept with each turn, where every process that reads them finds it.
"""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from endturn import events
from endturn.engine.context import Work
from endturn.engine.turn.config import TurnConfig
from endturn.engine.turn.tool_results import TOO_LARGE, too_large
from endturn.models.request import Request
from endturn.threads.log import History, Turn

_METADATA_KEY = "endturn_fits"
_TURNS_TO_SEARCH_FOR_A_FIT = 100
_SECONDS_TO_TRUST_A_LIMIT = 24 * 3600
_ATTACHMENT_CHARACTERS = 4000
_SMALLEST_RESULT_TO_BLAME = 4 * len(TOO_LARGE)
_LOWEST_DEFAULT_MAX_TOKENS = 4096
# A growing thread passes its limit by a turn or so. One that is then still too long may be far too long.
_FIRST_CUT = 0.75
_LATER_CUT = 0.5
# Cutting deeper than needed keeps the start of the next requests the same, for the server's prompt cache.
_SHARE_AFTER_TRIMMING = 0.75


class Fit(NamedTuple):
    """What is known to fit a model in one thread."""

    limit: int
    """In characters, for a whole request."""
    kept: int | None
    """How many of the latest turns are sent, if any have had to be left out."""
    found_at: float


class Trimmer:
    """Keeps one task's `work.history` within what its model can read."""

    def __init__(self, work: Work) -> None:
        self._work = work
        self._whole = _without_orphans(work.history)
        self._fits: dict[str, Fit | None] = {}
        self._rejections = 0

    async def fit(self, config: TurnConfig) -> None:
        """Leave out the turns that are known not to fit."""
        work = self._work
        if work.task.spec.settings.thread is None:
            return
        fit = self._known_fit(config)
        before, work.history = work.history, self._whole
        if fit is None:
            return
        work.history = _without_orphans(_trimmed(self._whole, fit, self._own_size(config)))
        omitted, kept = work.history.omitted, len(work.history.turns)
        is_trimmed = omitted > self._whole.omitted
        work.fits[_name_of(config)] = fit._replace(kept=kept if is_trimmed else None)
        if is_trimmed and omitted != before.omitted:
            await work.emit(events.HistoryTrimmedEvent, omitted, kept)

    async def shrink(self, config: TurnConfig) -> bool:
        """Make the next request smaller than the one just rejected. False if nothing can be left out."""
        if not self._work.history.turns:
            return await self._fail_largest_result()
        rejected = self._own_size(config) + _size(self._work.history.messages)
        limit = int(rejected * (_LATER_CUT if self._rejections else _FIRST_CUT))
        self._rejections += 1
        known = self._known_fit(config)
        self._fits[_name_of(config)] = Fit(limit, known.kept if known else None, time.time())
        return True

    def _known_fit(self, config: TurnConfig) -> Fit | None:
        name = _name_of(config)
        if name not in self._fits:
            self._fits[name] = _remembered_fit(self._whole, name)
        return self._fits[name]

    def _own_size(self, config: TurnConfig) -> int:
        return len(config.instructions) + _size(self._work.transcript.turn)

    async def _fail_largest_result(self) -> bool:
        transcript = self._work.transcript
        requests = [message for message in transcript.turn[1:] if isinstance(message, ModelRequest)]
        largest = max((part for request in requests for part in request.parts), key=_part_size, default=None)
        if largest is None or _part_size(largest) < _SMALLEST_RESULT_TO_BLAME:
            return False
        transcript.turn = [_without_results(message, [largest]) for message in transcript.turn]
        if isinstance(largest, ToolReturnPart):
            await self._work.emit(events.ToolRetryEvent, largest.tool_name, largest.tool_call_id, TOO_LARGE)
        return True


def _name_of(config: TurnConfig) -> str:
    return f"{config.model.system}:{config.model.model_name}"


def _trimmed(history: History, fit: Fit, own_size: int) -> History:
    """The latest whole turns that fit beside a request's own part."""
    allowed = history.last(fit.kept)
    turns = _latest_within(allowed.turns, fit.limit - own_size, fit.limit)
    if len(turns) < len(allowed.turns):
        room = int((fit.limit - own_size) * _SHARE_AFTER_TRIMMING)
        turns = _latest_within(turns, room, fit.limit) or turns[-1:]
    return history.last(len(turns))._replace(turns=turns)


def _without_orphans(history: History) -> History:
    """Without first turns that answer calls which are left out. `add_messages` can split an exchange."""
    while history.omitted and history.turns:
        if not any(
            isinstance(part, ToolReturnPart) for message in history.turns[0][:1] for part in message.parts
        ):
            break
        history = history.last(len(history.turns) - 1)
    return history


def _latest_within(turns: Sequence[Turn], room: int, limit: int) -> list[Turn]:
    kept: list[Turn] = []
    for turn in reversed(turns):
        # A result that came beside an ending was never sent. It must not hide all the turns before it.
        results = (part for message in turn for part in message.parts if isinstance(part, ToolReturnPart))
        unreadable = [part for part in results if _part_size(part) > max(limit, _SMALLEST_RESULT_TO_BLAME)]
        readable = [_without_results(message, unreadable) for message in turn]
        room -= _size(readable)
        if room < 0:
            break
        kept.append(readable)
    return kept[::-1]


def _without_results(message: ModelMessage, results: Sequence[ModelRequestPart]) -> ModelMessage:
    """The message with a failure in the place of each of these parts."""

    def readable(part: ModelRequestPart) -> ModelRequestPart:
        if not any(part is result for result in results):
            return part
        return too_large(part) if isinstance(part, ToolReturnPart) else UserPromptPart(TOO_LARGE)

    if results and isinstance(message, ModelRequest):
        return replace(message, parts=list(map(readable, message.parts)))
    return message


def _size(messages: Iterable[ModelMessage]) -> int:
    return sum(_part_size(part) for message in messages for part in message.parts)


def _part_size(part: object) -> int:
    """Never 0, so that leaving out a turn always makes a request smaller."""
    if isinstance(part, ToolCallPart):
        return len(part.tool_name) + len(part.args_as_json_str())
    if isinstance(part, ToolReturnPart):
        return 1 + len(part.model_response_str()) + len(part.files) * _ATTACHMENT_CHARACTERS
    content = getattr(part, "content", "")
    pieces = content if isinstance(content, list | tuple) else [content]
    return 1 + sum(len(piece) if isinstance(piece, str) else _ATTACHMENT_CHARACTERS for piece in pieces)


def _remembered_fit(history: History, model_name: str) -> Fit | None:
    for turns_since, turn in enumerate(reversed(history.last(_TURNS_TO_SEARCH_FOR_A_FIT).turns), start=1):
        metadata = turn[0].metadata if turn else None
        if metadata and (stored := metadata.get(_METADATA_KEY, {}).get(model_name)):
            fit = Fit(**stored)
            if time.time() - fit.found_at > _SECONDS_TO_TRUST_A_LIMIT:  # the server may have been given more
                return Fit(fit.limit * 2, None, time.time())
            return fit if fit.kept is None else fit._replace(kept=fit.kept + turns_since)
    return None


def with_fits(turn: Turn, fits: Mapping[str, Fit]) -> Turn:
    """The turn as its thread keeps it, with what fits each model noted on the first message."""
    if not fits:
        return turn
    first, *others = turn
    noted = {name: fit._asdict() for name, fit in fits.items()}
    return [replace(first, metadata={**(first.metadata or {}), _METADATA_KEY: noted}), *others]


def filled_the_window(request: Request, response: ModelResponse) -> bool:
    """Whether a reply was cut off short of `max_tokens`. Some servers show no more of a full window."""
    if response.finish_reason != "length" or request.model.system == "local":  # it says which it was
        return False
    settings = {**(request.model.settings or {}), **(request.settings or {})}
    allowed = settings.get("max_tokens")
    if not isinstance(allowed, int):
        allowed = min(response.usage.input_tokens, _LOWEST_DEFAULT_MAX_TOKENS)
    return 0 < response.usage.output_tokens < allowed
