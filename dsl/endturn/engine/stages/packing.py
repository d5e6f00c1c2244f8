"""Several ready tasks in one request."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from pydantic_ai.messages import ModelRequest, ModelResponse, UserPromptPart

from endturn.engine.failures import dooms_every_row, provider_errors, require_finished
from endturn.engine.turn.loop import Conversation
from endturn.engine.turn.output_tools import Offer, arguments_of, object_of
from endturn.errors import EndTurnError, TaskFailed
from endturn.models.info import Mode
from endturn.models.rate_limit import Throttle
from endturn.models.transport import Line
from endturn.options import Settings
from endturn.results.repair import decode_containers
from endturn.results.result_type import ResultType
from endturn.tasks.end_turn import MarkTaskSuccessful
from endturn.tasks.task import Task
from endturn.values.serialise import guard_text

# How long a pack that is not full waits for rows that are still being prepared.
_SECONDS_TO_FILL = 0.01
_ALONE = object()
_ABOUT = "Call this to finish. Answer each numbered input by itself."


class _Row(NamedTuple):
    conversation: Conversation
    raw: asyncio.Future[Any]


@dataclass
class _Queue:
    settings: Settings
    rows: list[_Row] = field(default_factory=list)
    overdue: bool = False
    timer: asyncio.TimerHandle | None = None


def may_share(task: Task[Any]) -> bool:
    """What can be told before the prompt is built."""
    settings, agent = task._settings, task._settings.agent
    if settings.batch_size == 1 or settings.tools or settings.memories or settings.thread:
        return False
    if agent and (agent.get_tools() or agent.get_end_turn_tools() or agent.toolsets or agent.capabilities):
        return False
    return not (task.allow_fail or task.allow_skip or task.plan or task.attachments or task.prompt_template)


class Packer:
    """Forms a pack only when it can be sent, so that packs stay full."""

    def __init__(self, concurrency: int, throttle: Throttle) -> None:
        self._concurrency, self._throttle = concurrency, throttle
        self._queues: list[_Queue] = []
        self._sending: set[asyncio.Task[None]] = set()

    async def answer(self, conversation: Conversation) -> bool:
        """Whether the task got a valid result in a pack. If not, it is to be asked alone."""
        settings, loop = conversation.settings, asyncio.get_running_loop()
        queue = next((queue for queue in self._queues if queue.settings == settings), None)
        if queue is None:
            self._queues.append(queue := _Queue(settings))
        row = _Row(conversation, loop.create_future())
        queue.rows.append(row)
        if len(queue.rows) >= settings.batch_size:
            self._dispatch()
        elif queue.timer is None:
            queue.timer = loop.call_later(_SECONDS_TO_FILL, self._expire, queue)
        raw = await row.raw
        return raw is not _ALONE and await conversation.try_answer(raw)

    def _expire(self, queue: _Queue) -> None:
        queue.overdue = True
        self._dispatch()

    def _dispatch(self) -> None:
        for queue in list(self._queues):
            size = queue.settings.batch_size
            while len(self._sending) < self._concurrency and len(queue.rows) >= (
                1 if queue.overdue else size
            ):
                rows, queue.rows = [row for row in queue.rows[:size] if not row.raw.done()], queue.rows[size:]
                sending = asyncio.create_task(self._send(rows))
                self._sending.add(sending)
                sending.add_done_callback(self._sent)
            if not queue.rows:
                self._queues.remove(queue)
                if queue.timer:
                    queue.timer.cancel()

    def _sent(self, sending: asyncio.Task[None]) -> None:
        self._sending.discard(sending)
        self._dispatch()

    async def _send(self, rows: list[_Row]) -> None:
        results: dict[str, Any] = {}
        try:
            if len(rows) > 1:
                results = await _ask_together([row.conversation for row in rows], self._throttle)
        except EndTurnError as error:
            if dooms_every_row(error.__cause__):
                for row in rows:
                    if not row.raw.done():
                        failure = TaskFailed(str(error))
                        failure.__cause__ = error.__cause__
                        row.raw.set_exception(failure)
        finally:
            for number, row in enumerate(rows, 1):
                if not row.raw.done():
                    row.raw.set_result(results.get(str(number), _ALONE))

    async def close(self) -> None:
        self._queues.clear()
        for sending in self._sending:
            sending.cancel()
        await asyncio.gather(*self._sending, return_exceptions=True)


async def _ask_together(rows: list[Conversation], throttle: Throttle) -> dict[str, Any]:
    first = rows[0]
    numbered = {str(number): row for number, row in enumerate(rows, 1)}
    kinds: dict[tuple[ResultType, str], list[str]] = {}
    for key, row in numbered.items():
        kinds.setdefault((row.task._type, row.seat.instructions), []).append(key)
    shape = tuple((result, tuple(keys)) for (result, _), keys in kinds.items())
    offer = _offer(shape, first.seat.by_name, first.seat.offer.mode)

    if len(kinds) == 1 and all(row.prompt.arguments for row in rows):
        inputs = ",".join(f'"{key}":{row.prompt.arguments}' for key, row in numbered.items())
        text = f"<context>{{{inputs}}}</context>"
    else:
        text = "\n".join(_block(key, row, len(kinds) > 1) for key, row in numbered.items())
    parameters = offer.parameters(instruction_parts=first.seat.instruction_parts if len(kinds) == 1 else [])

    line = Line(first.settings.budgets, throttle, [row.task.usage for row in rows])
    with provider_errors(first.model.model_name):
        request = ModelRequest([UserPromptPart(text)])
        response = await line.send(first.model, [request], first.settings.model_settings, parameters)
    require_finished(response)
    return _results(response, offer, dict(zip(offer.names, kinds.values(), strict=True)))


def _block(key: str, row: Conversation, with_instructions: bool) -> str:
    told = row.seat.instructions if with_instructions else ""
    instructions = f"<instructions>{guard_text(told)}</instructions>\n" if told else ""
    return f'<task id="{key}">{instructions}{row.prompt.text}</task>'


@lru_cache(maxsize=128)
def _offer(shape: tuple[tuple[ResultType, tuple[str, ...]], ...], by_name: bool, mode: Mode) -> Offer:
    tools = {}
    for number, (result, keys) in enumerate(shape, 1):
        one = object_of({"R": result.schema(by_name)})
        definitions = dict(one.get("$defs", {}))
        name = "R"
        while name in definitions:
            name += "_"
        definitions[name] = one["properties"]["R"]
        rows = object_of({key: {"$ref": f"#/$defs/{name}"} for key in keys})
        tool = MarkTaskSuccessful.__name__ + (f"_{number}" if len(shape) > 1 else "")
        tools[tool] = _ABOUT, object_of({"result": {**rows, "$defs": definitions}})
    return Offer(tools, mode)


def _results(response: ModelResponse, offer: Offer, keys: dict[str, list[str]]) -> dict[str, Any]:
    results: dict[str, Any] = {}
    for call in offer.calls_in(response):
        try:
            given = decode_containers(arguments_of(call.args).get("result"), {"type": "object"})
        except ValueError:
            continue
        # A number that nobody asked for means that the model lost count, so none can be trusted.
        if isinstance(given, dict) and given.keys() <= set(keys.get(call.tool_name, ())):
            for key, raw in given.items():
                results[key] = raw if results.get(key, raw) == raw else _ALONE
    return results
