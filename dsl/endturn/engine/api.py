"""The ways into the engine."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator, Iterable
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from endturn.engine.context import RunState
from endturn.engine.execution import admit, execute
from endturn.engine.scheduler import Scheduler
from endturn.engine.turn.items import ItemStream
from endturn.errors import EndTurnError
from endturn.events import Event
from endturn.options import validate_options
from endturn.sync import Background, Caller, take
from endturn.tasks.graph import as_task_list, unfinished
from endturn.tasks.task import Task

T = TypeVar("T")

Put = Callable[[object], None]
Producer = Callable[[Put], Coroutine[object, None, object]]
_END = object()


def run(task: Task[T]) -> T:
    caller = Caller()
    return caller.wait(run_async(task, RunState(offload=caller.offload)))


async def run_async(task: Task[T], run: RunState | None = None) -> T:
    """Run a lone task directly, and one that waits for others as a graph."""
    run = run or RunState()
    if (is_ready := task.is_ready()) or task.is_complete():
        if is_ready:
            admit(task)
        await execute(task, run)
        if task.outcome and task.outcome.raised:
            raise _without_own_frames(task.outcome.raised)
    else:
        graph_run = RunState(handlers=run.handlers, items=run.items)
        await _run_graph([task], task.spec.settings.concurrency, graph_run)
    return task.result


def _without_own_frames(error: BaseException) -> BaseException:
    """Our own errors name their cause, which the engine's frames would only bury. A body's frames stay."""
    if not isinstance(error, EndTurnError):
        return error
    traceback = error.__traceback__
    while traceback and traceback.tb_frame.f_globals.get("__name__", "").startswith("endturn."):
        traceback = traceback.tb_next
    return error.with_traceback(traceback)


async def run_tasks_async(tasks: Iterable[Task[T]], concurrency: int | None = None) -> list[Task[T]]:
    listed = as_task_list(tasks)
    if concurrency is None:
        concurrency = min((task.spec.settings.concurrency for task in listed), default=1)
    await _run_graph(listed, validate_options({"concurrency": concurrency})["concurrency"], RunState())
    return listed


async def _run_graph(roots: Iterable[Task[object]], concurrency: int, run: RunState) -> None:
    scheduler = Scheduler(run, concurrency)
    try:
        await scheduler.add(unfinished(roots))
        await scheduler.wait()
    finally:
        await scheduler.close()


async def _produce_events(task: Task[object], put: Put) -> None:
    await run_async(task, RunState(handlers=(put,)))


async def _produce_items(task: Task[object], put: Put) -> None:
    item_stream = ItemStream(task, put)
    await run_async(task, RunState(items=item_stream))
    item_stream.finish()


def stream(task: Task[object]) -> Generator[Event, None, None]:
    return _consume(partial(_produce_events, task))


def stream_async(task: Task[object]) -> AsyncGenerator[Event, None]:
    return _consume_async(partial(_produce_events, task))


def items(task: Task[object]) -> Generator[Any, None, None]:
    return _consume(partial(_produce_items, task))


def items_async(task: Task[object]) -> AsyncGenerator[Any, None]:
    return _consume_async(partial(_produce_items, task))


def _consume(produce: Producer) -> Generator[Any, None, None]:
    """Closing or dropping the generator cancels the work."""
    queue: SimpleQueue[Any] = SimpleQueue()
    running = Background(produce(queue.put), lambda: queue.put(_END))
    try:
        running.start()
        while (item := take(queue)) is not _END:
            yield item
    except BaseException:
        running.cancel()
        raise
    running.result()


async def _consume_async(produce: Producer) -> AsyncGenerator[Any, None]:
    queue: asyncio.Queue[Any] = asyncio.Queue()
    loop = asyncio.get_running_loop()

    def put(item: object) -> None:
        # A sync call inside a tool runs on another loop.
        if asyncio.get_running_loop() is loop:
            queue.put_nowait(item)
        else:
            loop.call_soon_threadsafe(queue.put_nowait, item)

    running = loop.create_task(produce(put))
    running.add_done_callback(lambda _: queue.put_nowait(_END))
    try:
        while (item := await queue.get()) is not _END:
            yield item
    except BaseException:
        running.cancel()
        await asyncio.gather(running, return_exceptions=True)
        raise
    running.result()
