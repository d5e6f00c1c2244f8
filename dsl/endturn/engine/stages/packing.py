"""The stage at which ready tasks wait to share a request, under `batch_size`."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field

from endturn.engine.context import Proceed, Work
from endturn.engine.stages.answers import accept_answer
from endturn.engine.stages.pack_request import PackedAnswer, Row, ask_together
from endturn.errors import EndTurnError, TaskFailed
from endturn.models.errors import dooms_every_row
from endturn.options import Settings
from endturn.tasks.outcome import Answer, Outcome
from endturn.tasks.spec import TaskSpec

# How long a pack that is not full waits for rows that are still being prepared.
_SECONDS_TO_FILL = 0.01

_Waiting = tuple[Row, asyncio.Future[PackedAnswer | None]]


async def stage(proceed: Proceed, work: Work) -> Outcome:
    """A row that gets no valid answer in a pack is asked again alone."""
    spec, packer = work.task.spec, work.run.packer
    if packer is None or not may_share(spec) or work.prompt.attachments:
        return await proceed(work)
    config = await work.first_config()
    if config.profile.kind == "embedded":  # it gains nothing from a pack
        return await proceed(work)

    if packed := await packer.answer(Row(work, config)):
        with suppress(ValueError):
            data = spec.result.without_indices(packed.raw, config.output_tools.by_name)
            return await accept_answer(work, Answer(data), "model", packed.model_name)
    return await proceed(work)


def may_share(spec: TaskSpec) -> bool:
    """Whether a task may go in a pack, as far as can be told before its prompt is built."""
    settings, agent = spec.settings, spec.settings.agent
    if settings.batch_size == 1 or settings.votes > 1:
        return False
    if settings.tools or settings.memories or settings.thread:
        return False
    if agent and (agent.get_tools() or agent.get_end_turn_tools() or agent.toolsets or agent.capabilities):
        return False
    if spec.learned.examples or spec.result.scored_paths:
        return False
    return not (spec.allow_fail or spec.allow_skip or spec.plan or spec.attachments or spec.prompt_template)


@dataclass
class _Queue:
    """The waiting rows that have these settings."""

    settings: Settings
    rows: list[_Waiting] = field(default_factory=list)
    is_overdue: bool = False
    timer: asyncio.TimerHandle | None = None

    def has_pack(self) -> bool:
        return len(self.rows) >= (1 if self.is_overdue else self.settings.batch_size)

    def take_pack(self) -> list[_Waiting]:
        size = self.settings.batch_size
        pack, self.rows = self.rows[:size], self.rows[size:]
        return [(row, answer) for row, answer in pack if not answer.done()]  # some may have been cancelled


class Packer:
    """Gathers the rows of one run into packs. One is formed only when it can be sent, so they stay full."""

    def __init__(self, concurrency: int) -> None:
        self._concurrency = concurrency
        self._queues: list[_Queue] = []
        self._sending: set[asyncio.Task[None]] = set()

    async def answer(self, row: Row) -> PackedAnswer | None:
        settings, loop = row.work.task.spec.settings, asyncio.get_running_loop()
        queue = next((queue for queue in self._queues if queue.settings == settings), None)
        if queue is None:
            self._queues.append(queue := _Queue(settings))
        answer: asyncio.Future[PackedAnswer | None] = loop.create_future()
        queue.rows.append((row, answer))
        if len(queue.rows) >= settings.batch_size:
            self._dispatch()
        elif queue.timer is None:
            queue.timer = loop.call_later(_SECONDS_TO_FILL, self._expire, queue)
        return await answer

    def _expire(self, queue: _Queue) -> None:
        queue.is_overdue = True
        self._dispatch()

    def _dispatch(self) -> None:
        for queue in list(self._queues):
            while len(self._sending) < self._concurrency and queue.has_pack():
                sending = asyncio.create_task(_send(queue.take_pack()))
                self._sending.add(sending)
                sending.add_done_callback(self._sent)
            if not queue.rows:
                self._queues.remove(queue)
                if queue.timer:
                    queue.timer.cancel()

    def _sent(self, sending: asyncio.Task[None]) -> None:
        self._sending.discard(sending)
        self._dispatch()

    async def close(self) -> None:
        self._queues.clear()
        for sending in self._sending:
            sending.cancel()
        await asyncio.gather(*self._sending, return_exceptions=True)


async def _send(pack: list[_Waiting]) -> None:
    answers: dict[int, PackedAnswer] = {}
    fatal: EndTurnError | None = None
    try:
        if len(pack) > 1:
            answers = await ask_together([row for row, _ in pack])
    except EndTurnError as error:
        fatal = error if dooms_every_row(error.__cause__) else None
    finally:
        for index, (_, answer) in enumerate(pack):
            if answer.done():
                continue
            if fatal is None:
                answer.set_result(answers.get(index))
            else:
                failure = TaskFailed(str(fatal))  # each task needs one of its own
                failure.__cause__ = fatal.__cause__
                answer.set_exception(failure)
