"""What a task reads from its thread before it runs, and writes to it afterwards."""

from __future__ import annotations

import os
from collections import defaultdict
from dataclasses import replace

from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart, ToolCallPart, ToolReturnPart

from endturn.engine.context import Work
from endturn.engine.turn.trimming import with_fits
from endturn.threads.log import History, Turn, TurnLog
from endturn.threads.paused import PausedTurn


async def read_history(work: Work, log: TurnLog) -> History:
    """The turns that the task follows. Unless it resumes a paused turn, it ends all that are paused."""
    shared = work.run.history
    if shared is None or shared[0].log is not log:
        history = await log.read()
        return history if work.run.resumption else await _without_paused(history, log)
    if shared[1].paused:
        shared = work.run.history = shared[0], await _without_paused(shared[1], log)
    return shared[1]


async def _without_paused(history: History, log: TurnLog) -> History:
    """Move each paused turn into the history as it stands, which denies its calls."""
    while history.paused:
        ended = [await log.replace(paused, paused.messages) for paused in history.paused]
        history = await log.read()
        if all(ended):  # if not, one may have been resumed, and have another id
            break
    return history._replace(paused=())


async def save_turn(work: Work, log: TurnLog) -> None:
    """Keep the turn, if the model or a tool had a part in it."""
    if work.run.resumption and work.task.source == "fake":  # it answers without claiming the turn
        paused = work.run.resumption.paused
        await log.replace(paused, paused.messages)
    if len(work.transcript.turn) <= 1:
        return
    turn: Turn | PausedTurn
    if work.paused:
        turn = replace(work.paused, messages=with_fits(work.paused.messages, work.fits))
    else:
        turn = with_fits(work.transcript.turn, work.fits)
    if work.claimed is None:
        await log.append(turn)
    elif not await log.replace(work.claimed, turn):
        # A call that came meanwhile has put the claimed turn in the history, without its results.
        await log.append(_repeated(turn, work.claimed))


def _repeated(turn: Turn | PausedTurn, claimed: PausedTurn) -> Turn | PausedTurn:
    """A turn whose start is in the history already. Providers reject an id that they meet twice."""
    if isinstance(turn, PausedTurn):
        return replace(turn, messages=_with_new_ids(turn.messages, len(claimed.messages)))
    return _with_new_ids(turn, len(claimed.messages))


def _with_new_ids(turn: Turn, count: int) -> Turn:
    """The turn, with nothing in its first `count` messages that a provider knows by id."""
    ids = defaultdict[str, str](lambda: f"call_{os.urandom(8).hex()}")

    def renamed(message: ModelMessage) -> ModelMessage:
        if isinstance(message, ModelResponse):
            calls = [ToolCallPart(c.tool_name, c.args, ids[c.tool_call_id]) for c in message.tool_calls]
            return ModelResponse([TextPart(message.text), *calls] if message.text else calls)
        parts = [
            replace(part, tool_call_id=ids[part.tool_call_id]) if isinstance(part, ToolReturnPart) else part
            for part in message.parts
        ]
        return replace(message, parts=parts)

    return [*map(renamed, turn[:count]), *turn[count:]]
