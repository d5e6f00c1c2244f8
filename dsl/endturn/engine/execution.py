"""Taking one ready task to a final state."""

from __future__ import annotations

import asyncio
from concurrent.futures import Future
from contextlib import suppress
from contextvars import Token

from endturn import events
from endturn.engine.context import RunState, Work, enclosing_work
from endturn.engine.emitter import Emitter
from endturn.engine.stages.chain import run_stages
from endturn.engine.threads import read_history, save_turn
from endturn.engine.tracing import task_span
from endturn.engine.turn.config import first_actor
from endturn.errors import LimitExceeded, TaskDefinitionError
from endturn.models.settings import refuse_misspelt
from endturn.options import without_repeats
from endturn.scope import current_scope
from endturn.sync import ProcessLock
from endturn.tasks.outcome import Outcome
from endturn.tasks.state import TaskState
from endturn.tasks.task import Task
from endturn.usage import Usage

_lock = ProcessLock()
_running: dict[Task[object], list[Future[None]]] = {}
"""Each task that is being run, with the other callers that wait for it."""


def admit(task: Task[object]) -> None:
    """Check a task before it is started or queued. Call it in the caller's context."""
    settings = task.spec.settings
    around = current_scope().settings.budgets
    if around and around is not settings.budgets:
        # A task that was made outside a budget still spends inside it.
        budgets = without_repeats((*settings.budgets, *around))
        task.spec = task.spec._replace(settings=settings._replace(budgets=budgets))
    if settings.model_settings:
        refuse_misspelt(settings.model_settings)
    if settings.runner:
        settings.runner.accept(task)


async def execute(task: Task[object], run: RunState) -> None:
    """Run a task once, however many callers want it.

    A failure is recorded on the task, not raised. If cancelled, the task is pending again.
    """
    while other_run := _claim(task):
        await asyncio.shield(asyncio.wrap_future(other_run))
    try:
        if task.is_incomplete():
            await _run_observed(task, run)
    finally:
        with _lock:
            waiters = _running.pop(task)
        for waiter in waiters:
            waiter.set_result(None)


def _claim(task: Task[object]) -> Future[None] | None:
    """Take the task, or return what to wait for if another caller is running it."""
    with _lock:
        if task not in _running:
            _running[task] = []
            return None
        _running[task].append(finished := Future[None]())
        return finished


async def _run_observed(task: Task[object], run: RunState) -> None:
    """Run the task inside its span, and tell everyone who watches how it ended."""
    settings = task.spec.settings
    work = Work(task, run, Emitter(task, first_actor(settings), settings.handlers + run.handlers))
    task.state = TaskState.RUNNING
    task.transcript = work.transcript
    token = enclosing_work.set(work)
    with task_span(task) as describe_in_span:
        try:
            await _run_with_history(work)
        except Exception as error:
            _record_failure(task, error)
        finally:
            work.transcript.is_open = False
            if task.is_incomplete():
                task.state = TaskState.PENDING
            describe_in_span()  # before nested calls, which have spans of their own, are added to the usage
            _leave(work, token)
            if run.early_stop:
                run.early_stop.note(task)
            if work.emit.handlers:
                await work.emit(events.RunEndEvent, bool(run.more_to_come and run.more_to_come(task)))


def _leave(work: Work, token: Token[Work | None]) -> None:
    """Count the task's nested calls as its own, and it as a nested call of the task around it."""
    usage = work.task.usage
    if work.nested_usage is not None:
        usage.add(work.nested_usage)
    with suppress(ValueError):  # a coroutine that is collected unfinished ends in any context
        enclosing_work.reset(token)
    if isinstance(outer := token.old_value, Work):
        with _lock:
            outer.nested_usage = outer.nested_usage or Usage()
        outer.nested_usage.add(usage)


async def _run_with_history(work: Work) -> None:
    """Read the history first, and append the turn however it ends: its tools may have had effects."""
    thread = work.task.spec.settings.thread
    if thread is None:
        await _run_in_time(work)
        return
    work.history = await read_history(work, thread.log)
    await asyncio.sleep(0)  # calls that started together all read before any of them appends
    try:
        await _run_in_time(work)
    finally:
        await save_turn(work, thread.log)


async def _run_in_time(work: Work) -> None:
    task = work.task
    seconds = task.spec.settings.timeout
    if seconds is None or task.spec.settings.runner:  # a worker keeps the time itself
        await _run(work)
        return
    try:
        async with asyncio.timeout(seconds) as work.timeout:
            await _run(work)
    except TimeoutError as error:
        if not (work.timeout and work.timeout.expired()):
            raise
        if task.is_incomplete():
            raise LimitExceeded(f"it took longer than timeout={seconds:g} seconds") from error


async def _run(work: Work) -> None:
    task = work.task
    await work.emit(events.RunStartEvent)
    task.spec.require_inputs()
    outcome = await run_stages(work)
    if task.is_incomplete():
        task.finish(outcome)


def _record_failure(task: Task[object], error: Exception) -> None:
    task.finish(Outcome.from_exception(error))
    if isinstance(error, TaskDefinitionError) and not hasattr(error, "task"):
        # Only the innermost task puts its name in front.
        error.args = (f"{task.friendly_name()}: {error}",)
        vars(error)["task"] = task
