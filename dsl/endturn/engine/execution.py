"""Taking one ready task to a final state."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any

from pydantic_ai.messages import ModelMessage

from endturn import events
from endturn.engine import logger
from endturn.engine.context import RunState
from endturn.engine.emitter import Emitter
from endturn.engine.failures import record_failure
from endturn.engine.stages.packing import may_share
from endturn.engine.tracing import task_span
from endturn.engine.turn.loop import Conversation
from endturn.engine.turn.request import first_actor
from endturn.errors import LimitExceeded, SetupError
from endturn.models import overrides
from endturn.options import without_repeats
from endturn.scope import current_scope
from endturn.sync import ProcessLock
from endturn.tasks.state import TaskState
from endturn.tasks.task import Task

_claims = ProcessLock()


def admit(task: Task[Any]) -> None:
    """Called in the caller's context, before the task is started or queued."""
    own, around = task._settings.budgets, current_scope().settings.budgets
    if around and around is not own:  # a task that was made outside a budget still spends inside it
        task._settings = task._settings._replace(budgets=without_repeats((*own, *around)))
    if task._settings.runner:
        task._settings.runner.accept(task)


async def execute(task: Task[Any], run: RunState) -> None:
    """A failure is recorded on the task, not raised. If cancelled, the task is pending again."""
    while other_run := _claim(task):
        await asyncio.shield(asyncio.wrap_future(other_run))
    try:
        if task.is_incomplete():
            await _observed(task, run)
    finally:
        with _claims:
            waiters, task._waiters = task._waiters, None
        for waiter in waiters or ():
            waiter.set_result(None)


def _claim(task: Task[Any]) -> Future[None] | None:
    """Take the task, or return what to wait for if another caller is running it."""
    with _claims:
        if task._waiters is None:
            task._waiters = []
            return None
        task._waiters.append(Future())
        return task._waiters[-1]


async def _observed(task: Task[Any], run: RunState) -> None:
    settings = task._settings
    emit = Emitter(task, first_actor(settings), settings.handlers + run.handlers)
    task.state = TaskState.RUNNING
    with task_span(task):
        try:
            if settings.timeout is None or settings.runner:
                await _work(task, run, emit)
            else:
                await _work_within(settings.timeout, task, run, emit)
        except Exception as error:
            record_failure(task, error)
        finally:
            if task.is_incomplete():
                task.state = TaskState.PENDING
            run.note(task)
            if emit.handlers:
                await emit(events.RunEndEvent, run.more_to_come())


async def _work_within(seconds: float, task: Task[Any], run: RunState, emit: Emitter) -> None:
    try:
        async with asyncio.timeout(seconds) as deadline:
            await _work(task, run, emit)
    except TimeoutError as error:
        if not deadline.expired():
            raise
        if task.is_incomplete():
            raise LimitExceeded(f"it took longer than timeout={seconds:g} seconds") from error


async def _work(task: Task[Any], run: RunState, emit: Emitter) -> None:
    settings = task._settings
    history: Sequence[ModelMessage] = ()
    if settings.thread is not None:
        shared = run.history if run.history is not None and run.history[0] is settings.thread else None
        history = shared[1] if shared else await settings.thread.get_messages_async()
        await asyncio.sleep(0)  # calls that started together all read before any of them appends
    await emit(events.RunStartEvent)
    task._inputs.require_results(task._admits_none)
    if overrides.stand_in:
        overrides.stand_in(task)
    if task.is_incomplete():
        await (settings.runner.run(task) if settings.runner else task._run_body(run.offload, run.handlers))
    if task.is_complete():
        return

    conversation = Conversation(task, run, emit, history)
    await conversation.seat_actor()
    try:
        if settings.cache and not _has_effects(conversation):
            await _through_cache(conversation, run, settings.cache)
        else:
            await _ask(conversation, run)
    except Exception:
        await conversation.save_to_thread()  # its tools may have had effects
        raise
    await conversation.save_to_thread()


def _has_effects(conversation: Conversation) -> bool:
    task, seat = conversation.task, conversation.seat
    return seat.needs_agent or len(seat.offer.names) > 1 + task.allow_fail + task.allow_skip


async def _ask(conversation: Conversation, run: RunState) -> None:
    packs = run.packer and may_share(conversation.task) and not conversation.prompt.attachments
    if not (packs and run.packer and await run.packer.answer(conversation)):
        await conversation.take_turns()


async def _through_cache(conversation: Conversation, run: RunState, location: str) -> None:
    from endturn.engine.stages import cache as caching  # loads SQLAlchemy

    key = caching.key_of(conversation)
    async with run.asking.setdefault(key, asyncio.Lock()):  # an equal row waits, and then has a hit
        if await caching.answer_from_cache(conversation, location, key):
            return
        await _ask(conversation, run)
        if conversation.task.is_successful():
            try:
                await caching.keep_answer(conversation, location, key)
            except SetupError as error:
                # This result is paid for and stands, but a map must not go on believing it can resume.
                logger.error("A result could not be cached. %s", error)
                run.fatal_error = run.fatal_error or error
