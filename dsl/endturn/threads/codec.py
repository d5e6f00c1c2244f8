"""Turns as the JSON that a store holds. A change here needs a new store format."""

from __future__ import annotations

import json
from typing import Any

from pydantic_ai.messages import ModelMessagesTypeAdapter

from endturn.errors import TaskDefinitionError
from endturn.text import one_line
from endturn.threads.log import Turn
from endturn.threads.paused import HeldCall, PausedTurn


def dump_turn(turn: Turn) -> str:
    """The turn as JSON that is known to load, since one that did not would make its thread unreadable."""
    try:
        dumped = ModelMessagesTypeAdapter.dump_json(list(turn), warnings=False)
        ModelMessagesTypeAdapter.validate_json(dumped)
    except ValueError as error:
        raise TaskDefinitionError(f"These messages cannot be stored: {one_line(str(error), 300)}") from None
    return dumped.decode()


def load_turn(text: str) -> Turn:
    return ModelMessagesTypeAdapter.validate_json(text)


def dump_paused(paused: PausedTurn) -> str:
    return json.dumps({**vars(paused), "messages": dump_turn(paused.messages)})


def load_paused(text: str) -> PausedTurn:
    fields: dict[str, Any] = json.loads(text)
    fields["messages"] = load_turn(fields["messages"])
    fields["calls"] = [HeldCall(*call) for call in fields["calls"]]
    return PausedTurn(**fields)
